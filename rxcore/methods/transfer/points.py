"""The points of the Gaussian process: places as one antenna sees them, and what was read there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rxcore.geometry.grid import Floats, Integers

# Readings this close repeat one measurement, so they are averaged. A wider square loses detail.
MERGE_M = 2.0
# The share of the fading variance that is taken to be common to the readings of one spot.
_COMMON_FADING = 0.5
# Thinning keeps one point in a square this wide, so that a long stop does not outweigh a route.
_THINNING_M = 12.0


@dataclass(frozen=True, eq=False)
class Places:
    """One row per place. `features` are those of the kernel's linear terms.

    `antenna` numbers the measured transmitters, and is -1 for a planned one. `mast` holds that
    antenna's x, y and height. The rows of one antenna are adjacent.
    """

    x: Floats
    y: Floats
    antenna: Integers
    mast: Floats
    features: Floats

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> Any:
        return type(self)(*(values[rows] for values in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Points(Places):
    """Places with the mean residual of `count` readings from the prior mean.

    `doubt_db2` is a variance besides fading, which a reading has that only bounds the level.
    `lift_db` is what lost packets add to the mean of those that arrive. It is not in the residual.
    """

    residual_db: Floats
    count: Floats
    doubt_db2: Floats
    lift_db: Floats
    device: Integers

    @staticmethod
    def joined(parts: Sequence[Points]) -> Points:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return Points(*map(np.concatenate, columns))

    def noise_db2(self, fading_db2: float) -> Floats:
        """Return the variance of each mean: c + (1 - c) / n of the fading, for correlation c."""
        return fading_db2 * (_COMMON_FADING + (1 - _COMMON_FADING) / self.count) + self.doubt_db2

    def merged(self, max_points: int) -> Points:
        """Average each handset's points in the smallest squares that leave at most `max_points`.

        Residuals are averaged, not levels, so that a wide square blurs no traced shadow. The limit
        yields to four points per handset, so that the search ends.
        """
        square_m, limit = MERGE_M, max(max_points, 4 * len(np.unique(self.device)))
        while True:
            keys = _square_keys(self.x, self.y, square_m) + self.device.astype(np.uint64)
            _, first, group = np.unique(keys, return_index=True, return_inverse=True)
            if len(first) <= limit:
                break
            square_m *= max(1.1, (len(first) / limit) ** 0.5)
        # A reading of the level counts as 1, and a bound as much less as its doubt exceeds 5 dB.
        weight = 1 / (1 + self.doubt_db2 / 25)
        total = np.bincount(group, weight)

        def mean(values: Floats) -> Floats:
            return (np.bincount(group, weight * values) / total).astype(values.dtype)

        return replace(
            self[first],
            **{name: mean(getattr(self, name)) for name in ("x", "y", "residual_db", "lift_db")},
            features=np.column_stack([mean(column) for column in self.features.T]),
            count=np.bincount(group, self.count),
            doubt_db2=np.bincount(group, weight**2 * self.doubt_db2) / total**2,
        )


def thinned(x: Floats, y: Floats, max_points: int) -> Integers:
    """Return the rows of a pseudo-random sample of places, at most one in each small square.

    A square's priority is a hash of its position, so all antennas keep the same places.
    """
    small = np.unique(_square_keys(x, y, _THINNING_M), return_index=True)[1]
    return np.sort(small[:max_points])


def _square_keys(x: Floats, y: Floats, square_m: float) -> Any:
    """Return a 64-bit hash of each place's square, by the finaliser of SplitMix64."""
    keys = (((x // square_m).astype(np.int64) << 32) + (y // square_m).astype(np.int64)).view("u8")
    keys = (keys ^ keys >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ keys >> 27) * np.uint64(0x94D049BB133111EB)
    return keys ^ keys >> 31
