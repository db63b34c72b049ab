"""From the street to beyond the horizon: the two-ray breakpoint, hills and the earth's bulge."""

import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore.geometry.grid import Grid
from rxcore.propagation.tracer.clusters import REFLECTED
from tests.propagation.physics import db, free_space_db, friis, knife_edge, length, wavelength_m
from tests.propagation.scenes import (
    MHZ,
    RX_M,
    cells,
    channels,
    ground,
    mast,
    only,
    receivers,
    town,
    traced,
)


def two_rays(distance_m, height_m, mhz):
    """Return the coherent sum of the direct ray and its mirror image, over free space."""
    return 4 * np.sin(2 * np.pi * height_m * RX_M / (wavelength_m(mhz) * distance_m)) ** 2


def at(scene, transmitter, x, settings=None):
    grid = Grid(x - 0.5, 0.5, 1.0, 1, 1)
    return float(traced(scene, transmitter, grid, *filter(None, [settings]))[0, 0])


@pytest.mark.parametrize(("mhz", "height_m"), [(900, 5), (900, 30), (2400, 3), (2400, 10)])
@pytest.mark.parametrize("settings", [only(1), only(2, 3, True, True)])
def test_beyond_the_breakpoint_the_loss_grows_by_40_db_a_decade(mhz, height_m, settings):
    breakpoint_m = 4 * height_m * RX_M / wavelength_m(mhz)
    distance_m = np.array([3, 5, 10]) * breakpoint_m
    found = [at(town(), mast(height_m, mhz=mhz), x, settings) for x in distance_m]
    expected = free_space_db(distance_m, mhz) + db(two_rays(distance_m, height_m, mhz))
    assert abs(found - expected).max() < 1.6


def test_a_reflection_off_a_wall_has_the_breakpoint_too():
    scene, grid = town((-30, -99, -10, 99, 40), material=["metal"]), cells(900, -5, 1400, 5)
    unfolded_m = grid.centres()[0] + 20
    found = channels(scene, mast(3), grid, only(2))[REFLECTED]
    assert abs(db(found / friis(unfolded_m, MHZ) / two_rays(unfolded_m, 3, MHZ))).max() < 0.3


def test_with_no_diffraction_nothing_arrives_beyond_the_horizon():
    horizon_m = np.sqrt(2 * 1.4 * 6371e3) * (np.sqrt(10) + np.sqrt(RX_M))
    assert np.isfinite(at(town(), mast(), 0.97 * horizon_m, only()))
    assert np.isnan(at(town(), mast(), 1.03 * horizon_m, only()))


def hills(x, y):
    return 90 * np.sin(x / 1700) ** 2 + 60 * np.sin(x / 710 + y / 2900) ** 2


@pytest.mark.parametrize("hilly", [False, True])
@pytest.mark.parametrize("distance_m", [3500, 12_000, 47_000, 290_000])
def test_far_over_bare_ground_the_loss_is_that_of_p1812(hilly, distance_m):
    scene = town(terrain=ground(hills, 50_000, 100) if hilly else None)
    x = np.linspace(0, distance_m, distance_m // 50)
    profile = pd.DataFrame({"distance_km": x / 1000, "ground_m": scene.ground_m(x, 0 * x)})
    link = {"frequency_mhz": 900, "tx_height_m": 25, "rx_height_m": RX_M}
    expected_db = -rxcore.profile_loss(profile, "p1812", **link) - 0.005 * distance_m / 1000
    assert at(scene, mast(25, mhz=900), distance_m) == pytest.approx(expected_db, abs=1.5)


@pytest.mark.parametrize("height_m", [5, 40, 200])
def test_a_level_raster_is_flat_ground_at_any_range(height_m):
    grid, level = cells(1000, -250, 300_000, 250, 500), ground(lambda x, y: 700 + 0 * x, 30, 30)
    flat_db = traced(town(), mast(height_m), grid)
    assert abs(traced(town(terrain=level), mast(height_m), grid) - flat_db).max() < 0.5
    assert np.diff(flat_db).max() < 0


@pytest.mark.parametrize("height_m", [5, 40, 200])
def test_a_map_of_open_ground_has_no_seam(height_m):
    gain_db = traced(town(), mast(height_m), cells(200, -2, 9000, 2, 4))[0]
    assert abs(np.diff(gain_db)).max() < 0.3
    assert abs(np.diff(gain_db[500:])).max() < 0.08


def test_a_smooth_hill_casts_one_shadow_on_any_terrain_and_draws_no_streaks():
    def ring(x, y):
        return 50 * np.exp(-(((np.hypot(x, y) - 800) / 400) ** 2))

    grid, losses_db = cells(1200, 1200, 1400, 1400, 4), []
    for cell_m in (3, 10, 30):
        found = traced(town(terrain=ground(ring, 1500, cell_m)), mast(5), grid)
        assert abs(np.diff(found.diagonal())).max() < 0.5
        losses_db.append(free_space_db(np.hypot(*grid.centres()), MHZ) - found)
    assert np.ptp(losses_db, axis=0).max() < 1.5 and np.min(losses_db) > 30


def test_a_house_far_out_costs_a_knife_edge_and_not_the_breakpoint_as_well():
    scene, grid = town((3000, -500, 3000.1, 500, 15)), cells(3020, -0.5, 3060, 0.5)
    source, points = np.array([0, 0, 40]), receivers(grid)
    share = knife_edge(source, np.array([3000, 0, 15]), points, 900)[0]
    expected_db = db(share) + free_space_db(length(points - source), 900)
    assert abs(traced(scene, mast(40, mhz=900), grid, only(0, 1)) - expected_db).max() < 1


def test_a_house_behind_a_hill_casts_its_own_shadow_and_one_on_the_crest_adds_little():
    hill = ground(lambda x, y: 60 * np.exp(-(((x - 1500) / 300) ** 2)), 4000, 20)
    bare, behind, on_top = (
        at(town(*houses, terrain=hill), mast(20), 3020)
        for houses in ([], [(2990, -99, 3010, 99, 15)], [(1495, -99, 1505, 99, 6)])
    )
    assert behind < bare - 10
    assert bare - 3 < on_top < bare
