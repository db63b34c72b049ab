from dataclasses import replace

import numpy as np
import pytest

from rxcore.geometry.grid import Grid
from rxcore.mapping.ranges import Ranges, map_ranges
from rxcore.mapping.schedule import schedule
from rxcore.radio.link_budget import budget_range_m
from rxcore.radio.transmitter import Transmitter

MAST = Transmitter("a", 0, 0, 25, 1000, power_dbm=43, bandwidth_mhz=10)


def ranges_m(masts):
    return [reach.range_m for reach in map_ranges(masts, None, 7)]


def row(sites, spacing_m, **changes):
    return [replace(MAST, x=spacing_m * n, **changes) for n in range(sites) for _ in range(3)]


def test_detail_reaches_the_sixth_site_however_many_sectors_each_has():
    assert np.isinf(ranges_m(row(12, 1000))).all()
    detail_m, full_m = ranges_m(row(21, 1000))
    assert detail_m[[0, 30]] == pytest.approx([6000, 3000], rel=0.1)
    assert (full_m > 2 * detail_m).all()


def test_crowded_masts_still_count_as_far_as_their_link_budgets():
    masts = row(21, 100, power_dbm=55)
    detail_m, full_m = ranges_m(masts)
    assert detail_m == pytest.approx(1000, rel=0.1)
    assert full_m == pytest.approx(budget_range_m(masts[0], 7), rel=0.1)


def test_small_cells_take_no_ground_from_a_macro_cell():
    detail_m, _ = ranges_m([MAST, *row(21, 100, power_dbm=20)])
    assert np.isinf(detail_m[0]) and (detail_m[1:] < 1000).all()


def cells(reach, index, grid, tile_cells):
    found = np.zeros(grid.shape, dtype=bool)
    for tile in grid.tiles(tile_cells):
        if window := reach.windows(tile).get(index):
            found[grid.slices(window)] = reach.counts(index, window)
    return found


@pytest.mark.parametrize("resolution_m", [5, 100])
@pytest.mark.parametrize("fill", [False, True])
def test_windows_hold_every_cell_that_counts_however_the_map_is_tiled(fill, resolution_m):
    rng, grid = np.random.default_rng(1), Grid.from_bounds((-3.3, 0, 1900, 2001.7), resolution_m)
    reach = Ranges(*rng.uniform(-200, 2200, (2, 8)), rng.uniform(100, 500, 8), fill)
    whole = [reach.counts(index, grid) for index in range(8)]
    for index in range(8):
        np.testing.assert_array_equal(cells(reach, index, grid, 450 // resolution_m), whole[index])
    assert np.any(whole, axis=0).all() == fill


@pytest.mark.parametrize("power_dbm", [20, 60])
def test_work_grows_with_area_and_not_with_area_times_transmitters(power_dbm):
    def cells_per_km2(side_km):
        rng = np.random.default_rng(0)
        places = np.mgrid[500 : 1000 * side_km : 1000, 500 : 1000 * side_km : 1000].reshape(2, -1)
        places = places + rng.uniform(-300, 300, places.shape)
        masts = [replace(MAST, x=x, y=y, power_dbm=power_dbm) for x, y in places.T]
        grid = Grid.from_bounds((0, 0, 1000 * side_km, 1000 * side_km), 2)
        (work,) = schedule(masts, *map_ranges(masts, None, 7), grid, 1024)
        windows = [window for mast in work.masts for window in mast.coarse | mast.detail]
        return sum(window.rows * window.columns for window in windows) / side_km**2

    assert cells_per_km2(14) < 1.2 * cells_per_km2(5)
