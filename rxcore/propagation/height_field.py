"""Elevations in the form that kernels sample."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.geometry.terrain import LEVEL_BITS, LEVEL_MASK, TILE_CELLS, TILE_SAMPLES, Terrain
from rxcore.runtime.kernels import inlined


class HeightField(NamedTuple):
    """A `Terrain`'s arrays. `finest_per_cell` samples of its finest level span one of `values`."""

    values: Floats
    west: float
    north: float
    cells_per_m: float
    highest: float
    finest_per_cell: float
    tile_table: Integers
    tiles: Floats


def height_field(values: ArrayLike, grid: Grid | None = None) -> HeightField:
    """Return the field of one raster."""
    return terrain_field(Terrain(grid or Grid(0.0, 0.0, 1.0, 1, 1), np.asarray(values)))


def terrain_field(terrain: Terrain) -> HeightField:
    """Return the field of a terrain. It copies nothing."""
    return HeightField(
        terrain.elevation_m,
        float(terrain.grid.west),
        float(terrain.grid.north),
        1 / terrain.grid.resolution_m,
        terrain.highest_m,
        2.0**terrain.tiles.finest_level,
        terrain.tile_table,
        terrain.tiles.stacked_m,
    )


@inlined
def position(field: HeightField, x: float, y: float) -> tuple[float, float]:
    """Return the fractional row and column of a point, from the first cell's centre."""
    return (field.north - y) * field.cells_per_m - 0.5, (x - field.west) * field.cells_per_m - 0.5


@inlined
def height_at(field: HeightField, x: float, y: float) -> float:
    """Return what `Terrain.at` gives at a point."""
    row, column = position(field, x, y)
    return height_at_position(field, row, column)


@inlined
def height_at_position(field: HeightField, row: float, column: float) -> float:
    """Return the elevation at a `position`, from the finest tile there or else from the grid."""
    row = min(max(row, 0.0), field.values.shape[0] - 1.0)
    column = min(max(column, 0.0), field.values.shape[1] - 1.0)
    if field.finest_per_cell > 1:
        squares = field.finest_per_cell / TILE_CELLS
        entry = int(field.tile_table[np.uint32(row * squares), np.uint32(column * squares)])
        if entry:
            per_cell = 1 << (entry & LEVEL_MASK)
            row, column = row * per_cell, column * per_cell
            row += (entry >> LEVEL_BITS) * TILE_SAMPLES - (int(row) & -TILE_CELLS)
            return _bilinear(field.tiles, row, column - (int(column) & -TILE_CELLS))
    return _bilinear(field.values, row, column)


@inlined
def _bilinear(values: Floats, row: float, column: float) -> float:
    """Unsigned indices spare numba its test for negative ones."""
    top, left = np.uint32(row), np.uint32(column)
    bottom = np.uint32(min(top + 1, values.shape[0] - 1))
    right = np.uint32(min(left + 1, values.shape[1] - 1))
    upper = values[top, left] + (column - left) * (values[top, right] - values[top, left])
    lower = values[bottom, left] + (column - left) * (values[bottom, right] - values[bottom, left])
    return upper + (row - top) * (lower - upper)
