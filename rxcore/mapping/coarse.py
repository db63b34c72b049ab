"""Transmitters that are too far off to be mapped in detail, on a coarse grid of nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats, Grid, bounds_of, grown
from rxcore.mapping.servers import Servers

# From 16 m up the tracer takes its fewest rays. Four cells make a sixteenth as many nodes.
_LEAST_STEP_M, _CELLS_A_STEP = 16.0, 4
_NEPERS_PER_DB = np.float32(np.log(10) / 10)


def coarse_grid(grid: Grid) -> Grid:
    """Return nodes all around a map's cells. Where they lie does not depend on its bounds."""
    step_m = max(_LEAST_STEP_M, _CELLS_A_STEP * grid.resolution_m)
    return Grid.aligned(grown(grid.bounds, step_m), step_m)


class Strongest(NamedTuple):
    """The strongest of several transmitters at each cell, and the others' power over its."""

    server: Floats
    rx_dbm: Floats
    std_db: Floats
    others: Floats


class CoarseSum:
    """Sums one channel's transmitters on windows of nodes, so that they are interpolated once."""

    def __init__(self, windows: Sequence[Grid], servers: int) -> None:
        self._nodes = Grid(0.0, 0.0, 1.0, 0, 0)
        if windows:
            bounds = bounds_of(*np.reshape([window.bounds for window in windows], (-1, 2)).T)
            self._nodes = Grid.from_bounds(bounds, windows[0].resolution_m).padded(2)
        self._sums = Servers.empty(self._nodes.shape, np.zeros(servers + 1, np.int64))

    def add(self, window: Grid, server: int, rx_dbm: Floats, std_db: Floats) -> None:
        """Add a transmitter on one of the windows. It is NaN where it does not count."""
        self._sums.add(self._nodes.slices(window), server, rx_dbm, std_db)

    def over(self, tiles: Sequence[Grid]) -> Iterator[tuple[Grid, Strongest]]:
        """Yield the part of each tile that the nodes cover, with its cells' values.

        Levels are interpolated in decibels, which keeps a bright node out of the shadow beside it.
        A cell has none if its nearest node has none.
        """
        sums = self._sums
        counts = np.isfinite(sums.rx_dbm)
        total_db = 10 * np.log10(1 + sums.rivals_mw[0] / np.exp(sums.rx_dbm * _NEPERS_PER_DB))
        layers = np.where(counts, np.array([counts, sums.rx_dbm, sums.std_db, total_db]), 0)
        for tile in tiles if counts.any() else ():
            if window := tile.within(self._nodes.padded(-2).bounds):
                rows, columns = self._nodes.cell_of(*window.axes())
                server = sums.best_server[rows[0] : rows[-1] + 1, columns][rows - rows[0]]
                corner, shape = (rows[0], columns[0]), (np.ptp(rows) + 1, np.ptp(columns) + 1)
                near = self._nodes.window(*corner, *shape).padded(1)
                weight, *weighted = near.interpolated(
                    layers[(..., *self._nodes.slices(near))], window
                )
                weight[np.isnan(server)] = np.nan
                rx_dbm, std_db, total_db = (np.divide(v, weight, out=v) for v in weighted)
                others = np.exp(total_db * _NEPERS_PER_DB) - 1
                yield window, Strongest(server, rx_dbm, std_db, others)
