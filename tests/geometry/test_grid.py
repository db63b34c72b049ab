import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rxcore.geometry.grid import Grid

seeded = settings(derandomize=True, deadline=None, database=None)
resolutions = st.sampled_from([0.25, 0.3, 1.0, 2.0, 2.5, 7.0, 30.0])


@st.composite
def extents(draw):
    west, south = draw(st.floats(-1e6, 1e6)), draw(st.floats(-1e7, 1e7))
    return west, south, west + draw(st.floats(0.01, 60)), south + draw(st.floats(0.01, 60))


grids = st.builds(Grid.from_bounds, extents(), resolutions)


@seeded
@given(extents(), resolutions, st.sampled_from([Grid.from_bounds, Grid.aligned]))
def test_a_grid_holds_its_bounds_with_less_than_a_cell_to_spare(bounds, resolution_m, make):
    spare_m = np.subtract(make(bounds, resolution_m).bounds, bounds) * [-1, -1, 1, 1]
    assert spare_m.min() > -1e-4
    assert spare_m.max() <= resolution_m


@seeded
@given(extents(), resolutions)
def test_aligned_edges_are_multiples_of_the_resolution(bounds, resolution_m):
    cells = np.divide(Grid.aligned(bounds, resolution_m).bounds, resolution_m)
    np.testing.assert_allclose(cells, cells.round(), rtol=0, atol=1e-6)


@seeded
@given(grids)
def test_a_grid_is_rebuilt_from_its_own_bounds(grid):
    assert Grid.from_bounds(grid.bounds, grid.resolution_m) == grid


@seeded
@given(grids)
def test_centres_lie_in_their_own_cells_and_agree_with_the_transform(grid):
    x, y = grid.centres()
    rows, columns = np.indices(grid.shape)
    np.testing.assert_array_equal(grid.cell_of(x, y), (rows, columns))
    a, _, c, _, e, f = grid.transform[:6]
    np.testing.assert_allclose((x, y), (c + a * (columns + 0.5), f + e * (rows + 0.5)), atol=1e-6)


@seeded
@given(grids, st.integers(8, 100))
def test_tiles_cover_every_cell_once_and_keep_its_place(grid, size):
    covered, (x, y) = np.zeros(grid.shape), grid.centres()
    for tile in grid.tiles(size):
        part = grid.slices(tile)
        covered[part] += 1
        np.testing.assert_allclose(tile.centres(), (x[part], y[part]), rtol=0, atol=1e-6)
    assert (covered == 1).all()


@seeded
@given(grids, st.integers(0, 9))
def test_padding_keeps_the_grid_in_the_middle(grid, cells):
    rows, columns = grid.padded(cells).slices(grid)
    assert (rows.start, columns.start) == (cells, cells)
    assert grid.padded(cells).shape == (rows.stop + cells, columns.stop + cells)


@pytest.mark.parametrize("step", [0.3, 1, 7])
def test_blocks_cover_a_grid_once_and_are_shared_with_its_windows(step):
    grid = Grid(500_000.25, 6_700_003.1, step, 37, 50)
    found = np.zeros((2, *grid.shape))
    for block, mine, theirs in grid.blocks(16):
        found[(slice(None), *mine)] += np.array(block.centres())[(slice(None), *theirs)]
    np.testing.assert_allclose(found, grid.centres(), rtol=0, atol=1e-5)
    blocks = {block for block, _, _ in grid.blocks(16)}
    assert {block for block, _, _ in grid.window(11, 13, 20, 30).blocks(16)} < blocks


def test_a_grid_holds_its_windows_and_no_other_cells():
    grid = Grid(10.0, 20.0, 2.0, 5, 6)
    assert grid.holds(grid) and grid.holds(grid.window(1, 2, 4, 3))
    others = [
        grid.padded(1),
        grid.window(1, 2, 5, 3),
        Grid(10.5, 20, 2, 2, 2),
        Grid(10, 20, 1, 2, 2),
    ]
    assert not any(map(grid.holds, others))
