"""The empirical models as methods: a formula, the antenna's pattern and a fitted offset."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import Readings
from rxcore.methods.links import link_geometry, link_table
from rxcore.methods.offsets import fit_offsets
from rxcore.methods.protocol import Estimate, Predictor, States, Task
from rxcore.methods.training import CHUNK, in_chunks, without_uncertainty
from rxcore.propagation.empirical import URBAN_EXPONENT, Link, log_distance_db, model_for
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events

# Limits on the fitted path-loss exponent, so that a few readings cannot make power rise with
# distance, or fall implausibly fast.
_EXPONENTS = 0.0, 6.0
# The exponent is fitted only if 10 log10(distance) has at least this standard deviation.
_MIN_SPREAD_DB = 0.5
_MIN_MAST_M = 1.0  # The formulas take its logarithm.


@dataclass(frozen=True)
class EmpiricalPredictor(Predictor):
    """Path gain by the model `name`. `warned` holds this fit's range warnings so far."""

    name: str
    task: Task
    transmitter: Transmitter
    warned: set[str]
    exponent: float | None = None

    def at(self, x: Floats, y: Floats) -> Estimate:
        return in_chunks(self._gain, x, y, CHUNK)

    def _gain(self, x: Floats, y: Floats) -> Estimate:
        area = self.task.options.get("area", "urban")
        model, tx = model_for(self.name, area), self.transmitter
        table = (link_table if model.reads_map else link_geometry)(self.task, tx, x, y)
        link = Link(
            table.distance_m.to_numpy(),
            tx.frequency_mhz,
            max(tx.height_m, _MIN_MAST_M),
            self.task.settings.rx_height_m,
            *table.filter(["line_of_sight", "roof_height_m"]).to_numpy().T,
        )
        events.warn_once(self.warned, model.range_warnings(link))
        if self.exponent is None:
            loss_db = model.loss_db(link, area)
        else:
            loss_db = log_distance_db(link, self.exponent)
        return without_uncertainty(table.antenna_dbi.to_numpy() - loss_db)

    def calibration(self) -> dict[str, float]:
        return {} if self.exponent is None else {"exponent": self.exponent}


def fit(name: str, task: Task, states: States | None = None) -> dict[str, Predictor]:
    """Shift a model to the readings. `log_distance` takes its exponent from them too."""
    model_for(name, task.options.get("area", "urban"))
    path_gain = partial(EmpiricalPredictor, name, task, warned=set())

    def with_exponent(transmitter: Transmitter, readings: Readings) -> dict[str, float]:
        level_db, sloped_db = (
            path_gain(transmitter, exponent=exponent).at(readings.x, readings.y).rx_dbm
            for exponent in (0.0, 1.0)
        )
        per_unit_db, exponent = sloped_db - level_db, URBAN_EXPONENT
        if len(readings) > 2 and per_unit_db.std() > _MIN_SPREAD_DB:
            exponent = np.polyfit(per_unit_db, readings.rx_dbm - level_db, 1)[0]
        return {"exponent": float(np.clip(exponent, *_EXPONENTS))}

    tune = with_exponent if name == "log_distance" else None
    return dict(fit_offsets(task, path_gain, tune, states))
