"""What a fit tells its user: what spoilt the log, and where the site table seems wrong."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer.antennas import BORESIGHT, DOWNTILT
from rxcore.methods.transfer.network_fit import AntennaFit, NetworkFit
from rxcore.methods.transfer.receivers import LOST_PACKETS, NOISE_FLOOR, SERVING_CELL
from rxcore.radio.antenna import wrap_deg
from rxcore.runtime.events import note, warn

_FINDINGS = {
    LOST_PACKETS: "lost its packets below about {:.0f} dBm",
    NOISE_FLOOR: "flattens out at a noise floor of about {:.0f} dBm",
    SERVING_CELL: "holds a cell only where it serves",
}
_NAMED = 5  # So many transmitters are named in a note.
_COMPASS = "north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"
# The strongest readings are tried as the mast's position, at this height above them.
_CANDIDATES, _HEIGHT_M = 12, 30.0
# A mast there must leave at most this share of the squared error, with a fall of at least so many
# dB a decade and in all. A lobe or a clear street makes a peak too, but a lower and one-sided one.
_MAX_ERROR_SHARE, _MIN_SLOPE_DB, _MIN_FALL_DB = 0.6, 18.0, 12.0
_MIN_EVIDENCE = 15.0  # The log likelihood ratio, which few readings reach only with a close fit.
_MIN_OCTANTS, _MIN_READINGS, _MIN_APART_M = 6, 20, 150.0


def peak_of(x: Floats, y: Floats, rx_dbm: Floats, error_db: Floats) -> tuple[float, float] | None:
    """Return a place from which the readings fall off far better than the fit explains them."""
    if len(x) < _MIN_READINGS:
        return None
    strongest = np.argsort(-rx_dbm)[:_CANDIDATES]
    counts = np.arange(1, _CANDIDATES + 1)
    places = (x + 1j * y)[strongest]
    places = np.r_[places, places.cumsum() / counts]
    away = x + 1j * y - places[:, None]
    decades = np.log10(np.hypot(abs(away), _HEIGHT_M))
    centred = decades - decades.mean(axis=1, keepdims=True)
    slopes_db = centred @ rx_dbm / (np.square(centred).sum(axis=1) + 1e-9)
    errors_db2 = (rx_dbm - slopes_db[:, None] * centred).var(axis=1)
    best = errors_db2.argmin()
    is_peak = (
        errors_db2[best]
        < min(_MAX_ERROR_SHARE, np.exp(-2 * _MIN_EVIDENCE / len(x))) * error_db.var()
        and -slopes_db[best] > _MIN_SLOPE_DB
        and slopes_db[best] * centred[best].min() > _MIN_FALL_DB
        and len(np.unique(np.angle(away[best], deg=True) // 45)) >= _MIN_OCTANTS
    )
    return (places[best].real, places[best].imag) if is_peak else None


def report(network: NetworkFit) -> None:
    """Give the notes and the warnings of a fit."""
    spoilt = defaultdict(list)
    for fit in network.fits:
        name = fit.transmitter.tx_id
        if fit.outliers:
            note(f"{name}: left out the readings at {fit.outliers} places as outliers.")
        for limit in fit.limits:
            spoilt[limit].append((name, fit.limit.level_dbm if fit.limit else 0))
        _check_site_table(fit)
    for limit, found in spoilt.items():
        names, levels_dbm = zip(*found, strict=True)
        more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
        note(
            f"The log of {', '.join(names[:_NAMED])}{more} "
            f"{_FINDINGS[limit].format(np.median(levels_dbm))}. "
            "The map shows the true level, which may lie below what was logged."
        )


def _check_site_table(fit: AntennaFit) -> None:
    mast, found = fit.transmitter, fit.antennas.summary()
    if fit.peak:
        east_m, north_m = fit.peak[0] - mast.x, fit.peak[1] - mast.y
        if (apart_m := math.hypot(east_m, north_m)) > _MIN_APART_M:
            way = _COMPASS[round(math.degrees(math.atan2(east_m, north_m)) / 45) % 8]
            warn(
                f"The readings of {mast.tx_id} peak about {round(apart_m, -1):,.0f} m {way} of its "
                "stated position, and fall off from there. Check the position, and that the "
                "readings are this transmitter's: away from them the map is wrong."
            )
            return
    remedy = "The map follows the readings. Check the site table."
    if mast.azimuth_deg is not None and fit.antennas.contradicts(BORESIGHT):
        turn_deg = abs(wrap_deg(found["azimuth_deg"] - mast.azimuth_deg))
        warn(
            f"Sector {mast.tx_id} points {turn_deg:.0f} degrees from its stated azimuth: the "
            f"readings fit {found['azimuth_deg']:.0f}, not {mast.azimuth_deg:g}. {remedy}"
        )
    if fit.antennas.contradicts(DOWNTILT):
        warn(
            f"The readings of {mast.tx_id} fit a downtilt of {found['downtilt_deg']:.0f} degrees, "
            f"not {mast.downtilt_deg:g}. {remedy}"
        )
