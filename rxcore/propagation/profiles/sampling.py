"""Where the samples of a radial lie, and the values of rasters there."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.geometry.terrain import Terrain
from rxcore.propagation.profiles.profile import lookup_table
from rxcore.runtime import memory
from rxcore.runtime.kernels import kernel

# Flat ground needs samples only for the earth's bulge.
_FLAT_STEP_M = 32.0
# The spacing of samples grows as their distance over this.
RANGE_IN_STEPS = 512


class Fan(NamedTuple):
    """Radials from a point, as unit vectors. Radial i has the samples `starts[i]:starts[i + 1]`."""

    x: float
    y: float
    east: Floats
    north: Floats
    distance_m: Floats
    starts: Integers


class RasterView(NamedTuple):
    """A grid's values, in the form that kernels take."""

    west: float
    north: float
    cell_m: float
    values: NDArray[Any]

    @classmethod
    def of(cls, grid: Grid, values: NDArray[Any]) -> RasterView:
        return cls(float(grid.west), float(grid.north), float(grid.resolution_m), values)


def ground_step_m(terrain: Terrain | None) -> float:
    """Return the spacing of samples that resolves the terrain."""
    return terrain.grid.resolution_m if terrain else _FLAT_STEP_M


def step_m(finest_m: float, distance_m: float) -> float:
    """Return the spacing of samples at a distance from the mast.

    It grows as distance / 512, and from 16 km as sqrt(distance) / 4, which at 5 GHz is the Fresnel
    radius of the path so far. The shortest paths are sampled more finely, to have a profile at all.
    """
    grown_m = max(finest_m, min(distance_m / RANGE_IN_STEPS, math.sqrt(distance_m) / 4))
    return min(grown_m, max(distance_m / 8, 1.0))


def sample_distances(finest_m: float, reach_m: float) -> tuple[Floats, Integers]:
    """Return distances from 0 to beyond a reach, on which they do not depend, and their lookup."""
    rounded_m = 4.0 ** math.ceil(math.log(max(reach_m, 1.0), 4))

    def lay_out() -> tuple[Floats, Integers]:
        distance_m = [0.0]
        while distance_m[-1] <= 1.01 * rounded_m:
            distance_m.append(distance_m[-1] + step_m(finest_m, distance_m[-1]))
        return np.array(distance_m), lookup_table(np.array(distance_m))

    return memory.cached(("sample distances", finest_m, rounded_m), lay_out)


def ground_along(terrain: Terrain | None, fan: Fan) -> Floats:
    """Return what `Terrain.at` gives at a fan's samples, some ten times faster."""
    if terrain is None:
        return np.zeros(fan.starts[-1])
    ground_m = np.empty(fan.starts[-1])
    _interpolate(RasterView.of(terrain.grid, terrain.elevation_m), fan, ground_m)
    return ground_m


@kernel
def _interpolate(raster: RasterView, fan: Fan, out: Floats) -> None:
    values, per_m = raster.values, 1 / raster.cell_m
    last_row, last_column = values.shape[0] - 1, values.shape[1] - 1
    mast_row, mast_column = (raster.north - fan.y) * per_m, (fan.x - raster.west) * per_m
    for radial in range(len(fan.east)):
        down, across = -fan.north[radial] * per_m, fan.east[radial] * per_m
        ground_m = out[fan.starts[radial] : fan.starts[radial + 1]]
        for i in range(len(ground_m)):
            row = min(max(mast_row - 0.5 + down * fan.distance_m[i], 0.0), last_row)
            column = min(max(mast_column - 0.5 + across * fan.distance_m[i], 0.0), last_column)
            top, left = np.uint32(row), np.uint32(column)
            bottom, right = np.uint32(min(top + 1, last_row)), np.uint32(min(left + 1, last_column))
            upper = values[top, left] + (column - left) * (values[top, right] - values[top, left])
            lower = values[bottom, left] + (column - left) * (
                values[bottom, right] - values[bottom, left]
            )
            ground_m[i] = upper + (row - top) * (lower - upper)


@kernel
def raise_to(raster: RasterView, fan: Fan, first: int, end: int, out: NDArray[Any]) -> None:
    """Raise the samples `first:end` of each radial to the value of the cell that they lie in."""
    rows, columns = raster.values.shape
    for radial in range(len(fan.east)):
        values = out[fan.starts[radial] : fan.starts[radial + 1]]
        for i in range(first, min(end, len(values))):
            row = (raster.north - fan.y - fan.north[radial] * fan.distance_m[i]) / raster.cell_m
            column = (fan.x - raster.west + fan.east[radial] * fan.distance_m[i]) / raster.cell_m
            if 0 <= row < rows and 0 <= column < columns:
                values[i] = max(values[i], raster.values[int(row), int(column)])
