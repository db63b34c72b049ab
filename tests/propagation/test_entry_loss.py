import numpy as np
import pytest

from rxcore.geometry.environment import Environment
from rxcore.propagation.entry_loss import elevation_deg, entry_loss, entry_loss_db
from rxcore.radio.transmitter import Transmitter


# Worked from the recommendation. At 1 GHz every logarithm is 0, and at 10 GHz it is 1.
@pytest.mark.parametrize(
    ("frequency_mhz", "building_class", "elevation_deg", "probability", "a_db", "b_db"),
    [
        (1000, "traditional", 0, 0.5, 12.64, 9.1),
        (1000, "efficient", 0, 0.5, 28.19, 27.8),
        (10_000, "traditional", -30, 0.5, 17.32 + 6.36, 6.1),
        (10_000, "traditional", 0, 0.1587, 17.32 - 11.6, 6.1 - 2.5),
        (10_000, "efficient", 0, 0.1587, 33.67 - 17.3, 24.9 - 7.3),
    ],
)
def test_worked_values(frequency_mhz, building_class, elevation_deg, probability, a_db, b_db):
    expected = 10 * np.log10(10 ** (a_db / 10) + 10 ** (b_db / 10) + 0.501)
    loss_db = entry_loss_db(frequency_mhz, building_class, elevation_deg, probability)
    assert loss_db == pytest.approx(expected, abs=0.01)


def test_a_steep_path_loses_more():
    mast = Transmitter("a", 0, 0, 31.5, 1000)
    x, y = np.array([30.0, 30_000.0]), np.zeros(2)
    angle_deg = elevation_deg(Environment(), mast, x, y, 1.5)
    loss_db, spread_db = entry_loss(mast.frequency_mhz, "traditional", angle_deg)
    np.testing.assert_allclose(loss_db, [22.4, 14.3], atol=0.05)
    np.testing.assert_allclose(spread_db, [9.26, 7.75], atol=0.02)
