"""The median loss beyond free space, as the ray tracer takes it."""

import numpy as np
import pytest

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.terrain import Terrain
from rxcore.propagation.p1812.paths import median_excess_db
from rxcore.radio.transmitter import Mast

RANGE_M = np.r_[0, np.geomspace(0.1, 300e3, 3000)]
LEVEL = Environment(terrain=Terrain(Grid(0, 0, 30, 2, 2), np.full((2, 2), 700, np.float32)))


@pytest.mark.parametrize("frequency_mhz", [100, 868, 6000, 40_000])
def test_it_rises_smoothly_from_nothing_at_the_mast(frequency_mhz):
    mast = Mast(0, 0, 25, frequency_mhz)
    flat_db = median_excess_db(Environment(), mast, 1.5, RANGE_M, 0 * RANGE_M)
    assert not flat_db[RANGE_M < 100].any() and flat_db[-1] > 50
    assert np.diff(flat_db).min() > -0.1 and np.diff(flat_db).max() < 1
    level_db = median_excess_db(LEVEL, mast, 1.5, RANGE_M, 0 * RANGE_M)
    np.testing.assert_allclose(level_db, flat_db, atol=0.5)


def test_beyond_the_breakpoint_it_is_near_the_plane_earth_law():
    mast, range_m = Mast(0, 0, 10, 400), np.array([[2000.0, 4000.0]])
    two_rays_db = 20 * np.log10(range_m * mast.wavelength_m / (4 * np.pi * 10 * 1.5))
    excess_db = median_excess_db(Environment(), mast, 1.5, range_m, 0 * range_m)
    np.testing.assert_allclose(excess_db, two_rays_db, atol=2)
