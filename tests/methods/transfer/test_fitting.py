from dataclasses import replace

import numpy as np
import pytest

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.readings import Readings
from rxcore.methods import registry
from rxcore.methods.protocol import Task
from rxcore.methods.transfer import fit, restore


def joined(*parts):
    return Readings.averaged(*vars(Readings.joined(parts)).values())


@pytest.mark.parametrize("count", [20, 80])
def test_beats_kriging_and_the_raw_simulation(sector, count):
    task = sector.task(sector.survey(count))
    errors = {
        name: sector.rmse(registry.get(name).fit(task)["B"])
        for name in ("transfer", "kriging", "simulation")
    }
    assert errors["transfer"] < 0.93 * min(errors["kriging"], errors["simulation"])


def test_the_90_percent_prediction_interval_is_calibrated(sector):
    inside = []
    for seed in range(4):
        predictor = sector.fit(sector.survey(60, seed))
        std_db = predictor.at(sector.unseen.x, sector.unseen.y).std_db
        inside.append(np.mean(abs(sector.errors(predictor)) <= 1.645 * std_db))
    assert 0.85 <= np.mean(inside) <= 0.96


def test_a_reading_lowers_the_uncertainty_around_it(omni):
    readings = omni.survey(200)
    predictor = omni.fit(readings[readings.x < 0])
    std_db = predictor.at(omni.unseen.x, omni.unseen.y).std_db
    assert std_db[omni.unseen.x < -20].mean() < std_db[omni.unseen.x > 100].mean() - 0.3


def test_points_tiles_and_the_whole_map_agree(sector):
    predictor, grid = sector.fit(sector.survey(30)), Grid(-70.0, 90.0, 1.0, 150, 140)
    whole = predictor.over(grid)
    for tile in grid.tiles(77):
        assert np.allclose(
            predictor.over(tile), np.array(whole)[(slice(None), *grid.slices(tile))], atol=0.05
        )
    x, y = (axis[::7, ::7].ravel() for axis in grid.centres())
    assert np.allclose(predictor.at(x, y), np.array(whole)[:, ::7, ::7].reshape(2, -1), atol=0.05)


@pytest.mark.parametrize("resolution_m", [2, 5, 10, 20])
def test_a_coarser_map_is_unbiased(sector, resolution_m):
    predictor, means = sector.fit(sector.survey(30)), []
    for step in (1, resolution_m):
        grid = Grid.from_bounds((-200, -200, 200, 200), step)
        means.append(predictor.over(grid).rx_dbm[sector.town.buildings.heights_m(grid) == 0].mean())
    assert means[1] == pytest.approx(means[0], abs=0.3)


def test_tiles_of_a_coarse_map_agree_with_the_whole(sector):
    predictor, grid = sector.fit(sector.survey(30)), Grid(-203.0, 190.0, 10.0, 40, 40)
    tiles = {tile: predictor.over(tile) for tile in grid.tiles(17)}
    whole = np.array(predictor.over(grid))
    for tile, estimate in tiles.items():
        assert np.allclose(estimate, whole[(slice(None), *grid.slices(tile))], atol=0.05)


def test_points_are_the_same_before_and_after_a_map_of_some_of_them(sector):
    predictor = sector.fit(sector.survey(30))
    before = sector.errors(predictor)
    predictor.over(Grid(-100.0, 120.0, 1.0, 170, 210))
    assert np.allclose(sector.errors(predictor), before, atol=0.01)


def test_the_state_restores_the_same_map(sector):
    task = sector.task(sector.survey(60))
    first = fit(task)["B"]
    again = restore(task, {"B": first.state()})["B"]
    assert np.array_equal(sector.errors(first), sector.errors(again))


def test_outliers_hardly_change_the_map(omni):
    clean = omni.survey(80)
    spoiled = replace(clean, rx_dbm=np.r_[[-5.0, -10.0, -164.0, -164.0], clean.rx_dbm[4:]])
    assert omni.rmse(omni.fit(spoiled)) < omni.rmse(omni.fit(clean)) + 0.3


def test_thousands_of_readings_while_standing_still_count_as_one_place(omni):
    walk, rng = omni.survey(40), np.random.default_rng(0)
    x, y = rng.normal([[walk.x[0]], [walk.y[0]]], 3, (2, 5000))
    stop = Readings.averaged(x, y, rng.normal(walk.rx_dbm[0] + 6, 0.5, 5000))
    predictor = omni.fit(joined(walk, stop))
    assert omni.rmse(predictor) < omni.rmse(omni.fit(walk)) + 0.3
    std_db = predictor.at(omni.unseen.x, omni.unseen.y).std_db
    assert np.mean(abs(omni.errors(predictor)) <= 1.645 * std_db) > 0.82


def test_an_offset_between_handsets_does_not_become_a_shadow(omni):
    clean = omni.survey(120)
    device = np.arange(120) % 2
    mixed = replace(clean, rx_dbm=clean.rx_dbm + 16 * (device - 0.5), device=device)
    assert omni.rmse(omni.fit(mixed)) < omni.rmse(omni.fit(clean)) + 0.2
    assert omni.rmse(omni.fit(replace(mixed, device=0 * device))) > omni.rmse(omni.fit(mixed)) + 0.2


def test_readings_that_ignore_distance_override_the_prior_mean(omni):
    readings = omni.survey(60)
    level = replace(readings, rx_dbm=np.random.default_rng(0).normal(-80, 1.5, 60))
    assert np.abs(omni.fit(level).at(omni.unseen.x, omni.unseen.y).rx_dbm + 80).mean() < 1.5


@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_few_or_equal_readings_give_a_finite_map_near_them(omni, count):
    readings = replace(omni.survey(count), rx_dbm=np.full(count, -70.0))
    rx_dbm, std_db = omni.fit(readings).at(readings.x, readings.y)
    assert np.allclose(rx_dbm, -70, atol=5)
    assert (std_db > 0).all()


def test_readings_beyond_the_training_set_limit_still_lower_the_error(omni):
    many = omni.fit(omni.survey(8000))
    assert len(many.field.posterior.points) <= 2000
    assert omni.rmse(many) < omni.rmse(omni.fit(omni.survey(300)))


def test_a_scene_with_no_buildings_follows_distance(omni):
    x, y = np.random.default_rng(0).uniform(-400, 400, (2, 240))
    rx_dbm = -30 * np.log10(np.hypot(np.hypot(x - 10, y + 20), 45))
    task = Task(
        Environment(), (omni.mast,), {"omni": Readings.averaged(x[:40], y[:40], rx_dbm[:40])}
    )
    assert np.abs(fit(task)["omni"].at(x[40:], y[40:]).rx_dbm - rx_dbm[40:]).mean() < 1
