"""Beyond the horizon: the diffraction line, until scatter in the troposphere is stronger."""

from __future__ import annotations

import math

from rxcore.propagation.itm.diffraction import Horizons, Line, at_db, line_through
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.terrain import Geometry
from rxcore.runtime.elementary import log10
from rxcore.runtime.kernels import inlined

# The terms in r^-4 and r^-2 of the frequency gain, at efficiencies 1 to 5 (Algorithm, eq. 6.13).
_GAIN_TERMS = (25.0, 24.0), (80.0, 45.0), (177.0, 68.0), (395.0, 80.0), (705.0, 105.0)
# A frequency gain above this is not trusted, and the farther distance's is used for both.
_MOST_GAIN_DB = 15.0


@inlined
def beyond_horizon_db(link: Link, geometry: Geometry, horizons: Horizons, line: Line) -> float:
    """Return the attenuation. Scatter is a line through 200 and 400 km beyond the horizons."""
    length_m = geometry.length_m
    earliest_m = max(horizons.smooth_m, horizons.actual_m + 1.088 * horizons.scale_m * link.log_mhz)
    if length_m <= earliest_m:
        return at_db(line, length_m)
    near_m, far_m = horizons.actual_m + 200e3, horizons.actual_m + 400e3
    near_gain_db = far_gain_db = _frequency_gain_db(link, geometry, far_m)
    if not far_gain_db > _MOST_GAIN_DB:
        near_gain_db = _frequency_gain_db(link, geometry, near_m)
    if math.isnan(near_gain_db):
        return at_db(line, length_m)
    if near_gain_db > _MOST_GAIN_DB:
        near_gain_db = far_gain_db
    near_db = near_gain_db + _scatter_db(link, geometry, horizons, near_m)
    far_db = far_gain_db + _scatter_db(link, geometry, horizons, far_m)
    scatter = line_through(near_m, near_db, far_m, far_db)
    crossing_m = (scatter.intercept_db - line.intercept_db) / (line.db_per_m - scatter.db_per_m)
    onset_m = min(max(crossing_m, earliest_m), length_m)
    return at_db(line, onset_m) + scatter.db_per_m * (length_m - onset_m)


@inlined
def _scatter_db(link: Link, geometry: Geometry, horizons: Horizons, distance_m: float) -> float:
    """Return the attenuation without the frequency gain (Algorithm, eqs 4.63, 6.8 and 6.9)."""
    angle_rad = horizons.angle_rad + distance_m / geometry.radius_m
    product_m = angle_rad * distance_m
    if product_m <= 10e3:
        loss_db = 133.4 + 0.332e-3 * product_m - 10 * log10(product_m)
    elif product_m <= 70e3:
        loss_db = 104.6 + 0.212e-3 * product_m - 2.5 * log10(product_m)
    else:
        loss_db = 71.8 + 0.157e-3 * product_m + 5 * log10(product_m)
    loss_db -= 0.1 * (geometry.refractivity - 301) * math.exp(-product_m / 40e3)
    return loss_db + 10 * log10(link.frequency_mhz * angle_rad**4)


@inlined
def _frequency_gain_db(link: Link, geometry: Geometry, distance_m: float) -> float:
    """Return H0, the loss of antennas that are few wavelengths high (TN 101, eqs 9.3 to 9.5).

    It is NaN if both are so low that scatter is undefined.
    """
    tx, rx = geometry.tx, geometry.rx
    longer, shorter = (tx, rx) if tx.horizon_m >= rx.horizon_m else (rx, tx)
    angle_rad = tx.horizon_rad + rx.horizon_rad + distance_m / geometry.radius_m
    r1 = 2 * link.wavenumber * angle_rad * longer.effective_m
    r2 = 2 * link.wavenumber * angle_rad * shorter.effective_m
    if max(r1, r2) < 0.2:
        return math.nan
    offset_m = longer.horizon_m - shorter.horizon_m
    asymmetry = (distance_m - offset_m) / (distance_m + offset_m)
    crossing_m = (distance_m**2 - offset_m**2) * angle_rad / (4 * distance_m)
    efficiency = _scattering_efficiency(geometry.refractivity, crossing_m)
    mean_db = (_terminal_gain_db(r1, efficiency) + _terminal_gain_db(r2, efficiency)) / 2
    skew = log10(max(asymmetry, 0.1)) * log10(min(max(r2 / (r1 * asymmetry), 0.1), 10.0))
    gain_db = max(mean_db + min(6 * (0.6 - log10(max(efficiency, 1.0))) * skew, mean_db), 0.0)
    if efficiency >= 1:
        return gain_db
    root_2 = math.sqrt(2)
    limit = ((1 + root_2 / r1) * (1 + root_2 / r2)) ** 2 * (r1 + r2) / (r1 + r2 + 2 * root_2)
    return efficiency * gain_db + (1 - efficiency) * 10 * log10(limit)


@inlined
def _scattering_efficiency(refractivity: float, crossing_m: float) -> float:
    """Return eta, given how high the horizon rays cross (Algorithm, eq. 4.67)."""
    air = 0.031 - 2.32e-3 * refractivity + 5.67e-6 * refractivity**2
    return crossing_m / 1755.6 * (1 + air * math.exp(-(min(crossing_m / 8e3, 1.7) ** 6)))


@inlined
def _terminal_gain_db(r: float, efficiency: float) -> float:
    """Interpolate between the curves of `_GAIN_TERMS`."""
    position = min(max(efficiency, 1.0), 5.0) - 1
    curve = min(int(position), 3)
    (a, b), (next_a, next_b) = _GAIN_TERMS[curve], _GAIN_TERMS[curve + 1]
    below_db = 10 * log10(1 + a / r**4 + b / r**2)
    above_db = 10 * log10(1 + next_a / r**4 + next_b / r**2)
    return below_db + (position - curve) * (above_db - below_db)
