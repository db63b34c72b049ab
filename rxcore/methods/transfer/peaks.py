"""Finding where a transmitter's readings peak, if that is not at its mast."""

from __future__ import annotations

from typing import Any

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.radio.transmitter import Transmitter

_MIN_READINGS = 20
# The strongest readings, and their running means, are tried as the mast's position.
_CANDIDATES = 12
# The level is flat within about this distance of a mast. Its vertical pattern may widen that.
_FLAT_M, _WIDER_FLAT_M = 30.0, (30.0, 100.0, 300.0, 1000.0)
# A mast at the peak must leave at most these shares of the squared error: of the same law about the
# stated position, and of the fitted trend. Few readings must fit better, for this log likelihood.
_SHARE_OF_LAW, _SHARE_OF_TREND, _MIN_EVIDENCE = 0.8, 1.0, 12.0
# The level must fall from it by so many dB a decade, and in all. A lobe or a clear street makes a
# peak too, but a lower one.
_MIN_SLOPE_DB, _MIN_FALL_DB = 18.0, 14.0


def peak_of(
    mast: Transmitter, places: Any, rx_dbm: Floats, trend_dbm: Floats
) -> tuple[float, float] | None:
    """Return a position from which the readings fall off far better. `places` are x + iy."""
    if len(places) < _MIN_READINGS:
        return None
    strongest = places[np.argsort(-rx_dbm)[:_CANDIDATES]]
    candidates = np.r_[strongest, strongest.cumsum() / np.arange(1, _CANDIDATES + 1)]
    laws = [(*_law(places - each, rx_dbm, _FLAT_M), each) for each in candidates]
    error_db2, slope_db, fall_db, peak = min(laws, key=lambda law: law[0])
    away = places - complex(mast.x, mast.y)
    stated_db2 = min(_law(away, rx_dbm, flat_m)[0] for flat_m in _WIDER_FLAT_M)
    share = min(_SHARE_OF_LAW, np.exp(-2 * _MIN_EVIDENCE / len(places)))
    fits_better = error_db2 < min(share * stated_db2, _SHARE_OF_TREND * np.var(rx_dbm - trend_dbm))
    is_peak = fits_better and slope_db > _MIN_SLOPE_DB and fall_db > _MIN_FALL_DB
    return (peak.real, peak.imag) if is_peak else None


def _law(away: Any, rx_dbm: Floats, flat_m: float) -> tuple[float, float, float]:
    """Fit a power law and two harmonics of bearing. Return its squared error, slope and fall."""
    range_m = np.hypot(abs(away), flat_m)
    decades, turn = np.log10(range_m), np.exp(1j * np.angle(away))
    lobes = turn.real, turn.imag, (turn**2).real, (turn**2).imag
    design = np.column_stack([np.ones(len(away)), -decades, *lobes])
    coefficients = np.linalg.lstsq(design, rx_dbm, rcond=None)[0]
    error_db2, slope_db = np.var(rx_dbm - design @ coefficients), coefficients[1]
    return error_db2, slope_db, slope_db * (np.median(decades) - decades.min())
