import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import rxcore
from rxcore.methods import registry
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.runtime import events
from tests import town
from tests.files import messages

SCENE = rxcore.Scene.from_files(town.buildings())
TABLE, LOG = town.transmitters(), town.measurements()
POINTS = town.measurements(count=8, seed=1).sample(frac=1, random_state=0)
AREA = {"bounds": town.BOUNDS, "resolution_m": 4}


def fit(measurements=LOG, method="simulation", table=TABLE, **keywords):
    return rxcore.fit(SCENE, table, measurements, method, **keywords)


def test_points_are_answered_in_their_own_order_and_index():
    model = fit(method="log_distance")
    answer = model.predict_at(POINTS[["tx_id", "lon", "lat"]], threshold_dbm=-70)
    assert answer.tx_id.to_dict() == POINTS.tx_id.to_dict()
    assert (answer.rx_dbm - POINTS.rx_dbm).abs().mean() < 3
    np.testing.assert_allclose(answer.probability, norm.sf(-70, answer.rx_dbm, answer.std_db))
    assert model.predict_at(POINTS.head(0)).empty


def test_a_log_with_a_floor_is_compared_with_what_its_receiver_would_log(monkeypatch):
    def floored(self, x, y, level):
        return Estimate(np.maximum(level.rx_dbm, -60), level.std_db / 2)

    model = fit(method="log_distance")
    plain, blocks = model.predict_at(POINTS), model.held_out()
    assert plain.reading_dbm.equals(plain.rx_dbm) and plain.rx_dbm.min() < -60
    monkeypatch.setattr(Predictor, "reading_at", floored)
    answer = model.predict_at(POINTS)
    assert answer.rx_dbm.equals(plain.rx_dbm) and answer.std_db.equals(plain.std_db)
    assert answer.reading_dbm.equals(plain.rx_dbm.clip(-60))
    assert answer.reading_std_db.equals(plain.std_db / 2)
    assert model.held_out().predicted_dbm.equals(blocks.predicted_dbm.clip(-60))
    assert model.held_out(by="mast").predicted_dbm.min() == -60


def test_the_map_agrees_with_points_which_are_also_answered_indoors():
    model = fit()
    coverage = model.predict(town.BOUNDS, tx="b", threshold_dbm=-70)
    points = pd.DataFrame({"tx_id": "b", **town.lon_lat([100.5, 20.5], [99.5, 20.5])})
    outside, inside = model.predict_at(points, -70).to_dict("records")
    for name in coverage.bands:
        assert coverage.band(name)[60, 100] == pytest.approx(outside[name], abs=0.01)
        assert np.isnan(coverage.band(name)[139, 20]) and np.isfinite(inside[name])


@pytest.mark.parametrize("method", ["simulation", "p1812", "tr38901", "simulation+kriging"])
@pytest.mark.filterwarnings("ignore:.*holds for")
def test_a_point_indoors_has_the_level_outside_its_nearest_wall(method):
    model = fit(method=method, tx="a")
    # The building spans 110 to 140 m east, and 60 to 84 m north.
    inside = town.lon_lat([137.2, 112.7, 125.5, 100.2], [70.5, 72.5, 80.1, 45.3])
    outside = town.lon_lat([140.5, 109.5, 125.5, 100.2], [70.5, 72.5, 84.5, 45.3])
    found, expected = (
        model.predict_at(pd.DataFrame({"tx_id": "a", **each})) for each in (inside, outside)
    )
    pd.testing.assert_frame_equal(found, expected, atol=0.01)


def test_entry_loss_widens_the_uncertainty_indoors():
    outdoors, everywhere = (fit().predict(**AREA, tx="a", indoor=k) for k in (None, "traditional"))
    inside = np.isnan(outdoors.std_db)
    added_db = np.sqrt(everywhere.std_db[inside] ** 2 - np.nanmax(outdoors.std_db) ** 2)
    assert added_db.min() > 8 and added_db.max() < 11


