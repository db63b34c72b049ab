"""Terrain and vegetation."""

from dataclasses import replace

import numpy as np
import pytest

from rxcore.propagation.tracer.clusters import DIRECT, OVER_ROOF, REFLECTED
from tests.propagation.physics import db, friis, length, medium, reflectance
from tests.propagation.scenes import (
    MHZ,
    RX_M,
    cells,
    channels,
    detached,
    ground,
    mast,
    only,
    outdoors,
    receivers,
    town,
    traced,
    wood,
)

# The canopy has cells of 2 m, and is sampled every 3 m: an error of 2 m at each side of a wood.
DEPTH_ERROR_M = 4


def test_receivers_and_the_mast_follow_the_ground():
    def bowl(x, y):
        return 500 + (x**2 + y**2) / 1000

    grid = cells(-200, -200, 200, 200, 5)
    ray = receivers(grid, bowl(*grid.centres()) + RX_M) - [90, 40, bowl(90, 40) + 10]
    found = traced(town(terrain=ground(bowl)), mast(10, 90, 40), grid, only(diffractions=3))
    assert abs(found - db(friis(length(ray), MHZ))).max() < 0.1


@pytest.mark.parametrize("height_m", [6, 30])
def test_a_level_raster_is_the_same_as_none(height_m):
    scene, grid = detached(1), cells(-100, -100, 100, 100)
    raised = replace(scene, terrain=ground(lambda x, y: 0 * x + 1400))
    error_db = traced(raised, mast(height_m), grid) - traced(scene, mast(height_m), grid)
    assert abs(error_db[outdoors(scene, grid)]).max() < 0.1


@pytest.mark.parametrize("slope", [0.03, 0.15])
def test_a_tilted_plane_has_two_rays_like_a_level_one(slope):
    scene, grid = town(terrain=ground(lambda x, y: slope * x)), cells(-400, -400, 400, 400, 10)
    points, normal = receivers(grid, slope * grid.centres()[0] + RX_M), np.array([-slope, 0, 1])
    source, normal = np.array([0, 0, 10]), normal / length(normal)
    ray = points - (source - 2 * (source @ normal) * normal)
    bounce = reflectance(medium(10, 0.01, MHZ), ray @ normal / length(ray), True)
    expected = friis(length(points - source), MHZ) + bounce * friis(length(ray), MHZ)
    assert abs(traced(scene, mast(), grid) - db(expected)).max() < 0.15


def test_a_hill_hides_what_is_behind_it_from_direct_and_reflected_rays():
    hill = ground(lambda x, y: 40 * np.exp(-(((x - 150) / 40) ** 2)))
    found = channels(town((-60, -99, -40, 99, 30), terrain=hill), mast(), cells(170, -20, 400, 20))
    assert not found[[DIRECT, REFLECTED]].any()
    assert found[OVER_ROOF].all()


def test_a_building_stands_on_its_ground():
    """A 10 m house on a 20 m plateau casts the shadow of a 30 m one."""
    plateau = ground(lambda x, y: 20.0 * (abs(x - 100) < 8))
    grid = cells(115, -5, 400, 5)
    raised = traced(town((90, -50, 110, 50, 10), terrain=plateau), mast(60), grid, only())
    assert np.isnan(raised[:, : 214 - 115]).all()  # 110 m times 58.5 / 30 is 214.5 m.
    assert np.isfinite(raised[:, 216 - 115 :]).all()


def foliage_db(trees, grid, channel, *buildings, transmitter=None, settings=None):
    bare, leafy = (
        channels(town(*buildings, vegetation=each), transmitter or mast(RX_M), grid, settings)
        for each in (wood(), trees)
    )
    return db(bare[channel]) - db(leafy[channel])


@pytest.mark.parametrize("west", [10, 150, 600])
def test_a_wood_costs_its_loss_for_each_metre_crossed(west):
    grid = cells(0, -1, 1200, 1)
    depth_m = np.clip(grid.centres()[0] - west, 0, 30)
    found = foliage_db(
        wood((west, -50, west + 30, 50, 15), db_per_m=0.4), grid, DIRECT, settings=only(1)
    )
    assert abs(found - 0.4 * depth_m).max() < 0.4 * DEPTH_ERROR_M


def test_rays_above_the_canopy_lose_nothing():
    trees, grid = wood((20, -50, 60, 50, 10), db_per_m=1.0), cells(100, -5, 200, 5)
    assert not foliage_db(trees, grid, DIRECT, transmitter=mast(40), settings=only()).any()


def test_a_reflected_path_loses_on_both_of_its_legs():
    trees, grid = wood((60, -50, 80, 50, 15), db_per_m=0.3), cells(5, -3, 40, 3)
    found = foliage_db(trees, grid, REFLECTED, (100, -50, 120, 50, 30), settings=only(1))
    assert abs(found - 0.3 * 40).max() < 0.3 * 2 * DEPTH_ERROR_M


def test_the_path_over_a_roof_loses_where_it_comes_down_through_trees():
    trees, grid = wood((150, -50, 400, 50, 12), db_per_m=0.3), cells(170, -1, 200, 1)
    settings = only(diffractions=1)
    found = foliage_db(trees, grid, OVER_ROOF, (20, -500, 30, 500, 15), settings=settings)
    assert abs(found - 0.3 * (grid.centres()[0] - 150)).max() < 0.3 * DEPTH_ERROR_M


@pytest.mark.parametrize(
    ("mhz", "db_per_m", "most_db"), [(466.475, 0.12, 18.0), (949, 0.17, 26.5), (2117.5, 0.34, 34.1)]
)
def test_woodland_loses_what_was_measured(mhz, db_per_m, most_db):
    """ITU-R P.833, table 1, about which the fitted power laws scatter by a tenth."""
    trees, grid = wood((20, -50, 900, 50, 15)), cells(0, -0.5, 800, 0.5)
    found = foliage_db(trees, grid, DIRECT, transmitter=mast(RX_M, mhz=mhz), settings=only())[0]
    assert found[60] == pytest.approx(40 * db_per_m, rel=0.15)
    assert found[-1] == pytest.approx(most_db, rel=0.15)
