"""Domain randomisation: synthetic worlds that differ from their maps, as real towns do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely
from numpy.random import Generator
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid, grown
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.learning.towns import smooth_noise
from rxcore.radio.transmitter import Transmitter

_WALLS = ["concrete", "brick", "glass", "wood", "metal"]
_WALL_SHARES = [0.4, 0.35, 0.15, 0.07, 0.03]
_TREE_CELL_M = 14.0


def true_world(environment: Environment, rng: Generator) -> Environment:
    """Return what might really stand where a map is: other heights and walls, and trees."""
    mapped = environment.buildings
    count = len(mapped)
    scale = rng.lognormal(0, 0.15) * rng.lognormal(0, rng.uniform(0.05, 0.5), count)
    shift_m = rng.normal(0, 1.8, 2)
    footprints = shapely.transform(mapped.footprints, lambda points: points + shift_m)
    stands = rng.random(count) > rng.uniform(0, 0.04)
    stands |= not stands.any()
    material = rng.choice(_WALLS, count, p=_WALL_SHARES)
    buildings = Buildings(footprints[stands], (mapped.height_m * scale)[stands], material[stands])
    trees = environment.vegetation if len(environment.vegetation) else plant_trees(buildings, rng)
    return Environment(buildings, environment.terrain, trees)


def plant_trees(buildings: Buildings, rng: Generator) -> Vegetation:
    """Return woods and single trees on the open ground."""
    if not len(buildings):
        return Vegetation()
    grid = Grid.from_bounds(grown(shapely.total_bounds(buildings.footprints), 50), _TREE_CELL_M)
    cover = rng.uniform(0, 0.75) ** 2
    suitability = smooth_noise(rng, grid.shape, rng.uniform(1.5, 6)) + rng.normal(
        0, 0.7, grid.shape
    )
    heights_m = buildings.heights_m(grid)
    # Trees stand in the gardens of low houses, and seldom between tall buildings.
    low, tall = (
        ndimage.gaussian_filter(1.0 * mask, 2)
        for mask in ((heights_m > 0) & (heights_m < 10), heights_m > 14)
    )
    suitability += rng.uniform(0, 10) * low - rng.uniform(0, 4) * tall
    planted = (suitability > np.quantile(suitability, 1 - cover)) & (heights_m == 0)
    x, y = (axis[planted] + rng.normal(0, 3, planted.sum()) for axis in grid.centres())
    crowns = shapely.buffer(shapely.points(x, y), rng.uniform(3, 9, len(x)), quad_segs=2)
    return Vegetation(crowns, rng.uniform(7, 20) * rng.lognormal(0, 0.2, len(x)))


def poorly_mapped(town: Environment, rng: Generator) -> Environment:
    """Return a town as open data has it: with gaps, guessed heights and often no terrain."""
    buildings = town.buildings
    guessed = rng.random(len(buildings)) < rng.choice([0, 0, 0.25, 0.6, 1])
    guess_m = np.median(buildings.height_m) * rng.lognormal(-0.1, 0.25)
    height_m = np.where(guessed, guess_m, buildings.height_m)
    known = rng.random(len(buildings)) > rng.uniform(0, 0.4) ** 2
    known |= not known.any()
    return Environment(
        Buildings(buildings.footprints[known], height_m[known]),
        town.terrain if rng.random() < 0.75 else None,
        town.vegetation,
    )


def cropped(town: Environment, rng: Generator) -> Environment:
    """Return a map whose buildings end at a straight line through the town."""
    buildings, bearing = town.buildings, rng.uniform(0, 2 * np.pi)
    along_m = shapely.bounds(buildings.footprints)[:, :2] @ [np.sin(bearing), np.cos(bearing)]
    kept = along_m <= np.quantile(along_m, rng.uniform(0.2, 0.7))
    return replace(town, buildings=Buildings(buildings.footprints[kept], buildings.height_m[kept]))


def misplaced(transmitter: Transmitter, rng: Generator) -> Transmitter:
    """Return where a mast of the site table might really stand."""
    x, y = rng.normal([transmitter.x, transmitter.y], rng.uniform(0, 4))
    height_m = transmitter.height_m * rng.lognormal(0, rng.uniform(0, 0.2))
    return replace(transmitter, x=float(x), y=float(y), height_m=float(height_m))
