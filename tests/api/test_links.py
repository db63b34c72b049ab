import math

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import rxcore
from tests import town


@pytest.fixture(autouse=True)
def events():
    heard = []
    with rxcore.listening(heard.append):
        yield heard


def nodes(east_m, **columns):
    place = town.lon_lat(east_m, np.zeros(len(east_m)))
    usual = {"height_m": 60.0, "frequency_mhz": 868.0, "power_dbm": 14.0}
    return pd.DataFrame({"tx_id": list("abcde")[: len(east_m)], **place, **usual, **columns})


def model_of(table, scene=None, method="free_space"):
    return rxcore.fit(scene or rxcore.Scene(crs=town.CRS), table, method=method)


def test_in_free_space_each_direction_follows_friis_with_both_antennas():
    # `a` faces `b`, and `b` is 30 degrees off `a`: half its beamwidth, or 3 dB.
    aim = {"azimuth_deg": [90, 300], "beamwidth_deg": 60, "downtilt_deg": 0, "gain_dbi": [10, 5]}
    table = nodes([0, 2000], power_dbm=[14, 27], bandwidth_mhz=[0.125, 0.25], **aim)
    layer = rxcore.links(model_of(table), required_snr_db=-10)
    link, gain_db = layer.iloc[0], 10 + 5 - 3 - (32.45 + 20 * math.log10(2 * 868))
    assert [link.forward_dbm, link.reverse_dbm] == pytest.approx(
        [14 + gain_db, 27 + gain_db], abs=0.1
    )
    assert link.forward_margin_db == pytest.approx(14 + gain_db + 174 - 51 - 7 + 10, abs=0.1)
    assert link.reverse_margin_db == pytest.approx(27 + gain_db + 174 - 54 - 7 + 10, abs=0.1)
    assert link.clearance == pytest.approx(60 / math.sqrt(0.3454 * 500), abs=0.02)
    assert (link.hears, link.model, link.geometry.length) == ("both", "p1812", pytest.approx(2000))


@pytest.mark.parametrize("method", ["p1812", "itm"])
def test_a_link_is_reciprocal_and_the_mean_of_both_maps(method):
    wall = shapely.box(town.WEST + 700, town.SOUTH - 99, town.WEST + 730, town.SOUTH + 99)
    scene = rxcore.Scene.from_files(
        gpd.GeoDataFrame({"height_m": [40]}, geometry=[wall], crs=town.CRS)
    )
    table = nodes([0, 3000, 5000], height_m=[25, 4, 9])
    layer = rxcore.links(model_of(table, scene, method), least_margin_db=-200)
    turned = rxcore.links(model_of(table[::-1], scene, method), least_margin_db=-200)
    np.testing.assert_array_equal(layer.forward_dbm, layer.reverse_dbm)
    np.testing.assert_allclose(layer.loss_db, turned.loss_db[::-1], atol=0.011)
    maps_dbm = [
        rxcore.fit(scene, table, None, method, table.height_m[to])
        .predict_at(table.iloc[[to]].assign(tx_id=tx_id))
        .rx_dbm.item()
        for tx_id, to in (("a", 1), ("b", 0))
    ]
    assert layer.forward_dbm[0] == pytest.approx(np.mean(maps_dbm), abs=0.05)
    assert (layer.obstacle[0], layer.line_of_sight.tolist()) == ("building", [False, False, True])


def test_one_way_links_groups_and_other_bands(events):
    table = nodes([0, 1000, 9000, 200_000, 500], power_dbm=[14, 14, 30, 14, 14])
    table.loc[4, "frequency_mhz"] = 2400
    layer = rxcore.links(model_of(table.head(1)), table, sensitivity_dbm=-90)
    found = list(zip(layer.from_id, layer.to_id, layer.hears, strict=True))
    assert found == [("a", "b", "both"), ("a", "c", "reverse"), ("b", "c", "reverse")]
    assert layer.attrs["groups"] == [["a", "b"], ["c"], ["d"], ["e"]]
    assert set(layer.attrs["assumed"]) == {"sensitivity_dbm", "k_factor"}
    assert any("4 pairs" in each.get("message", "") for each in events)
    assert rxcore.links(model_of(table), sensitivity_dbm=0).empty


def test_nodes_that_can_have_no_link_are_refused():
    with pytest.raises(rxcore.InputError, match="two nodes, and there is only a"):
        rxcore.links(model_of(nodes([0, 50])), tx="a")
    with pytest.raises(rxcore.InputError, match="on one mast"):
        rxcore.links(model_of(nodes([0, 0])))
