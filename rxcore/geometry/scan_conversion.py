"""The kernel that turns polygons into cells."""

from __future__ import annotations

import math

from rxcore.geometry.grid import Floats, Integers
from rxcore.runtime.kernels import kernel


@kernel
def fill_polygons(
    rings: tuple[Floats, Integers, Integers], jobs: Integers, corners: Floats, cell_m: float,
    crossings: Integers, out: Integers,
) -> None:  # fmt: skip
    """Fill polygons into windows by the even-odd rule, at cell centres, as GDAL does.

    `rings` are shapely's ragged arrays. Each row of `jobs` is a window, a polygon and the value to
    write. `corners` holds the west and north of each window of `out`. `crossings` is scratch, all
    zero, with a window's rows and one more than its columns.
    """
    (points, ring_starts, polygon_starts), (_, rows, columns) = rings, out.shape
    for job in range(len(jobs)):
        window, polygon, value = jobs[job]
        west, north = corners[window]
        top, bottom, left, right = rows, 0, columns, 0
        for ring in range(polygon_starts[polygon], polygon_starts[polygon + 1]):
            for point in range(ring_starts[ring], ring_starts[ring + 1] - 1):
                is_down = points[point, 1] > points[point + 1, 1]
                (x0, y0), (x1, y1) = points[point + 1 - is_down], points[point + is_down]
                u0, v0 = (x0 - west) / cell_m, (north - y0) / cell_m
                u1, v1 = (x1 - west) / cell_m, (north - y1) / cell_m
                for row in range(max(math.ceil(v0 - 0.5), 0), min(math.ceil(v1 - 0.5), rows)):
                    u = u0 + (u1 - u0) * (row + 0.5 - v0) / (v1 - v0)
                    column = min(max(math.floor(u + 0.5), 0), columns)
                    crossings[row, column] ^= 1
                    top, bottom = min(top, row), max(bottom, row + 1)
                    left, right = min(left, column), max(right, column)
        for row in range(top, bottom):
            inside = 0
            for column in range(left, right + 1):
                inside ^= crossings[row, column]
                crossings[row, column] = 0
                if inside and column < columns:
                    out[window, row, column] = value
