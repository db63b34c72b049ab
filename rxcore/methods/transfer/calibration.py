"""Posterior summaries of the antenna and the receiver, and their check against the site table."""

from __future__ import annotations

import numpy as np

from rxcore.methods.transfer.posterior import Posterior
from rxcore.radio.antenna import wrap_deg
from rxcore.runtime.events import warn

# The posterior probability at which a sector, a noise floor or a wrong entry is reported.
_MIN_PROBABILITY = 0.9
# Twice the prior errors of a stated azimuth and tilt, so that ordinary errors give no warning.
_AZIMUTH_TOLERANCE_DEG, _DOWNTILT_TOLERANCE_DEG = 20.0, 4.0
# A floor is reported only if readings below it change by less than this many dB per dB of power.
_FLOOR_SLOPE = 0.25


def calibration(posterior: Posterior) -> dict[str, float]:
    """Return posterior estimates. `offset_db` is the median of measured less expected power."""
    particles, training = posterior.particles, posterior.training
    transmitter = particles.transmitter
    expected_db = training.links.gain_db + particles.antenna_db(training.links).mean(axis=0)
    expected_db += transmitter.antenna.peak_dbi + (transmitter.power_dbm or 0.0)
    found = {
        "offset_db": np.median(training.rx_dbm - expected_db),
        "trust": particles.trust.mean(),
    }
    if particles.is_sector.mean() >= _MIN_PROBABILITY:
        turn_deg = _circular_mean_turn_deg(posterior)
        found["azimuth_deg"] = ((transmitter.azimuth_deg or 0.0) + turn_deg) % 360
        found["azimuth_std_deg"] = np.sqrt(np.mean(wrap_deg(particles.turn_deg - turn_deg) ** 2))
        found["downtilt_deg"] = particles.downtilt_deg.mean()
        found["downtilt_std_deg"] = particles.downtilt_deg.std()
        if not transmitter.has_pattern:
            found["beamwidth_deg"] = np.median(particles.beamwidth_deg)
    if np.mean(particles.floor_slope < _FLOOR_SLOPE) >= _MIN_PROBABILITY:
        found["noise_floor_dbm"] = particles.floor_dbm.mean()
    return {name: float(value) for name, value in found.items()}


def check_site_table(posterior: Posterior) -> None:
    """Warn where the readings contradict a stated azimuth or tilt."""
    particles = posterior.particles
    transmitter = particles.transmitter
    name, azimuth_deg, tilt_deg = (
        transmitter.tx_id,
        transmitter.azimuth_deg,
        transmitter.downtilt_deg,
    )
    remedy = "The map follows the readings. Check the site table."
    if (
        azimuth_deg is not None
        and np.mean(abs(wrap_deg(particles.turn_deg)) > _AZIMUTH_TOLERANCE_DEG) >= _MIN_PROBABILITY
    ):
        turn_deg = _circular_mean_turn_deg(posterior)
        warn(
            f"Sector {name} points {abs(turn_deg):.0f} degrees from its stated azimuth: the "
            f"readings fit {(azimuth_deg + turn_deg) % 360:.0f}, not {azimuth_deg:g}. {remedy}"
        )
    if (
        tilt_deg is not None
        and np.mean(abs(particles.downtilt_deg - tilt_deg) > _DOWNTILT_TOLERANCE_DEG)
        >= _MIN_PROBABILITY
    ):
        warn(
            f"The readings of {name} fit a downtilt of {particles.downtilt_deg.mean():.0f} "
            f"degrees, not {tilt_deg:g}. {remedy}"
        )


def _circular_mean_turn_deg(posterior: Posterior) -> float:
    return float(np.angle(np.exp(1j * np.radians(posterior.particles.turn_deg)).mean(), deg=True))
