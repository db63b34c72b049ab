import numpy as np
import pytest

import rxcore
from tests import town
from tests.files import raster, saved

TOWN = "--buildings buildings.gpkg --transmitters sites.csv"


def test_profile_loss_takes_the_settings_of_both_models(rxcore_json, folder):
    saved(folder, "distance_km;ground_m\n0;10\n2,5;90\n6;20\n", "path.csv")
    line = "profile-loss path.csv --frequency 868 --tx-height 20 --rx-height 400"
    result = rxcore_json(f"{line} --model itm --climate 7 --situation-percent 90")
    link = {"frequency_mhz": 868, "tx_height_m": 20, "rx_height_m": 400}
    expected_db = rxcore.profile_loss("path.csv", "itm", climate=7, situation_percent=90, **link)
    assert result["command"] == "profile-loss"
    assert result["loss_db"] == pytest.approx(expected_db, abs=0.001)
    assert "p1812 has no setting climate" in rxcore_json(f"{line} --climate 7", 2)["message"]
    assert "--frequency" in rxcore_json("profile-loss path.csv", 2)["message"]


def test_land_cover_and_percentages_shape_the_map_and_are_saved(rxcore_json, folder):
    raster(folder / "woods.tif", np.full((40, 40), 10), corner=(town.WEST - 99, town.SOUTH + 299))
    line = f"predict {TOWN} --method p1812 --tx a --resolution 8"
    rxcore_json(f"{line} --out open.tif")
    line += " --land-cover woods.tif"
    rxcore_json(f"{line} --out wooded.tif")
    rxcore_json(f"{line} --location-percent 95 --out sure.tif --save-model site.rxmodel")
    rxcore_json("predict --model site.rxmodel --resolution 8 --out again.tif")
    names = "open", "wooded", "sure", "again"
    bare, wooded, sure, again = (rxcore.load_coverage(f"{name}.tif").rx_dbm for name in names)
    assert np.nanmean(bare) > np.nanmean(wooded) + 3 > np.nanmean(sure) + 5
    np.testing.assert_array_equal(again, sure)
    assert rxcore.load_model("site.rxmodel").masts()[0].latitude_deg == pytest.approx(49.65, 0.01)


def test_both_models_are_compared_and_other_methods_disown_percentages(rxcore_json):
    line = f"evaluate {TOWN} --measurements walk.csv --folds 2"
    result = rxcore_json(f"{line} --method p1812 --method itm")
    assert {row["method"] for row in result["scores"]} == {"p1812", "itm"}
    result = rxcore_json(f"{line} --method free_space --time-percent 10")
    assert any("maps the median" in event.get("message", "") for event in result["earlier"])
