"""A spoilt log must give the true level, and a clean one must be left alone."""

import numpy as np
import pytest

import rxcore
from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.terrain import Terrain
from rxcore.planning.suggest import best_points
from tests.methods.transfer.formulas import World, disc, fitted, mast, readings, rms

LIMIT_DBM = -105.0
SPOILERS = {
    "lost packets": lambda level, limit: np.where(level > limit, level, np.nan),
    "noise floor, clipped": lambda level, _: np.maximum(level, LIMIT_DBM),
    "noise floor": lambda level, limit: 10 * np.log10(10 ** (level / 10) + 10 ** (limit / 10)),
}


@pytest.fixture(scope="module", params=SPOILERS)
def spoilt(request):
    """The trend meets the limit at 1 km, and the route runs to 2 km."""
    world, notes = World(np.random.default_rng(1)), []

    def logged(x, y):
        return SPOILERS[request.param](world(x, y), world.rng.normal(LIMIT_DBM, 1, len(x)))

    route = disc(world.rng, 700, 2000)
    log = readings(*route, logged(*route))
    with rxcore.listening(notes.append):
        predictor = fitted([mast()], a=log)["a"]
    return request.param.split(",")[0], world, logged, log, predictor, notes


def test_the_limit_is_named_and_measured(spoilt):
    name, _, _, _, predictor, notes = spoilt
    assert predictor.log_limits() == [name]
    key = {"lost packets": "sensitivity_dbm", "noise floor": "noise_floor_dbm"}[name]
    assert predictor.calibration()[key] == pytest.approx(LIMIT_DBM, abs=1.5)
    said = [each["message"] for each in notes if each["event"] == "note"]
    assert any("For a, the log " in each and "true level" in each for each in said)


def test_the_map_follows_the_true_level_below_the_limit(spoilt):
    _, world, _, _, predictor, _ = spoilt
    turn = np.linspace(0, 2 * np.pi, 150)
    for range_m in (1800, 4000):  # 9 and 20 dB under the limit.
        x, y = range_m * np.sin(turn), range_m * np.cos(turn)
        assert np.mean(predictor.at(x, y).rx_dbm - world.mean(x, y)) == pytest.approx(0, abs=3.5)


def test_the_band_holds_the_true_level_below_the_limit_too(spoilt):
    _, world, _, _, predictor, _ = spoilt
    places = disc(world.rng, 600, 2500)
    rx_dbm, std_db = predictor.at(*places)
    assert 0.84 < np.mean(abs(rx_dbm - world(*places)) < 1.645 * std_db) < 0.97


def test_no_point_is_suggested_where_the_receiver_hears_nothing(spoilt):
    _, world, _, _, predictor, _ = spoilt
    places = np.array(disc(world.rng, 300, 5000))
    chosen, _ = best_points([predictor], places[:, :200], places[:, 200:], 4)
    assert predictor.at(*places[:, chosen]).rx_dbm.min() > LIMIT_DBM - 10


def test_the_expected_reading_is_what_the_receiver_logs(spoilt):
    _, world, logged, _, predictor, _ = spoilt
    x, y = disc(world.rng, 600, 2000)
    rx_dbm = logged(x, y)
    x, y, rx_dbm = (values[np.isfinite(rx_dbm)] for values in (x, y, rx_dbm))
    level = predictor.at(x, y)
    reading = predictor.reading_at(x, y, level)
    assert abs(np.mean(reading.rx_dbm - rx_dbm)) < 1
    assert rms(reading.rx_dbm - rx_dbm) < 0.8 * rms(level.rx_dbm - rx_dbm)
    assert 0.84 < np.mean(abs(reading.rx_dbm - rx_dbm) < 1.645 * reading.std_db) < 0.97
    strong = level.rx_dbm > LIMIT_DBM + 15
    assert abs(reading.rx_dbm - level.rx_dbm)[strong].max() < 0.7


def test_the_map_stays_true_where_weak_readings_were_logged(spoilt):
    """Packets arrive far out only where the shadow is light, so the level there beats the trend."""
    _, world, _, log, predictor, _ = spoilt
    far = log[np.hypot(log.x, log.y) > 1300]
    assert abs(np.mean(predictor.at(far.x, far.y).rx_dbm - world.mean(far.x, far.y))) < 2.5


def test_readings_that_are_clipped_to_the_lowest_value_have_a_floor():
    world = World(np.random.default_rng(0), at_100_m=-110)
    route = disc(world.rng, 40, 900)
    predictor = fitted([mast()], a=readings(*route, world(*route).round().clip(-140)))["a"]
    assert predictor.calibration()["noise_floor_dbm"] == pytest.approx(-140.5, abs=1.5)


def test_a_run_of_placeholders_among_strong_readings_digs_no_hole():
    world = World(np.random.default_rng(0))
    x, y = disc(world.rng, 300, 500)
    gap = np.hypot(x - 200, y) < 90
    predictor = fitted([mast()], a=readings(x, y, np.where(gap, -140, world(x, y))))["a"]
    assert abs(np.mean(predictor.at(x[gap], y[gap]).rx_dbm - world.mean(x[gap], y[gap]))) < 7


@pytest.mark.parametrize(("count", "at_100_m"), [(15, -70), (80, -70), (80, -100), (400, -90)])
def test_a_clean_log_shows_no_limit(count, at_100_m):
    for seed in range(3):
        world = World(np.random.default_rng(seed), at_100_m=at_100_m)
        route = disc(world.rng, count, 500)
        assert fitted([mast()], a=readings(*route, world(*route)))["a"].log_limits() == []


