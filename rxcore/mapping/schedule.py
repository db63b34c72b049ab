"""The order in which a map's windows are computed, so that each mast is traced once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rxcore.geometry.grid import Grid, Integers
from rxcore.mapping.sources import Batch
from rxcore.radio.transmitter import Mast, Transmitter

# Each channel of a pass needs a band of its own for its interference. Six allow a mast six sectors
# that all differ; a mast with more may be traced again.
MOST_CHANNELS = 6

Windows = Mapping[Mast, Sequence[Grid]]


class Pass(NamedTuple):
    """Channels that are merged together because they share masts, each as its transmitters."""

    channels: list[list[int]]
    batches: list[Batch]


def schedule(transmitters: Sequence[Transmitter], windows: Windows) -> list[Pass]:
    """Return the passes of a map. Transmitters are named by their indices."""
    return [
        Pass(channels, batches(transmitters, sorted(np.concatenate(channels).tolist()), windows))
        for channels in _channel_groups(transmitters)
    ]


def batches(
    transmitters: Sequence[Transmitter], indices: Iterable[int], windows: Windows
) -> list[Batch]:
    """Order the work mast by mast. The farthest window is first, so that its trace serves all."""
    masts = defaultdict(list)
    for index in indices:
        masts[transmitters[index].mast].append(index)
    return [
        Batch(window, own)
        for mast, own in masts.items()
        for window in sorted(windows[mast], key=lambda each: -each.farthest_m(mast.x, mast.y))
    ]


def channels_of(transmitters: Sequence[Transmitter]) -> Integers:
    """Number each transmitter's channel from 0. Frequencies within a kilohertz are one channel."""
    khz = [round(1000 * each.frequency_mhz) for each in transmitters]
    return np.unique(khz, return_inverse=True)[1]


def _channel_groups(transmitters: Sequence[Transmitter]) -> list[list[list[int]]]:
    """Group the channels that masts connect."""
    channel = channels_of(transmitters)
    mast = np.unique([each.mast for each in transmitters], axis=0, return_inverse=True)[1].ravel()
    uses = sparse.csr_array((np.ones(len(mast)), (mast, channel)))
    count, component = sparse.csgraph.connected_components(uses.T @ uses)
    members = [np.flatnonzero(channel == number).tolist() for number in range(len(component))]
    groups = [[members[n] for n in np.flatnonzero(component == each)] for each in range(count)]
    return [
        group[first : first + MOST_CHANNELS]
        for group in groups
        for first in range(0, len(group), MOST_CHANNELS)
    ]
