import numpy as np

from rxcore.geometry.grid import Grid
from rxcore.geometry.terrain import Terrain
from rxcore.propagation.profiles.sampling import Fan, ground_along, ground_rings, sample_distances
from tests.terrains import nested, rough_m


def test_the_ground_along_radials_is_the_terrains_also_beyond_its_edges():
    elevation_m = np.random.default_rng(0).uniform(0, 99, (7, 9)).astype(np.float32)
    terrain, bearing = Terrain(Grid(100, 500, 30, 7, 9), elevation_m), np.arange(7.0)
    east, north, distance_m = np.sin(bearing), np.cos(bearing), np.linspace(0, 400, 50)
    fan = Fan(210.0, 420.0, east, north, distance_m, 50 * np.arange(8))
    expected_m = terrain.at(210 + np.outer(east, distance_m), 420 + np.outer(north, distance_m))
    np.testing.assert_allclose(ground_along(terrain, fan), expected_m.ravel(), atol=1e-4)


def test_samples_do_not_depend_on_the_reach_and_stay_few():
    near_m, far_m = (sample_distances(((np.inf, 1.0),), reach_m)[0] for reach_m in (700, 300e3))
    np.testing.assert_array_equal(far_m[: len(near_m)], near_m)
    assert np.diff(near_m)[:500].max() == 1 and np.searchsorted(far_m, 300e3) < 6000


def test_the_ground_along_radials_is_that_of_the_finest_tiles():
    terrain, bearing = nested(rough_m, 300, -200), np.arange(7.0)
    east, north, distance_m = np.sin(bearing), np.cos(bearing), np.linspace(0, 20e3, 9000)
    fan = Fan(300.0, -200.0, east, north, distance_m, 9000 * np.arange(8))
    expected_m = terrain.at(300 + np.outer(east, distance_m), np.outer(north, distance_m) - 200)
    np.testing.assert_allclose(ground_along(terrain, fan), expected_m.ravel(), atol=1e-4)


def test_samples_resolve_the_finest_ground_at_each_distance_and_no_more():
    terrain = nested(rough_m, 300, -200)
    distance_m = sample_distances(ground_rings(terrain, 300, -200), 12e3)[0]
    steps_m, finest = np.diff(distance_m), sample_distances(((np.inf, 1.0),), 12e3)[0]
    assert steps_m[distance_m[1:] < 500].max() == 1 and len(distance_m) < len(finest)
    ground_m = terrain.resolution_at(300 + distance_m[1:], np.full(len(steps_m), -200))
    assert np.all(steps_m <= np.maximum(ground_m, distance_m[1:] / 512) + 1e-6)
