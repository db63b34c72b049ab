import geopandas as gpd
import pytest

from tests import town

POINT = "--lon {lon} --lat {lat}".format(**town.lon_lat(75, 100))
FILES = "--buildings buildings.gpkg --transmitters sites.csv"


def test_link_from_files_and_from_a_saved_model_agree(rxcore_json, folder):
    fitting = f"{FILES} --measurements walk.csv --method hata"
    rxcore_json(f"predict {fitting} --resolution 50 --out a.tif --save-model a.rxmodel")
    outputs = "--out a.html --picture a.png --profile a.csv --line a.gpkg"
    saved = rxcore_json(f"link --model a.rxmodel --tx a {POINT} {outputs}")
    assert saved["link"] == rxcore_json(f"link {fitting} --tx a {POINT}")["link"]
    assert len(saved["outputs"]) == 4 and "* assumed" in saved["table"]
    line = gpd.read_file("a.gpkg").iloc[0]
    assert line.reverse_margin_db == pytest.approx(saved["link"]["uplink_margin_db"], abs=0.01)
    assert rxcore_json("links --model a.rxmodel --out b.gpkg")["groups"] == [["a", "b"], ["c"]]
    town.transmitters().assign(power_dbm=23).to_csv("new.csv", index=False)
    stronger = rxcore_json(f"link --model a.rxmodel --transmitters new.csv --tx a {POINT}")
    assert stronger["link"]["rx_dbm"] == pytest.approx(saved["link"]["rx_dbm"] + 3)


def test_links_writes_a_layer_even_if_nobody_hears(rxcore_json):
    result = rxcore_json(f"links {FILES} --link-model itm --out a.gpkg")
    assert "1 two-way link and 0 one-way links, by Longley-Rice" in result["summary"]
    assert gpd.read_file("a.gpkg")[["from_id", "to_id"]].to_numpy().tolist() == [["a", "b"]]
    assert rxcore_json(f"links {FILES} --sensitivity 0 --out a.gpkg")["two_way"] == 0
    assert gpd.read_file("a.gpkg").empty


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"link {FILES}", "The point is missing"),
        (f"link {FILES} {POINT} --profile sites.csv", "also an input"),
        (f"link {FILES} {POINT} --profile a.csv --line a.csv", "two outputs"),
        (f"link --model a.rxmodel {POINT} --method hata", "Leave out --method"),
        (f"links {FILES} --out sites.csv", "also an input"),
        ("links --out a.gpkg", "no transmitters"),
    ],
)
def test_refusals_come_before_any_work(rxcore_json, line, message):
    result = rxcore_json(line, 2)
    assert message in result["message"] and not result["earlier"]
