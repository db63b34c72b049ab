import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore.methods import evaluation
from tests import town

SCENE = rxcore.Scene.from_files(town.buildings())
TABLE, LOG = town.transmitters(), town.measurements()
AREA = {"bounds": town.BOUNDS, "resolution_m": 8}
WIDE = {"bounds": np.add(town.BOUNDS, [-400, -400, 400, 400]), "resolution_m": 40}


def stated(log=LOG, method="log_distance", table=TABLE, area=AREA, tx=None):
    model = rxcore.fit(SCENE, table, log, method)
    coverage = model.predict(**area, tx=tx)
    return rxcore.stated_error(model, coverage), coverage


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def test_a_map_among_its_readings_states_their_held_out_error_alone():
    error, _ = stated(tx=["a", "b"])
    assert error.held_out["rmse_db"] == pytest.approx(2.3, abs=0.5) and error.far_share < 0.25
    assert error.text.startswith("Held-out error: 2.") and error.text.endswith("90 % band.")
    assert error.planned is None and "\n" not in error.text


@pytest.mark.parametrize("method", ["transfer", "log_distance"])
@pytest.mark.parametrize("count", [3, 200])
def test_few_or_clustered_readings_give_no_held_out_error(method, count):
    east_m, north_m = np.random.default_rng(0).uniform(0, 30, (2, count))
    places = town.lon_lat(east_m + 90, north_m / 2 + 90)
    log = pd.DataFrame({"tx_id": "a", **places, "rx_dbm": -70 + east_m / 20})
    error, coverage = stated(log, method, TABLE.head(1))
    assert error.held_out is None and error.places <= 4 and "too close together" in error.text
    if method == "transfer":
        assert error.expected_db == pytest.approx(rms(coverage.std_db), abs=1e-3)
        assert f"expects {error.expected_db:.1f} dB" in error.text
    else:  # Its `std_db` is the scatter of those same readings.
        assert error.expected_db is None and "dB" not in error.text


def test_a_map_that_reaches_far_beyond_its_readings_states_both_errors():
    error, coverage = stated(LOG.head(30), "transfer", TABLE.head(1), WIDE)
    assert error.far_share > 0.8 and 20 <= error.tested_m < 100
    assert f"Held-out error: {error.held_out['rmse_db']:.1f} dB" in error.text
    assert f"expects {rms(coverage.std_db):.1f} dB" in error.text


def test_with_no_readings_the_pre_trained_map_states_what_it_expects():
    error, coverage = stated(None, "transfer", TABLE.head(1))
    assert "pre-trained" in error.text and f"{rms(coverage.std_db):.1f} dB RMS" in error.text
    assert stated(None)[0].text.endswith("its error is unknown.")


def test_planned_masts_state_the_error_of_masts_that_are_left_out():
    # The table overstates the power of `b`, so each mast misleads the other by 10 dB.
    table = TABLE.assign(power_dbm=[20, 30, 20])
    error, _ = stated(table=table)
    assert error.planned["masts"] == 2 and error.planned["readings"] >= 58
    assert error.planned["rmse_db"] == pytest.approx(10.3, abs=1)
    assert error.planned["rmse_without_mean_db"] == pytest.approx(3, abs=1)
    assert error.text.splitlines()[1].startswith(f"Planned masts: {error.planned['rmse_db']:.1f}")
    alone, _ = stated(table=table, tx="c")
    assert alone.held_out is None and alone.text == error.text.splitlines()[1]
    assert "cannot show by how much" in stated(LOG.head(30))[0].text


def test_a_mast_that_has_moved_counts_as_planned_and_one_that_is_stronger_does_not():
    table = TABLE.head(2)
    model = rxcore.fit(SCENE, table, LOG, "log_distance")
    for column, is_planned in (("height_m", True), ("power_dbm", False)):
        changed = model.with_transmitters(table.assign(**{column: [25, table[column][1]]}))
        assert bool(rxcore.stated_error(changed, changed.predict(**AREA)).planned) == is_planned


