import numpy as np

from rxcore.propagation.tiled_field import TiledField
from rxcore.runtime import memory


def recording(key):
    """Return a field whose cells hold their own x and y, and the grids that it has computed."""
    grids = []

    def compute(grid):
        grids.append(grid)
        return np.stack(grid.centres(), axis=-1)

    return TiledField(key, 2.0, compute), grids


def test_cells_come_back_in_the_order_asked():
    rows, columns = np.random.default_rng(0).integers(-700, 700, (2, 200))
    found = recording("order")[0].cells(rows, columns)
    assert np.array_equal(found, np.column_stack([2 * columns + 1, -2 * rows - 1]))


def test_only_the_tiles_that_are_read_are_computed():
    endless, grids = recording("sparse")
    endless.cells(np.array([0, 5, -90_000]), np.array([0, 63, 90_000]))
    assert [grid.shape for grid in grids] == [(64, 64)] * 2


def test_a_tile_is_computed_once_for_a_key_even_by_a_later_run():
    (first, grids), (other, others) = recording("once"), recording("another")
    cell = np.array([3]), np.array([4])
    expected = first.cells(*cell)
    first.cells(*cell)
    memory.clear()
    assert np.array_equal(first.cells(*cell), expected)
    other.cells(*cell)
    assert len(grids) == len(others) == 1


def test_a_window_reuses_the_tiles_of_cells_and_a_new_one_is_not_written_to_disk():
    endless, grids = recording("window")
    endless.cells(np.array([-1, -1, 0]), np.array([0, 64, 0]))
    known, new = endless.grid.window(-10, 5, 30, 100), endless.grid.window(500, 3, 200, 200)
    for window in (known, new):
        assert np.array_equal(endless.over(window), np.stack(window.centres(), axis=-1))
    assert grids[-2:] == [endless.grid.window(0, 64, 64, 64), new]
    memory.clear()
    endless.over(known)
    endless.over(new)
    assert grids[-2:] == [new, new]
