"""A terrain that is too large for one grid, through the public calls."""

import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore import Scene
from rxcore.geometry import refinement
from rxcore.geometry.crs import WGS84, parse_crs, transform
from rxcore.geometry.grid import Grid
from rxcore.io import terrain as terrain_module
from rxcore.runtime import limits
from tests.files import NORTH, UTM, WEST, blocks, messages, raster
from tests.terrains import rough_m

pytestmark = pytest.mark.filterwarnings("ignore:.*outside that range")

# A strip of 24 km at 2 m, and a map at its far end.
GRID = Grid(WEST - 100, NORTH + 100, 2.0, 200, 12_000)
FAR = {"bounds": (WEST + 22_000, NORTH - 80, WEST + 22_080, NORTH), "resolution_m": 2}


@pytest.fixture(scope="module")
def dem(tmp_path_factory):
    path = tmp_path_factory.mktemp("terrain") / "dem.tif"
    return raster(path, rough_m(*GRID.centres()), 2, (GRID.west, GRID.north))


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(terrain_module, "_GRID_CELLS", 20_000)


def table(east_m, **columns):
    lon, lat = transform(WEST + np.array(east_m), NORTH, parse_crs(UTM), WGS84)
    return pd.DataFrame({"lon": lon, "lat": lat, **columns})


def sites(*east_m):
    return table(east_m, tx_id=list("ab")[: len(east_m)], height_m=30, frequency_mhz=868)


def spacings_m(holder, *east_m):
    terrain = holder.environment.terrain
    return terrain.resolution_at(WEST + np.array(east_m), np.full(len(east_m), NORTH)).tolist()


def test_the_ground_is_fine_under_buildings_and_at_every_mast_of_the_table(dem):
    with messages() as lines:
        scene = Scene.from_files(blocks(height=9), dem)
    assert "kept at 2 m or finer under the buildings, and at up to 32 m" in lines[-1]
    assert spacings_m(scene, 0, 22_000) == [2, 32]
    assert scene.anchored(sites(50, 900)) is scene
    both, one = (rxcore.fit(scene, sites(0, 22_000), method="itm", tx=tx) for tx in (None, "a"))
    assert spacings_m(one.task, 0, 11_000, 22_000) == [2, 32, 2]
    assert one.task.environment.fingerprint == both.task.environment.fingerprint


@pytest.mark.parametrize("pixels", [limits.MAX_TERRAIN_PIXELS, 2_000_000])
@pytest.mark.filterwarnings("ignore:.*gdaladdo")
def test_terrain_alone_is_fine_where_the_masts_turn_out_to_be(dem, monkeypatch, pixels):
    monkeypatch.setattr(limits, "MAX_TERRAIN_PIXELS", pixels)
    scene = Scene.from_files(terrain=dem)
    first, moved = scene.anchored(sites(500)), scene.anchored(sites(560))
    assert spacings_m(first, 500, 3000) == [2, 4] and first.anchored(sites(500)) is first
    assert first.environment.fingerprint == moved.environment.fingerprint
    assert first.environment.ground_m(WEST + 501, NORTH - 1) == pytest.approx(
        rough_m(WEST + 501, NORTH - 1), abs=0.005
    )


def test_an_update_has_the_ground_of_one_fit_to_all_readings(dem):
    scene, log = Scene.from_files(terrain=dem), table([300, 400, 15_000, 15_100], rx_dbm=-90)
    near = rxcore.fit(scene, sites(0), log[:2], "itm")
    updated, whole = near.update(log[2:]), rxcore.fit(scene, sites(0), log, "itm")
    assert spacings_m(near.task, 15_000) == [32] and spacings_m(updated.task, 15_000) == [4]
    assert updated.task.environment.fingerprint == whole.task.environment.fingerprint


def test_a_map_has_fine_ground_whatever_was_mapped_before(dem):
    model = rxcore.fit(Scene.from_files(terrain=dem), sites(0), method="p1812")
    near_dbm, far_dbm = model.predict(resolution_m=50).rx_dbm, model.predict(**FAR).rx_dbm
    np.testing.assert_array_equal(model.predict(resolution_m=50).rx_dbm, near_dbm)
    refined = model.refined_for_map(Grid.from_bounds(FAR["bounds"], 2))
    assert spacings_m(refined.task, 22_000) == [2] and spacings_m(model.task, 22_000) == [32]
    np.testing.assert_array_equal(refined.predict(**FAR).rx_dbm, far_dbm)
    assert model.refined_for_map(Grid.from_bounds(FAR["bounds"], 40)) is model


def test_a_saved_model_keeps_its_tiles_and_says_when_it_lacks_some(dem, tmp_path):
    model = rxcore.fit(Scene.from_files(terrain=dem), sites(0), method="p1812")
    loaded = rxcore.load_model(model.save(tmp_path / "a.rxmodel"))
    assert loaded.task.environment.fingerprint == model.task.environment.fingerprint
    with messages() as lines:
        found_dbm = loaded.predict(resolution_m=50).rx_dbm
        assert not any("saved model" in line for line in lines)
        loaded.predict(**FAR)
    assert any("under the map is as coarse as 32 m, and a saved model" in line for line in lines)
    np.testing.assert_array_equal(found_dbm, model.predict(resolution_m=50).rx_dbm)


def test_the_tracer_sees_what_it_would_on_the_whole_model(dem, monkeypatch):
    def traced_dbm():
        bounds = WEST + 100, NORTH - 80, WEST + 500, NORTH
        return rxcore.simulate(Scene.from_files(terrain=dem), sites(0), bounds, None, 4).rx_dbm

    nested_dbm = traced_dbm()
    monkeypatch.setattr(refinement, "MAST_TILES", 0)
    by_bounds_dbm = traced_dbm()
    monkeypatch.setattr(terrain_module, "_GRID_CELLS", 3_000_000)
    whole_dbm = traced_dbm()
    assert np.quantile(abs(nested_dbm - whole_dbm), 0.99) < 0.2
    assert np.median(abs(by_bounds_dbm - whole_dbm)) < 0.5
