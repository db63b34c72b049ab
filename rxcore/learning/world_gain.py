"""The path gain in a synthetic world: what the tracer finds there, and what it leaves out.

Trees, cars, poles and rough walls both weaken the paths that a tracer finds clear and fill the
shadows that it finds deep. So a world's loss beyond its baseline is, in dB,

    L = the loss in unmapped clutter + a share of the traced shadow + a loss among the roofs

Tracing is costly and this formula is not, so pre-training traces a world once, as `WorldPaths`,
and draws its `Clutter` anew at every step.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from rxcore.geometry.grid import Floats, Grid
from rxcore.learning.clutter import added_to_ground_db, built_share, buried_share
from rxcore.learning.features import DEEPEST_DB, Site
from rxcore.propagation.tracer import obstruction
from rxcore.propagation.tracer.clusters import MECHANISMS
from rxcore.propagation.tracer.path_gain import EAST
from rxcore.propagation.tracer.simulation import channels_over
from rxcore.propagation.tracer.tracing import Tracer
from rxcore.radio.transmitter import Transmitter

# The sigmas of Gaussian filters: the reach of scatter from cars and poles, that of scatter across
# a street, and the surroundings that make a street canyon.
_NEAR_M, _STREET_M, _CANYON_M = 6.0, 15.0, 20.0
# A traced shadow saturates at this depth, since diffuse scatter from the whole town fills it.
_SATURATION_DB = 40.0
# Each pair is where a smooth step starts and ends. Buildings that cover this share of the ground
# are all that stand there. A path is clear at this traced gain. A street is a paved canyon where
# the buildings, spread over the ground around it, would be this high.
_MAPPED_SHARES, _CLEAR_DB, _CANYON_HEIGHTS_M = (0.0, 0.1), (-8.0, -2.0), (3.5, 7.0)
# A first Fresnel zone of less than this radius tends to pass between cars, poles and trees.
_GAP_M = 1.0
# The shadowing by unmapped clutter: its standard deviation, and its correlation lengths. TR 38.901,
# table 7.4.1-1, has 4 dB on clear paths and 6 to 8 dB on others.
_SHADOWING_DB, _SHADOWING_LENGTHS_M, _WAVES = 6.0, (15.0, 60.0, 250.0), 16
# The mean resultant length of the directions in which scattered paths leave the mast: exp(-s^2 / 2)
# for an azimuth spread s of 26 degrees.
_SCATTER_CONCENTRATION = 0.9


class Clutter(NamedTuple):
    """What a world's unmapped clutter does. The defaults are typical, and `draw` varies them."""

    scale: float = 1.0  # On `clutter_loss_db`.
    mapped_share: float = 0.55  # What is left of that loss where the buildings are traced.
    shadow_share: float = 0.33  # Of a traced shadow's depth in dB.
    roofs_db: float = 1.0  # Times ln(1 + the metres of roof that the path crosses or grazes).
    canyon_db: float = 1.0  # Times ln(1 + `WorldPaths.canyon_m`), unless the path is clear.
    ground_scale: float = 1.0  # On the loss of the bare ground.

    @classmethod
    def draw(cls, rng: Generator) -> Clutter:
        """Return uniform draws about the typical values."""
        half_ranges = np.array(cls(0.3, 0.3, 0.2, 1.0, 2.0, 0.2))
        return cls(*(np.array(cls()) + half_ranges * rng.uniform(-1, 1, len(half_ranges))).tolist())


class WorldPaths(NamedTuple):
    """What is traced at points of a world. Traced gains are in dB over `baseline_db`.

    Directions of departure are means over the paths: along the bearing, to its right, and down.
    """

    baseline_db: Floats
    ground_loss_db: Floats
    clutter_loss_db: Floats
    buried_share: Floats
    fresnel_radius_m: Floats
    built_share: Floats
    canyon_m: Floats
    roofs_m: Floats
    traced_db: Floats
    near_db: Floats  # The mean power within `_NEAR_M`.
    street_db: Floats  # The mean level within `_STREET_M`.
    straight_down: Floats
    along: Floats
    right: Floats
    down: Floats
    street_along: Floats
    street_right: Floats
    street_down: Floats


