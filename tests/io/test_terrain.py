import numpy as np
import pytest
import rasterio
from rasterio.enums import Resampling

import rxcore
from rxcore.geometry.crs import parse_crs, transform
from rxcore.geometry.refinement import Focus
from rxcore.io import terrain as terrain_module
from rxcore.io.terrain import TerrainFile
from rxcore.runtime import limits
from tests.files import NORTH, UTM, WEST, raster
from tests.terrains import rough_m

WORKING = parse_crs(UTM)
FEET = "+proj=utm +zone=32 +datum=WGS84 +units=ft"
X, Y = np.random.default_rng(0).uniform(-100, 100, (2, 999)) + np.c_[[WEST + 400, NORTH - 400]]
FOCUS = Focus("", X, Y, 999)


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(terrain_module, "_GRID_CELLS", 5000)


def model(path, crs=UTM, step=1, scale=1, change=lambda values: None, **profile):
    corner = [float(value) for value in transform(WEST, NORTH, WORKING, parse_crs(crs))]
    rows, columns = np.indices((801, 803)) + 0.5
    where = transform(corner[0] + step * columns, corner[1] - step * rows, parse_crs(crs), WORKING)
    values = rough_m(*where) * scale
    change(values)
    return raster(path, values, step, corner, crs, tiled=True, **profile)


def with_overviews(path):
    with rasterio.open(path, "r+") as dataset:
        dataset.build_overviews([2, 4, 8, 16], Resampling.average)
    return path


def fine(path, unit=None):
    file = TerrainFile(path, unit)
    return file.refined(file.terrain(WORKING), WORKING, FOCUS)


def error_m(terrain):
    return abs(terrain.at(X, Y) - rough_m(X, Y)).max()


@pytest.mark.parametrize("prepare", [lambda path: path, with_overviews])
def test_a_large_model_keeps_its_own_pixels_at_a_focus(tmp_path, prepare):
    terrain = fine(prepare(model(tmp_path / "dem.tif")))
    assert (terrain.grid.resolution_m, terrain.grid.shape) == (16, (51, 52))
    x, y = WEST + np.arange(803) + 0.5, np.full(803, NORTH - 800.5)
    np.testing.assert_allclose(terrain.at(x, y), rough_m(x, y), atol=0.005)


@pytest.mark.parametrize(
    ("crs", "step", "unit"), [(4326, 1.2e-5, "m"), (3035, 1, "m"), (FEET, 3, "ft")]
)
def test_it_is_the_same_ground_in_any_crs_and_unit(tmp_path, crs, step, unit):
    scale = 1 / 0.3048 if unit == "ft" else 1
    path = model(tmp_path / "dem.tif", parse_crs(crs).srs, step, scale)
    assert error_m(fine(path, unit)) < 0.04


@pytest.mark.parametrize("nodata", [-9999, None])
def test_holes_are_filled_from_the_fine_ground_around_them(tmp_path, nodata):
    def punch(values):
        values[382:387, 382:387] = values[:, 600:] = -9999

    terrain = fine(model(tmp_path / "dem.tif", change=punch, nodata=nodata))
    assert error_m(terrain) < 0.5
    assert np.isfinite(terrain.tiles.elevation_m).all() and terrain.highest_m < 360


def test_a_model_that_fits_stays_one_grid(tmp_path, monkeypatch):
    monkeypatch.setattr(terrain_module, "_GRID_CELLS", 801 * 803)
    terrain = fine(path := model(tmp_path / "dem.tif"))
    with rasterio.open(path) as dataset:
        np.testing.assert_array_equal(terrain.elevation_m, dataset.read(1))
    assert not len(terrain.tiles.keys)


def test_points_get_the_fine_ground(tmp_path):
    found_m = TerrainFile(model(tmp_path / "dem.tif")).at(
        np.r_[X, WEST - 99], np.r_[Y, NORTH], WORKING
    )
    np.testing.assert_allclose(found_m, np.r_[rough_m(X, Y), np.nan], atol=0.02)


def test_only_overviews_let_a_vast_model_be_read_to_300_km(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TERRAIN_PIXELS", 60_000)
    path = raster(tmp_path / "dem.tif", np.ones((800, 800)), 1000, (WEST - 4e5, NORTH + 4e5))
    area = WEST, NORTH, WEST + 1000, NORTH + 1000
    with pytest.warns(rxcore.RxcoreWarning, match="farther than 100 km.*gdaladdo"):
        assert TerrainFile(path).around(WORKING, area).grid.west == pytest.approx(WEST - 1e5, 0.01)
    mosaic = tmp_path / "mosaic.vrt"
    halves = [
        f'<SimpleSource><SourceFilename relativeToVRT="1">dem.tif</SourceFilename>'
        f'<SrcRect xOff="{x}" yOff="0" xSize="400" ySize="800"/>'
        f'<DstRect xOff="{x}" yOff="0" xSize="400" ySize="800"/></SimpleSource>'
        for x in (0, 400)
    ]
    mosaic.write_text(
        f'<VRTDataset rasterXSize="800" rasterYSize="800"><SRS>{UTM}</SRS>'
        f"<GeoTransform>{WEST - 4e5}, 1000, 0, {NORTH + 4e5}, 0, -1000</GeoTransform>"
        f'<VRTRasterBand dataType="Float32">{"".join(halves)}</VRTRasterBand></VRTDataset>'
    )
    for file in (with_overviews(path), mosaic):
        assert WEST - 3.1e5 < TerrainFile(file).around(WORKING, area).grid.west < WEST - 3e5
