"""A grid in square blocks, and the coarser grids of nodes that stand for it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.grid import Bounds, Grid

Mask = NDArray[np.bool_]

# With 32 by 32 nodes in a block, what holds at none of them holds in about a thousandth of it.
NODES_A_SIDE = 32
# From 16 m up the tracer takes its fewest rays. Four cells make a sixteenth as many nodes.
_LEAST_STEP_M, _LEAST_CELLS_A_STEP = 16.0, 4


class Blocks(NamedTuple):
    """Squares of cells, counted from a grid's north-west corner. The last ones are cut short."""

    grid: Grid

    @property
    def cells_a_step(self) -> int:
        """How many cells lie between two nodes: a power of two, so that blocks fit into tiles."""
        doublings = math.ceil(math.log2(_LEAST_STEP_M / self.grid.resolution_m))
        return max(_LEAST_CELLS_A_STEP, 2**doublings)

    @property
    def side(self) -> int:
        return NODES_A_SIDE * self.cells_a_step

    @property
    def shape(self) -> tuple[int, int]:
        return self.coarser(self.side).shape

    @property
    def nodes(self) -> Grid:
        return self.coarser(self.cells_a_step)

    def coarser(self, cells: int) -> Grid:
        """Return the grid whose cells are squares of so many of this one's."""
        return Grid.from_bounds(self.grid.bounds, cells * self.grid.resolution_m)

    def touching(self, bounds: Bounds) -> Mask:
        """Return the blocks that some bounds touch."""
        blocks, found = self.coarser(self.side), np.zeros(self.shape, bool)
        if window := blocks.within(bounds):
            found[blocks.slices(window)] = True
        return found

    def parts(self, window: Grid) -> Iterator[Grid]:
        """Cut a window of the grid at the edges of the blocks."""

        def spans(part: slice) -> Iterator[tuple[int, int]]:
            edges = range((part.start // self.side + 1) * self.side, part.stop, self.side)
            return pairwise([part.start, *edges, part.stop])

        for (top, bottom), (left, right) in product(*map(spans, self.grid.slices(window))):
            yield self.grid.window(top, left, bottom - top, right - left)

    def windows(self, chosen: Mask, tile_cells: int) -> list[Grid]:
        """Cover the chosen blocks, and no others, with the squares of a quadtree.

        Large windows are cheaper. Fixed squares keep their cache keys when other blocks change.
        """

        def squares(row: int, column: int, count: int) -> Iterator[Grid]:
            part = chosen[row : row + count, column : column + count]
            if not part.any():
                return
            if part.all():
                top, left, side = row * self.side, column * self.side, count * self.side
                shape = min(side, self.grid.rows - top), min(side, self.grid.columns - left)
                yield from self.grid.window(top, left, *shape).tiles(tile_cells)
                return
            for down, right in np.ndindex(2, 2):
                yield from squares(row + down * count // 2, column + right * count // 2, count // 2)

        return list(squares(0, 0, 1 << (max(self.shape) - 1).bit_length()))
