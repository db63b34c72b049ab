from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
from scipy.special import fresnel

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings
from rxcore.geometry.terrain import Terrain
from rxcore.methods.links import PROFILE, link_table


def links(task, x, y):
    return link_table(task, task.transmitters[0], np.array(x, float), np.array(y, float))


def test_geometry_and_what_stands_on_the_path(walled_task):
    table = links(walled_task(0), [200, 0, 65], [0, -100, 0])
    behind, open_, indoors = (table.iloc[row] for row in range(3))
    assert table.bearing_deg.tolist() == [90, 180, 90]
    assert open_.down_deg == pytest.approx(np.degrees(np.arctan(13.5 / 100)))
    assert table.line_of_sight.tolist() == [0, 1, 1]
    assert (behind.built_share, behind.roof_height_m) == pytest.approx((10 / 200, 25))
    assert behind[PROFILE].idxmax() in (PROFILE[7], PROFILE[8])  # 60 to 70 m of 200.
    assert behind[PROFILE].max() == pytest.approx(25 - (15 - 13.5 * 70 / 200), abs=0.2)
    assert (open_.diffraction_db, open_.density) == (0, 0)
    assert indoors.density == pytest.approx(10 / 50)


@pytest.mark.parametrize("distance_m", [400, 3200])
@pytest.mark.parametrize("height_m", [8, 9, 30])
def test_diffraction_over_a_thin_wall_matches_the_fresnel_integral(
    walled_task, distance_m, height_m
):
    middle_m, cell_m = distance_m / 2, distance_m / 400
    wall = shapely.box(middle_m, -50, middle_m + max(cell_m, 2), 50)
    environment = Environment(Buildings(np.array([wall]), np.array([height_m], float)))
    task = walled_task(0, environment=environment)
    nu = (height_m - 8.25) * np.sqrt(4 / (task.transmitters[0].wavelength_m * middle_m))
    sine, cosine = fresnel(nu)
    expected_db = -20 * np.log10(np.hypot(1 - cosine - sine, cosine - sine) / 2)
    found = links(task, [distance_m], [0]).iloc[0]
    assert found.diffraction_db == pytest.approx(expected_db, abs=0.3)
    assert found.line_of_sight == (nu < 0)


def test_a_hill_blocks_the_line_of_sight(walled_task):
    ridge = Terrain(Grid(-50, 50, 100, 1, 5), np.array([[100.0, 100, 140, 100, 100]]))
    table = links(walled_task(0, environment=Environment(terrain=ridge)), [400, 200], [0, 0])
    assert table.line_of_sight.tolist() == [0, 1]
    assert table.rise_m.tolist() == pytest.approx([-13.5, 26.5])


def test_features_depend_neither_on_the_other_points_nor_on_the_origin(walled_task):
    task = walled_task(0)
    x, y = np.array([0, 120, 1000, -9000.0]), np.array([0, 31, 0, 40_000.0])
    together = links(task, x, y)
    alone = pd.concat([links(task, [a], [b]) for a, b in zip(x, y, strict=True)])
    assert np.isfinite(together.to_numpy()).all()
    np.testing.assert_array_equal(together, alone)
    wall = task.environment.buildings
    far = replace(wall, footprints=shapely.transform(wall.footprints, lambda xy: xy + 4e6))
    mast = replace(task.transmitters[0], x=4e6, y=4e6)
    moved = replace(task, environment=Environment(far), transmitters=(mast,))
    np.testing.assert_allclose(links(moved, x + 4e6, y + 4e6), together, atol=1e-6)
