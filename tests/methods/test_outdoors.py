import numpy as np
import pytest
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.prisms import Buildings
from rxcore.methods.outdoors import outdoor_points
from rxcore.methods.protocol import Task
from rxcore.propagation.tracer.settings import TraceSettings

# A hall 400 m wide, and a shed 3 m high against its east wall.
FOOTPRINTS = np.array([shapely.box(-200, -300, 200, 300), shapely.box(200, -50, 210, 50)])
HALL = Environment(Buildings(FOOTPRINTS, np.array([20.0, 3.0])))


@pytest.mark.parametrize(
    ("method", "rx_height_m", "x", "expected_x"),
    [
        ("simulation", 1.5, [-198.2, -20.0, 195.0, 250.3], [-200.5, -200.5, 210.5, 250.3]),
        ("p1812", 5, [195.0, 205.3], [200.5, 205.3]),
        ("p1812", 25, [195.0], [195.0]),
        ("transfer", 1.5, [195.0], [195.0]),
        ("hata+kriging", 1.5, [195.0], [195.0]),
    ],
)
def test_a_point_under_a_roof_moves_to_the_nearest_open_cell(method, rx_height_m, x, expected_x):
    task, y = Task(HALL, (), {}, TraceSettings(rx_height_m)), np.full(len(x), 0.5)
    np.testing.assert_array_equal(outdoor_points(method, task, np.array(x), y), [expected_x, y])
