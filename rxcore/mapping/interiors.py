"""The cells of a window that lie indoors, their depth, and the outdoor cells that feed them."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.propagation.entry_loss import INDOOR_DB_PER_M
from rxcore.propagation.tiled_field import grouped
from rxcore.runtime import memory

# A wall so much farther off than the nearest would have to be 60 dB brighter to feed a cell.
_FARTHER_WALL_M = 60 / INDOOR_DB_PER_M
# Few rooms lie deeper than the first, and the largest buildings are under twice the second wide.
_USUAL_DEPTH_M, _GREATEST_DEPTH_M = 40.0, 640.0
# Coarser cells miss streets, so their depth is read from cells of this size, in blocks.
_DEPTH_CELL_M, _DEPTH_BLOCK_CELLS = 4.0, 256
# Cells wider than this are wider than most buildings, so their neighbours are other streets.
_BUILDING_M = 24.0
_NEIGHBOURS = np.ones((3, 3), bool)


class Interior(NamedTuple):
    """`grid` is a window with the margin that holds its buildings' walls.

    `cells` are indoors, and `walls` the outdoor cells beside them, as flat indices into `grid`.
    Each of `cells` is `street_m` from the nearest of `walls`, which is NaN if none is near enough
    to feed it, and truly `depth_m` from the open air.
    """

    grid: Grid
    cells: Integers
    walls: Integers
    street_m: Floats
    depth_m: Floats

    def fed(self, wall_db: Floats) -> tuple[Floats, Integers]:
        """Return for each cell the level of the wall that feeds it, and that wall's number.

        The feeding wall is the strongest after the loss along the shortest path indoors. Its level
        is lowered by the loss of only that part of the path which exceeds `street_m`.

        The strongest of the streets round a very coarse cell overstates a fine map's level by 3 to
        8 dB, and their mean understates it about as much. Such a cell gets the level halfway.
        """
        level_db, wall = _spread(self.grid, self.cells, self.walls, wall_db, INDOOR_DB_PER_M)
        level_db += INDOOR_DB_PER_M * self.street_m
        if self.grid.resolution_m > _BUILDING_M:
            level_db = (level_db + np.fmin(self._mean_beside(wall_db), level_db)) / 2
        return level_db, wall

    def _mean_beside(self, wall_db: Floats) -> Floats:
        """Return the mean over each cell's eight neighbours that have a level, or NaN."""
        raster = np.full(self.grid.rows * self.grid.columns, np.nan, np.float32)
        raster[self.walls] = wall_db
        down, right = np.mgrid[-1:2, -1:2].reshape(2, 9, 1)
        beside = np.ma.masked_invalid(raster[self.cells + down * self.grid.columns + right])
        return beside.mean(axis=0).filled(np.nan)


def interior_of(environment: Environment, rx_height_m: float, window: Grid) -> Interior:
    """Return the interiors in a window. All transmitters share them."""
    key = "interior", environment.fingerprint, rx_height_m, window
    return memory.cached(key, lambda: _interior(environment, rx_height_m, window))


def _interior(environment: Environment, rx_height_m: float, window: Grid) -> Interior:
    if not environment.indoors(window, rx_height_m).any():
        return Interior(window, *np.empty((2, 0), np.int64), *np.empty((2, 0), np.float32))
    grid, indoors = _with_walls(environment, rx_height_m, window)
    cells, walls, street_m = _distances(grid, indoors)
    street_m[street_m > max(_GREATEST_DEPTH_M, 1.5 * grid.resolution_m)] = np.nan
    depth_m = np.nan_to_num(street_m - np.float32(grid.resolution_m / 2), nan=_GREATEST_DEPTH_M)
    if grid.resolution_m > _DEPTH_CELL_M:
        (x, y), (rows, columns) = grid.axes(), np.divmod(cells, grid.columns)
        finer_m = _depth_at(environment, rx_height_m, x[columns], y[rows])
        depth_m = np.where(np.isnan(finer_m), depth_m, finer_m)
    return Interior(grid, cells, walls, street_m, depth_m)


