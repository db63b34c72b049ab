"""A raster of elevations that kernels can sample."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rxcore.geometry.grid import Floats, Grid
from rxcore.runtime.kernels import inlined


class HeightField(NamedTuple):
    """Elevations at cell centres, north up. Beyond its edges, their values continue."""

    values: Floats
    west: float
    north: float
    cells_per_m: float
    highest: float


def height_field(values: ArrayLike, grid: Grid | None = None) -> HeightField:
    """Return the field in the one array type that kernels are compiled for."""
    grid, cells = grid or Grid(0.0, 0.0, 1.0, 1, 1), np.require(values, np.float32, ["C", "W"])
    corner = float(grid.west), float(grid.north)
    return HeightField(cells, *corner, 1 / grid.resolution_m, float(cells.max()))


@inlined
def height_at(field: HeightField, x: float, y: float) -> float:
    """Return the elevation at a point, by bilinear interpolation."""
    values = field.values
    rows, columns = values.shape
    row = min(max((field.north - y) * field.cells_per_m - 0.5, 0.0), rows - 1.0)
    column = min(max((x - field.west) * field.cells_per_m - 0.5, 0.0), columns - 1.0)
    top, left = int(row), int(column)
    bottom, right = min(top + 1, rows - 1), min(left + 1, columns - 1)
    upper = values[top, left] + (values[top, right] - values[top, left]) * (column - left)
    lower = values[bottom, left] + (values[bottom, right] - values[bottom, left]) * (column - left)
    return upper + (lower - upper) * (row - top)
