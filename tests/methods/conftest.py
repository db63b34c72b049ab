import numpy as np
import pytest
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.prisms import Buildings
from rxcore.geometry.readings import Readings
from rxcore.methods.protocol import Task
from rxcore.radio.transmitter import Transmitter


@pytest.fixture(scope="session")
def walled_task():
    """Make a task around a long wall 60 m east of mast A, behind which readings drop by 20 dB."""
    wall = Buildings(np.array([shapely.box(60, -400, 70, 400)]), np.array([25.0]))
    mast = Transmitter("A", 0.0, 0.0, 15.0, 1800.0)

    def make(count, seed=0, noise_db=1.0, **fields):
        rng = np.random.default_rng(seed)
        x, y = rng.uniform(-150, 150, (2, count))
        rx_dbm = -30 - 25 * np.log10(np.hypot(np.hypot(x, y), 13.5)) - 20 * (x > 70)
        readings = Readings.averaged(x, y, rx_dbm + rng.normal(0, noise_db, count))
        given = {"environment": Environment(wall), "transmitters": (mast,)} | fields
        return Task(readings={"A": readings} if count else {}, **given)

    return make
