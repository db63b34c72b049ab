import numpy as np

from rxcore.geometry.grid import Grid
from rxcore.mapping.coarse import CoarseSum, coarse_grid

GRID = Grid(3.0, 197.0, 2.0, 90, 120)
NODES = coarse_grid(GRID)


def gathered(*levels):
    sums, found = CoarseSum([NODES], 2), np.full((4, *GRID.shape), np.nan)
    for server, rx_dbm in enumerate(levels, start=1):
        sums.add(NODES, server, rx_dbm.astype(np.float32), np.full(NODES.shape, server))
    for window, strongest in sums.over(GRID.tiles(50)):
        found[(slice(None), *GRID.slices(window))] = strongest
    return found


def test_a_slope_in_decibels_is_kept_with_its_server_and_its_rivals():
    x, y = NODES.centres()
    server, rx_dbm, std_db, others = gathered(-90 - x / 10 + y / 20, -80 - x / 10 + y / 20)
    x, y = GRID.centres()
    np.testing.assert_allclose(rx_dbm, -80 - x / 10 + y / 20, atol=1e-3)
    assert np.allclose([server, std_db], 2) and np.allclose(others, 0.1, atol=1e-4)


def test_a_transmitter_counts_at_full_level_up_to_the_edge_of_its_last_node():
    rx_dbm = gathered(np.where(NODES.centres()[0] > 128, -70, np.nan))[1]
    np.testing.assert_allclose(rx_dbm, np.where(GRID.centres()[0] >= 128, -70, np.nan), atol=1e-4)


def test_no_windows_reach_no_cells():
    assert not list(CoarseSum([], 2).over([GRID]))
