"""Where the samples of a radial lie, and the values of rasters there."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.geometry.terrain import TILE_CELLS, Terrain
from rxcore.propagation.height_field import HeightField, height_at_position, position, terrain_field
from rxcore.propagation.profiles.profile import lookup_table
from rxcore.runtime import memory
from rxcore.runtime.kernels import kernel

# Flat ground needs samples only for the earth's bulge.
_FLAT_STEP_M = 32.0
# The spacing of samples grows as their distance over this.
RANGE_IN_STEPS = 512

# From the mast outward: a distance, and the spacing of the finest ground out to it.
Rings = tuple[tuple[float, float], ...]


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


def ground_step_m(terrain: Terrain) -> float:
    """Return the spacing of the terrain's finest samples."""
    return terrain.spacing_m(terrain.tiles.finest_level)


def ground_rings(terrain: Terrain | None, x: float, y: float) -> Rings:
    """Return how far from a mast each of the terrain's levels reaches, with its spacing."""
    if terrain is None:
        return ((math.inf, _FLAT_STEP_M),)
    rings, keys, mast = [], terrain.tiles.keys, terrain.position(x, y)
    for level in range(terrain.tiles.finest_level, 0, -1):
        spacing_m = terrain.spacing_m(level)
        apart = abs(keys[keys[:, 0] == level, 1:] + 0.5 - mast * 2**level / TILE_CELLS) + 0.5
        # In whole tiles, so that masts near each other share their distances.
        rings.append((math.ceil(np.hypot(*apart.T).max()) * TILE_CELLS * spacing_m, spacing_m))
    return (*rings, (math.inf, terrain.grid.resolution_m))


def step_m(finest_m: float, distance_m: float) -> float:
    """Return the spacing of samples at a distance from the mast.

    It grows as distance / 512, and from 16 km as sqrt(distance) / 4, which at 5 GHz is the Fresnel
    radius of the path so far. The shortest paths are sampled more finely, to have a profile at all.
    """
    grown_m = max(finest_m, min(distance_m / RANGE_IN_STEPS, math.sqrt(distance_m) / 4))
    return min(grown_m, max(distance_m / 8, 1.0))


def sample_distances(
    rings: Rings, reach_m: float, clutter_m: float = math.inf
) -> tuple[Floats, Integers]:
    """Return distances from 0 to beyond a reach, on which they do not depend, and their lookup.

    They lie no closer than resolves the ground in each ring, or the clutter if that is finer.
    """
    rounded_m = 4.0 ** math.ceil(math.log(max(reach_m, 1.0), 4))

    def lay_out() -> tuple[Floats, Integers]:
        distance_m = [0.0]
        for until_m, spacing_m in rings:
            finest_m = min(spacing_m, clutter_m)
            while distance_m[-1] <= min(until_m, 1.01 * rounded_m):
                distance_m.append(distance_m[-1] + step_m(finest_m, distance_m[-1]))
        return np.array(distance_m), lookup_table(np.array(distance_m))

    return memory.cached(("sample distances", rings, clutter_m, rounded_m), lay_out)


def ground_along(terrain: Terrain | None, fan: Fan) -> Floats:
    """Return what `Terrain.at` gives at a fan's samples, some ten times faster."""
    if terrain is None:
        return np.zeros(fan.starts[-1])
    ground_m = np.empty(fan.starts[-1])
    _interpolate(terrain_field(terrain), fan, ground_m)
    return ground_m


@kernel
def _interpolate(field: HeightField, fan: Fan, out: Floats) -> None:
    row, column = position(field, fan.x, fan.y)
    for radial in range(len(fan.east)):
        down, across = -fan.north[radial] * field.cells_per_m, fan.east[radial] * field.cells_per_m
        ground_m = out[fan.starts[radial] : fan.starts[radial + 1]]
        for i in range(len(ground_m)):
            along_m = fan.distance_m[i]
            ground_m[i] = height_at_position(field, row + down * along_m, column + across * along_m)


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
