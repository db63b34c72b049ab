"""Direct and reflected paths, against Friis's formula and the method of images.

The tracer takes a wall's angle of incidence in plan view. Within 15 degrees of the horizon that
changes a concrete wall's reflectance by under 0.25 dB a bounce.
"""

import numpy as np
import pytest
from scipy import ndimage

from rxcore.propagation.tracer.clusters import DIRECT, MECHANISMS, REFLECTED
from rxcore.propagation.tracer.path_gain import DOWN, EAST, NORTH
from tests.propagation.physics import (
    AIR_DB_PER_KM,
    db,
    free_space_db,
    friis,
    images,
    length,
    medium,
    reflectance,
    wavelength_m,
)
from tests.propagation.scenes import (
    MHZ,
    RX_M,
    cells,
    channels,
    detached,
    mast,
    only,
    outdoors,
    receivers,
    town,
    traced,
)
from tests.radio.patterns import panel

# A cell is a mean over 1 m, and its beams are summed as thin wedges.
EXACT_DB = 0.1
WALL = (60, -300, 80, 300, 40)


def assert_agrees(found_db, expected, where, tolerance_db):
    """Compare away from the edges of beams, where a cell's mean differs from its centre."""
    expected_db = np.nan_to_num(db(expected), nan=-300)
    step_db = ndimage.maximum_filter(expected_db, 3) - ndimage.minimum_filter(expected_db, 3)
    smooth = where & (step_db < 1)
    error_db = abs(np.nan_to_num(found_db, nan=-300) - expected_db)[smooth]
    assert (smooth & (expected > 0)).sum() > 0.2 * where.sum()
    # A beam that is narrower than a cell can pass between the centres that the images sample.
    assert np.mean(error_db < tolerance_db) > 0.98
    assert np.median(error_db[expected[smooth] > 0]) < EXACT_DB


@pytest.mark.parametrize("mhz", [100, 2400, 22_200, 40_000])
@pytest.mark.parametrize("west", [-40, 900, 2950, 12_000])
def test_free_space_and_air(mhz, west):
    grid = cells(west, -40, west + 80, 40)
    expected_db = free_space_db(length(receivers(grid) - [0, 0, 10]), mhz)
    assert abs(traced(town(), mast(mhz=mhz), grid, only()) - expected_db).max() < EXACT_DB


@pytest.mark.parametrize("mhz", [100, 2400, 40_000])
@pytest.mark.parametrize(("height_m", "rx_m"), [(30, 1.5), (2, 1.5), (5, 60)])
def test_with_no_buildings_the_powers_of_two_rays_add(mhz, height_m, rx_m):
    """That is the mean of their lobes, within the breakpoint."""
    grid = cells(-20, -10, min(600, 4 * height_m * rx_m / wavelength_m(mhz)) + 1, 10)
    points = receivers(grid, rx_m)
    bounced_m = length(points - [0, 0, -height_m])
    expected = friis(length(points - [0, 0, height_m]), mhz)
    cosine = (height_m + rx_m) / bounced_m
    expected += friis(bounced_m, mhz) * reflectance(medium(10, 0.01, mhz), cosine, True)
    found = traced(town(), mast(height_m, mhz=mhz), grid, only(2, 3, True, True, rx_height_m=rx_m))
    range_m = np.hypot(*grid.centres())
    error_db = found - db(expected) + AIR_DB_PER_KM[mhz] * range_m / 1000
    assert abs(error_db[range_m < 4 * height_m * rx_m / wavelength_m(mhz)]).max() < EXACT_DB


@pytest.mark.parametrize(("height_m", "distance_m"), [(10, 8.5), (1.5, 0.5)])
def test_the_cell_of_the_mast_is_half_a_metre_from_it_at_least(height_m, distance_m):
    found = traced(town(), mast(height_m, 0.5, 0.5), cells(0, 0, 1, 1), only())
    assert found.item() == pytest.approx(db(friis(distance_m, MHZ)), abs=EXACT_DB)


@pytest.mark.parametrize("bounces", [1, 2, 4, 6])
def test_a_street_canyon_is_a_row_of_images(bounces):
    street = town((-50, 10, 400, 30, 30), (-50, -30, 400, -10, 30))
    grid = cells(40, -10, 300, 10)
    points, expected = receivers(grid), 0
    for order in range(-bounces, bounces + 1):
        for z in (6, -6)[: 1 + (abs(order) < bounces)]:
            ray = points - [0, 20 * order + 3 * (-1) ** order, z]
            across, down = abs(ray[..., 1]) / length(ray), abs(ray[..., 2]) / length(ray)
            walls = reflectance(medium(6, 0.02, MHZ), across, False) ** abs(order)
            earth = reflectance(medium(10, 0.01, MHZ), down, True) if z < 0 else 1
            expected += friis(length(ray), MHZ) * walls * earth
    error_db = abs(traced(street, mast(6, y=3), grid, only(bounces)) - db(expected))
    assert error_db[1:-1].max() < 0.25 * bounces
    assert error_db.max() < 1  # A cell along a wall lacks at most a fifth of its beams.