def trace_world(site: Site, grid: Grid) -> WorldPaths:
    """Trace an isotropic antenna to the cells of a grid. Values indoors mean nothing."""
    world, mast, settings = site.environment, site.mast, site.settings
    channels = np.nan_to_num(channels_over(world, Transmitter("", *mast), settings, grid))
    blocked = obstruction.obstruction(Tracer(world, mast, settings, grid))
    (x, y), outdoors = grid.centres(), ~world.indoors(grid, settings.rx_height_m)
    ground_gain = blocked[..., obstruction.GROUND_GAIN]
    baseline_db = site.free_space_db(x, y) + site.ground_db(ground_gain, x, y)
    channels = channels / 10 ** (baseline_db.astype(float)[..., None] / 10)
    gain = channels[..., :MECHANISMS].sum(axis=-1) + 10 ** (-DEEPEST_DB / 10)
    east_m, north_m = site.offset_m(x, y)
    range_m, drop_m = np.maximum(np.hypot(east_m, north_m), 1), site.drop_m(x, y)

    def blurred(values: Floats, sigma_m: float) -> Floats:
        total, weight = (
            ndimage.gaussian_filter(each * outdoors, sigma_m / grid.resolution_m)
            for each in (values, 1.0)
        )
        return total / (weight + 1e-9) + 1e-12

    def turned(east: Floats, north: Floats, down: Floats) -> tuple[Floats, Floats, Floats]:
        along, right = east * east_m + north * north_m, east * north_m - north * east_m
        return along / range_m, right / range_m, down

    moments, street_gain = np.moveaxis(channels[..., EAST:], -1, 0), blurred(gain, _STREET_M)
    return WorldPaths(
        baseline_db,
        -10 * np.log10(ground_gain),
        site.clutter_loss_db(x, y),
        np.full(grid.shape, buried_share(min(mast.height_m, settings.rx_height_m))),
        np.sqrt(mast.wavelength_m * range_m) / 2,
        built_share(world.buildings, x, y),
        ndimage.gaussian_filter(world.buildings.heights_m(grid), _CANYON_M / grid.resolution_m),
        blocked[..., obstruction.EXPECTED_THROUGH_M],
        10 * np.log10(gain),
        10 * np.log10(blurred(gain, _NEAR_M)),
        blurred(10 * np.log10(gain), _STREET_M),
        drop_m / np.hypot(range_m, drop_m),
        *turned(*(moments / gain)),
        *turned(*(blurred(each, _STREET_M) / street_gain for each in moments)),
    )


def path_gain_db(paths: WorldPaths, clutter: Clutter) -> Floats:
    """Return the median path gain, to which `shadowing_db` and fading are added."""
    mapped, obstructed = _step(paths.built_share, *_MAPPED_SHARES), 1 - _unobstructed(paths)
    share = clutter.scale * (1 - mapped * (1 - clutter.mapped_share)) * obstructed
    ground_db = clutter.ground_scale * paths.ground_loss_db
    roofs_db = clutter.roofs_db * np.log1p(paths.roofs_m)
    canyon_db = clutter.canyon_db * np.log1p(paths.canyon_m) * paths.buried_share
    loss_db = added_to_ground_db(share * paths.clutter_loss_db, ground_db)
    loss_db += ground_db - paths.ground_loss_db + obstructed * (roofs_db + canyon_db)
    return paths.baseline_db - loss_db + clutter.shadow_share * _shadow_db(paths)


