"""Where each transmitter of a network counts: in detail near it, and coarsely farther out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.grid import Floats, Grid
from rxcore.radio.link_budget import budget_range_m
from rxcore.radio.transmitter import Transmitter

# The first ring of a hexagonal network.
_NEIGHBOUR_SITES, _SITE_M = 6, 50.0
# With no more sites than this, a second and coarse pass would cost about what it saves.
_FEW_SITES = 12
# A site whose budget is shorter by more than this, which is 7 dB, takes no ground from a mast.
_PEER_RATIO = 1.5
# In steps, so that changing one mast seldom changes its neighbours' ranges.
_RANGE_STEP = 1.2
# Less detail than this would save little, since tracing the mast then costs the most.
_LEAST_DETAIL_M = 1000.0
# So much farther out there are about forty sites.
_FULL_RATIO = 2.4
# Far from every mast, those count that are at most this many times as far as the nearest.
_RIVAL_RATIO = 1.5
# Ranges are decided for blocks of ground, so that windows and their cache keys seldom change.
_BLOCK_M = 64.0


@dataclass(frozen=True, eq=False)
class Ranges:
    """Which transmitters count at which cells. The answer for a cell does not depend on its grid.

    A stated range is a circle. With `fill`, it is a square, which wastes no part of a window, and
    it stretches where masts are sparse, so that the nearest ones count and the map has no holes.
    """

    x: Floats
    y: Floats
    range_m: Floats
    fill: bool

    @property
    def _length(self) -> Callable[[Any, Any], Floats]:
        return np.maximum if self.fill else np.hypot

    def windows(self, tile: Grid) -> dict[int, Grid]:
        """Return the part of a tile in which each transmitter counts, if there is one.

        It is made of whole blocks, so that a small change elsewhere leaves it and its cache alone.
        """
        (x, column_block), (y, row_block) = _blocks(tile)
        stretch, windows = self._stretch(x, y), {}
        gap_x = abs(self.x - np.clip(self.x, x[0], x[-1]))
        gap_y = abs(self.y - np.clip(self.y, y[0], y[-1]))
        may_count = self._length(gap_x, gap_y) - _BLOCK_M <= self.range_m * stretch.max()
        for index in np.flatnonzero(may_count).tolist():
            inside = self._distance_m(index, x, y, _BLOCK_M / 2) <= self.range_m[index] * stretch
            if inside.any():
                top, bottom = np.flatnonzero(inside.any(axis=1)[row_block])[[0, -1]].tolist()
                left, right = np.flatnonzero(inside.any(axis=0)[column_block])[[0, -1]].tolist()
                windows[index] = tile.window(top, left, bottom + 1 - top, right + 1 - left)
        return windows

    def counts(self, index: int, window: Grid) -> NDArray[np.bool_]:
        """Return the cells at which one transmitter counts."""
        if not self.fill:
            return self._distance_m(index, *window.axes()) <= self.range_m[index]
        (x, column_block), (y, row_block) = _blocks(window)
        limit_m = self.range_m[index] * self._stretch(x, y)
        return (self._distance_m(index, x, y, _BLOCK_M / 2) <= limit_m)[:, column_block][row_block]

    def _distance_m(self, index: int, x: Floats, y: Floats, half_side_m: float = 0) -> Floats:
        """Return how far a transmitter is from squares, given the axes of their centres."""
        across_m, up_m = abs(x - self.x[index]), abs(y[:, None] - self.y[index])
        return self._length(*(np.maximum(m - half_side_m, 0) for m in (across_m, up_m)))

    def _stretch(self, x: Floats, y: Floats) -> Floats:
        """Return the factor on ranges for each block."""
        nearest = np.full((len(y), len(x)), np.inf if self.fill else 0.0)
        centre_m = self._length(abs(self.x - x.mean()), abs(self.y - y.mean()))
        slack_m = np.hypot(np.ptp(x), np.ptp(y))
        at_most = np.min((centre_m + slack_m) / self.range_m)
        for index in np.flatnonzero((centre_m - slack_m) / self.range_m <= at_most).tolist():
            np.minimum(nearest, self._distance_m(index, x, y) / self.range_m[index], out=nearest)
        return np.maximum(1, _RIVAL_RATIO * nearest)


def _blocks(grid: Grid) -> list[tuple[Floats, NDArray[np.intp]]]:
    """Return for each axis the centres of the blocks of ground, and the block of each cell."""
    return [
        np.unique((axis // _BLOCK_M + 0.5) * _BLOCK_M, return_inverse=True) for axis in grid.axes()
    ]


def map_ranges(
    transmitters: Sequence[Transmitter], range_m: float | None, noise_figure_db: float
) -> tuple[Ranges, Ranges]:
    """Return where transmitters are mapped in detail, and where they count at all.

    Detail for a fixed number of neighbours keeps the cost per cell fixed. With few sites,
    every transmitter is mapped everywhere.
    """
    x, y = places = np.array([(each.x, each.y) for each in transmitters]).T
    if range_m:
        return (Ranges(x, y, np.full(len(x), range_m), fill=False),) * 2
    budget_m = np.array([budget_range_m(each, noise_figure_db) for each in transmitters])
    neighbour_m = _neighbour_m(places.T, budget_m)
    detail_m = _stepped(np.maximum(neighbour_m, np.minimum(budget_m, _LEAST_DETAIL_M)))
    full_m = np.maximum(_FULL_RATIO * detail_m, _stepped(budget_m))
    return Ranges(x, y, detail_m, fill=True), Ranges(x, y, full_m, fill=True)


def _neighbour_m(places: Floats, budget_m: Floats) -> Floats:
    """Return half the side of the square that holds six other sites which are about as strong."""
    sites, site_of = np.unique(np.round(places / _SITE_M) * _SITE_M, axis=0, return_inverse=True)
    strongest_m = np.zeros(len(sites))
    np.maximum.at(strongest_m, site_of, budget_m)
    found_m = np.full(len(places), np.inf)
    for index, (place, own_m) in enumerate(zip(places, budget_m, strict=True)):
        apart_m = abs(sites[strongest_m * _PEER_RATIO >= own_m] - place).max(axis=1)
        if len(apart_m) > _FEW_SITES:
            found_m[index] = np.partition(apart_m, _NEIGHBOUR_SITES)[_NEIGHBOUR_SITES]
    return found_m


def _stepped(range_m: Floats) -> Floats:
    return _RANGE_STEP ** np.round(np.log(range_m) / np.log(_RANGE_STEP))
