"""Simulation-guided augmentation (Iwasaki et al., 2020, section II-E)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import CELL_M, Readings
from rxcore.runtime.options import check_options


def augment(
    readings: Readings, simulated_db: Callable[[Floats, Floats], Floats], size: int
) -> Readings:
    """Copy each reading to the `size` x `size` cells around it (the paper's equations 7 to 19).

        copy(cell) = reading + simulated(cell) - simulated(the reading's cell)

    The copies of reading i are rows i * size**2 onward. They are not independent, so augment only
    after setting test readings aside.
    """
    check_options(augmentation=size)
    if size == 1:
        return readings
    steps = (np.arange(size) - size // 2) * CELL_M
    x = readings.x[:, None] + np.tile(steps, size)
    y = readings.y[:, None] + np.repeat(steps, size)
    simulated = simulated_db(x.ravel(), y.ravel()).reshape(x.shape)
    shift_db = np.nan_to_num(simulated - simulated[:, [size**2 // 2]])
    rx_dbm = readings.rx_dbm[:, None] + shift_db
    count, device = (np.repeat(values, size**2) for values in (readings.count, readings.device))
    return Readings(x.ravel(), y.ravel(), rx_dbm.ravel(), count, device)