def _step(values: Floats, start: float, end: float) -> Floats:
    """Return Hermite's smooth step from 0 to 1."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return share**2 * (3 - 2 * share)


def _unobstructed(paths: WorldPaths) -> Floats:
    """Return 1 where a traced line of sight is free of unmapped clutter too, and 0 where not.

    That takes a mapped town, and in it a street canyon or a thin Fresnel zone. Lawns, car parks
    and suburban roads have trees and cars in the way.
    """
    canyon = _step(paths.canyon_m, *_CANYON_HEIGHTS_M)
    thin = np.exp(-((paths.fresnel_radius_m / _GAP_M) ** 2))
    clear = _step(paths.near_db, *_CLEAR_DB) * _step(paths.built_share, *_MAPPED_SHARES)
    return clear * (1 - (1 - canyon) * (1 - thin))


def _shadow_db(paths: WorldPaths) -> Floats:
    """Return the traced gain, blurred by local scatter and saturated."""
    blurred_db = 0.2 * paths.traced_db + 0.4 * paths.near_db + 0.4 * paths.street_db
    level_db = blurred_db + _unobstructed(paths) * (paths.near_db - blurred_db)
    return _SATURATION_DB * np.tanh(level_db / _SATURATION_DB)


def shadowing_db(paths: WorldPaths, x: Floats, y: Floats, rng: Generator) -> Floats:
    """Return a draw of the log-normal shadowing by unmapped clutter, as a sum of plane waves.

    It is weaker above the clutter, on unobstructed paths, and in shadows, where many paths add up.
    """
    waves = rng.normal(size=(2, _WAVES * 3)) / np.repeat(_SHADOWING_LENGTHS_M, _WAVES)
    phases = np.stack([x, y], -1) @ waves + rng.uniform(0, 2 * np.pi, waves.shape[1])
    field = np.cos(phases.astype(np.float32)).sum(-1) * np.sqrt(2 / waves.shape[1])
    exposed = np.sqrt(paths.buried_share) * (1 - _unobstructed(paths) / 2)
    return _SHADOWING_DB * exposed * (1 + _shadow_db(paths) / _SATURATION_DB / 2) * field


def _traced_share(paths: WorldPaths) -> Floats:
    """Return the share of the power that the traced paths carry. The rest fills their shadow."""
    filled_db = Clutter().shadow_share * _shadow_db(paths)
    return 10 ** (np.minimum(paths.traced_db - filled_db, 0) / 10)


def departure(paths: WorldPaths) -> Floats:
    """Return the mean direction of departure, with a first axis of along, right and down.

    Of what fills a shadow, half leaves like the paths to the street around, and half straight.
    """
    traced = np.array([paths.along, paths.right, paths.down])
    street = np.array([paths.street_along, paths.street_right, paths.street_down])
    straight = np.array([np.ones_like(paths.along), 0 * paths.along, paths.straight_down])
    share = _traced_share(paths)
    found = share * traced + (1 - share) * (street + straight) / 2
    found[:2] *= 1 - (1 - _SCATTER_CONCENTRATION) * paths.buried_share * (1 - _unobstructed(paths))
    return found


def received_db(site: Site, grid: Grid, rng: Generator) -> Floats:
    """Return the local mean gain of a transmitter, its antenna's included, in a random world."""
    paths, (x, y), transmitter = trace_world(site, grid), grid.centres(), site.transmitter
    gain_db = path_gain_db(paths, Clutter.draw(rng)) + shadowing_db(paths, x, y, rng)
    channels = np.nan_to_num(channels_over(site.environment, transmitter, site.settings, grid))
    isotropic = 10 ** ((paths.baseline_db + paths.traced_db).astype(float) / 10)
    traced = channels[..., :MECHANISMS].sum(axis=-1) / isotropic
    along, right, down = departure(paths)
    bearing_deg = np.degrees(np.arctan2(*site.offset_m(x, y)) + np.arctan2(right, along))
    filled = 10 ** (transmitter.gain_dbi(bearing_deg, np.degrees(np.arcsin(down))) / 10)
    share = _traced_share(paths)
    antenna_db = 10 * np.log10(share * traced + (1 - share) * filled)
    return gain_db + antenna_db + transmitter.carrier_offset_db
