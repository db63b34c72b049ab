"""Which tiles of fine ground a terrain keeps, and how they join it without a step."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rxcore.geometry.grid import Bounds, Floats, Integers
from rxcore.geometry.terrain import TILE_CELLS, TILE_SAMPLES, Terrain, bilinear

Key = tuple[int, int, int]  # A tile's level, row and column.

# Places are rounded to blocks of this many of the source's cells, so that moving a mast a little
# seldom changes the ground, and with it the key of every cache.
_BLOCK_CELLS = 1024
# The tracer samples the ground no more closely. A place on a tile this fine asks for no more.
FINE_ENOUGH_M = 4.0
# At a distance d from a place the spacing is at most sqrt(wavelength d), the radius of the first
# Fresnel zone at 1.2 GHz. Ground much narrower than that zone casts little shadow.
_WAVELENGTH_M = 0.25
# A level's margin round a place, in tiles. The outermost fades into the coarser level, so two are
# the least. Six reach 100 km at 128 m, which is beyond the horizon of most masts.
_LEAST_MARGIN, _MOST_MARGIN = 2, 6
# How many tiles of 67 kB a terrain may have once each kind of place is served, in this order. Each
# leaves room for those after it, and the last is 204 MB. `Terrain.tile_table` can number 4,096.
LAYER_TILES, MAST_TILES, READING_TILES, MAP_TILES = 1536, 2048, 2560, 3072


@dataclass(frozen=True, eq=False)
class Focus:
    """Places that want ground as fine as `spacing_m`, while the terrain has `most_tiles` or fewer.

    `name` is what messages call them. Within `margin_m` they want ground that is fine enough.
    """

    name: str
    x: Floats
    y: Floats
    most_tiles: int
    spacing_m: float = 0.0
    margin_m: float = 0.0


def points_over(terrain: Terrain, bounds: Bounds) -> tuple[Floats, Floats]:
    """Return points that leave out no block of the bounds."""
    west, south, east, north = bounds
    block_m = _BLOCK_CELLS * terrain.spacing_m(terrain.tiles.source_level)
    x, y = np.meshgrid(
        np.r_[np.arange(west, east, block_m), east], np.r_[np.arange(south, north, block_m), north]
    )
    return x.ravel(), y.ravel()


def missing_tiles(terrain: Terrain, focus: Focus) -> set[Key]:
    """Return the tiles to add for a focus: whole levels, from the coarsest, while they fit."""
    source_level = terrain.tiles.source_level
    if not source_level:
        return set()
    inside = terrain.grid.covers(focus.x, focus.y)
    x, y = focus.x[inside], focus.y[inside]
    enough_m = max(FINE_ENOUGH_M, focus.spacing_m, terrain.spacing_m(source_level))
    found_m = terrain.resolution_at(x, y)
    coarse = (found_m > enough_m) | (found_m == terrain.grid.resolution_m)
    cells = terrain.position(x[coarse], y[coarse]).clip(0) * 2**source_level
    blocks = _distinct(cells // _BLOCK_CELLS)
    kept, missing = _keys(terrain), set[Key]()
    for level in range(1, source_level + 1):
        if terrain.spacing_m(level - 1) <= focus.spacing_m:
            break
        wanted = _tiles_around(terrain, blocks, level, focus.margin_m)
        if wanted.shape[1] > focus.most_tiles:
            break
        more = {(level, row, column) for row, column in wanted.T.tolist()} - kept
        if len(kept) + len(missing) + len(more) > focus.most_tiles:
            break
        missing |= more
    return missing


def _keys(terrain: Terrain) -> set[Key]:
    return set(map(tuple, terrain.tiles.keys.tolist()))


def _distinct(pairs: Floats | Integers) -> Integers:
    """Return the distinct columns of an array of shape (2, n)."""
    found = np.unique(pairs[0] + 1j * pairs[1])
    return np.array([found.real, found.imag], np.int64)


def _tiles_around(terrain: Terrain, blocks: Integers, level: int, margin_m: float) -> Integers:
    """Return the rows and columns of a level's tiles that lie within its margin of the blocks."""
    spacing_m = terrain.spacing_m(level)
    reach_m = (2 * spacing_m) ** 2 / _WAVELENGTH_M  # From there on, the coarser level will do.
    if 2 * spacing_m > FINE_ENOUGH_M:
        reach_m = max(reach_m, margin_m)
    margin = np.clip(math.ceil(reach_m / (spacing_m * TILE_CELLS)), _LEAST_MARGIN, _MOST_MARGIN)
    block_tiles = _BLOCK_CELLS / TILE_CELLS / 2 ** (terrain.tiles.source_level - level)
    tiles = _distinct(np.floor(blocks * block_tiles))
    shifts = np.arange(-margin, math.ceil(block_tiles) + margin)
    for axis, count in enumerate(terrain.tile_counts(level)):
        tiles = np.repeat(tiles[:, :, None], len(shifts), axis=2)
        tiles[axis] += shifts
        tiles = _distinct(tiles[:, (tiles[axis] >= 0) & (tiles[axis] < count)])
    return tiles


