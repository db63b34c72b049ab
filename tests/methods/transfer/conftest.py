"""One synthetic town, with a sector and an omnidirectional mast in a world that differs from it."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from rxcore.geometry.environment import Environment
from rxcore.learning.surveys import GroundTruth, SurveyReceiver
from rxcore.learning.towns import generate_town
from rxcore.learning.worlds import true_world
from rxcore.methods.protocol import Task
from rxcore.methods.transfer import fit
from rxcore.radio.antenna import Antenna
from rxcore.radio.transmitter import Transmitter

BOUNDS = (-250, -250, 250, 250)


@dataclass
class Case:
    town: Environment
    world: Environment
    mast: Transmitter

    def __post_init__(self):
        self.truth = GroundTruth.simulate(self.world, self.mast, BOUNDS, np.random.default_rng(1))
        self.unseen = self.survey(600, seed=99)

    def survey(self, count, seed=0, **receiver):
        return self.truth.survey(count, SurveyReceiver(**receiver), np.random.default_rng(seed))

    def task(self, readings, **stated):
        mast = replace(self.mast, **stated)
        return Task(self.town, (mast,), {mast.tx_id: readings})

    def fit(self, readings, **stated):
        return fit(self.task(readings, **stated))[self.mast.tx_id]

    def planned(self):
        return fit(Task(self.town, (self.mast,), {}))[self.mast.tx_id]

    def errors(self, predictor):
        return predictor.at(self.unseen.x, self.unseen.y).rx_dbm - self.unseen.rx_dbm

    def rmse(self, predictor):
        return np.sqrt(np.mean(self.errors(predictor) ** 2))


@pytest.fixture(scope="session")
def omni():
    rng = np.random.default_rng(3)
    town = generate_town(rng, "blocks", 560)
    return Case(town, true_world(town, rng), Transmitter("omni", 10, -20, 45, 1800, power_dbm=20))


@pytest.fixture(scope="session")
def sector(omni):
    aimed = {"tx_id": "B", "azimuth_deg": 100.0, "antenna": Antenna.sector(gain_dbi=15)}
    return Case(omni.town, omni.world, replace(omni.mast, **aimed))
