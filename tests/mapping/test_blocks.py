import numpy as np
import pytest

from rxcore.geometry.grid import Grid
from rxcore.mapping.blocks import Blocks


@pytest.mark.parametrize(("resolution_m", "side"), [(1, 512), (3, 256), (50, 128)])
def test_windows_cover_each_chosen_cell_once_and_no_other(resolution_m, side):
    blocks = Blocks(Grid(0.3, 7.7, resolution_m, 1100, 1500))
    chosen, covered = np.random.default_rng(0).random(blocks.shape) < 0.8, np.zeros((1100, 1500))
    for window in blocks.windows(chosen, 400):
        for part in blocks.parts(window):
            covered[blocks.grid.slices(part)] += 1
    np.testing.assert_array_equal(covered, chosen.repeat(side, 0).repeat(side, 1)[:1100, :1500])
