import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore.mapping import keys
from rxcore.methods import offsets
from rxcore.runtime.options import METHODS
from tests import town
from tests.files import messages

pytestmark = pytest.mark.filterwarnings("ignore:.*holds for")

SCENE = rxcore.Scene.from_files(town.buildings())
TABLE, LOG = town.transmitters(), town.measurements().rename(columns={"rx_dbm": "rsrp"})
PLACES = town.measurements(count=4, seed=1)[["lon", "lat"]]
AREA = {"bounds": town.BOUNDS, "resolution_m": 8}
ADJUSTABLE = ["transfer", "simulation", "p1812", "itm", "log_distance"]
# `a` is stronger, `b` is gone, `c` is higher, and `d` is a new twin of the old `c`.
CHANGED = pd.concat([TABLE.iloc[[0, 2]], TABLE.iloc[[2]].assign(tx_id="d")]).assign(
    power_dbm=[26, 20, 20], height_m=[15, 25, 15]
)


def fit(method="log_distance", table=TABLE, log=LOG, **keywords):
    return rxcore.fit(SCENE, table, log, method, **keywords)


def levels(model, tx_id):
    return model.predict_at(PLACES.assign(tx_id=tx_id)).rx_dbm.to_numpy()


def assert_same(one, other):
    assert list(one.predictors) == list(other.predictors)
    for tx_id in one.predictors:
        np.testing.assert_allclose(levels(one, tx_id), levels(other, tx_id), atol=1e-3)


def reloaded(model, folder):
    return rxcore.load_model(model.save(folder / "site.rxmodel"))


@pytest.mark.parametrize("method", ADJUSTABLE)
def test_the_calibration_holds_for_changed_removed_and_added_masts(method, tmp_path):
    model = fit(method)
    changed = model.with_transmitters(CHANGED)
    assert list(changed.predictors) == list(changed.calibration()) == ["a", "c", "d"]
    np.testing.assert_allclose(levels(changed, "a"), levels(model, "a") + 6, atol=0.01)
    np.testing.assert_allclose(levels(changed, "d"), levels(model, "c"), atol=0.01)
    assert np.abs(levels(changed, "c") - levels(model, "c")).max() > 0.1
    loaded = reloaded(changed, tmp_path)
    assert_same(loaded, changed)
    for each in (changed, loaded):
        assert_same(each.with_transmitters(TABLE), model)


@pytest.mark.parametrize("method", ["transfer", "log_distance"])
def test_a_fit_on_loading_ties_the_readings_to_the_masts_as_surveyed(method, tmp_path, monkeypatch):
    changed = fit(method).with_transmitters(CHANGED)
    path = changed.save(tmp_path / "site.rxmodel")
    monkeypatch.setitem(METHODS[method], "version", 99)
    with messages() as said:
        assert_same(rxcore.load_model(path), changed)
    assert "fitted again" in said[0]


def test_turning_moving_and_another_band_change_the_map_as_the_physics_does():
    table = TABLE.assign(azimuth_deg=90, gain_dbi=15, bandwidth_mhz=20)
    edits = {"azimuth_deg": 200, "downtilt_deg": 9, "frequency_mhz": 900, "gain_dbi": 18}
    other = table.assign(lat=table.lat + 2e-5, **edits)
    model = fit("free_space", table)
    changed = model.with_transmitters(other.assign(bandwidth_mhz=5))
    before, after = (levels(fit("free_space", each, None), "a") for each in (table, other))
    assert np.ptp(after - before) > 10
    expected_db = after - before + 10 * np.log10(4)
    np.testing.assert_allclose(levels(changed, "a") - levels(model, "a"), expected_db, atol=0.01)


@pytest.mark.parametrize("method", ["transfer", "simulation"])
def test_only_changed_transmitters_are_mapped_again(method, monkeypatch):
    model = fit(method, log=town.measurements(seed=7))
    model.predict(**AREA)
    monkeypatch.setattr(offsets, "_offset_and_std_db", pytest.fail)
    monkeypatch.setattr(keys.Fit.keys, "func", pytest.fail)  # The readings are hashed only once.

    def mapped(table):
        changed, computed = model.with_transmitters(table), []
        for tx_id, predictor in changed.predictors.items():

            def over(grid, tx_id=tx_id, over=predictor.over):
                computed.append(tx_id)
                return over(grid)

            monkeypatch.setitem(vars(predictor), "over", over)
        changed.predict(**AREA)
        return computed

    assert mapped(TABLE.assign(power_dbm=[20, 23, 20])) == ["b"]
    assert mapped(TABLE.iloc[[2, 0]]) == []
    assert mapped(TABLE.assign(lon=np.add(TABLE.lon, [1e-6, 0, 0]))) == []
    assert mapped(pd.concat([TABLE, TABLE.head(1).assign(tx_id="d", frequency_mhz=1830)])) == ["d"]


@pytest.mark.parametrize("method", ["transfer", "log_distance"])
def test_a_selection_is_kept_and_its_other_readings_calibrate_new_masts(method, tmp_path):
    model, whole = fit(method, tx="a"), fit(method)
    np.testing.assert_allclose(levels(model, "a"), levels(whole, "a"), atol=1e-3)
    changed = reloaded(model.with_transmitters(CHANGED), tmp_path)
    assert list(changed.predictors) == ["a", "d"]
    np.testing.assert_allclose(levels(changed, "d"), levels(whole, "c"), atol=0.01)
    assert_same(changed.with_transmitters(TABLE), model)
    with pytest.raises(rxcore.InputError, match=r"none that the model fits \(a\)"):
        model.with_transmitters(TABLE.tail(2))


