from dataclasses import replace

import numpy as np
import shapely
from rasterio.features import rasterize

from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings

TOWER = shapely.box(0, 2, 1, 3)
YARD = shapely.box(0, 0, 3, 3).difference(shapely.box(1, 1, 2, 2))
SHEDS = shapely.MultiPolygon([shapely.box(4, 0, 5, 1), shapely.box(4, 2, 5, 3)])
BUILDINGS = Buildings(np.array([TOWER, YARD, SHEDS]), np.array([9.0, 5, 2]))
GRID = Grid(0, 3, 1, 3, 5)


def test_a_cell_takes_the_height_of_the_tallest_prism_over_its_centre():
    expected = [[9, 5, 5, 0, 2], [5, 0, 5, 0, 0], [5, 5, 5, 0, 2]]
    assert BUILDINGS.heights_m(GRID).tolist() == expected


def test_a_point_names_the_tallest_prism_over_it():
    expected = [[0, 1, 1, -1, 2], [1, -1, 1, -1, -1], [1, 1, 1, -1, 2]]
    assert BUILDINGS.tallest_at(*GRID.centres()).tolist() == expected


def test_cells_are_those_that_gdal_fills():
    rng, grid = np.random.default_rng(0), Grid(3.3, 88.1, 0.7, 110, 95)
    blobs = shapely.buffer(
        shapely.points(rng.uniform(-10, 90, (40, 2))), rng.uniform(1, 15, 40), quad_segs=2
    )
    shapes = shapely.symmetric_difference(blobs[:20], blobs[20:])
    expected = rasterize(
        zip(shapes, range(20), strict=True), grid.shape, -1, transform=grid.transform
    )
    assert np.array_equal(Buildings(shapes, np.arange(20.0)).numbers(grid), expected)


def test_the_ground_is_open_away_from_all_prisms():
    assert not Buildings().heights_m(GRID).any()
    assert not BUILDINGS.heights_m(GRID.window(50, 50, 2, 2)).any()
    assert Buildings().tallest_at([0], [0]).tolist() == [-1]


def test_the_fingerprint_follows_shapes_heights_and_materials():
    changed = [
        replace(BUILDINGS, footprints=shapely.transform(BUILDINGS.footprints, lambda xy: xy + 1)),
        replace(BUILDINGS, height_m=BUILDINGS.height_m + 1),
        replace(BUILDINGS, material=np.array(["glass", "", ""])),
    ]
    assert len({each.fingerprint for each in [BUILDINGS, *changed]}) == 4
    assert replace(BUILDINGS).fingerprint == BUILDINGS.fingerprint
