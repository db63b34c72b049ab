"""Readings of one transmitter, placed in the working CRS."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rxcore.geometry.grid import Floats, Integers

CELL_M = 1.0


@dataclass(frozen=True, eq=False)
class Readings:
    """One row per 1 m cell and device. `count` is how many raw readings a row averages.

    `device` numbers the handsets from zero, and means the same for every transmitter of a fit.
    """

    x: Floats
    y: Floats
    rx_dbm: Floats
    count: Integers
    device: Integers

    @classmethod
    def averaged(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        rx_dbm: ArrayLike,
        count: ArrayLike = 1,
        device: ArrayLike = 0,
    ) -> Readings:
        """Average positions and dB values per cell. The order of the input does not matter."""
        x, y, rx_dbm, count, device = np.broadcast_arrays(x, y, rx_dbm, count, device)
        weighted = {"x": x * count, "y": y * count, "rx_dbm": rx_dbm * count, "count": count}
        sums = pd.DataFrame(weighted).groupby([x // CELL_M, y // CELL_M, device]).sum()
        total = sums["count"].to_numpy(dtype=np.int64)
        means = sums[["x", "y", "rx_dbm"]].to_numpy(dtype=float).T / total
        devices = sums.index.get_level_values(2).to_numpy(dtype=np.int64)
        return cls(means[0].copy(), means[1].copy(), means[2].copy(), total, devices)

    @classmethod
    def joined(cls, parts: Sequence[Readings]) -> Readings:
        """Return the rows of all the parts, in order."""
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: NDArray[Any] | slice) -> Readings:
        return Readings(
            self.x[rows], self.y[rows], self.rx_dbm[rows], self.count[rows], self.device[rows]
        )