@pytest.fixture(scope="module")
def cells():
    rng = np.random.default_rng(2)
    masts = [mast(name, x, 0.0) for name, x in zip("ab", (-350.0, 350.0), strict=True)]
    worlds, route = [World(rng, each, shadow_db=7) for each in masts], disc(rng, 500, 700)
    return masts, worlds, route, np.array([world(*route) for world in worlds])


def test_a_serving_cell_is_weaker_where_another_serves(cells):
    masts, worlds, route, levels_dbm = cells
    served = np.where(levels_dbm == levels_dbm.max(axis=0), levels_dbm, np.nan)
    logs = {name: readings(*route, each) for name, each in zip("ab", served, strict=True)}
    predictors, alone = fitted(masts, **logs), fitted(masts[:1], a=logs["a"])["a"]
    assert [each.log_limits() for each in predictors.values()] == [["serving cell"]] * 2
    x, y = logs["b"].x, logs["b"].y
    errors_db = [each.at(x, y).rx_dbm - worlds[0].mean(x, y) for each in (predictors["a"], alone)]
    assert abs(errors_db[0].mean()) < 2.5 and errors_db[0].mean() < errors_db[1].mean() - 1.5
    level = predictors["a"].at(x, y)
    assert np.mean(predictors["a"].reading_at(x, y, level).rx_dbm - level.rx_dbm) > 4


def test_a_sample_of_all_cells_is_no_serving_cell_log(cells):
    masts, _, (x, y), levels_dbm = cells
    logs = {"ab"[n]: readings(x[n::2], y[n::2], levels_dbm[n, n::2]) for n in range(2)}
    assert [each.log_limits() for each in fitted(masts, **logs).values()] == [[], []]


def test_masts_that_were_each_surveyed_on_their_own_are_no_serving_cell_log(cells):
    masts, worlds, _, _ = cells
    routes = [disc(world.rng, 200, 600, (world.mast.x, 0)) for world in worlds]
    logs = {"ab"[n]: readings(*routes[n], worlds[n](*routes[n])) for n in range(2)}
    assert [each.log_limits() for each in fitted(masts, **logs).values()] == [[], []]


def test_gateways_that_log_all_they_hear_are_no_serving_cell_log(cells):
    masts, _, route, levels_dbm = cells
    heard = np.where(levels_dbm > -95, levels_dbm, np.nan)
    logs = {name: readings(*route, each) for name, each in zip("ab", heard, strict=True)}
    assert not any("serving cell" in each.log_limits() for each in fitted(masts, **logs).values())


def test_six_cells_that_interleave_are_still_a_serving_cell_log():
    rng = np.random.default_rng(7)
    masts = [mast(f"m{n}", *place) for n, place in enumerate(np.transpose(disc(rng, 6, 500)))]
    route = disc(rng, 600, 600)
    levels_dbm = np.array([World(rng, each, shadow_db=9, length_m=30)(*route) for each in masts])
    served = np.where(levels_dbm == levels_dbm.max(axis=0), levels_dbm, np.nan)
    logs = {each.tx_id: readings(*route, row) for each, row in zip(masts, served, strict=True)}
    assert all(each.log_limits() == ["serving cell"] for each in fitted(masts, **logs).values())


def test_separate_surveys_of_masts_that_overlap_are_no_serving_cell_log():
    """A tower is far stronger than a pole all round that pole, but was not logged there."""
    rng, masts = np.random.default_rng(3), [mast("a"), mast("b", 700.0, power_dbm=0)]
    worlds = World(rng, masts[0], at_100_m=-40), World(rng, masts[1], at_100_m=-90)
    routes = disc(rng, 150, 600), disc(rng, 60, 120, (700, 0))
    logs = {"ab"[n]: readings(*routes[n], worlds[n](*routes[n])) for n in range(2)}
    tower = fitted(masts, **logs)["a"]
    assert tower.log_limits() == []
    alone = fitted(masts[:1], a=logs["a"])["a"]
    assert abs(np.mean(tower.at(*routes[1]).rx_dbm - alone.at(*routes[1]).rx_dbm)) < 3


def test_the_band_of_a_large_log_still_holds_the_fading():
    world = World(np.random.default_rng(4), shadow_db=0, fading_db=5)
    route, places = disc(world.rng, 100_000, 400), disc(world.rng, 2000, 400)
    rx_dbm, std_db = fitted([mast()], a=readings(*route, world(*route)))["a"].at(*places)
    assert 0.86 < np.mean(abs(rx_dbm - world(*places)) < 1.645 * std_db) < 0.94


def test_readings_that_ignore_range_promise_nothing_far_away():
    world = World(np.random.default_rng(5), slope_db=0, shadow_db=0, fading_db=1.5)
    route = disc(world.rng, 100, 400)
    predictor = fitted([mast()], a=readings(*route, world(*route)))["a"]
    assert predictor.at(np.array([4000.0]), np.zeros(1)).rx_dbm[0] < -70 - 12


def test_readings_in_front_of_a_ridge_leave_its_shadow():
    grid = Grid.from_bounds((-3000, -3000, 3000, 3000), 30)
    ground_m = np.maximum(250 - abs(grid.centres()[0] - 1200), 0).astype(np.float32)
    world = World(np.random.default_rng(6), slope_db=20, shadow_db=0)
    route, behind = disc(world.rng, 80, 800), (np.array([2400.0]), np.zeros(1))
    ridge = Environment(terrain=Terrain(grid, ground_m))
    predictor = fitted([mast()], ridge, a=readings(*route, world(*route)))["a"]
    # One knife edge at nu = 23 takes 40 dB (ITU-R P.526, equation 31).
    assert predictor.at(*behind).rx_dbm[0] < world.mean(*behind)[0] - 40 + 8