@pytest.mark.parametrize(("seed", "height_m"), [(0, 5), (1, 12), (2, 18), (3, 30)])
def test_random_scenes_match_a_brute_force_tracer(seed, height_m):
    scene, grid = detached(seed), cells(-70, -70, 70, 70)
    expected = images(scene, (0, 0, height_m), receivers(grid), MHZ, 2)
    found = traced(scene, mast(height_m), grid, only(2))
    assert_agrees(found, expected, outdoors(scene, grid), 1.0)


def test_a_high_receiver_is_reached_above_the_lower_roofs():
    scene, grid = detached(4), cells(-70, -70, 70, 70)
    heights_m = scene.buildings.heights_m(grid)
    expected = images(scene, (0, 0, 20), receivers(grid, 14), MHZ, 1)
    found = traced(scene, mast(20), grid, only(1, rx_height_m=14))
    assert_agrees(found, expected, (heights_m > 0) & (heights_m < 14), 1.0)
    assert_agrees(found, expected, outdoors(scene, grid), 1.0)


def test_buildings_outside_the_bounds_shadow_and_reflect_into_them():
    scene, grid = town((20, -15, 30, 15, 30), (0, 150, 400, 170, 40)), cells(200, -10, 220, 10)
    assert np.isnan(traced(scene, mast(), grid, only())).all()
    expected = images(scene, (0, 0, 10), receivers(grid), MHZ, 2)
    assert abs(traced(scene, mast(), grid, only(2)) - db(expected)).max() < 0.25


@pytest.mark.parametrize("mhz", [1000, 40_000])
def test_each_building_reflects_by_its_own_material(mhz):
    """The third wall names none, so it takes the default. The figures are from ITU-R P.2040."""
    rows = [(60, south, 80, south + 200, 40) for south in (-300, -100, 100)]
    scene, ghz = town(*rows, material=["metal", "wood", ""]), mhz / 1000
    media = [(1, 1e7), (1.99, 0.0047 * ghz**1.0718), (6.31, 0.0036 * ghz**1.3394)]
    for y, (permittivity, conductivity) in zip((-250, 0, 250), media, strict=True):
        grid = cells(20, y - 10, 40, y + 10)
        ray = receivers(grid) - [120, 0, 10]
        wall = reflectance(medium(permittivity, conductivity, mhz), -ray[..., 0] / length(ray), 0)
        found = channels(scene, mast(mhz=mhz), grid, only(1, wall_material="glass"))[REFLECTED]
        assert abs(db(found) - db(wall * friis(length(ray), mhz))).max() < 0.25


def test_a_metal_ground_is_a_mirror():
    grid = cells(10, -5, 200, 5)
    expected = sum(friis(length(receivers(grid) - [0, 0, z]), MHZ) for z in (10, -10))
    found = traced(town(), mast(), grid, only(1, ground_material="metal"))
    assert abs(found - db(expected)).max() < EXACT_DB


@pytest.mark.parametrize(("azimuth_deg", "tilt_deg"), [(90, 0), (40, 25), (250, -10)])
def test_the_pattern_applies_to_each_path_as_it_leaves(azimuth_deg, tilt_deg):
    azimuth, tilt = np.radians([azimuth_deg, tilt_deg])
    ahead = np.r_[np.cos(tilt) * np.sin(azimuth), np.cos(tilt) * np.cos(azimuth), -np.sin(tilt)]
    right = np.array([np.cos(azimuth), -np.sin(azimuth), 0])

    def pattern(ray):
        aside = np.degrees(np.arctan2(ray @ right, ray @ ahead))
        below = np.degrees(np.arcsin(ray @ np.cross(ahead, right)))
        return 10 ** (1.5 - np.minimum(1.2 * (aside**2 + below**2) / 65**2, 3))

    sector = mast(azimuth_deg=azimuth_deg, downtilt_deg=tilt_deg, antenna=panel(gain_dbi=15))
    grid = cells(-80, -80, 55, 80)
    expected = images(town(WALL), (0, 0, 10), receivers(grid), MHZ, 2, pattern=pattern)
    error_db = abs(traced(town(WALL), sector, grid, only(2)) - db(expected))
    assert error_db[np.hypot(*grid.centres()) > 10].max() < 0.3


def test_the_direction_channels_weigh_each_departure_by_its_power():
    grid = cells(-30, 40, 30, 60)
    found = channels(town(WALL), mast(), grid, only(1))
    direct, mirrored = receivers(grid) - [0, 0, 10], receivers(grid) * [-1, 1, 1] + [120, 0, -10]
    straight = friis(length(direct), MHZ)
    bounced = found[DIRECT] - straight, receivers(grid, -RX_M) - [0, 0, 10]
    expected = 0
    for gain, ray in ((straight, direct), bounced, (found[REFLECTED], mirrored)):
        plan = ray[..., :2] / length(ray[..., :2])[..., None]
        expected += gain * np.stack([plan[..., 0], plan[..., 1], -ray[..., 2] / length(ray)])
    assert abs((found[[EAST, NORTH, DOWN]] - expected) / found[:MECHANISMS].sum(0)).max() < 0.01
