import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.learning.paper_network import wide_maps
from rxcore.methods import paper, registry
from rxcore.methods.simulation import Traced
from rxcore.runtime.errors import InputError, RxcoreWarning

GRID = Grid(50, 10, 1, 6, 40)


@pytest.fixture(autouse=True)
def short_schedules(monkeypatch):
    monkeypatch.setitem(paper.SCHEDULES, "quick", paper.Schedule(0, 320, 2, 4000))
    monkeypatch.setitem(paper.SCHEDULES, "published", paper.Schedule(1, 640, 4, 1000))


def error_db(predictor, readings):
    return np.sqrt(np.mean((predictor.at(readings.x, readings.y).rx_dbm - readings.rx_dbm) ** 2))


def test_the_four_feature_maps(walled_task):
    task = walled_task(0)
    mast = task.transmitters[0]
    patches = paper.service_area(task, mast).patches(np.array([40.2]), np.array([380.7]))
    base, mobile, height = wide_maps(patches)[0].numpy()
    window = Grid(40, 381, 1, 1, 1).padded(32)
    x, y = window.centres()
    np.testing.assert_allclose(base * 256, np.sqrt(x**2 + y**2 + 13.5**2), rtol=1e-5)
    np.testing.assert_allclose(mobile * 32, np.hypot(x - 40.5, y - 380.5), atol=1e-4)
    np.testing.assert_allclose(height * 26, 25 * ((x > 60) & (x < 70) & (y < 400)), atol=1e-4)
    simulated_db = Traced(task, mast).over(window.padded(-31)).rx_dbm
    np.testing.assert_allclose(patches.gain_db[0], simulated_db, atol=1e-3)


def test_with_no_readings_the_network_follows_the_simulation(walled_task):
    task = walled_task(0)
    predicted, simulated = (
        registry.get(name).fit(task)["A"].over(Grid(-100, 100, 10, 20, 25)).rx_dbm
        for name in ("paper", "simulation")
    )
    assert np.std(predicted - simulated) < 0.15 * np.std(simulated)
    assert np.mean(predicted - simulated) == pytest.approx(0, abs=2)


@pytest.mark.parametrize("name", ["paper", "scratch"])
def test_training_beats_the_simulation_on_other_readings(walled_task, name):
    task, test = walled_task(60), walled_task(200, seed=1).readings["A"]
    trained, simulated = (registry.get(each).fit(task)["A"] for each in (name, "simulation"))
    assert error_db(trained, test) < 0.8 * error_db(simulated, test)


def test_a_fit_is_repeatable_and_is_restored_and_pickled_unchanged(walled_task):
    task, method = walled_task(10, augmentation=1), registry.get("paper")
    before = torch.get_rng_state()
    first, second = (method.fit(task)["A"] for _ in range(2))
    assert torch.equal(before, torch.get_rng_state())
    restored = method.restore(task, {"A": first.state()})["A"]
    for other in (second, restored, pickle.loads(pickle.dumps(first))):
        np.testing.assert_array_equal(other.over(GRID).rx_dbm, first.over(GRID).rx_dbm)
    window = GRID.window(2, 30, 3, 5)
    np.testing.assert_allclose(
        first.over(window).rx_dbm, first.over(GRID).rx_dbm[GRID.slices(window)], atol=1e-3
    )


@pytest.mark.parametrize("name", ["paper", "scratch"])
@pytest.mark.parametrize("count", [1, 5000])
def test_one_reading_or_thousands_in_an_empty_scene(walled_task, name, count):
    task, method = walled_task(count, environment=Environment(), augmentation=1), registry.get(name)
    fitted = method.fit(task)["A"]
    restored = method.restore(task, {"A": fitted.state()})["A"]
    assert error_db(restored, task.readings["A"]) < (1 if count == 1 else 10)


def test_the_published_schedule_starts_untrained_on_several_areas(walled_task, monkeypatch):
    monkeypatch.setattr(paper, "BASE_WEIGHTS", "missing")
    task = walled_task(20, options={"schedule": "published"})
    readings = task.readings["A"]
    assert error_db(registry.get("paper").fit(task)["A"], readings) < readings.rx_dbm.std()
    with pytest.raises(InputError, match="quick or published"):
        registry.get("paper").fit(replace(task, options={"schedule": "slow"}))


def test_scratch_needs_readings(walled_task):
    with pytest.raises(InputError, match="there are none"):
        registry.get("scratch").fit(walled_task(0))
    task = walled_task(2)
    masts = (*task.transmitters, replace(task.transmitters[0], tx_id="planned"))
    with pytest.warns(RxcoreWarning, match="planned"):
        assert list(registry.get("scratch").fit(replace(task, transmitters=masts))) == ["A"]