def test_held_out_readings_are_compared_with_the_masts_as_surveyed():
    model = fit()
    changed = model.with_transmitters(TABLE.assign(power_dbm=40, height_m=30))
    for by in ("block", "mast"):
        pd.testing.assert_frame_equal(changed.held_out(by=by), model.held_out(by=by))


@pytest.mark.parametrize("method", ["transfer", "simulation"])
def test_links_follow_the_new_table(method):
    model, (lon, lat) = fit(method), PLACES.iloc[0]
    changed = model.with_transmitters(CHANGED.assign(frequency_mhz=[1800, 2600, 1800]))
    for height_m in (None, 40):
        before, after = (rxcore.link(each, "a", lon, lat, height_m) for each in (model, changed))
        assert after.downlink_margin_db == pytest.approx(before.downlink_margin_db + 6, abs=0.01)
        assert after.uplink_margin_db == pytest.approx(before.uplink_margin_db, abs=0.01)
        assert np.isfinite(rxcore.link(changed, "d", lon, lat, height_m).rx_dbm)
    assert rxcore.links(changed).attrs["groups"] == [["a", "d"], ["c"]]


def test_points_are_suggested_for_the_new_table():
    changed = fit("transfer").with_transmitters(CHANGED)
    assert rxcore.suggest(changed, 3, tx=["a", "d"]).rmse_db.is_monotonic_decreasing


@pytest.mark.parametrize("tx", [None, "c"])
def test_new_readings_never_join_those_of_a_transmitter_that_has_changed(tx):
    model, more = fit(tx=tx), town.measurements(seed=3)
    stronger = TABLE.assign(power_dbm=[26, 20, 23])
    changed = model.with_transmitters(stronger)
    with pytest.raises(rxcore.InputError, match=r"has changed a since.*new tx_id"):
        changed.update(more)
    of_b = more[more.tx_id == "b"]
    assert_same(changed.update(of_b), model.update(of_b).with_transmitters(stronger))
    assert_same(changed.with_transmitters(TABLE).update(more), model.update(more))
    # A planned mast is surveyed as it stands when its first readings come.
    of_c = of_b.assign(tx_id="c")
    weaker = changed.update(of_c).with_transmitters(TABLE)
    np.testing.assert_allclose(levels(weaker, "c"), levels(model.update(of_c), "c") - 3, atol=0.01)


@pytest.mark.filterwarnings("ignore:.*leaves out")
@pytest.mark.parametrize("method", ["kriging", "knn", "hata+knn"])
def test_a_method_that_knows_only_its_readings_can_only_drop_transmitters(method, tmp_path):
    model = fit(method, TABLE.head(2))
    fewer = reloaded(model.with_transmitters(TABLE.head(1)), tmp_path)
    assert list(fewer.predictors) == ["a"]
    assert_same(fewer.with_transmitters(TABLE.head(2)), model)
    for table, names in ((TABLE, "c"), (CHANGED.head(1), "a")):
        with pytest.raises(rxcore.InputError, match=f"cannot add or change {names}\\. "):
            model.with_transmitters(table)


@pytest.mark.parametrize("method", ["transfer", "log_distance"])
def test_an_unknown_power_is_assumed_and_said_once(method):
    def table(power_dbm):
        return TABLE.assign(power_dbm=[None, None, power_dbm])

    with messages() as said:
        unstated = fit(method, table(None))
        assert not [line for line in said if "taken to have" in line]
        strong = unstated.with_transmitters(table(47))
        weak = strong.with_transmitters(table(10))
    (note,) = [line for line in said if "taken to have" in line]
    assert note.startswith("note: ") and "a power of 43 dBm." in note
    np.testing.assert_allclose(levels(strong, "c"), levels(unstated, "c") + 4, atol=0.01)
    np.testing.assert_allclose(levels(weak, "c"), levels(strong, "c") - 37, atol=0.01)
    with messages() as said:
        assert_same(fit(method, table(10)), weak)
    assert note in said


def test_the_gain_that_a_planned_sector_is_given_is_said_once():
    table = TABLE.assign(azimuth_deg=[None, None, 180])
    with messages() as said:
        assumed = fit().with_transmitters(table).with_transmitters(table.assign(height_m=15))
    (note,) = [line for line in said if "taken to have" in line]
    assert "gain of 10 dBi" in note and "sector that states no gain is given the usual 17" in note
    stated = fit(table=table.assign(gain_dbi=[None, None, 17]))
    np.testing.assert_allclose(levels(assumed, "c"), levels(stated, "c"), atol=0.01)


@pytest.mark.parametrize(
    ("stated", "count"),
    [({}, 1), ({"gain_dbi": 0}, 0), ({"eirp_dbm": 37}, 0), ({"azimuth_deg": None}, 0)],
)
def test_with_no_readings_a_sector_without_a_gain_is_noted_once(stated, count):
    table = TABLE.head(2).assign(**{"azimuth_deg": 90} | stated)
    with messages() as fitting:
        fit(table=table, log=None).with_transmitters(table).predict(**AREA)
    with messages() as simulating:
        rxcore.simulate(SCENE, table, **AREA)
    for said in (fitting, simulating):
        assert sum("mapped at 0 dBi: a, b." in line for line in said) == count