def _with_walls(
    environment: Environment, rx_height_m: float, window: Grid
) -> tuple[Grid, NDArray[np.bool_]]:
    """Grow a window just enough to hold the walls that may feed it, and return its indoor cells."""

    def margin(depth_m: float) -> int:
        return math.ceil((depth_m + _FARTHER_WALL_M) / window.resolution_m) + 1

    depth_m, deepest_m = _USUAL_DEPTH_M / 2, math.inf
    while depth_m < min(deepest_m, _GREATEST_DEPTH_M):
        depth_m *= 2
        grid = window.padded(margin(depth_m))
        indoors = environment.indoors(grid, rx_height_m)
        cells, _, street_m = _distances(grid, indoors)
        distance_m = np.zeros(grid.shape, np.float32)
        distance_m.ravel()[cells] = np.nan_to_num(street_m, nan=math.inf)
        deepest_m = float(distance_m[grid.slices(window)].max())
    near = window.padded(margin(min(deepest_m, depth_m)))
    indoors = indoors[grid.slices(near)]
    blocks, count = ndimage.label(indoors, _NEIGHBOURS)
    is_needed = np.zeros(count + 1, bool)
    is_needed[blocks[near.slices(window)]] = True
    needed = ndimage.maximum_filter(is_needed[blocks] & indoors, 3)
    needed[near.slices(window)] = True
    (top, bottom), (left, right) = (np.flatnonzero(needed.any(axis))[[0, -1]] for axis in (1, 0))
    grid = near.window(int(top), int(left), int(bottom + 1 - top), int(right + 1 - left))
    return grid, indoors[near.slices(grid)]


def _distances(grid: Grid, indoors: NDArray[np.bool_]) -> tuple[Integers, Integers, Floats]:
    """Return the `cells`, `walls` and `street_m` of an `Interior`. The grid's rim has no cells."""
    inner = np.pad(indoors[1:-1, 1:-1], 1)
    cells, walls = map(np.flatnonzero, (inner, ndimage.maximum_filter(inner, 3) & ~indoors))
    return cells, walls, -_spread(grid, cells, walls, np.zeros(len(walls)), 1.0)[0]


def _spread(
    grid: Grid, cells: Integers, walls: Integers, at_walls: Floats, loss_per_m: float
) -> tuple[Floats, Integers]:
    """Return the most that reaches each cell, and from which wall. It is NaN if nothing does."""
    from rxcore.mapping.chamfer import spread  # Late: reading a finished map needs no numba.

    level = np.full(grid.rows * grid.columns, -np.inf, np.float32)
    origin = np.full(len(level), -1, np.int32)
    level[walls], origin[walls] = at_walls, np.arange(len(walls))
    spread(cells, grid.columns, np.float32(loss_per_m * grid.resolution_m), level, origin)
    return np.where(origin[cells] < 0, np.float32(np.nan), level[cells]), origin[cells]


def _depth_at(environment: Environment, rx_height_m: float, x: Floats, y: Floats) -> Floats:
    """Return the depth of points on a finer raster, or NaN where it is beyond that one's margin."""
    origin, side = Grid(0.0, 0.0, _DEPTH_CELL_M, 1, 1), _DEPTH_BLOCK_CELLS
    margin = round(_FARTHER_WALL_M / _DEPTH_CELL_M)

    def depths_m(block: Grid) -> Floats:
        grid = block.padded(margin)
        cells, _, street_m = _distances(grid, environment.indoors(grid, rx_height_m))
        found = np.zeros(grid.shape, np.float32)
        found.ravel()[cells] = np.where(street_m < _FARTHER_WALL_M, street_m, np.nan)
        return (found[grid.slices(block)] - _DEPTH_CELL_M / 2).astype(np.float16)

    (rows, columns), found = origin.cell_of(x, y), np.empty(len(x), np.float32)
    for (row, column), points in grouped(rows // side, columns // side).items():
        block = origin.window(row * side, column * side, side, side)
        key = "depth", environment.fingerprint, rx_height_m, block
        depth_m = memory.cached(key, partial(depths_m, block))
        found[points] = depth_m[rows[points] % side, columns[points] % side]
    return found


def warm_up() -> None:
    """Compile the kernel."""
    _distances(Grid(0.0, 0.0, 1.0, 3, 3), np.ones((3, 3), bool))
