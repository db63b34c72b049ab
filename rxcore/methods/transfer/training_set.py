"""The training set of the Gaussian process: readings, merged to a bounded number of points."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rxcore.geometry.grid import Floats, Integers
from rxcore.methods.transfer.link_features import LinkFeatures

# Readings this close repeat one measurement, so they are averaged. A wider square loses detail.
_MERGE_M = 2.0
# Exact inference takes O(n^3) time and O(n^2) memory: 50 MB for a covariance of this size.
MAX_POINTS = 2500
# The share of the fading variance that is taken to be common to the readings of one spot.
_MIN_RELATIVE_NOISE = 0.5


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """One row per point, which is the mean of `count` readings.

    `rows` gives each point's position as an index into the transmitter's `Readings`.
    """

    links: LinkFeatures
    rx_dbm: Floats
    count: Integers
    device: Integers
    rows: Integers

    def __len__(self) -> int:
        return len(self.rx_dbm)

    def __getitem__(self, rows: Any) -> TrainingSet:
        return TrainingSet(
            self.links[rows],
            self.rx_dbm[rows],
            self.count[rows],
            self.device[rows],
            self.rows[rows],
        )

    @property
    def relative_noise(self) -> Floats:
        """Each point's noise variance over one reading's: c + (1 - c) / n, for correlation c."""
        return _MIN_RELATIVE_NOISE + (1 - _MIN_RELATIVE_NOISE) / self.count

    def handset_design(self) -> Floats:
        """Return a one-hot column per handset, centred so that the map is the average handset's."""
        columns = self.device[:, None] == np.unique(self.device)
        return columns - columns.mean(axis=0)

    def merged(self, min_square_m: float = _MERGE_M, max_points: int = MAX_POINTS) -> TrainingSet:
        """Average each handset's points in the smallest squares that leave at most `max_points`.

        The residual from the network is averaged, not the level, so that a wide square does not
        blur a shadow. The limit yields to four points per handset, so that the search ends.
        """
        square_m = min_square_m
        while (group := self._squares(square_m, self.device)).max() >= max(
            max_points, len(np.unique(self.device)) * 4
        ):
            square_m *= 1.3
        cells = np.bincount(group)
        x, y, difference_db = (
            np.bincount(group, values) / cells
            for values in (self.links.x, self.links.y, self.rx_dbm - self.links.gain_db)
        )
        off_centre_m = np.hypot(self.links.x - x[group], self.links.y - y[group])
        points = self[pd.Series(off_centre_m).groupby(group).idxmin().to_numpy()]
        return replace(
            points,
            rx_dbm=points.links.gain_db + difference_db,
            count=np.bincount(group, self.count).astype(int),
        )

    def thinned(self, square_m: float, max_points: int, rng: np.random.Generator) -> TrainingSet:
        """Keep a random point per square, up to `max_points`, so that no long stop dominates."""
        order = rng.permutation(len(self))
        _, first = np.unique(self._squares(square_m, np.zeros(len(self)))[order], return_index=True)
        return self[np.sort(order[np.sort(first)[:max_points]])]

    def _squares(self, square_m: float, device: Floats | Integers) -> Integers:
        keys = [self.links.x // square_m, self.links.y // square_m, device]
        return pd.Series(self.rx_dbm).groupby(keys).ngroup().to_numpy()
