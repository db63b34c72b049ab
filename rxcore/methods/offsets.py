"""A propagation model, shifted to the readings by a least-squares offset."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from rxcore.geometry.grid import Floats, Grid
from rxcore.geometry.readings import Readings
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.methods.training import training_readings
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.disk import Arrays


@dataclass(frozen=True)
class OffsetPredictor(Predictor):
    """Another predictor's values plus `offset_db`, with one standard deviation everywhere."""

    model: Predictor
    offset_db: float
    std_db: float = np.nan
    fitted_values: dict[str, float] = field(default_factory=dict)
    learns_from: tuple[str, ...] | None = None

    def at(self, x: Floats, y: Floats) -> Estimate:
        return self._shift(self.model.at(x, y).rx_dbm)

    def over(self, grid: Grid) -> Estimate:
        return self._shift(self.model.over(grid).rx_dbm)

    def _shift(self, gain_db: Floats) -> Estimate:
        return Estimate(gain_db + self.offset_db, np.full_like(gain_db, self.std_db))

    def calibration(self) -> dict[str, float]:
        return self.fitted_values | self.model.calibration()

    def state(self) -> Arrays:
        return self.model.state()


def fit_offsets(
    task: Task,
    path_gain: Callable[[Transmitter], Predictor],
    tune: Callable[[Transmitter, Readings], Predictor] | None = None,
) -> dict[str, OffsetPredictor]:
    """Fit an offset to each transmitter's path gain, or to the predictor that `tune` returns.

    The offset is what is added to the stated power. A transmitter with no readings takes the
    median offset of the others, which puts it on the readings' scale.
    """
    power_dbm = _powers_dbm(task)
    fitted: dict[str, OffsetPredictor] = {}
    offsets_db = []
    for tx, readings in training_readings(task):
        shifted = _shifted_to(readings, path_gain(tx))
        if shifted is None:
            continue
        offsets_db.append(shifted.offset_db - power_dbm[tx.tx_id])
        if tune is not None:
            shifted = _shifted_to(readings, tune(tx, readings)) or shifted
        fitted_values = {"offset_db": shifted.offset_db - (tx.power_dbm or 0.0)}
        fitted[tx.tx_id] = replace(shifted, fitted_values=fitted_values, learns_from=())
    median_offset_db = float(np.median(offsets_db)) if offsets_db else 0.0
    return {
        tx.tx_id: fitted.get(tx.tx_id)
        or OffsetPredictor(path_gain(tx), power_dbm[tx.tx_id] + median_offset_db)
        for tx in task.transmitters
    }


def _powers_dbm(task: Task) -> dict[str, float]:
    """Return each transmitter's power, or else the median of the measured transmitters'.

    If no measured transmitter states a power, all powers are taken as equal.
    """
    stated = {tx.tx_id: tx.power_dbm for tx in task.transmitters if tx.power_dbm is not None}
    measured = [stated[tx_id] for tx_id in task.readings if tx_id in stated]
    if task.readings and not measured:
        stated = {}
    median_dbm = float(np.median(measured)) if measured else 0.0
    return {tx.tx_id: stated.get(tx.tx_id, median_dbm) for tx in task.transmitters}


def _shifted_to(readings: Readings, model: Predictor) -> OffsetPredictor | None:
    """Add the mean error, which is the least-squares offset (Iwasaki et al., 2020, equation 20).

    The standard deviation is that of a new reading, s sqrt(1 + 1 / n). The result is None if the
    model reaches no reading, as can happen to a tracer with no diffraction.
    """
    errors_db = readings.rx_dbm - model.at(readings.x, readings.y).rx_dbm
    errors_db = errors_db[np.isfinite(errors_db)]
    if not len(errors_db):
        return None
    spread_db = errors_db.std(ddof=1) if len(errors_db) > 2 else np.nan
    return OffsetPredictor(
        model, float(errors_db.mean()), spread_db * np.sqrt(1 + 1 / len(errors_db))
    )
