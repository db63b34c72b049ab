"""`simulation`: ray tracing plus a least-squares offset (Iwasaki et al., 2020, equation 20)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from rxcore.geometry.grid import Floats, Grid
from rxcore.methods.offsets import fit_offsets
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.methods.training import without_uncertainty
from rxcore.propagation.tracer.simulation import gain_at, gain_over
from rxcore.radio.transmitter import Transmitter


@dataclass(frozen=True)
class Traced(Predictor):
    """The ray tracer's path gain."""

    task: Task
    transmitter: Transmitter

    def at(self, x: Floats, y: Floats) -> Estimate:
        gain_db = gain_at(self.task.environment, self.transmitter, self.task.settings, x, y)
        return without_uncertainty(gain_db)

    def over(self, grid: Grid) -> Estimate:
        gain_db = gain_over(self.task.environment, self.transmitter, self.task.settings, grid)
        return without_uncertainty(gain_db)


def fit(name: str, task: Task) -> dict[str, Predictor]:
    """Shift each transmitter's simulation to its readings."""
    return dict(fit_offsets(task, partial(Traced, task)))