@pytest.mark.parametrize(
    ("log", "noise_dbm"),
    [
        (LOG.rename(columns={"rx_dbm": "rsrp"}), -125.24),
        (LOG, -93.99),
        (LOG.assign(rx_dbm=LOG.rx_dbm - 31), -125.24),
    ],
)
def test_a_planned_mast_and_its_noise_are_on_the_scale_of_the_readings(log, noise_dbm):
    model = fit(log)
    coverage = model.predict(**AREA, per_transmitter=True)
    offset_db = np.mean([model.calibration()[tx_id]["offset_db"] for tx_id in "ab"])
    simulated = rxcore.simulate(SCENE, TABLE, **AREA, tx="c").rx_dbm
    assert np.nanmedian(coverage.band("rx_dbm:c") - simulated) == pytest.approx(offset_db, abs=0.5)
    alone = coverage.best_server == 3
    assert alone.any()
    np.testing.assert_allclose((coverage.rx_dbm - coverage.sinr_db)[alone], noise_dbm, atol=0.02)


def test_only_the_transmitters_that_are_needed_are_fitted():
    assert list(fit(tx="a").predictors) == list(fit(tx="a").task.readings) == ["a"]
    assert (list(fit(tx="c").predictors), list(fit(tx="c").task.readings)) == (["c"], ["a", "b"])
    with pytest.raises(rxcore.InputError, match="no fit for transmitter b"):
        fit(tx="a").predict(tx="b")


def test_a_change_recomputes_only_its_mast_and_those_that_learn_from_it(monkeypatch):
    def mapped(model):
        computed = []
        for tx_id, predictor in model.predictors.items():

            def over(grid, tx_id=tx_id, over=predictor.over):
                computed.append(tx_id)
                return over(grid)

            monkeypatch.setitem(vars(predictor), "over", over)
        model.predict(town.BOUNDS, resolution_m=5)
        return computed

    log = town.measurements(seed=5)
    assert mapped(fit(log)) == ["a", "b", "c"]
    assert mapped(fit(log, table=TABLE.assign(height_m=[15, 15, 20]))) == ["c"]
    assert mapped(fit(log, table=TABLE.assign(height_m=[15, 20, 15]))) == ["b", "c"]
    assert mapped(fit(log).update(LOG.head(1))) == ["a", "c"]


def test_updating_equals_fitting_everything_and_leaves_the_old_model_alone():
    first = fit(LOG.head(10))
    before = first.predict_at(POINTS)
    updated = first.update(LOG.iloc[10:]).predict_at(POINTS)
    pd.testing.assert_frame_equal(updated, fit().predict_at(POINTS))
    pd.testing.assert_frame_equal(first.predict_at(POINTS), before)
    assert (updated.rx_dbm != before.rx_dbm).all()


def reloaded(model, folder):
    return rxcore.load_model(model.save(folder / "site.rxmodel"))


def test_readings_that_the_selection_leaves_out_are_kept_and_named(tmp_path):
    with messages() as said:
        first = fit(LOG[::2], tx="a")
    assert "note: The readings of b are kept in the model, but not fitted." in said
    with pytest.warns(rxcore.RxcoreWarning, match="new readings of b are kept but not fitted"):
        updated = reloaded(first, tmp_path).update(LOG[1::2])
    assert list(updated.predictors) == ["a"]
    assert reloaded(updated, tmp_path).survey.readings["b"].count.sum() == 30
    points = POINTS[POINTS.tx_id == "a"]
    pd.testing.assert_frame_equal(updated.predict_at(points), fit(tx="a").predict_at(points))
    assert list(updated.update(points).predictors) == ["a"]  # Only new readings are warned of.


def test_a_newly_measured_transmitter_joins_a_planned_one_without_its_pattern_file(tmp_path, data):
    pattern = Path(shutil.copy(data / "samples/sector.msi", tmp_path / "private.msi"))
    table = TABLE.assign(antenna=["", str(pattern), ""], azimuth_deg=[None, 200, None])
    expected = fit(table=table, tx="c")
    first = reloaded(fit(LOG[LOG.tx_id == "a"], table=table, tx="c"), tmp_path)
    pattern.unlink()
    updated = first.update(LOG[LOG.tx_id == "b"])
    assert (list(first.task.readings), list(updated.task.readings)) == (["a"], ["a", "b"])
    points = POINTS.assign(tx_id="c")
    pd.testing.assert_frame_equal(updated.predict_at(points), expected.predict_at(points))
    assert first.sites.frame.antenna.tolist() == ["", "private.msi", ""]


def test_once_a_planned_transmitter_is_measured_the_others_are_no_longer_needed():
    own = LOG.head(30).assign(tx_id="c")
    for model in (fit(tx="c").update(own), fit(pd.concat([LOG, own]), tx="c")):
        assert list(model.predictors) == list(model.task.readings) == ["c"]


