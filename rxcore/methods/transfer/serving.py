"""Recognising a log that holds only the serving cell, and what that says of the other cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import Readings
from rxcore.methods.transfer.points import thinned
from rxcore.radio.transmitter import Transmitter

# In such a log each cell has its own territory: most readings lie next to one of the same cell.
_MIN_SAME_CELL = 0.7
_SIGNIFICANCE = 1e-3  # How seldom chance may give that.
# A cell is bounded by the readings within so many times the range of its own, and by no more than
# so many of them, since each must be traced.
_REACH, _MAX_BOUNDS = 1.25, 600
# A cell that would typically beat the logged ones by this much was just not surveyed there.
_MAX_EXCESS_DB = 10.0


def bounds_by_cell(
    transmitters: Sequence[Transmitter], readings: Mapping[str, Readings]
) -> dict[str, Readings]:
    """Return, for each cell of a serving-cell log, the readings of others that it lay below.

    A phone takes the strongest cell of a channel, and a channel by priority. So only the cells of
    one frequency bound each other.
    """
    channels, found = defaultdict(list), {}
    for each in transmitters:
        channels[each.frequency_mhz].append(each)
    for cells in (cells for cells in channels.values() if len(cells) > 1):
        logs = [readings[each.tx_id] for each in cells]
        logs = [log[thinned(log.x, log.y, len(log))] for log in logs]
        cell_of = np.repeat(np.arange(len(logs)), [len(log) for log in logs])
        joined = Readings.joined(logs)
        tree = KDTree(np.column_stack([joined.x, joined.y]))
        pairs = cell_of[tree.query(tree.data, 2)[1]]
        same = np.sum(pairs[:, 0] == pairs[:, 1])
        chance = np.square(np.bincount(cell_of) / len(cell_of)).sum()
        # Neighbours are mostly mutual, so two readings make one trial.
        by_chance = special.bdtrc(same // 2 - 1, len(pairs) // 2, chance)
        if same < _MIN_SAME_CELL * len(pairs) or by_chance > _SIGNIFICANCE:
            continue
        for number, (cell, log) in enumerate(zip(cells, logs, strict=True)):
            range_m = np.hypot(log.x - cell.x, log.y - cell.y).max()
            near = np.array(tree.query_ball_point((cell.x, cell.y), _REACH * range_m), int)
            others = joined[np.sort(near[cell_of[near] != number])]
            if len(others):
                found[cell.tx_id] = others[thinned(others.x, others.y, _MAX_BOUNDS)]
    return found


def are_consistent(own_db: Floats, bounds_db: Floats) -> bool:
    """Tell whether a cell can have lain below its bounds, from residuals of its path gain."""
    return bool(len(bounds_db) and np.median(own_db) - np.median(bounds_db) < _MAX_EXCESS_DB)
