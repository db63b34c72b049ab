"""The map with no readings, against truths that the synthetic worlds did not make."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings
from rxcore.geometry.terrain import Terrain
from rxcore.learning import calibration
from rxcore.learning.calibration import MapCalibration
from rxcore.learning.features import Site
from rxcore.learning.network import load_network
from rxcore.methods.transfer.site_encoder import SiteEncoder
from rxcore.propagation.empirical import Link, hata_db, tr38901_db
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio.transmitter import Transmitter

FIRST_WEIGHTS = Path(__file__).parents[2] / "data" / "weights" / "28_channels.safetensors"
OPEN = Environment()


def links(environment, mhz, mast_m, range_m, rx_m=1.5, bearing_deg=90, weights=None):
    site = Site(environment, Transmitter("a", 0.0, 0.0, mast_m, mhz), TraceSettings(rx_m))
    range_m, bearing = np.atleast_1d(range_m).astype(float), np.radians(bearing_deg)
    encoder = SiteEncoder(site, load_network(weights), "cpu")
    return encoder.links_at(range_m * np.sin(bearing), range_m * np.cos(bearing))


def street(width_m, height_m):
    """Two rows of houses along the x axis."""
    west = np.tile(np.arange(-200.0, 500, 45), 2)
    south = np.repeat([width_m / 2, -width_m / 2 - 25], len(west) // 2)
    boxes = shapely.box(west, south, west + 40, south + 25)
    return Environment(Buildings(boxes, np.full(len(west), float(height_m))))


def blocks():
    """A town of 16 m blocks, with a crossing at the origin."""
    west, south = (axis.ravel() for axis in np.meshgrid(*[np.arange(-390.0, 800, 80)] * 2))
    boxes = shapely.box(west, south, west + 60, south + 60)
    return Environment(Buildings(boxes, np.full(len(west), 16.0)))


def ground(height):
    """Terrain whose height depends on x alone."""
    grid = Grid.from_bounds((-1000, -1000, 8000, 1000), 25.0)
    return Environment(terrain=Terrain(grid, height(grid.centres()[0])))


@pytest.mark.parametrize(("mhz", "mast_m"), [(900, 10), (3500, 6), (28_000, 8), (60_000, 5)])
def test_a_clear_street_canyon_is_near_free_space(mhz, mast_m):
    found = links(street(22, 20), mhz, mast_m, np.arange(40, 220, 20))
    assert abs(found.excess_db - found.ground_db).mean() < 4


@pytest.mark.parametrize("environment", [OPEN, street(22, 20)], ids=["open", "street"])
@pytest.mark.parametrize(
    ("mhz", "mast_m", "rx_m"), [(868, 50, 60), (2400, 40, 120), (5800, 30, 300)]
)
def test_a_path_high_above_the_clutter_is_free_space(environment, mhz, mast_m, rx_m):
    assert abs(links(environment, mhz, mast_m, [300, 2000, 6000], rx_m).excess_db).max() < 4


@pytest.mark.parametrize("mast_m", [30, 60, 150])
@pytest.mark.parametrize("mhz", [150, 450, 900, 1500])
def test_unmapped_ground_is_near_hatas_suburb(mhz, mast_m):
    range_m = np.array([1e3, 2e3, 5e3, 10e3])
    expected_db = hata_db(Link(range_m, mhz, mast_m, 1.5), "suburban")
    assert abs(links(OPEN, mhz, mast_m, range_m).gain_db + expected_db).max() < 6


@pytest.mark.parametrize("mhz", [3500, 10_000, 28_000])
def test_unmapped_ground_is_near_the_obstructed_paths_of_tr_38901(mhz):
    link = Link(np.array([200.0, 500, 1000]), mhz, 25, 1.5, line_of_sight=False)
    loss_db = -links(OPEN, mhz, 25, link.distance_m).gain_db
    # Some unmapped paths are clear, so their mean loses less.
    assert (tr38901_db(link, "rural") - 8 < loss_db).all()
    assert (loss_db < tr38901_db(link, "urban")).all()


@pytest.mark.parametrize("mhz", [900, 3500, 28_000])
def test_side_streets_are_near_the_obstructed_paths_of_tr_38901(mhz):
    range_m = np.hypot(80, 80) * np.arange(2, 7)  # The crossings along a diagonal.
    expected_db = tr38901_db(Link(range_m, mhz, 25, 1.5, False), "urban")
    assert abs(np.mean(links(blocks(), mhz, 25, range_m, bearing_deg=45).gain_db + expected_db)) < 9


@pytest.mark.parametrize("mhz", [450, 900, 1800, 3500])
def test_unmapped_ground_follows_one_power_law(mhz):
    range_m = np.geomspace(50, 5000, 40)
    found = links(OPEN, mhz, 30, range_m)
    decades = np.log10(np.hypot(range_m, 28.5))
    line = np.polyfit(decades, found.gain_db, 1)
    assert -38 < line[0] < -30
    assert abs(found.gain_db - np.polyval(line, decades)).max() < 2


@pytest.mark.parametrize(("mhz", "mast_m"), [(100, 200), (433, 2), (2400, 30), (39_000, 10)])
def test_the_level_falls_all_the_way_to_100_km(mhz, mast_m):
    assert (np.diff(links(OPEN, mhz, mast_m, np.geomspace(100, 1e5, 100)).gain_db) < 0).all()


def test_unmapped_ground_is_the_same_in_all_directions():
    levels_db = [links(OPEN, 900, 30, [100, 3000], 1.5, each).gain_db for each in range(0, 360, 30)]
    assert np.ptp(levels_db, axis=0).max() < 1


def test_raising_the_receiver_gains_about_as_in_hatas_large_city():
    levels_db = [links(OPEN, 900, 50, 2000, rx_m).gain_db[0] for rx_m in (1.5, 3, 10, 30)]
    low_db, high_db = (hata_db(Link(2000, 900, 50, rx_m), "metropolitan") for rx_m in (1.5, 10))
    assert (np.diff(levels_db) > 0).all()
    assert levels_db[2] - levels_db[0] == pytest.approx(low_db - high_db, abs=3)


@pytest.mark.parametrize("mhz", [150, 868, 3500])
def test_a_ridge_casts_at_least_a_knife_edges_shadow(mhz):
    ridge = ground(lambda x: np.maximum(250 - 0.5 * abs(x - 3000), 0))
    nu = (250 - 15.75) * np.sqrt(2 * mhz / 299.8 * 2 / 3000)
    found = links(ridge, mhz, 30, 6000)
    assert found.excess_db < -(13 + 20 * np.log10(nu))  # ITU-R P.526's J(nu) for a large nu.
    assert -15 < found.excess_db - found.ground_db < 1


def test_the_loss_beyond_the_horizon_stays_in_full():
    found = links(OPEN, 868, 30, [50e3, 100e3])
    assert (found.ground_db < -40).all() and (found.excess_db < found.ground_db + 1).all()


def test_a_mast_on_a_hill_is_heard_as_from_a_taller_one():
    on_hill = links(ground(lambda x: np.maximum(150 - 0.3 * abs(x), 0)), 900, 30, [3000, 5000])
    assert on_hill.gain_db == pytest.approx(links(OPEN, 900, 180, [3000, 5000]).gain_db, abs=3)


def test_other_coefficients_move_cluttered_paths_and_spare_clear_ones(monkeypatch):
    def levels_db(coefficients):
        monkeypatch.setattr(calibration, "COEFFICIENTS", coefficients)
        return np.array([links(OPEN, 900, 50, 1000, rx_m).gain_db[0] for rx_m in (1.5, 100)])

    change_db = levels_db(MapCalibration(level_db=3)) - levels_db(MapCalibration())
    assert change_db == pytest.approx([3, 0], abs=0.4)


def test_weights_for_the_first_layout_of_channels_still_map(monkeypatch):
    monkeypatch.setattr(calibration, "COEFFICIENTS", MapCalibration())
    found = links(blocks(), 900, 25, [113, 339, 566], 1.5, 45, FIRST_WEIGHTS.read_bytes())
    assert found.gain_db == pytest.approx(
        [-90.56, -109.39, -117.95], abs=0.1
    )  # As with their own channels.


def test_the_shipped_coefficients_are_those_that_the_benchmark_fitted():
    fitted = json.loads((Path(__file__).parents[3] / "benchmarks" / "calibration.json").read_text())
    assert fitted["shipped"] == calibration.COEFFICIENTS._asdict()
