"""What the baseline methods share: augmented and thinned readings, and chunked prediction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import CELL_M, Readings
from rxcore.learning.augmentation import augment
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events
from rxcore.runtime.errors import InputError

CHUNK = 65_536  # Points per prediction, which bounds memory.
_BLOCK_GROWTH = 1.2  # A smaller step ends nearer the wanted number of rows, but takes longer.


def require_readings(name: str, task: Task) -> None:
    """Refuse a task with no readings, and name the transmitters that the method must leave out."""
    if not task.readings:
        raise InputError(
            f"The method {name} learns from readings alone, and there are none. "
            "Give measurements, or choose transfer or simulation."
        )
    if missing := [tx.tx_id for tx in task.transmitters if tx.tx_id not in task.readings]:
        events.warn(
            f"The method {name} leaves out the transmitters with no readings: "
            f"{', '.join(missing)}. The methods transfer and simulation can predict them."
        )


def training_readings(task: Task, default_size: int = 1) -> Iterator[tuple[Transmitter, Readings]]:
    """Yield each measured transmitter, as surveyed, with its augmented readings, one row per cell.

    These methods fit no offset per device, so the devices of a cell are averaged.
    """
    size = default_size if task.augmentation is None else task.augmentation
    for transmitter in events.track(task.measured, "Fitting"):
        simulated_db = partial(simulated_gain_db, task, transmitter)
        rows = augment(task.readings[transmitter.tx_id], simulated_db, size)
        yield transmitter, Readings.averaged(rows.x, rows.y, rows.rx_dbm, rows.count)


def simulated_gain_db(task: Task, transmitter: Transmitter, x: Floats, y: Floats) -> Floats:
    """Return the traced path gain at points. The tracer is imported only if it is needed."""
    from rxcore.propagation.tracer.simulation import gain_at

    return gain_at(task.environment, transmitter, task.settings, x, y)


def thinned(readings: Readings, max_rows: int) -> tuple[Readings, float]:
    """Average over the smallest squares that leave at most `max_rows` rows.

    Also return the variance within the squares, in dB², which the averages no longer show.
    """
    if len(readings) <= max_rows:
        return readings, 0.0
    table = pd.DataFrame({"x": readings.x, "y": readings.y, "rx_dbm": readings.rx_dbm})
    side_m = CELL_M * np.sqrt(len(readings) / max_rows)
    while (squares := table.groupby([table.x // side_m, table.y // side_m])).ngroups > max_rows:
        side_m *= _BLOCK_GROWTH
    x, y, rx_dbm = squares.mean().to_numpy().T
    within_db2 = np.mean((table.rx_dbm - squares.rx_dbm.transform("mean")) ** 2)
    count = squares.size().to_numpy()
    return Readings(x, y, rx_dbm, count, np.zeros_like(count)), float(within_db2)


def in_chunks(
    predict: Callable[[Floats, Floats], Estimate], x: Floats, y: Floats, size: int
) -> Estimate:
    """Predict `size` points at a time, which bounds the memory that `predict` takes."""
    values = np.empty((2, len(x)))
    for start in range(0, len(x), size):
        part = slice(start, start + size)
        values[:, part] = predict(x[part], y[part])
    return Estimate(*values)


def without_uncertainty(rx_dbm: Floats) -> Estimate:
    """Return the estimate of a method that states no standard deviation."""
    return Estimate(rx_dbm, np.full_like(rx_dbm, np.nan))


class ConstantPredictor(Predictor):
    """The readings' mean everywhere: the fallback for fewer than three, or for equal ones."""

    learns_from = ()

    def __init__(self, readings: Readings) -> None:
        self._rx_dbm = readings.rx_dbm.mean()

    @staticmethod
    def is_needed_for(readings: Readings) -> bool:
        return len(readings) < 3 or float(np.ptp(readings.rx_dbm)) < 1e-6

    def at(self, x: Floats, y: Floats) -> Estimate:
        return without_uncertainty(np.full(len(x), self._rx_dbm))
