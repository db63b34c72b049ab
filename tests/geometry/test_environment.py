import numpy as np
import pytest
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings
from rxcore.geometry.terrain import Terrain

GRID = Grid(0.0, 10.0, 10.0, 1, 6)
HOUSE = Buildings(np.array([shapely.box(10, 0, 50, 10)]), np.array([6.0]))
# The roof is 6 m over the ground at the house's middle, so 9, 7, 5 and 3 m over its four cells.
SLOPE = Terrain(GRID, GRID.centres()[0] / 5)


@pytest.mark.parametrize(
    ("terrain", "rx_height_m", "cells"),
    [(None, 5, [1, 2, 3, 4]), (None, 7, []), (SLOPE, 4, [1, 2, 3]), (SLOPE, 8, [1])],
)
def test_indoors_is_under_a_level_roof(terrain, rx_height_m, cells):
    environment = Environment(HOUSE, terrain)
    assert np.flatnonzero(environment.indoors(GRID, rx_height_m)).tolist() == cells
    assert np.flatnonzero(environment.indoors_at(*GRID.centres(), rx_height_m)).tolist() == cells
