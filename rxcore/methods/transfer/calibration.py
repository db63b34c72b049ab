"""What a fit says of the site table."""

from __future__ import annotations

import numpy as np

from rxcore.methods.transfer.posterior import Posterior
from rxcore.radio.antenna import wrap_deg
from rxcore.runtime.events import warn

# The table is questioned if this share of the hypotheses is off by more than these.
_SURE = 0.9
_AZIMUTH_DEG, _DOWNTILT_DEG = 20.0, 4.0
# Readings that follow power at less than this slope have met a noise floor.
_FLOOR_SLOPE = 0.25


def calibration(posterior: Posterior) -> dict[str, float]:
    """Return the fitted values. `offset_db` is the readings' level over the stated power's."""
    hypotheses, evidence = posterior.hypotheses, posterior.evidence
    transmitter = hypotheses.transmitter
    expected_db = evidence.links.gain_db + hypotheses.antenna_db(evidence.links).mean(axis=0)
    expected_db += transmitter.antenna.peak_dbi + (transmitter.power_dbm or 0.0)
    found = {
        "offset_db": np.median(evidence.rx_dbm - expected_db),
        "trust": hypotheses.trust.mean(),
    }
    if hypotheses.is_sector.mean() >= _SURE:
        turn_deg = _mean_turn_deg(posterior)
        found["azimuth_deg"] = ((transmitter.azimuth_deg or 0.0) + turn_deg) % 360
        found["azimuth_std_deg"] = np.sqrt(np.mean(wrap_deg(hypotheses.turn_deg - turn_deg) ** 2))
        found["downtilt_deg"] = hypotheses.downtilt_deg.mean()
        found["downtilt_std_deg"] = hypotheses.downtilt_deg.std()
        if not transmitter.has_pattern:
            found["beamwidth_deg"] = np.median(hypotheses.beamwidth_deg)
    if np.mean(hypotheses.floor_slope < _FLOOR_SLOPE) >= _SURE:
        found["noise_floor_dbm"] = hypotheses.floor_dbm.mean()
    return {name: float(value) for name, value in found.items()}


def question_site_table(posterior: Posterior) -> None:
    """Warn where the readings contradict a stated azimuth or tilt."""
    hypotheses = posterior.hypotheses
    transmitter = hypotheses.transmitter
    name, azimuth_deg, tilt_deg = (
        transmitter.tx_id,
        transmitter.azimuth_deg,
        transmitter.downtilt_deg,
    )
    remedy = "The map follows the readings. Check the site table."
    if (
        azimuth_deg is not None
        and np.mean(abs(wrap_deg(hypotheses.turn_deg)) > _AZIMUTH_DEG) >= _SURE
    ):
        turn_deg = _mean_turn_deg(posterior)
        warn(
            f"Sector {name} points {abs(turn_deg):.0f} degrees from its stated azimuth: the "
            f"readings fit {(azimuth_deg + turn_deg) % 360:.0f}, not {azimuth_deg:g}. {remedy}"
        )
    if (
        tilt_deg is not None
        and np.mean(abs(hypotheses.downtilt_deg - tilt_deg) > _DOWNTILT_DEG) >= _SURE
    ):
        warn(
            f"The readings of {name} fit a downtilt of {hypotheses.downtilt_deg.mean():.0f} "
            f"degrees, not {tilt_deg:g}. {remedy}"
        )


def _mean_turn_deg(posterior: Posterior) -> float:
    return float(np.angle(np.exp(1j * np.radians(posterior.hypotheses.turn_deg)).mean(), deg=True))
