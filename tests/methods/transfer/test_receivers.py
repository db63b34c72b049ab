"""The receivers' formulas against simulated packets."""

import numpy as np
import pytest

from rxcore.methods.transfer.receivers import Clipping, NoiseFloor, Sensitivity


def logged(receiver, mean_dbm, std_db):
    rng = np.random.default_rng(0)
    level_dbm, limit_dbm = rng.normal(mean_dbm, std_db, 400_000), rng.normal(*receiver, 400_000)
    if isinstance(receiver, Sensitivity):
        return level_dbm[level_dbm > limit_dbm]
    return 10 * np.log10(10 ** (level_dbm / 10) + 10 ** (limit_dbm / 10))


@pytest.mark.parametrize("kind", [NoiseFloor, Sensitivity])
@pytest.mark.parametrize("mean_dbm", [-132.0, -120.0, -110.0, -80.0])
def test_the_density_and_the_moments_are_those_of_simulated_readings(kind, mean_dbm):
    receiver, edges = kind(-120.0, 1.5), np.arange(-170, -40, 1.0)
    sample = logged(receiver, mean_dbm, 7)
    density = np.exp(receiver.log_density(edges[1:] - 0.5, mean_dbm, 7))
    assert density.sum() == pytest.approx(1, abs=0.02)
    assert abs(density - np.histogram(sample, edges, density=True)[0]).sum() < 0.08
    moments = receiver.logged(np.array([mean_dbm]), np.array([7.0]))
    assert np.ravel(moments) == pytest.approx([sample.mean(), sample.std()], abs=0.12)


@pytest.mark.parametrize("mean_dbm", [-130.0, -120.0, -100.0])
def test_the_moments_of_clipped_readings_are_those_of_simulated_ones(mean_dbm):
    sample = np.random.default_rng(0).normal(mean_dbm, 7, 400_000).clip(-120)
    moments = Clipping(-120.0).logged(np.array([mean_dbm]), np.array([7.0]))
    assert np.ravel(moments) == pytest.approx([sample.mean(), sample.std()], abs=0.1)


def test_a_packet_from_far_below_the_sensitivity_is_logged_near_it():
    mean_dbm, std_db = Sensitivity(-120.0, 1.0).logged(np.array([-400.0]), np.array([10.0]))
    assert -125 < mean_dbm[0] < -119 and 0 < std_db[0] < 2
