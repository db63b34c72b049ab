import gzip

import numpy as np
import pytest

import rxcore
from rxcore.runtime import limits
from tests.files import blocks, raster, saved

LOG = "lon,lat,rx_dbm\n" + "15.0,49.6,-80\n" * 300


def test_a_city_is_allowed_and_a_country_at_one_metre_is_not():
    limits.check_map(20_000, 20_000, 1.0)
    with pytest.raises(rxcore.InputError, match=r"10,000,000,000 cells.*coarser"):
        limits.check_map(100_000, 100_000, 1.0)
    with pytest.raises(rxcore.InputError, match="km across"):
        limits.check_map(1000, 1000, 1000.0)


@pytest.mark.parametrize(("limit", "unit"), [("MAX_READINGS", "rows"), ("MAX_TEXT_BYTES", "bytes")])
def test_a_log_over_a_limit_is_refused_packed_or_not(tmp_path, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 150)
    packed = tmp_path / "walk.csv.gz"
    packed.write_bytes(gzip.compress(LOG.encode()))
    for path in (saved(tmp_path, LOG), packed):
        with pytest.raises(rxcore.InputError, match=f"{unit}.* over the limit of 150"):
            rxcore.read_measurements(path)


def test_layers_over_a_limit_are_refused(tmp_path, monkeypatch):
    for limit in ("MAX_FEATURES", "MAX_TERRAIN_PIXELS", "MAX_SURFACE_PIXELS"):
        monkeypatch.setattr(limits, limit, 2)
    blocks(height=9).to_file(tmp_path / "town.gpkg")
    elevations = raster(tmp_path / "dem.tif", np.ones((4, 4)))
    for layers in (
        {"buildings": tmp_path / "town.gpkg"},
        {"buildings": elevations},
        {"buildings": blocks(1, height=9), "terrain": elevations},
    ):
        with pytest.raises(rxcore.InputError, match="over the limit of 2"):
            rxcore.Scene.from_files(**layers)
