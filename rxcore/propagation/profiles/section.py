"""The vertical section between two points, with each layer of the scene kept apart."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers
from rxcore.geometry.prisms import Prisms
from rxcore.propagation.profiles.clutter import COVER_CLEARING_M, cover_heights_m
from rxcore.propagation.profiles.sampling import ground_step_m

Point = tuple[float, float]

# The fewest draw a smooth Fresnel zone. The most are 2 m apart at 8 km, and 75 m at 300 km.
_FEWEST_INTERVALS, _MOST_INTERVALS = 500, 4000
# A wall or the edge of a wood has a sample this far to either side, so that it stays vertical.
_BESIDE_WALL_M = 0.005


class Section(NamedTuple):
    """Samples from one end of a path to the other. They are the same in both directions.

    `ground_m` is above the sea, and the other heights are above the ground. `cover_m` is the
    representative height of the land cover's class, and `cover_class` is empty with no land cover.
    """

    distance_m: Floats
    ground_m: Floats
    building_m: Floats
    trees_m: Floats
    cover_m: Floats
    cover_class: Integers


class _Crossings(NamedTuple):
    """The stretches of a path that lie in prisms."""

    prism: Integers
    from_m: Floats
    to_m: Floats

    def highest(self, values: Floats, distance_m: Floats) -> Floats:
        """Return at each distance the greatest of the stretches' values there, or -inf."""
        found = np.full(len(distance_m), -np.inf)
        firsts = np.searchsorted(distance_m, self.from_m - _BESIDE_WALL_M / 2)
        ends = np.searchsorted(distance_m, self.to_m + _BESIDE_WALL_M / 2)
        for first, end, value in zip(firsts, ends, values, strict=True):
            np.maximum(found[first:end], value, out=found[first:end])
        return found


def section(environment: Environment, start: Point, end: Point) -> Section:
    """Sample the ground twice a cell, and cut buildings and trees exactly at their outlines."""
    length_m = math.dist(start, end)
    terrain = environment.terrain
    intervals = math.ceil(2 * length_m / ground_step_m(terrain)) if terrain else 0
    even_m = np.linspace(0, length_m, np.clip(intervals, _FEWEST_INTERVALS, _MOST_INTERVALS) + 1)
    houses = _crossings(environment.buildings, start, end)
    woods = _crossings(environment.vegetation, start, end)
    walls_m = np.concatenate([houses.from_m, houses.to_m, woods.from_m, woods.to_m])
    walls_m = walls_m[(walls_m > 2 * _BESIDE_WALL_M) & (walls_m < length_m - 2 * _BESIDE_WALL_M)]
    distance_m = np.union1d(even_m, np.r_[walls_m - _BESIDE_WALL_M, walls_m + _BESIDE_WALL_M])
    x, y = (np.interp(distance_m, [0, length_m], axis) for axis in zip(start, end, strict=True))
    ground_m = environment.ground_m(x, y)
    roofs_m = environment.roofs_m(houses.prism) if len(houses.prism) else np.empty(0)
    cover_m, cover_class = _land_cover(environment, x, y)
    # As in P.1812, a class's height does not stand for what is next to an antenna.
    cover_m[np.minimum(distance_m, length_m - distance_m) < COVER_CLEARING_M] = 0
    return Section(
        distance_m,
        ground_m,
        np.maximum(houses.highest(roofs_m, distance_m) - ground_m, 0),
        np.maximum(woods.highest(environment.vegetation.height_m[woods.prism], distance_m), 0),
        cover_m,
        cover_class,
    )


def _crossings(prisms: Prisms, start: Point, end: Point) -> _Crossings:
    if not len(prisms):
        return _Crossings(np.empty(0, int), np.empty(0), np.empty(0))
    line = shapely.linestrings([start, end])
    crossed = prisms.tree.query(line, "intersects")
    cuts = shapely.intersection(prisms.footprints[crossed], line)
    parts, owner = shapely.get_parts(cuts, return_index=True)
    is_line = shapely.length(parts) > 0  # A corner that only touches the path is a point.
    ends = (shapely.get_point(parts[is_line], index) for index in (0, -1))
    ends_m = np.sort([shapely.line_locate_point(line, points) for points in ends], axis=0)
    return _Crossings(crossed[owner[is_line]], *ends_m)


def _land_cover(environment: Environment, x: Floats, y: Floats) -> tuple[Floats, Integers]:
    heights_m, cover = np.zeros(len(x)), environment.land_cover
    if cover is None:
        return heights_m, np.empty(0, np.uint16)
    rows, columns = cover.grid.cell_of(x, y)
    inside = (rows >= 0) & (rows < cover.grid.rows)
    inside &= (columns >= 0) & (columns < cover.grid.columns)
    cells, classes = (rows[inside], columns[inside]), np.zeros(len(x), np.uint16)
    heights_m[inside] = cover_heights_m(environment, cover)[cells]
    classes[inside] = cover.classes[cells]
    return heights_m, classes
