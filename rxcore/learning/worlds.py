"""Domain randomisation: synthetic worlds that differ from their maps, as real towns do."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely
from numpy.random import Generator
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, grown
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.learning.towns import smooth_noise
from rxcore.propagation.tracer.clusters import MECHANISMS
from rxcore.propagation.tracer.obstruction import RIDGE_GAIN, THROUGH_M, WALLS, obstruction
from rxcore.propagation.tracer.path_gain import DOWN, EAST, NORTH
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.simulation import channels_over
from rxcore.propagation.tracer.tracing import Tracer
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
    return Environment(
        Buildings(buildings.footprints[known], height_m[known]),
        town.terrain if rng.random() < 0.6 else None,
        town.vegetation,
    )


def world_gain(
    world: Environment,
    transmitter: Transmitter,
    settings: TraceSettings,
    grid: Grid,
    rng: Generator,
) -> tuple[Floats, Floats]:
    """Return a world's path gain in dB, and its mean direction of departure (east, north, down).

    Real shadows are shallower than traced ones, so this adds, each to a random degree, what the
    tracer leaves out: paths through buildings, scatter from cars and lamp posts, and a diffuse
    background from the whole town. It also takes a loss for the clutter that low paths graze.
    """
    channels = channels_over(world, transmitter, settings, grid)
    blocked = obstruction(Tracer(world, transmitter.mast, settings, grid))
    heights_m = world.buildings.heights_m(grid)
    outdoors = heights_m == 0
    x, y = grid.centres()
    east, north = x - transmitter.x, y - transmitter.y
    range_m = np.hypot(np.hypot(east, north), transmitter.height_m)
    antenna = 10 ** (transmitter.gain_dbi(np.degrees(np.arctan2(east, north)), 0.0) / 10)
    free = (transmitter.wavelength_m / (4 * np.pi * range_m)) ** 2
    band = (transmitter.frequency_mhz / 2000) ** 0.4

    wall_db, inside_db_per_m = band * rng.uniform(4, 12), band * rng.uniform(0.1, 0.6)
    through_db = wall_db * blocked[..., WALLS] + inside_db_per_m * blocked[..., THROUGH_M]
    through = free * antenna * 10 ** (-through_db / 10) * (blocked[..., WALLS] > 0)
    straight = (
        np.stack([east, north, np.full_like(east, transmitter.height_m)], -1) / range_m[..., None]
    )
    gain = channels[..., :MECHANISMS].sum(axis=-1) + through
    departure = channels[..., [EAST, NORTH, DOWN]] + through[..., None] * straight

    cells = rng.uniform(6, 30) / grid.resolution_m
    share = 10 ** (rng.uniform(-20, -7) / 10) * outdoors
    nearby = ndimage.gaussian_filter(
        np.dstack([gain, departure]) * share[..., None], (cells, cells, 0)
    )
    # The background is weaker in shadows, and between tall buildings.
    background_db = (
        rng.uniform(10, 34) + 20 * np.log10(band) + rng.uniform(0, 14) * np.log10(range_m / 200)
    )
    shadow_db = -10 * np.log10(np.clip(gain / (free * antenna), 1e-8, 1))
    background_db += rng.uniform(0.1, 0.4) * _blurred(shadow_db, outdoors, cells / 2)
    background_db += rng.uniform(1, 4) * np.log1p(
        ndimage.gaussian_filter(heights_m, 20 / grid.resolution_m) / 2
    )
    background = free * antenna.mean() * 10 ** (-np.maximum(background_db, 12) / 10)
    gain, departure = gain + nearby[..., 0] + background, departure + nearby[..., 1:]

    loss_db = _grazing_loss_db(world, transmitter, grid, blocked[..., RIDGE_GAIN], rng)
    return 10 * np.log10(gain) - loss_db, departure / gain[..., None]


def _grazing_loss_db(
    world: Environment, transmitter: Transmitter, grid: Grid, ridge_gain: Floats, rng: Generator
) -> Floats:
    """Return the loss of paths that run low over cluttered ground, or over a rounded ridge."""
    x, y = grid.centres()
    range_m = np.maximum(np.hypot(x - transmitter.x, y - transmitter.y), 1)
    back = np.minimum(60 / range_m, 1)
    ground_m = world.ground_m(x, y)
    rise = (
        ground_m - world.ground_m(x + (transmitter.x - x) * back, y + (transmitter.y - y) * back)
    ) / (range_m * back)
    antenna_m = world.ground_m(transmitter.x, transmitter.y) + transmitter.height_m
    angle = np.maximum(
        (antenna_m - ground_m) / range_m + rise, 0.3 * transmitter.height_m / range_m
    )
    clutter_db = rng.uniform(0, 14) * np.log10(1 + 1 / (angle * rng.uniform(8, 60)))
    # The form of the correction to a knife edge in ITU-R P.526, section 4.5.1.
    return clutter_db + rng.uniform(0, 10) * (1 - np.exp(10 * np.log10(ridge_gain) / 6))


def _blurred(values: Floats, known: Floats, cells: float) -> Floats:
    weight = ndimage.gaussian_filter(known * 1.0, cells)
    return ndimage.gaussian_filter(values * known, cells) / (weight + 1e-6)


def misplaced(transmitter: Transmitter, rng: Generator) -> Transmitter:
    """Return where a mast of the site table might really stand."""
    x, y = rng.normal([transmitter.x, transmitter.y], rng.uniform(0, 4))
    height_m = transmitter.height_m * rng.lognormal(0, rng.uniform(0, 0.2))
    return replace(transmitter, x=float(x), y=float(y), height_m=float(height_m))
