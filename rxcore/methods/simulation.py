"""`simulation`: ray tracing plus a least-squares offset (Iwasaki et al., 2020, equation 20)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from rxcore.geometry.grid import Floats, Grid
from rxcore.methods.offsets import fit_offsets
from rxcore.methods.protocol import Estimate, Predictor, States, Task
from rxcore.methods.training import without_uncertainty
from rxcore.propagation.tracer.lattice import COARSE_M
from rxcore.propagation.tracer.simulation import gain_at, gain_key, gain_over
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.fingerprints import fingerprint


@dataclass(frozen=True)
class Traced(Predictor):
    """The ray tracer's gain. With `interiors` off, a fine map leaves out cells indoors."""

    task: Task
    transmitter: Transmitter
    interiors: bool = True

    @property
    def key(self) -> str:
        """Covers all that its maps depend on."""
        gain = gain_key(self.task.environment, self.transmitter, self.task.settings)
        return fingerprint(gain, self.interiors)

    def at(self, x: Floats, y: Floats) -> Estimate:
        gain_db = gain_at(self.task.environment, self.transmitter, self.task.settings, x, y)
        return without_uncertainty(gain_db)

    def over(self, grid: Grid) -> Estimate:
        # A coarse cell may be a node between which the streets of a finer map are interpolated.
        interiors, task = self.interiors or grid.resolution_m >= COARSE_M, self.task
        gain_db = gain_over(task.environment, self.transmitter, task.settings, grid, interiors)
        return without_uncertainty(gain_db)


def fit(name: str, task: Task, states: States | None = None) -> dict[str, Predictor]:
    """Shift each transmitter's simulation to its readings."""
    return dict(fit_offsets(task, partial(Traced, task), states=states))
