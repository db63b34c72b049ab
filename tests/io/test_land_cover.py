import numpy as np
import pytest

import rxcore
from rxcore.geometry.crs import WGS84, transform
from tests.files import blocks, raster


def test_classes_keep_their_places_and_codes_in_another_crs(tmp_path):
    classes = np.tile([10, 311, 255], (60, 1)).repeat(20, axis=1)
    file = raster(tmp_path / "cover.tif", classes, 1e-4, (17, 50), 4326, dtype="uint16", nodata=255)
    scene = rxcore.Scene.from_files(land_cover=file)
    cover = scene.environment.land_cover
    places = transform([17.001, 17.003, 17.005], 49.997, WGS84, scene.crs)
    assert cover.classes[cover.grid.cell_of(*places)].tolist() == [10, 311, 0]
    assert set(np.unique(cover.classes)) == {0, 10, 311} and scene.bounds == cover.grid.bounds


def test_heights_and_far_away_rasters_are_refused(tmp_path):
    with pytest.raises(rxcore.InputError, match=r"such as 12\.5, which are not classes"):
        rxcore.Scene.from_files(land_cover=raster(tmp_path / "dem.tif", [[12.5, 3.0]]))
    far = raster(tmp_path / "far.tif", [[10, 10]], corner=(500_000, 4_000_000))
    with pytest.raises(rxcore.InputError, match="does not reach the other layers"):
        rxcore.Scene.from_files(blocks(height_m=9.0), land_cover=far)
