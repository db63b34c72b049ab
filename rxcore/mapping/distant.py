"""Transmitters that are too far off to be mapped in detail, on a coarse grid of nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats, Grid, bounds_of, grown
from rxcore.mapping.servers import Servers, milliwatts

_LEAST_STEP_M, _CELLS_A_STEP = 16.0, 4


def rough_grid(grid: Grid) -> Grid:
    """Return nodes all around a map's cells. Where they lie does not depend on its bounds."""
    step_m = max(_LEAST_STEP_M, _CELLS_A_STEP * grid.resolution_m)
    return Grid.aligned(grown(grid.bounds, step_m), step_m)


class Crowd(NamedTuple):
    """The strongest of several transmitters at each cell, and the others' share of its power."""

    server: Floats
    rx_dbm: Floats
    std_db: Floats
    others: Floats


class Distant:
    """Sums a channel's transmitters on windows of nodes, so that they reach the cells at once."""

    def __init__(self, windows: Sequence[Grid]) -> None:
        self._nodes = Grid(0.0, 0.0, 1.0, 0, 0)
        if windows:
            bounds = bounds_of(*np.reshape([window.bounds for window in windows], (-1, 2)).T)
            self._nodes = Grid.from_bounds(bounds, windows[0].resolution_m).padded(2)
        self._sums = np.full((len(Servers._fields), *self._nodes.shape), np.nan, np.float32)

    def add(self, window: Grid, server: int, rx_dbm: Floats, std_db: Floats) -> None:
        """Add a transmitter on one of the windows. It is NaN where it does not count."""
        rows, columns = self._nodes.slices(window)
        Servers(*self._sums[:, rows, columns]).add(server, rx_dbm, std_db)

    def over(self, tiles: Sequence[Grid]) -> Iterator[tuple[Grid, Crowd]]:
        """Yield the part of each tile that the nodes cover, with its cells' values.

        Levels are interpolated in decibels, which keeps a bright node out of the shadow beside it.
        A cell has none if its nearest node has none.
        """
        sums = Servers(*self._sums)
        counts = np.isfinite(sums.rx_dbm)
        total_db = 10 * np.log10(1 + sums.rivals_mw / milliwatts(sums.rx_dbm))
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
                yield window, Crowd(server, rx_dbm, std_db, milliwatts(total_db) - 1)
