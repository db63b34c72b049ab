"""The chance that a reading reaches a threshold."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtr

from rxcore.geometry.grid import Floats

_LEAST_STD_DB = 1e-6


def probability_above(rx_dbm: Floats, std_db: Floats, threshold_dbm: float) -> Floats:
    """Take a new reading as normal in dB. The result is NaN where `std_db` is."""
    return ndtr((rx_dbm - threshold_dbm) / np.maximum(std_db, _LEAST_STD_DB))
