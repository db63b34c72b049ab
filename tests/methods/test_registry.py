"""What every method but `transfer` must do, whatever it is made of."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.readings import Readings
from rxcore.methods import registry
from rxcore.runtime.errors import InputError, RxcoreWarning

pytestmark = pytest.mark.filterwarnings("ignore:.*outside that range")

NETWORKS = {"transfer", "paper", "scratch"}  # These are slow, and have their own tests.
NAMES = [name for name in registry.SUMMARIES if name not in NETWORKS] + ["hata+kriging"]
PHYSICAL = ["simulation", "free_space", "log_distance", "hata", "walfisch_ikegami", "tr38901"]
PHYSICAL += ["p1812", "itm"]
GRID = Grid(-20, 10, 1, 12, 110)


def test_names_are_known_without_numerical_libraries():
    code = (
        "import sys; from rxcore.methods import registry; registry.check('hata+svr');"
        "sys.exit(any(name in sys.modules for name in ('numpy', 'torch', 'numba', 'sklearn')))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("name", ["krigging", "hata+", "hata+hata", "+svr", "hata+svr+svr"])
def test_wrong_names_are_refused_with_the_choices(name):
    with pytest.raises(InputError, match=r"Choose from: .*random_forest"):
        registry.get(name)


@pytest.mark.parametrize("name", NAMES)
def test_the_map_is_repeatable_and_agrees_with_its_points_and_windows(walled_task, name):
    first, second = (registry.get(name).fit(walled_task(40))["A"] for _ in range(2))
    second = pickle.loads(pickle.dumps(second))  # As when it is sent to a worker.
    whole = np.array(first.over(GRID))
    assert np.isfinite(whole[0]).all()
    window = GRID.window(3, 70, 5, 30)
    rows, columns = GRID.slices(window)
    np.testing.assert_allclose(second.over(window), whole[:, rows, columns], atol=0.01)
    x, y = window.centres()
    np.testing.assert_allclose(second.at(x[0], y[0]), whole[:, 3, columns], atol=0.01)
    assert second.at(np.empty(0), np.empty(0)).rx_dbm.shape == (0,)


@pytest.mark.parametrize("name", NAMES)
def test_awkward_readings_in_an_empty_scene(walled_task, name):
    line = np.arange(8.0) * 10 + 20
    for readings in (
        Readings.averaged([50.0], [0.0], [-80.0]),
        Readings.averaged(line[:3], [0.0, 9.0, 0.0], [-78.0, -80.0, -82.0]),
        Readings.averaged(line, line, -80.0),
        Readings.averaged(line, 0.0, -75 - line / 10),
        Readings.averaged(50.0, 0.0, [-78.0, -80.0, -82.0], 1, [0, 1, 2]),
    ):
        task = replace(walled_task(0, environment=Environment()), readings={"A": readings})
        predictor = registry.get(name).fit(task)["A"]
        assert predictor.at(readings.x, readings.y).rx_dbm.mean() == pytest.approx(-80, abs=2)
        assert np.abs(predictor.over(GRID).rx_dbm + 80).max() < 60


@pytest.mark.parametrize("name", [name for name in NAMES if name not in PHYSICAL])
def test_learning_methods_learn(walled_task, name):
    test = walled_task(300, seed=1, noise_db=0).readings["A"]
    predicted = registry.get(name).fit(walled_task(150))["A"].at(test.x, test.y).rx_dbm
    assert np.sqrt(np.mean((predicted - test.rx_dbm) ** 2)) < 0.45 * test.rx_dbm.std()


@pytest.mark.parametrize("name", [name for name in NAMES if name not in PHYSICAL])
def test_methods_that_need_readings_say_so(walled_task, name):
    with pytest.raises(InputError, match="there are none"):
        registry.get(name).fit(walled_task(0))
    task = walled_task(2)
    planned = replace(task.transmitters[0], tx_id="planned")
    with pytest.warns(RxcoreWarning, match="no readings: planned"):
        fitted = registry.get(name).fit(replace(task, transmitters=(*task.transmitters, planned)))
    assert list(fitted) == ["A"]


@pytest.mark.parametrize("name", ["kriging", "linear", "knn", "log_distance", "hata+kriging"])
def test_augmentation_reaches_every_family(walled_task, name):
    plain, augmented = (
        registry.get(name).fit(walled_task(20, augmentation=size))["A"].over(GRID).rx_dbm
        for size in (None, 3)
    )
    assert 0 < np.abs(plain - augmented).mean() < 8


@pytest.mark.parametrize("name", ["kriging", "linear", "svr", "tr38901+kriging"])
def test_thousands_of_readings(walled_task, name):
    test = walled_task(500, seed=1, noise_db=3).readings["A"]
    estimate = registry.get(name).fit(walled_task(20_000, noise_db=3))["A"].at(test.x, test.y)
    error_db = estimate.rx_dbm - test.rx_dbm
    assert error_db.std() < 4.5
    if "kriging" in name:
        assert 0.85 < np.mean(np.abs(error_db) < 1.645 * estimate.std_db) < 0.99
