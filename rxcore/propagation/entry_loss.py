"""Building entry loss, after Recommendation ITU-R P.2109-2, annex 1, section 3, and with depth."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats
from rxcore.radio.transmitter import Transmitter

# The coefficients r, s, t, u, v, w, x, y and z of table 1. `efficient` is thermally efficient.
BUILDING_CLASSES = {
    "traditional": (12.64, 3.72, 0.96, 9.6, 2.0, 9.1, -3.0, 4.5, -2.0),
    "efficient": (28.19, -3.0, 8.48, 13.5, 3.8, 27.8, -2.9, 9.4, -2.1),
}
_LOSS_PER_DEGREE_DB = 0.212  # The recommendation's correction for elevation, L_e.
_FLOOR_DB = -3.0  # Its constant C.
_ELEVATIONS_DEG = np.arange(91.0)

# 3GPP TR 38.901, table 7.4.3-2: PL_in = 0.5 d_2D-in.
INDOOR_DB_PER_M = 0.5
# There d_2D-in is the lesser of two uniform draws from 0 to 25 m. This is its median, 7.3 m.
_TYPICAL_DEPTH_M = 25 * (1 - 0.5**0.5)


def entry_loss_db(
    frequency_mhz: float, building_class: str, elevation_deg: ArrayLike, probability: float = 0.5
) -> Floats:
    """Return the loss that is not exceeded with a probability, for a path's angle at the facade.

        L = 10 log(10^(A / 10) + 10^(B / 10) + 10^(C / 10))        (equation 1)

    A and B are that quantile of two normal distributions, whose parameters depend on frequency.
    """
    r, s, t, u, v, w, x, y, z = BUILDING_CLASSES[building_class]
    log_ghz, deviate = np.log10(frequency_mhz / 1000), NormalDist().inv_cdf(probability)
    median_db = r + s * log_ghz + t * log_ghz**2 + _LOSS_PER_DEGREE_DB * np.abs(elevation_deg)
    a_db = median_db + deviate * (u + v * log_ghz)
    b_db = w + x * log_ghz + deviate * (y + z * log_ghz)
    return 10 * np.log10(10 ** (a_db / 10) + 10 ** (b_db / 10) + 10 ** (_FLOOR_DB / 10))


def elevation_deg(
    environment: Environment, transmitter: Transmitter, x: Floats, y: Floats, rx_height_m: float
) -> Floats:
    """Return the absolute elevation angle of the straight path from a transmitter to points."""
    mast_m = environment.ground_m(transmitter.x, transmitter.y) + transmitter.height_m
    rise_m = np.abs(mast_m - environment.ground_m(x, y) - rx_height_m)
    return np.degrees(np.arctan2(rise_m, np.hypot(x - transmitter.x, y - transmitter.y)))


def entry_loss(frequency_mhz: float, building_class: str, angle_deg: Any) -> tuple[Floats, Floats]:
    """Return the median loss at angles of elevation, and half its central 68 % range."""
    low, median, high = (
        entry_loss_db(frequency_mhz, building_class, _ELEVATIONS_DEG, probability)
        for probability in map(NormalDist().cdf, (-1, 0, 1))
    )
    return (
        np.interp(angle_deg, _ELEVATIONS_DEG, median),
        np.interp(angle_deg, _ELEVATIONS_DEG, (high - low) / 2),
    )


def depth_loss_db(depth_m: Floats) -> Floats:
    """Return the loss at a distance from the outer wall, on top of the median entry loss.

    That median is of receivers throughout buildings, so it already holds a typical depth.
    """
    return INDOOR_DB_PER_M * np.maximum(depth_m - _TYPICAL_DEPTH_M, 0)
