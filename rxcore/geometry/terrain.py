"""The ground: one grid, and a quadtree of finer tiles where a large model matters most."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from rxcore.geometry.grid import Floats, Grid, Integers

# A tile spans this many cells, and has one more sample a side, which it shares with its neighbour.
TILE_CELLS = 128
TILE_SAMPLES = TILE_CELLS + 1
# An entry of `Terrain.tile_table` holds a tile's level in this many low bits, under its number.
LEVEL_BITS = 4
LEVEL_MASK = 2**LEVEL_BITS - 1


@dataclass(frozen=True, eq=False)
class Tiles:
    """Ground finer than a terrain's grid, which is level 0. Each level halves the spacing.

    `keys` holds each tile's level, row and column, in ascending order. Tiles are counted from the
    centre of the grid's first cell. `source_level` is the finest that the terrain's file has.
    """

    source_level: int = 0
    keys: Integers = field(default_factory=lambda: np.empty((0, 3), np.int64))
    elevation_m: Floats = field(
        default_factory=lambda: np.empty((0, TILE_SAMPLES, TILE_SAMPLES), np.float32)
    )

    @property
    def finest_level(self) -> int:
        return int(self.keys[-1, 0]) if len(self.keys) else 0

    @property
    def stacked_m(self) -> Floats:
        """The tiles as one raster, each below the one before."""
        return self.elevation_m.reshape(-1, TILE_SAMPLES)


@dataclass(frozen=True, eq=False)
class Terrain:
    """Elevations at cell centres, with no gaps. Beyond the grid its edge values continue.

    Where there are `tiles`, the finest one holds. The ground is continuous across their edges.
    """

    grid: Grid
    elevation_m: Floats
    tiles: Tiles = field(default_factory=Tiles)

    def __post_init__(self) -> None:
        # The one array type that kernels are compiled for.
        elevation_m = np.require(self.elevation_m, np.float32, ["C", "W"])
        object.__setattr__(self, "elevation_m", elevation_m)

    @cached_property
    def highest_m(self) -> float:
        return float(self.tiles.elevation_m.max(initial=self.elevation_m.max()))

    def spacing_m(self, level: int) -> float:
        """Return the distance between the samples of a level."""
        return self.grid.resolution_m / 2**level

    def tile_counts(self, level: int) -> tuple[int, int]:
        """Return how many rows and columns of a level's tiles would cover the grid."""
        rows, columns = ((cells - 1) * 2**level // TILE_CELLS + 1 for cells in self.grid.shape)
        return rows, columns

    def tile_grid(self, level: int, row: int, column: int) -> Grid:
        """Return the grid whose cell centres are a tile's samples."""
        step_m = self.spacing_m(level)
        inset_m = (self.grid.resolution_m - step_m) / 2
        first = Grid(self.grid.west + inset_m, self.grid.north - inset_m, step_m, 1, 1)
        return first.window(row * TILE_CELLS, column * TILE_CELLS, TILE_SAMPLES, TILE_SAMPLES)

    @cached_property
    def tile_table(self) -> NDArray[np.uint16]:
        """The finest tile over each square of the size of the smallest. 0 stands for none."""
        finest = self.tiles.finest_level
        table = np.zeros(self.tile_counts(finest), np.uint16)
        for number, (level, row, column) in enumerate(self.tiles.keys.tolist()):
            side = 2 ** (finest - level)
            squares = slice(row * side, (row + 1) * side), slice(column * side, (column + 1) * side)
            table[squares] = number << LEVEL_BITS | level
        return table

    def position(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Return the fractional rows and columns of points, from the first cell's centre."""
        rows = (self.grid.north - np.asarray(y, dtype=float)) / self.grid.resolution_m - 0.5
        columns = (np.asarray(x, dtype=float) - self.grid.west) / self.grid.resolution_m - 0.5
        return np.array([rows, columns])

    def resolution_at(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Return the spacing of the ground's samples at points, in metres."""
        level = self._entries(self._clamped(self.position(x, y))) & LEVEL_MASK
        return (self.grid.resolution_m / 2.0**level).reshape(np.shape(x))

    def at(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Return the elevation at points, interpolated bilinearly."""
        position = self.position(x, y)
        if not len(self.tiles.keys):
            return bilinear(self.elevation_m, position)
        where = self._clamped(position)
        entries, found = self._entries(where).astype(np.int64), np.empty(where.shape[1])
        if not entries.all():
            found[entries == 0] = bilinear(self.elevation_m, where[:, entries == 0])
            where = where[:, entries > 0]
        tiled = entries[entries > 0]
        where *= 1 << (tiled & LEVEL_MASK)
        where -= where.astype(np.int64) & -TILE_CELLS
        where[0] += (tiled >> LEVEL_BITS) * TILE_SAMPLES
        found[entries > 0] = bilinear(self.tiles.stacked_m, where)
        return found.reshape(position.shape[1:])

    def _clamped(self, position: Floats) -> Floats:
        last = np.array(self.grid.shape)[:, None] - 1
        return np.fmin(np.fmax(position.reshape(2, -1), 0), last)

    def _entries(self, position: Floats) -> NDArray[np.uint16]:
        squares = position * (2**self.tiles.finest_level / TILE_CELLS)
        return self.tile_table[tuple(squares.astype(np.int64))]


def bilinear(values: Floats, position: Floats) -> Floats:
    """Interpolate at fractional rows and columns, shape (2, ...). The edge's values continue."""
    found = ndimage.map_coordinates(values, position.reshape(2, -1), float, order=1, mode="nearest")
    return found.reshape(position.shape[1:])
