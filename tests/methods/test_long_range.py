"""Maps of `p1812` and `itm`, against `profile_loss` on the same paths and reference programs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy import ndimage

import rxcore
from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.land_cover import BUILT_UP, TREES, WATER, LandCover
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.geometry.readings import Readings
from rxcore.geometry.terrain import Terrain
from rxcore.methods import registry
from rxcore.methods.protocol import Task
from rxcore.propagation.long_range import MODELS
from rxcore.radio.antenna import Antenna
from rxcore.radio.transmitter import Transmitter
from tests.files import messages
from tests.terrains import nested

pytestmark = pytest.mark.filterwarnings("ignore:.*outside that range")

SHARED = Path(__file__).parents[3] / "shared" / "terrain"
GRID = Grid(-20e3, 20e3, 50.0, 800, 800)
MAST = Transmitter("A", 0.0, 0.0, 25.0, 868.0)
LINK = {"frequency_mhz": 868, "tx_height_m": 25}


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def hills():
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=GRID.shape), 14)
    return Environment(terrain=Terrain(GRID, (400 + 80 * noise / noise.std()).astype(np.float32)))


def predictor(name, environment, mast=MAST, **options):
    return registry.get(name).fit(Task(environment, (mast,), {}, options=options))[mast.tx_id]


def loss_db(name, environment, x, y, **options):
    x, y = np.atleast_1d(x).astype(float), np.atleast_1d(y).astype(float)
    return -predictor(name, environment, **options).at(x, y).rx_dbm


def covered(code, environment=None):
    cover = LandCover(GRID, np.full(GRID.shape, code, np.uint16))
    return replace(environment or Environment(), land_cover=cover)


@pytest.mark.parametrize("options", [{}, {"time_percent": 5, "location_percent": 90}])
def test_a_map_agrees_with_the_profile_of_each_path(name, hills, options):
    x, y = np.random.default_rng(1).uniform(-19e3, 19e3, (2, 150))
    expected_db = []
    for east_m, north_m in zip(x, y, strict=True):
        share = np.linspace(0, 1, int(np.hypot(east_m, north_m) / 50) + 1)
        ground_m = hills.ground_m(share * east_m, share * north_m)
        distance_km = share * np.hypot(east_m, north_m) / 1000
        profile = pd.DataFrame({"distance_km": distance_km, "ground_m": ground_m})
        expected_db.append(rxcore.profile_loss(profile, name, **LINK, **options))
    misses_db = abs(loss_db(name, hills, x, y, **options) - expected_db)
    assert np.ptp(expected_db) > 50
    assert np.median(misses_db) < 0.3 and np.quantile(misses_db, 0.9) < 1.5


@pytest.mark.skipif(not SHARED.exists(), reason="../shared is absent")
def test_real_hills_give_what_the_reference_programs_do(name):
    points = pd.read_csv(SHARED / "points.csv")
    scenes = {"dem": rxcore.Scene.from_files(terrain=SHARED / "dem.tif"), "flat": rxcore.Scene()}
    for _, mast in pd.read_csv(SHARED / "masts.csv").groupby("tx_id"):
        table = mast.drop(columns=["ground", "range_km"]).assign(power_dbm=0)
        model = rxcore.fit(scenes[mast.ground.item()], table, method=name, rx_height_m=2)
        own = points[points.tx_id == mast.tx_id.item()]
        misses_db = abs(model.predict_at(own[["tx_id", "lon", "lat"]]).rx_dbm + own[f"{name}_db"])
        assert misses_db.median() < 1.5 and (misses_db < 6).mean() > 0.85


def test_a_cell_does_not_depend_on_the_cells_beside_it(name, hills):
    blocks = shapely.box(*np.array([[300, 0, 340, 900], [2500, -900, 2560, 4000]]).T)
    environment = replace(covered(TREES, hills), buildings=Buildings(blocks, np.array([40.0, 60])))
    fitted, grid = predictor(name, environment), Grid(-1000, 3000, 70, 60, 90)
    whole = fitted.over(grid).rx_dbm
    for window in (grid.window(5, 50, 9, 30), grid.window(41, 20, 1, 1)):
        np.testing.assert_allclose(
            fitted.over(window).rx_dbm, whole[grid.slices(window)], atol=1e-3
        )


def test_a_round_hill_casts_no_spokes(name):
    radius_m = np.hypot(*GRID.centres())
    ring = Terrain(GRID, (120 * np.exp(-(((radius_m - 4000) / 1200) ** 2))).astype(np.float32))
    bearing = np.linspace(0, 2 * np.pi, 5000)
    circle = 15e3 * np.sin(bearing), 15e3 * np.cos(bearing)
    assert np.ptp(loss_db(name, Environment(terrain=ring), *circle)) < 0.2


def test_level_terrain_is_flat_ground_out_to_300_km(name):
    level = Environment(terrain=Terrain(GRID, np.zeros(GRID.shape, np.float32)))
    x = np.geomspace(1, 300e3, 400)
    flat_db = loss_db(name, Environment(), x, 0 * x)
    np.testing.assert_allclose(loss_db(name, level, x, 0 * x), flat_db, atol=0.3)
    assert (np.diff(flat_db) >= -0.01).all() and np.isfinite(loss_db(name, level, 0, 0))


@pytest.mark.parametrize("layer", [Buildings, Vegetation])
def test_a_block_costs_what_it_does_in_a_profile(name, layer):
    block = layer(np.array([shapely.box(600, -50, 640, 50)]), np.array([30.0]))
    environment = Environment(**{layer.__name__.lower(): block})
    distance_km = np.linspace(0, 1.5, 751)
    clutter_m = 30.0 * ((distance_km >= 0.6) & (distance_km < 0.64))
    profile = pd.DataFrame({"distance_km": distance_km, "ground_m": 0, "clutter_m": clutter_m})
    behind_db, beside_db = loss_db(name, environment, [1500, 0], [0, 1500])
    assert behind_db == pytest.approx(rxcore.profile_loss(profile, name, **LINK), abs=0.3)
    assert beside_db == pytest.approx(loss_db(name, Environment(), 0, 1500)[0], abs=0.1)
    assert behind_db > beside_db + 15


def test_a_forest_costs_what_it_does_in_a_profile_and_has_no_rings(name):
    profile = pd.DataFrame({"distance_km": np.linspace(0, 3, 101), "ground_m": 0, "clutter_m": 15})
    x = np.arange(3000.0, 3100)
    forest_db = loss_db(name, covered(TREES), x, 0 * x)
    assert forest_db[0] == pytest.approx(rxcore.profile_loss(profile, name, **LINK), abs=0.2)
    assert abs(np.diff(forest_db)).max() < 0.02


def test_classes_take_the_users_heights_and_give_way_to_mapped_buildings(name):
    open_db, forest_db = (loss_db(name, covered(code), 2000, 0) for code in (30, TREES))
    assert loss_db(name, covered(311), 2000, 0, clutter_heights_m={"311": 15}) == forest_db
    with pytest.warns(rxcore.RxcoreWarning, match="not ESA WorldCover's"):
        assert loss_db(name, covered(311), 2000, 0) == open_db
    corners = shapely.box(*np.array([[-99, -99, -90, -90], [2900, 2900, 2910, 2910]]).T)
    town = covered(BUILT_UP, Environment(Buildings(corners, np.full(2, 9.0))))
    inside_db, outside_db = loss_db(name, town, [2000, -2000], [0, 0])
    assert inside_db == pytest.approx(open_db[0], abs=0.1) and outside_db > inside_db + 15


def test_water_at_sea_level_is_the_sea_and_a_lake_is_not():
    grid = Grid(-1e3, 1e3, 500.0, 4, 300)
    water = LandCover(grid, np.full(grid.shape, WATER, np.uint16))
    distance_km = np.linspace(0, 120, 1201)
    for level_m, zone in ((0, "sea"), (300, "inland")):
        terrain = Terrain(grid, np.full(grid.shape, level_m, np.float32))
        profile = pd.DataFrame({"distance_km": distance_km, "ground_m": level_m, "zone": zone})
        found_db = loss_db(
            "p1812", Environment(terrain=terrain, land_cover=water), 120e3, 0, time_percent=1
        )
        assert found_db == pytest.approx(
            rxcore.profile_loss(profile, time_percent=1, **LINK), abs=0.2
        )


def test_the_antenna_counts_towards_the_horizon_and_sectors_share_their_paths(name, monkeypatch):
    wall = Buildings(np.array([shapely.box(200, -50, 204, 50)]), np.array([45.0]))
    sector = replace(MAST, tx_id="B", antenna=Antenna.sector(), azimuth_deg=70, downtilt_deg=2)
    calls, around = [], MODELS[name].around
    monkeypatch.setattr(MODELS[name], "around", lambda *given: calls.append(1) or around(*given))
    fitted = registry.get(name).fit(Task(Environment(wall), (MAST, sector), {}))
    plain_db, aimed_db = (
        each.at(np.array([1234.0]), np.zeros(1)).rx_dbm for each in fitted.values()
    )
    over_the_wall_dbi = sector.gain_dbi(90, -np.degrees(np.arctan2(45 - 25, 200)))
    assert aimed_db - plain_db == pytest.approx(over_the_wall_dbi, abs=0.1)
    assert len(calls) == 1


def test_readings_calibrate_the_median_and_leave_the_margin(name, hills):
    x, y = np.random.default_rng(2).uniform(-9e3, 9e3, (2, 30)).round() + 0.5
    readings = {"A": Readings.averaged(x, y, 31 - loss_db(name, hills, x, y))}
    task = Task(hills, (MAST,), readings, options={"location_percent": 90})
    fitted = registry.get(name).fit(task)["A"]
    assert fitted.calibration()["offset_db"] == pytest.approx(31, abs=0.01)
    expected_dbm = 31 - loss_db(name, hills, x, y, location_percent=90)
    np.testing.assert_allclose(fitted.at(x, y).rx_dbm, expected_dbm, atol=0.01)


def test_a_range_is_named_once(name):
    with messages() as lines:
        fitted = predictor(name, Environment(), replace(MAST, frequency_mhz=28e3))
        for x in (5e3, 6e3):
            fitted.at(np.array([x]), np.zeros(1))
    assert len([line for line in lines if "holds for frequencies of" in line]) == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time_percnt": 10}, "Is it time_percent"),
        ({"time_percent": "ten"}, "percentage of time is 'ten'"),
        ({"clutter_heights_m": {"10": -1}}, "Give 0 to 255 m"),
        ({"clutter_heights_m": 15}, "Give 0 to 255 m"),
    ],
)
def test_bad_options_are_refused_when_fitting(name, options, words):
    with pytest.raises(rxcore.InputError, match=words):
        predictor(name, covered(TREES), **options)


def test_a_smooth_hill_casts_the_same_shadow_on_any_grid(name):
    def hill_m(x, _):
        return 80 * np.exp(-(((x - 2000) / 500) ** 2))

    grids = [Grid.from_bounds((-300, -60, 6000, 60), cell_m) for cell_m in (30, 10, 3, 1)]
    terrains = [Terrain(grid, hill_m(*grid.centres())) for grid in grids]
    x = np.linspace(2600, 5500, 30)
    coarse_db, *others_db = (
        loss_db(name, Environment(terrain=terrain), x, 0 * x)
        for terrain in (*terrains, nested(hill_m, 0, 0))
    )
    assert (coarse_db - loss_db(name, Environment(), x, 0 * x)).min() > 10
    assert abs(others_db - coarse_db).max() < 1
