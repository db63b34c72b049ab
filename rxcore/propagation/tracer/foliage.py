"""Attenuation in vegetation, after Recommendation ITU-R P.833."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, grown
from rxcore.propagation.height_field import HeightField, height_field
from rxcore.runtime.kernels import inlined, kernel

# A small crown spans two cells. The limit on the side keeps each raster within 100 MB.
_CELL_M, _MAX_CELLS_A_SIDE = 2.0, 5000
# A ray that is above every tree within so many cells skips them in one step.
_SKIPPED_CELLS = 8

Point = tuple[float, float, float]


class Canopy(NamedTuple):
    """The tree tops' elevations, and the specific attenuation beneath them.

    `tallest_near` is the highest top within a skip of each square of 4 x 4 cells.
    """

    tops: HeightField
    loss_db_per_m: Floats
    tallest_near: Floats
    max_loss_db: float


def woodland_db_per_m(frequency_mhz: float) -> float:
    """Return a power law through the woodland losses of ITU-R P.833, table 1."""
    return 0.195 * (frequency_mhz / 1000) ** 0.7


def canopy_of(environment: Environment, frequency_mhz: float) -> Canopy:
    """Rasterize the vegetation."""
    vegetation = environment.vegetation
    max_loss_db = 1.37 * frequency_mhz**0.42  # Woodland's greatest loss, ITU-R P.833, section 2.1.
    if not len(vegetation):
        none = np.full((1, 1), -np.inf, np.float32)
        return Canopy(height_field(none), np.zeros_like(none), none, max_loss_db)
    west, south, east, north = bounds = shapely.total_bounds(vegetation.footprints)
    cell_m = max(_CELL_M, max(east - west, north - south) / _MAX_CELLS_A_SIDE)
    grid = Grid.from_bounds(grown(bounds, cell_m), cell_m)
    stated = vegetation.loss_db_per_m
    stated = np.full(len(vegetation), np.nan) if stated is None else stated
    loss = vegetation.burn(grid, np.nan_to_num(stated, nan=woodland_db_per_m(frequency_mhz)))
    top = vegetation.burn(grid, vegetation.height_m)
    rows, columns = np.nonzero(top)
    x, y = grid.axes()
    top[rows, columns] += environment.ground_m(x[columns], y[rows])
    top[loss <= 0] = -np.inf
    tallest_near = ndimage.maximum_filter(top, 2 * _SKIPPED_CELLS + 7)[::4, ::4].copy()
    return Canopy(height_field(top, grid), loss, tallest_near, max_loss_db)


@inlined
def has_trees(canopy: Canopy) -> bool:
    return canopy.loss_db_per_m.size > 1


@kernel
def foliage_gain(canopy: Canopy, start: Point, stop: Point) -> float:
    """Return 10^(-A / 10) for a straight line, by ray marching.

    A = min(sum of gamma ds, A_m), with the specific attenuation gamma below the tree tops and the
    maximum attenuation A_m of ITU-R P.833, section 2.1.
    """
    (x, y, z), (to_x, to_y, to_z), tops = start, stop, canopy.tops
    if min(z, to_z) >= tops.highest:
        return 1.0
    length_m = max(math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2 + (to_z - z) ** 2), 1e-6)
    east, north, up = (to_x - x) / length_m, (to_y - y) / length_m, (to_z - z) / length_m
    along = (tops.highest - z) / up if z > tops.highest else 0.0
    end = (tops.highest - z) / up if to_z > tops.highest else length_m
    (rows, columns), cell_m, loss_db = tops.values.shape, 1 / tops.cells_per_m, 0.0
    while along < end and loss_db < canopy.max_loss_db:
        step = min(1.5 * cell_m, end - along + 1e-9)
        middle = along + step / 2
        row = (tops.north - y - north * middle) * tops.cells_per_m
        column = (x + east * middle - tops.west) * tops.cells_per_m
        outside = max(-row, -column, row - rows, column - columns)
        lowest = z + up * middle + min(up, 0.0) * _SKIPPED_CELLS * cell_m
        if outside >= 0:
            step = max(step, outside * cell_m)
        elif lowest >= canopy.tallest_near[int(row) // 4, int(column) // 4]:
            step = _SKIPPED_CELLS * cell_m
        elif z + up * middle < tops.values[int(row), int(column)]:
            loss_db += canopy.loss_db_per_m[int(row), int(column)] * step
        along += step
    return math.exp(-min(loss_db, canopy.max_loss_db) * math.log(10) / 10)
