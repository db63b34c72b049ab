import numpy as np
import pytest

from rxcore import InputError
from rxcore.geometry.crs import parse_crs, transform
from rxcore.io.terrain import TerrainFile
from tests.files import NORTH, UTM, WEST, raster, saved

WORKING = parse_crs(UTM)
FEET = "+proj=utm +zone=33 +datum=WGS84 +units=ft"
X, Y = np.meshgrid(WEST + np.linspace(100, 400, 7), NORTH - np.linspace(100, 400, 7))


def slope_m(x, y):
    return 200 + 0.05 * (x - WEST) - 0.02 * (y - NORTH)


def sloping(path, crs=UTM, step=10, scale=1, change=lambda values: None, **options):
    corner = [float(value) for value in transform(WEST, NORTH, WORKING, parse_crs(crs))]
    rows, columns = np.indices((100, 100)) + 0.5
    where = transform(corner[0] + step * columns, corner[1] - step * rows, parse_crs(crs), WORKING)
    values = slope_m(*where) * scale
    change(values)
    return raster(path, values, step, corner, crs, **options)


def error_m(path, unit=None):
    return abs(TerrainFile(path, unit).terrain(WORKING).at(X, Y) - slope_m(X, Y)).max()


@pytest.mark.parametrize(("crs", "step"), [(UTM, 10), (4326, 0.0002), (3857, 15), (3035, 10)])
def test_terrain_in_any_crs_is_the_same_ground(tmp_path, crs, step):
    assert error_m(sloping(tmp_path / "dem.tif", parse_crs(crs).srs, step)) < 0.02


def test_feet_are_stated_by_the_file_or_the_user(tmp_path):
    assert error_m(sloping(tmp_path / "a.tif", scale=1 / 0.3048, unit="US survey foot")) < 0.02
    path = sloping(tmp_path / "b.tif", FEET, 30, scale=1 / 0.3048)
    assert error_m(path, "ft") < 0.02
    with pytest.raises(InputError, match=r"feet or in metres.*--terrain-unit"):
        TerrainFile(path)


@pytest.mark.parametrize(
    ("marker", "nodata"), [(0, 0), (-9999, None), (np.nan, None), (3e38, None)]
)
def test_nodata_is_filled_whether_declared_or_not(tmp_path, marker, nodata):
    def punch(values):
        values[22:28, 22:28] = values[:, 80:] = marker

    path = sloping(tmp_path / "dem.tif", change=punch, nodata=nodata)
    terrain = TerrainFile(path).terrain(WORKING)
    assert error_m(path) < 0.5
    assert terrain.at(WEST + 990, NORTH - 505) == pytest.approx(slope_m(WEST + 795, NORTH - 505))


def test_what_is_not_terrain_is_refused(tmp_path):
    with pytest.raises(InputError, match="no CRS"):
        TerrainFile(raster(tmp_path / "a.tif", np.ones((4, 4)), crs=None))
    with pytest.raises(InputError, match="no elevations"):
        TerrainFile(raster(tmp_path / "b.tif", np.full((4, 4), -9999))).terrain(WORKING)
    with pytest.raises(InputError, match="cannot be read as a raster"):
        TerrainFile(saved(tmp_path, "not a raster", "c.tif"))
