"""Worlds that are formulas, so that rxcore's own generator has no part in the truth."""

from dataclasses import dataclass, field

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.readings import Readings
from rxcore.methods.protocol import Task
from rxcore.methods.transfer import fit
from rxcore.radio.transmitter import Transmitter


def mast(tx_id="a", x=0.0, y=0.0, **stated):
    return Transmitter(
        tx_id, x, y, **{"height_m": 30, "frequency_mhz": 900, "power_dbm": 30} | stated
    )


def disc(rng, count, radius_m, centre=(0, 0)):
    places = (
        radius_m * np.sqrt(rng.uniform(0.001, 1, count)) * np.exp(2j * np.pi * rng.random(count))
    )
    return places.real + centre[0], places.imag + centre[1]


def shadows(rng, std_db, length_m):
    """Return a stationary random field, as a sum of plane waves."""
    waves, phases = rng.normal(0, 1 / length_m, (2, 200)), rng.uniform(0, 7, 200)
    return lambda x, y: std_db * np.cos(np.c_[x, y] @ waves + phases).sum(axis=1) / 10


@dataclass
class World:
    """A power law about a mast, with shadows. Each call draws new fading."""

    rng: np.random.Generator
    mast: Transmitter = field(default_factory=mast)
    at_100_m: float = -70.0
    slope_db: float = 34.0
    shadow_db: float = 5.0
    length_m: float = 70.0
    fading_db: float = 3.0

    def __post_init__(self):
        self.shadows = shadows(self.rng, self.shadow_db, self.length_m)

    def mean(self, x, y):
        range_m = np.hypot(np.hypot(x - self.mast.x, y - self.mast.y), 30)
        return self.at_100_m - self.slope_db * np.log10(range_m / 100) + self.shadows(x, y)

    def __call__(self, x, y):
        return self.mean(x, y) + self.rng.normal(0, self.fading_db, len(x))


def readings(x, y, rx_dbm, device=0):
    """Rows whose level is NaN were not logged."""
    kept = np.isfinite(rx_dbm)
    return Readings.averaged(x[kept], y[kept], rx_dbm[kept], device=device)


def fitted(masts, environment=None, **logs):
    return fit(Task(environment or Environment(), tuple(masts), logs))


def rms(errors_db):
    return float(np.sqrt(np.mean(np.square(errors_db))))
