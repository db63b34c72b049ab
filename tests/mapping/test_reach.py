import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.terrain import Terrain
from rxcore.mapping.blocks import Blocks
from rxcore.mapping.reach import within_reach
from rxcore.radio.transmitter import Transmitter

MAP = Blocks(Grid(-250.0, 250.0, 2.0, 250, 250))


def mast(x, y, height_m=25, mhz=1800, power_dbm=43):
    return Transmitter("", x, y, height_m, mhz, power_dbm)


def town(west_m):
    return [mast(west_m + x, y) for x in range(0, 2001, 500) for y in range(-1000, 1001, 500)]


def reaches(masts, terrain=None):
    return within_reach(Environment(terrain=terrain), masts, MAP, 1.5, 7).any(axis=(1, 2)).tolist()


def test_a_far_mast_is_left_out_unless_it_is_taller_stronger_or_alone_on_its_channel():
    far = (
        mast(20_000, 0),
        mast(0, 20_000, 120),
        mast(-20_000, 0, power_dbm=90),
        mast(9e4, 0, mhz=900),
    )
    assert reaches([*town(-1000), *far]) == [True] * 25 + [False, True, True, True]


def test_a_mast_down_the_valley_counts_if_a_ridge_hides_the_nearer_ones():
    grid = Grid.from_bounds((-35_000, -2000, 6000, 2000), 100)
    ridge = Terrain(grid, np.maximum(0, 900 - abs(grid.centres()[0] - 1500)))
    masts = [*town(3000), mast(-30_000, 0)]
    assert not reaches(masts)[-1] and reaches(masts, ridge)[-1]
