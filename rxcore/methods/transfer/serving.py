"""Recognising a log that holds only the serving cell, and what that says of the other cells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special
from scipy.spatial import KDTree

from rxcore.geometry.grid import Floats, Integers
from rxcore.geometry.readings import Readings
from rxcore.methods.transfer.points import thinned
from rxcore.radio.transmitter import Transmitter

_NEIGHBOURS = 3  # Each reading is compared with so many of its nearest.
_SIGNIFICANCE = 1e-3  # How seldom chance may give the cells their territories.
# A spot with two cells' readings is a handover, or else a log of all that was heard. These are the
# width of a spot, and the largest share of the readings that handovers may account for.
_SPOT_M, _MAX_SHARED = 0.05, 0.05
# The mean squared step between two cells' readings may be so many times that within a cell, plus
# the square of a handover's margin. So many pairs must show it.
_STEP_RATIO, _HYSTERESIS_DB, _MIN_PAIRS = 1.15, 4.0, 6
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
        if _shared(logs) > _MAX_SHARED:
            continue
        logs = [log[thinned(log.x, log.y, len(log))] for log in logs]
        cell_of = np.repeat(np.arange(len(logs)), [len(log) for log in logs])
        joined = Readings.joined(logs)
        tree = KDTree(np.column_stack([joined.x, joined.y]))
        if not _is_strongest_only(tree, cell_of, joined.rx_dbm):
            continue
        for number, (cell, log) in enumerate(zip(cells, logs, strict=True)):
            range_m = np.hypot(log.x - cell.x, log.y - cell.y).max()
            near = np.array(tree.query_ball_point((cell.x, cell.y), _REACH * range_m), int)
            others = joined[np.sort(near[cell_of[near] != number])]
            found[cell.tx_id] = others[thinned(others.x, others.y, _MAX_BOUNDS)]
    return found


def _shared(logs: Sequence[Readings]) -> float:
    """Return the share of the readings that lie on a spot which another cell's already has."""
    spots = np.concatenate([np.unique(log.x // _SPOT_M + 1j * (log.y // _SPOT_M)) for log in logs])
    return 1 - len(np.unique(spots)) / len(spots)


def _is_strongest_only(tree: KDTree, cell_of: Integers, rx_dbm: Floats) -> bool:
    """Tell whether the cells have territories, and the level is continuous across their borders.

    The strongest of several levels is as smooth as each. Separate surveys step where they meet.
    """
    if len(cell_of) <= 2 * _MIN_PAIRS:
        return False
    near = tree.query(tree.data, _NEIGHBOURS + 1)[1]
    own, near = near[:, :1], near[:, 1:]
    is_same, steps_db2 = cell_of[own] == cell_of[near], np.square(rx_dbm[own] - rx_dbm[near])
    chance = np.square(np.bincount(cell_of) / len(cell_of)).sum()
    # Nearest neighbours are mostly mutual, so two readings make one trial.
    by_chance = special.bdtrc(is_same[:, 0].sum() // 2 - 1, len(cell_of) // 2, chance)
    if not by_chance < _SIGNIFICANCE or np.sum(~is_same) < _MIN_PAIRS:
        return False
    allowed_db2 = _STEP_RATIO * steps_db2[is_same].mean() + _HYSTERESIS_DB**2
    return bool(steps_db2[~is_same].mean() < allowed_db2)


def are_consistent(own_db: Floats, bounds_db: Floats) -> bool:
    """Tell whether a cell can have lain below its bounds, from residuals of its path gain."""
    return bool(len(bounds_db) and np.median(own_db) - np.median(bounds_db) < _MAX_EXCESS_DB)
