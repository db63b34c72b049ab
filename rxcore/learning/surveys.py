"""Synthetic surveys, with fading and GPS error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Bounds, Floats, Grid
from rxcore.geometry.readings import Readings
from rxcore.learning.features import Site
from rxcore.learning.world_gain import received_db
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio.transmitter import Transmitter

_CELL_M = 2.0


@dataclass(frozen=True)
class SurveyReceiver:
    """The standard deviations of a reading's level and position."""

    fading_db: float = 3.0
    gps_error_m: float = 3.0


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The local mean power of one transmitter in a synthetic world. It is NaN indoors."""

    grid: Grid
    rx_dbm: Floats

    @classmethod
    def simulate(
        cls, world: Environment, transmitter: Transmitter, bounds: Bounds, rng: Generator
    ) -> GroundTruth:
        grid = Grid.aligned(bounds, _CELL_M)
        gain_db = received_db(Site(world, transmitter, TraceSettings()), grid, rng)
        outdoors = world.buildings.heights_m(grid) == 0
        return cls(grid, np.where(outdoors, gain_db + (transmitter.power_dbm or 0.0), np.nan))

    def survey(self, count: int, receiver: SurveyReceiver, rng: Generator) -> Readings:
        """Return up to `count` readings at random spots, in random order."""
        faded_dbm = self.rx_dbm + rng.normal(0, receiver.fading_db, self.grid.shape)
        spots = rng.permutation(np.flatnonzero(np.isfinite(faded_dbm)))[:count]
        x, y = (rng.normal(axis.flat[spots], receiver.gps_error_m) for axis in self.grid.centres())
        rx_dbm = faded_dbm.flat[spots]
        return Readings(x, y, rx_dbm, np.ones(len(x), int), np.zeros(len(x), int))