@pytest.mark.parametrize("method", ["transfer", "log_distance"])
def test_a_mast_that_is_left_out_is_predicted_as_a_planned_one(method):
    points = rxcore.fit(SCENE, TABLE, LOG, method).held_out("b", by="mast").to_crs(4326)
    places = pd.DataFrame({"tx_id": "b", "lon": points.geometry.x, "lat": points.geometry.y})
    planned = rxcore.fit(SCENE, TABLE.head(2), LOG[LOG.tx_id == "a"], method).predict_at(places)
    assert set(points.tx_id) == {"b"}
    np.testing.assert_allclose(points.predicted_dbm, planned.reading_dbm, atol=0.05)


def test_neighbouring_antennas_are_left_out_together_and_masts_are_few():
    east_m = np.repeat(np.arange(8) * 40, 2) + np.tile([0, 10], 8)
    ids = [f"m{number // 2}-{number % 2}" for number in range(16)]
    radio = {"height_m": 20, "frequency_mhz": 1800}
    table = pd.DataFrame({"tx_id": ids, **town.lon_lat(east_m, np.zeros(16)), **radio})
    log = pd.concat([LOG.head(4).assign(tx_id=tx_id) for tx_id in ids])
    model = rxcore.fit(rxcore.Scene(), table, log, "free_space")
    masts = model.held_out(by="mast").groupby("fold").tx_id.unique()
    assert len(masts) == evaluation.MAX_MASTS
    assert all(len(pair) == 2 and pair[0][:2] == pair[1][:2] for pair in masts)


def test_what_cannot_be_held_out_is_refused():
    model = rxcore.fit(SCENE, TABLE.head(2), LOG, "linear")
    for by, cause in (("mast", "linear cannot leave masts out"), ("day", "block or mast")):
        with pytest.raises(rxcore.InputError, match=cause):
            model.held_out(by=by)


@pytest.mark.parametrize(
    "change", [{"azimuth_deg": 270}, {"downtilt_deg": 9}, {"beamwidth_deg": 30}, {"gain_dbi": 9}]
)
def test_the_held_out_error_is_said_to_be_of_the_antennas_as_surveyed(change):
    table = TABLE.head(2).assign(azimuth_deg=90)
    model = rxcore.fit(SCENE, table, LOG, "log_distance")
    changed = model.with_transmitters(table.assign(**change))
    error = rxcore.stated_error(changed, changed.predict(**AREA))
    assert error.changed_antennas == ("a", "b") and error.planned is None
    assert "as surveyed, and the antennas of a and b have changed" in error.text
    stronger = model.with_transmitters(table.assign(power_dbm=30))
    assert "surveyed" not in rxcore.stated_error(stronger, stronger.predict(**AREA)).text


def test_a_noise_floor_does_not_flatter_the_error_of_measured_or_planned_masts():
    rng = np.random.default_rng(0)
    range_m, bearing = 30 * 100 ** rng.random(400), rng.uniform(0, 2 * np.pi, 400)
    level_dbm = -20 - 35 * np.log10(range_m) + rng.normal(0, 6, 400)
    rx_dbm = 10 * np.log10(10 ** (level_dbm / 10) + 10 ** (rng.normal(-110, 1, 400) / 10))
    places = town.lon_lat(50 + range_m * np.sin(bearing), 50 + range_m * np.cos(bearing))
    log = pd.DataFrame({"tx_id": "a", **places, "rx_dbm": rx_dbm})
    model = rxcore.fit(rxcore.Scene(), TABLE.iloc[[0, 2]], log)
    coverage, points = model.predict(resolution_m=200, tx="a"), model.held_out()
    error = rxcore.stated_error(model, coverage, points)
    floor_dbm = model.calibration()["a"]["noise_floor_dbm"]
    assert rms(points.residual_db) < 5 < error.held_out["rmse_db"] < 7.5
    assert error.near_limit == np.sum(points.predicted_dbm < floor_dbm + 10)
    assert error.below_limit_share == pytest.approx(np.mean(coverage.rx_dbm < floor_dbm), abs=1e-3)
    assert "lies below" in error.text and f"expects {error.expected_db:.1f} dB" in error.text
    planned = model.with_transmitters(TABLE.tail(1))
    for each in (model, planned):
        error = rxcore.stated_error(each, each.predict(resolution_m=200), points)
        assert error.below_limit_share > 0.5 and "lies below" in error.text
