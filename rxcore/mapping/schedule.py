"""The order in which a map's windows are computed, so that each mast is traced once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rxcore.geometry.grid import Grid
from rxcore.mapping.coarse import coarse_grid
from rxcore.mapping.ranges import Ranges
from rxcore.radio.transmitter import Mast, Transmitter

# Each channel of a pass needs a band of its own for its interference. Six allow a mast six sectors
# that all differ; a mast with more may be traced again.
MOST_CHANNELS = 6


class MastWindows(NamedTuple):
    """A mast's windows of the coarse grid and of the map, each with the transmitters it is for.

    The farthest window is first, so that its trace serves all the others.
    """

    coarse: dict[Grid, list[int]]
    detail: dict[Grid, list[int]]


class Pass(NamedTuple):
    """Channels that are merged together because they share masts, each as its transmitters."""

    channels: list[list[int]]
    masts: list[MastWindows]


def schedule(
    transmitters: Sequence[Transmitter], detail: Ranges, full: Ranges, grid: Grid, tile_cells: int
) -> list[Pass]:
    """Return the passes of a map. Transmitters are named by their indices."""
    in_detail = _windows(detail, grid.tiles(tile_cells))
    in_full = _windows(full, coarse_grid(grid).tiles(tile_cells) if full is not detail else [])
    passes = []
    for channels in _channel_groups(transmitters):
        masts: dict[Mast, MastWindows] = defaultdict(lambda: MastWindows({}, {}))
        for index in sorted(np.concatenate(channels).tolist()):
            windows = masts[transmitters[index].mast]
            for window in in_detail[index]:
                windows.detail.setdefault(window, []).append(index)
            if not all(detail.counts(index, window).all() for window in in_full[index]):
                for window in in_full[index]:
                    windows.coarse.setdefault(window, []).append(index)
        passes.append(Pass(channels, [_farthest_first(*each) for each in masts.items()]))
    return passes


def _windows(ranges: Ranges, tiles: Sequence[Grid]) -> dict[int, list[Grid]]:
    found = defaultdict(list)
    for tile in tiles:
        for index, window in ranges.windows(tile).items():
            found[index].append(window)
    return found


def _farthest_first(mast: Mast, windows: MastWindows) -> MastWindows:
    def nearness(item: tuple[Grid, list[int]]) -> float:
        return -item[0].farthest_m(mast.x, mast.y)

    return MastWindows(*(dict(sorted(each.items(), key=nearness)) for each in windows))


def _channel_groups(transmitters: Sequence[Transmitter]) -> list[list[list[int]]]:
    """Group the channels that masts connect. Frequencies within a kilohertz are one channel."""
    khz, channel = np.unique(
        [round(1000 * each.frequency_mhz) for each in transmitters], return_inverse=True
    )
    mast = np.unique([each.mast for each in transmitters], axis=0, return_inverse=True)[1].ravel()
    uses = sparse.csr_array((np.ones(len(mast)), (mast, channel)))
    count, component = sparse.csgraph.connected_components(uses.T @ uses)
    members = [np.flatnonzero(channel == number).tolist() for number in range(len(khz))]
    groups = [[members[n] for n in np.flatnonzero(component == each)] for each in range(count)]
    return [
        group[first : first + MOST_CHANNELS]
        for group in groups
        for first in range(0, len(group), MOST_CHANNELS)
    ]