def test_a_missing_pattern_file_matters_only_to_its_own_transmitter(tmp_path):
    table = TABLE.assign(antenna=["", "gone.msi", ""])
    model = reloaded(fit(LOG[LOG.tx_id == "a"], table=table, tx="c"), tmp_path)
    with pytest.raises(rxcore.InputError, match=r"gone\.msi: there is no such file"):
        model.update(LOG)


def test_with_no_readings_the_scale_comes_from_the_table():
    model = fit(None, table=TABLE.drop(columns="power_dbm"))
    assert model.predict(**AREA).quantity == "path gain"
    assert model.held_out().empty
    assert model.update(LOG).predict(**AREA).bands[0] == "rx_dbm"


def test_held_out_readings_are_never_predicted_from_themselves():
    spiked = LOG.assign(rx_dbm=LOG.rx_dbm + 40 * (LOG.index == 3))
    points = fit(spiked, "linear", tx="a").held_out()
    assert len(points) == points.residual_db.notna().sum() >= 28
    worst = points.to_crs(4326).loc[points.residual_db.idxmax()]
    assert worst.residual_db > 25 and worst.geometry.x == pytest.approx(LOG.lon[3])


@pytest.mark.parametrize("method", ["transfer", "random_forest"])
def test_the_same_inputs_and_seed_give_the_same_file(tmp_path, monkeypatch, method):
    monkeypatch.setenv("RXCORE_CACHE_MB", "0")
    with events.listening(lambda _: None):
        files = [
            fit(log, method, tx="a", seed=3).predict(**AREA).save(tmp_path / name).read_bytes()
            for name, log in (("1.tif", LOG), ("2.tif", LOG.iloc[::-1]))
        ]
    assert files[0] == files[1]


@pytest.mark.parametrize("method", ["transfer", "simulation"])
def test_a_saved_model_predicts_and_updates_as_the_original_does(tmp_path, method):
    with events.listening(lambda _: None):
        log = LOG[LOG.tx_id == "a"].rename(columns={"rx_dbm": "rsrp"})
        model = fit(log, method, table=TABLE.head(2), rx_height_m=2, reflections=1)
        loaded = rxcore.load_model(model.save(tmp_path / "site.rxmodel"))
        pd.testing.assert_frame_equal(loaded.predict_at(POINTS), model.predict_at(POINTS))
        more = town.measurements(seed=2).head(5)
        after, expected = (each.update(more).predict_at(POINTS) for each in (loaded, model))
    pd.testing.assert_frame_equal(after, expected)
    assert loaded.survey.quantity == "RSRP" and loaded.scene.crs == SCENE.crs


def test_a_saved_model_holds_the_users_weights_but_no_paths_names_or_serials(tmp_path):
    weights = tmp_path / "private-folder.safetensors"
    weights.write_bytes(b"the weights")
    log = LOG.assign(SSID="private-network", IMEI="private-serial")
    model = fit(log, options={"weights": weights})
    weights.unlink()
    model.save(tmp_path / "site.rxmodel")
    with np.load(tmp_path / "site.rxmodel") as stored:
        assert not [name for name in stored if b"private" in stored[name].tobytes()]
    assert b"private" not in model.predict(**AREA).save(tmp_path / "map.tif").read_bytes()
    assert rxcore.load_model(tmp_path / "site.rxmodel").task.weights == b"the weights"


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"method": "magic"}, "no method 'magic'"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"device": "tpu"}, "device"),
        ({"augmentation": 0}, "augmentation"),
        ({"options": {"weights": "absent.safetensors"}}, "absent.safetensors"),
    ],
)
def test_bad_arguments_are_refused_before_fitting(monkeypatch, keywords, cause):
    monkeypatch.setattr(registry, "get", pytest.fail)
    with pytest.raises(rxcore.InputError, match=cause):
        fit(**keywords)


def test_the_default_method_leaves_no_seams_between_tiles():
    with events.listening(lambda _: None):
        model = fit(LOG.head(30), "transfer", table=TABLE.iloc[[0, 2]])
    whole, tiled = (model.predict(**AREA, per_transmitter=True, tile_cells=n) for n in (64, 23))
    for name in ("std_db", "rx_dbm:a", "rx_dbm:c"):
        np.testing.assert_allclose(tiled.band(name), whole.band(name), atol=0.1)
