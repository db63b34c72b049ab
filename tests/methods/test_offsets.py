from dataclasses import replace

import numpy as np
import pytest

from rxcore.geometry.environment import Environment
from rxcore.geometry.readings import Readings
from rxcore.methods import registry
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio.antenna import Antenna
from rxcore.runtime import events

X, Y = np.array([1000.0]), np.array([0.0])
FREE_SPACE_DB = 97.55  # 1 km at 1800 MHz.


def test_with_no_readings_the_map_is_carrier_power_or_path_gain(walled_task):
    mast = walled_task(0).transmitters[0]
    sector = replace(mast, tx_id="B", power_dbm=43, azimuth_deg=90, antenna=Antenna.sector(65, 15))
    fitted = registry.get("free_space").fit(walled_task(0, transmitters=(mast, sector)))
    assert fitted["A"].at(X, Y).rx_dbm == pytest.approx(-FREE_SPACE_DB, abs=0.01)
    # The point is 3.23 degrees above the generic sector's tilted axis: 12 (3.23 / 15)^2 = 0.555 dB.
    ahead_dbm = 43 + 15 - 0.555 - FREE_SPACE_DB
    assert fitted["B"].at(X, Y).rx_dbm == pytest.approx(ahead_dbm, abs=0.01)
    # Behind, 12 (180 / 65)^2 = 92.0 dB is limited softly by 36 dB, which gives 33.526.
    assert fitted["B"].at(-X, Y).rx_dbm == pytest.approx(ahead_dbm - 33.526, abs=0.01)


@pytest.mark.parametrize("name", ["simulation", "free_space", "log_distance"])
def test_a_planned_mast_is_put_on_the_scale_of_the_readings(walled_task, name):
    measured = replace(walled_task(0).transmitters[0], power_dbm=43)
    masts = (
        measured,
        replace(measured, tx_id="weaker", power_dbm=33),
        replace(measured, tx_id="unstated", power_dbm=None),
    )
    task = walled_task(50, transmitters=masts)
    readings, fitted = task.readings["A"], registry.get(name).fit(task)
    means = [fitted[tx.tx_id].at(readings.x, readings.y).rx_dbm.mean() for tx in masts]
    assert means - readings.rx_dbm.mean() == pytest.approx([0, -10, 0], abs=0.01)


def test_log_distance_recovers_the_exponent_and_the_scatter(walled_task):
    task = walled_task(2000, noise_db=3)
    task = replace(task, readings={"A": task.readings["A"][task.readings["A"].x < 60]})
    predictor = registry.get("log_distance").fit(task)["A"]
    assert predictor.calibration()["exponent"] == pytest.approx(2.5, abs=0.1)
    assert predictor.calibration()["offset_db"] == pytest.approx(-30 + 37.55, abs=2)
    assert predictor.at(X, Y).std_db == pytest.approx(3, abs=0.2)


def test_simulation_is_the_trace_plus_the_mean_error(walled_task):
    task = walled_task(0)
    x, y = np.array([30.0, 100, -50, 140]), np.array([0.0, 10, 80, -90])
    traced_db = registry.get("simulation").fit(task)["A"].at(x, y).rx_dbm
    readings = Readings.averaged(x, y, traced_db + np.array([9, 11, 13, 15]))
    predictor = registry.get("simulation").fit(replace(task, readings={"A": readings}))["A"]
    assert predictor.at(x, y).rx_dbm == pytest.approx(traced_db + 12, abs=1e-3)


def test_readings_that_no_ray_reaches_do_not_spoil_the_offset(walled_task):
    settings = TraceSettings(reflections=0, diffractions=0, scattering=False)
    predictor = registry.get("simulation").fit(walled_task(50, settings=settings))["A"]
    assert np.isfinite(predictor.at(-X / 10, Y).rx_dbm)


@pytest.mark.parametrize("name", ["walfisch_ikegami", "tr38901"])
def test_models_that_read_the_map_see_the_wall(walled_task, name):
    walled, empty = (
        registry.get(name).fit(walled_task(0, **scene))["A"].at(X / 5, Y).rx_dbm
        for scene in ({}, {"environment": Environment()})
    )
    assert walled < empty - 15


def test_each_range_warning_is_given_once(walled_task):
    heard = []
    with events.listening(heard.append):
        registry.get("hata").fit(walled_task(20))["A"].at(X / 10, Y)
    warned = [event["message"] for event in heard if event["event"] == "warning"]
    assert len(warned) == 2
    assert "distances of 1000 to 20000 m" in warned[0]
    assert "masts of 30 to 200 m" in warned[1]
