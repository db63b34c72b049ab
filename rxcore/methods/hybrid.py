"""Residual learning: a second method is fitted to a baseline's errors, and the two are added."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rxcore.geometry.grid import Floats, Grid
from rxcore.methods.protocol import Estimate, Method, Predictor, Task
from rxcore.methods.training import require_readings, training_readings


@dataclass(frozen=True)
class HybridPredictor(Predictor):
    """The sum of both predictions, with the correction's standard deviation."""

    baseline: Predictor
    correction: Predictor

    def at(self, x: Floats, y: Floats) -> Estimate:
        error_db, std_db = self.correction.at(x, y)
        return Estimate(self.baseline.at(x, y).rx_dbm + error_db, std_db)

    def over(self, grid: Grid) -> Estimate:
        error_db, std_db = self.correction.over(grid)
        return Estimate(self.baseline.over(grid).rx_dbm + error_db, std_db)

    def calibration(self) -> dict[str, float]:
        return self.baseline.calibration()


def fit(name: str, baseline: Method, learner: Method, task: Task) -> dict[str, Predictor]:
    """Fit the baseline, and then the learner to the baseline's errors."""
    require_readings(name, task)
    task = replace(task, transmitters=task.measured, surveyed={})
    baselines, errors = baseline.fit(task), {}
    for transmitter, readings in training_readings(task):
        expected_dbm = baselines[transmitter.tx_id].at(readings.x, readings.y).rx_dbm
        error_db = np.nan_to_num(readings.rx_dbm - expected_dbm)
        errors[transmitter.tx_id] = replace(readings, rx_dbm=error_db)
    corrections = learner.fit(replace(task, readings=errors, augmentation=1))
    return {tx_id: HybridPredictor(baselines[tx_id], corrections[tx_id]) for tx_id in corrections}
