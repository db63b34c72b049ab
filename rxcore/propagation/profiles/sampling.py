"""Where the samples of a radial lie, and the scene's ground and clutter there."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Bounds, Floats, Grid, Integers, grown
from rxcore.geometry.terrain import Terrain
from rxcore.propagation.profiles.profile import lookup_table
from rxcore.runtime import memory
from rxcore.runtime.kernels import kernel

# Flat ground needs samples only for the earth's bulge.
_FLAT_STEP_M = 32.0
_SAMPLES_PER_TERRAIN_CELL = 1.0
# Buildings and trees are read from rasters whose cells double in size with the distance.
_PRISM_CELL_M, _PRISM_REACH_CELLS = 2.0, 512
# P.1812 is made for profiles whose last point lies some way before each antenna.
_PRISM_CLEARING_M = 10.0


class Fan(NamedTuple):
    """Radials from a point, as unit vectors. Radial i has the samples `starts[i]:starts[i + 1]`."""

    x: float
    y: float
    east: Floats
    north: Floats
    distance_m: Floats
    starts: Integers


class _Raster(NamedTuple):
    west: float
    north: float
    cell_m: float
    values: Floats

    @classmethod
    def of(cls, grid: Grid, values: Floats) -> _Raster:
        return cls(float(grid.west), float(grid.north), float(grid.resolution_m), values)


def finest_step_m(environment: Environment, with_clutter: bool) -> float:
    """Return the spacing of samples that resolves the scene's finest layer."""
    terrain = environment.terrain
    step_m = terrain.grid.resolution_m / _SAMPLES_PER_TERRAIN_CELL if terrain else _FLAT_STEP_M
    return min(step_m, _PRISM_CELL_M) if with_clutter else step_m


def step_m(finest_m: float, distance_m: float) -> float:
    """Return the spacing of samples at a distance from the mast.

    It grows as distance / 512, and from 16 km as sqrt(distance) / 4, which at 5 GHz is the Fresnel
    radius of the path so far. The shortest paths are sampled more finely, to have a profile at all.
    """
    grown_m = max(finest_m, min(distance_m / _PRISM_REACH_CELLS, math.sqrt(distance_m) / 4))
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
    _interpolate(_Raster.of(terrain.grid, terrain.elevation_m), fan, ground_m)
    return ground_m


@kernel
def _interpolate(raster: _Raster, fan: Fan, out: Floats) -> None:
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


def has_clutter(environment: Environment) -> bool:
    """Say whether anything stands on the ground."""
    return bool(len(environment.buildings) or len(environment.vegetation))


class Clutter:
    """The heights of buildings and trees around a mast, for paths that stay within some bounds."""

    def __init__(self, environment: Environment, x: float, y: float, bounds: Bounds) -> None:
        self.clearing_m = _PRISM_CLEARING_M
        self._rings: list[tuple[float, float, _Raster]] = []
        layers = [each for each in (environment.buildings, environment.vegetation) if len(each)]
        covered = shapely.total_bounds(np.concatenate([each.footprints for each in layers]))
        farthest_m = Grid.from_bounds(bounds, 1.0).farthest_m(x, y)
        from_m, cell_m = 0.0, _PRISM_CELL_M
        while layers and from_m < 1.1 * farthest_m + cell_m:
            to_m = cell_m * _PRISM_REACH_CELLS
            # The sample after a receiver, and the radial beside it, lie a little outside.
            boxes = np.array([grown((x, y, x, y), to_m), grown(bounds, 4 * cell_m), covered])
            west, south, east, north = np.r_[boxes[:, :2].max(axis=0), boxes[:, 2:].min(axis=0)]
            if west < east and south < north:
                grid = Grid.aligned((west, south, east, north), cell_m)
                heights_m = np.maximum.reduce([each.heights_m(grid) for each in layers])
                self._rings.append((from_m, to_m, _Raster.of(grid, heights_m)))
            from_m, cell_m = to_m, 2 * cell_m

    def along(self, fan: Fan) -> Floats:
        """Return the clutter's height at a fan's samples. There is none in the mast's clearing."""
        clutter_m = np.zeros(fan.starts[-1])
        for from_m, to_m, raster in self._rings:
            first, end = np.searchsorted(fan.distance_m, [max(from_m, self.clearing_m), to_m])
            _raise_to(raster, fan, first, end, clutter_m)
        return clutter_m


@kernel
def _raise_to(raster: _Raster, fan: Fan, first: int, end: int, out: Floats) -> None:
    """Raise the samples `first:end` of each radial to the value of the cell that they lie in."""
    rows, columns = raster.values.shape
    for radial in range(len(fan.east)):
        values = out[fan.starts[radial] : fan.starts[radial + 1]]
        for i in range(first, min(end, len(values))):
            row = (raster.north - fan.y - fan.north[radial] * fan.distance_m[i]) / raster.cell_m
            column = (fan.x - raster.west + fan.east[radial] * fan.distance_m[i]) / raster.cell_m
            if 0 <= row < rows and 0 <= column < columns:
                values[i] = max(values[i], raster.values[int(row), int(column)])
