import numpy as np
import pytest
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.land_cover import LandCover
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.propagation.profiles.clearance import Clearance
from rxcore.propagation.profiles.section import section

WAVELENGTH_M, RADIUS_M = 0.3, 8.5e6


def prisms(kind, *rows):
    boxes = [shapely.box(west, -20, east, 20) for west, east, _ in rows]
    return kind(np.array(boxes), np.array([height_m for *_, height_m in rows], float))


def path(environment, length_m, tx_m, rx_m):
    cut = section(environment, (0.0, 0.0), (length_m, 0.0))
    return Clearance(cut, tx_m, rx_m, WAVELENGTH_M, RADIUS_M)


def test_the_zone_is_where_a_detour_costs_half_a_wavelength():
    found = path(Environment(), 2000, 30, 30)
    d1, radius_m = found.section.distance_m[1:-1], found.fresnel_m[1:-1]
    detour_m = np.hypot(d1, radius_m) + np.hypot(2000 - d1, radius_m) - 2000
    np.testing.assert_allclose(detour_m, WAVELENGTH_M / 2, rtol=0.02)
    assert found.obstacles() == [] and (found.path_m == 30).all()


def test_the_bulge_cuts_the_ray_just_beyond_the_radio_horizon():
    horizon_m = np.sqrt(2 * RADIUS_M * 40) + np.sqrt(2 * RADIUS_M * 10)
    assert path(Environment(), 0.99 * horizon_m, 40, 10).least > 0
    beyond = path(Environment(), 1.5 * horizon_m, 40, 10)
    assert path(Environment(), 1.01 * horizon_m, 40, 10).least < 0
    assert beyond.obstacles()[0].kind == "earth's bulge"
    sagitta_m = RADIUS_M * (1 - np.cos(0.75 * horizon_m / RADIUS_M))
    assert beyond.bulge_m.max() == pytest.approx(sagitta_m, rel=1e-4)
    dips_deg = np.degrees(np.arccos(RADIUS_M / (RADIUS_M + np.array([40, 10]))))
    np.testing.assert_allclose(beyond.down_deg, dips_deg, rtol=1e-3)


def test_a_thin_wall_is_found_and_either_stated_height_just_clears_it():
    scene = Environment(prisms(Buildings, (300.1, 300.3, 22)))
    (wall,) = path(scene, 1000, 20, 10).obstacles()
    above_m = 22 + 300 * 700 / (2 * RADIUS_M) - 17
    assert (wall.kind, wall.from_m, wall.to_m) == pytest.approx(
        ("building", 300.1, 300.3), abs=0.01
    )
    assert wall.above_ray_m == pytest.approx(above_m, abs=0.01)
    assert wall.intrusion_m == pytest.approx(above_m + 0.6 * np.sqrt(0.3 * 210), abs=0.01)
    assert path(scene, 1000, wall.tx_height_m, 10).least == pytest.approx(0.6)
    assert path(scene, 1000, 20, wall.rx_height_m).least == pytest.approx(0.6)


def test_each_layer_is_named_and_the_path_passes_over_the_tallest():
    classes = np.array([[30, 30, 30, 30, 30, 30, 30, 10, 30, 10]], np.uint16)
    scene = Environment(
        prisms(Buildings, (100, 120, 30), (300, 320, 12)),
        vegetation=prisms(Vegetation, (500, 600, 25)),
        land_cover=LandCover(Grid(0, 50, 100, 1, 10), classes),
    )
    found = path(scene, 1000, 10, 10)
    kinds = [each.kind for each in sorted(found.obstacles(), key=lambda each: each.from_m)]
    assert kinds == ["building", "building", "trees", "land cover", "land cover"]
    assert found.obstacles()[0].distance_m == pytest.approx(100, abs=0.01)
    assert max(each.to_m for each in found.obstacles()) == pytest.approx(970)
    string_m = np.interp(
        found.section.distance_m, [0, 100, 120, 600, 970, 1000], [10, 30, 30, 25, 15, 10]
    )
    np.testing.assert_allclose(found.path_m, string_m, atol=0.05)
    back = section(scene, (1000.0, 0.0), (0.0, 0.0))
    np.testing.assert_allclose(back.building_m[::-1], found.section.building_m)
