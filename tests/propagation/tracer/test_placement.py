import numpy as np
import pytest
import shapely

from rxcore.propagation.tracer.placement import placed
from rxcore.runtime.errors import RxcoreWarning
from tests.propagation.physics import db, friis
from tests.propagation.scenes import MHZ, cells, ground, mast, only, town, traced

HALL = (0, 0, 40, 40, 20)
YARD = (shapely.box(0, 0, 60, 60).difference(shapely.box(20, 20, 40, 40)), 20)
TOWER = (14, 14, 26, 26, 50)


@pytest.mark.parametrize(
    ("rows", "before", "after"),
    [
        ([HALL], (3, 20, 10), (-0.5, 20, 10)),
        ([HALL], (20, 35.1, 10), (20, 40.5, 10)),
        ([HALL], (0, 20, 10), (-0.5, 20, 10)),
        ([YARD], (18, 30, 10), (20.5, 30, 10)),
        ([HALL, TOWER], (16, 20, 30), (13.5, 20, 30)),
        ([HALL, (40, 0, 80, 40, 6)], (38, 20, 10), (40.5, 20, 10)),
        ([HALL, (40.01, 0, 80, 40, 30)], (39, 4, 10), (39, -0.5, 10)),
    ],
    ids=["facade", "limit", "on a wall", "courtyard", "podium", "lower neighbour", "party wall"],
)
def test_an_antenna_near_a_wall_moves_just_outside(rows, before, after):
    with pytest.warns(RxcoreWarning, match="mast is .* moved .* outside the nearest wall"):
        found = placed(town(*rows), mast(before[2], *before[:2]))
    assert (found.x, found.y, found.height_m) == pytest.approx(after)


@pytest.mark.parametrize(
    ("rows", "x", "height_m"),
    [([HALL], 5.2, 22), ([HALL, TOWER], 16, 52), ([HALL, (40, 0, 80, 40, 30)], 39, 22)],
    ids=["deep inside", "stacked", "party wall"],
)
def test_an_antenna_deep_inside_goes_on_the_highest_roof_over_it(rows, x, height_m):
    with pytest.warns(RxcoreWarning, match="2 m above the roof"):
        found = placed(town(*rows), mast(10, x, 20))
    assert (found.x, found.y, found.height_m) == (x, 20, height_m)


def test_a_roof_is_level_over_sloping_ground():
    with pytest.warns(RxcoreWarning, match="above the roof"):
        found = placed(town(HALL, terrain=ground(lambda x, y: x / 5)), mast(21, 10, 20))
    assert found.height_m == pytest.approx(24)


@pytest.mark.parametrize(
    ("rows", "x", "height_m"), [([], 0, 5), ([HALL], -1, 5), ([HALL], 20, 21), ([YARD], 30, 5)]
)
def test_an_antenna_in_the_open_stays(rows, x, height_m):
    transmitter = mast(height_m, x, 30)
    assert placed(town(*rows), transmitter) is transmitter


def test_a_moved_antenna_lights_its_street():
    with pytest.warns(RxcoreWarning):
        found = placed(town(HALL), mast(10, 2, 20.5))
    gain_db = traced(town(HALL), found, cells(-51, 20, -50, 21), only())
    assert gain_db.item() == pytest.approx(db(friis(np.hypot(50, 8.5), MHZ)), abs=0.1)