def with_tiles(
    terrain: Terrain,
    missing: set[Key],
    read: Callable[[Key], Floats],
    fill: Callable[[Floats], Floats],
) -> Terrain:
    """Return the terrain with more tiles. The result depends only on which tiles it then has.

    `read` gives a tile's elevations, with NaN for nodata, and `fill` interpolates across holes. As
    in the geometry clipmaps of Losasso and Hoppe (2004), a level's outermost tiles fade into the
    coarser level: z = z_coarse + w (z_fine - z_coarse), where w falls to 0 at the outer edge.
    """
    keys = sorted(_keys(terrain) | missing)
    elevation_m = np.empty((len(keys), TILE_SAMPLES, TILE_SAMPLES), np.float32)
    tiles = dict(zip(keys, elevation_m, strict=True))
    for key, tile in tiles.items():
        tile[:] = read(key)
    # Neighbours were resampled apart, so each edge is taken from one of the two.
    for (level, row, column), tile in reversed(tiles.items()):
        if (east := tiles.get((level, row, column + 1))) is not None:
            tile[:, -1] = east[:, 0]
        if (south := tiles.get((level, row + 1, column))) is not None:
            tile[-1] = south[0]
    for key, tile in tiles.items():
        corners = _corner_weights(terrain, tiles, key)
        if not corners.all() or np.isnan(tile).any():
            coarse_m = _coarser_m(terrain, tiles, key)
            weights = _RAMP @ corners @ _RAMP.T
            tile[:] = coarse_m + weights * _without_holes(tile - coarse_m, fill)
    finer = replace(terrain.tiles, keys=np.array(keys, np.int64), elevation_m=elevation_m)
    return replace(terrain, tiles=finer)


_RAMP = np.linspace([1.0, 0.0], [0.0, 1.0], TILE_SAMPLES)


def _corner_weights(terrain: Terrain, tiles: dict[Key, Floats], key: Key) -> Floats:
    """Return 1 for each corner of a tile that no coarser ground touches, else 0."""
    level, row, column = key
    (rows, columns), weights = terrain.tile_counts(level), np.ones((2, 2))
    for down, across in itertools.product((-1, 0, 1), repeat=2):
        on_grid = 0 <= row + down < rows and 0 <= column + across < columns
        if on_grid and (level, row + down, column + across) not in tiles:
            weights[max(down, 0) : down + 2, max(across, 0) : across + 2] = 0
    return weights


def _coarser_m(terrain: Terrain, tiles: dict[Key, Floats], key: Key) -> Floats:
    """Return the next coarser level's ground at a tile's samples."""
    level, row, column = key
    coarser_m = terrain.elevation_m
    if level > 1:
        coarser_m, row, column = tiles[level - 1, row // 2, column // 2], row % 2, column % 2
    samples = np.indices((TILE_SAMPLES,) * 2) + TILE_CELLS * np.reshape([row, column], (2, 1, 1))
    return bilinear(coarser_m, samples / 2)


def _without_holes(relief_m: Floats, fill: Callable[[Floats], Floats]) -> Floats:
    """Fill a tile's edges each from itself alone, so that neighbours agree, and then the rest."""
    if np.isnan(relief_m).all():
        return np.zeros_like(relief_m)
    corners = relief_m[::TILE_CELLS, ::TILE_CELLS]
    corners[np.isnan(corners)] = 0
    for edge in (relief_m[0], relief_m[-1], relief_m[:, 0], relief_m[:, -1]):
        known = np.flatnonzero(np.isfinite(edge))
        edge[:] = np.interp(np.arange(TILE_SAMPLES), known, edge[known])
    return fill(relief_m)
