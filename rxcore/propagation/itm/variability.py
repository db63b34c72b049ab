"""From the reference attenuation to a quantile over time, locations and situations.

This is section 5 of the Algorithm.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.propagation.normal import normal_deviate
from rxcore.runtime.kernels import inlined

# The last digit of `mdvar`. Adding 10 drops the variability over locations, and 20 over situations.
_SINGLE_MESSAGE, _ACCIDENTAL, _MOBILE, _BROADCAST = range(4)


class Curve(NamedTuple):
    """A fit to a climate's curve in TN 101 (eqs III.69 and III.70), over effective distance."""

    far_db: float
    peak_db: float
    onset_km: float
    peak_km: float
    width_km: float


class _Climate(NamedTuple):
    """The shift of the median, and the spread over time towards fades and enhancements.

    Each spread has three terms for its dependence on frequency. Beyond `ducting_deviate`, that of
    enhancements grows `ducting_factor` times as fast (Algorithm, table 5.1).
    """

    median: Curve
    fading: Curve
    enhancement: Curve
    ducting_factor: float
    ducting_deviate: float
    fading_terms: tuple[float, float, float] = (1.0, 0.0, 0.0)
    enhancement_terms: tuple[float, float, float] = (1.0, 0.0, 0.0)


_CLIMATES = {
    1: _Climate(  # Equatorial.
        Curve(-9.67, 12.7, 144.9, 190.3, 133.8),
        Curve(2.13, 159.5, 762.2, 123.6, 94.5),
        Curve(2.11, 102.3, 636.9, 134.8, 95.6),
        *(1.224, 1.282),
    ),
    2: _Climate(  # Continental subtropical.
        Curve(-0.62, 9.19, 228.9, 205.2, 143.6),
        Curve(2.66, 7.67, 100.4, 172.5, 136.4),
        Curve(6.87, 15.53, 138.7, 143.7, 98.6),
        *(0.801, 2.161),
        enhancement_terms=(0.93, 0.31, 2.0),
    ),
    3: _Climate(  # Maritime subtropical.
        Curve(1.26, 15.5, 262.6, 185.2, 99.8),
        Curve(6.11, 6.65, 138.2, 242.2, 178.6),
        Curve(10.08, 9.6, 165.3, 225.7, 129.7),
        *(1.38, 1.282),
    ),
    4: _Climate(  # Desert.
        Curve(-9.21, 9.05, 84.1, 101.1, 98.6),
        Curve(1.98, 13.11, 139.1, 132.7, 193.5),
        Curve(3.68, 159.3, 464.4, 93.1, 94.2),
        *(1.0, 20.0),
        enhancement_terms=(0.93, 0.19, 1.79),
    ),
    5: _Climate(  # Continental temperate.
        Curve(-0.62, 9.19, 228.9, 205.2, 143.6),
        Curve(2.68, 7.16, 93.7, 186.8, 133.5),
        Curve(4.75, 8.12, 93.2, 135.9, 113.4),
        *(1.224, 1.282),
        fading_terms=(0.92, 0.25, 1.77),
        enhancement_terms=(0.93, 0.31, 2.0),
    ),
    6: _Climate(  # Maritime temperate, over land.
        Curve(-0.39, 2.86, 141.7, 315.9, 167.4),
        Curve(6.86, 10.38, 187.8, 169.6, 108.9),
        Curve(8.58, 13.97, 216.0, 152.0, 122.7),
        *(1.518, 1.282),
    ),
    7: _Climate(  # Maritime temperate, over sea.
        Curve(3.15, 857.9, 2222.0, 164.8, 116.3),
        Curve(8.51, 169.8, 609.8, 119.9, 106.6),
        Curve(8.43, 8.19, 136.2, 188.5, 122.9),
        *(1.518, 1.282),
    ),
}


class Variability(NamedTuple):
    """A climate's curves on the side of the median that is asked for, and the normal deviates."""

    median: Curve
    time_spread: Curve
    time_scale: float
    mode: int
    over_locations: bool
    over_situations: bool
    time_deviate: float
    location_deviate: float
    situation_deviate: float
    wavenumber: float
    scatter_onset_km: float


def variability_for(
    climate: int,
    mdvar: int,
    time_percent: float,
    location_percent: float,
    situation_percent: float,
    wavenumber: float,
) -> Variability:
    """Choose the curves and deviates. Modes other than broadcast tie some percentages together."""
    curves, (dropped, mode) = _CLIMATES[climate], divmod(int(mdvar), 10)
    situation = normal_deviate(situation_percent / 100)
    time = situation if mode == _SINGLE_MESSAGE else normal_deviate(time_percent / 100)
    own = normal_deviate(location_percent / 100)
    location = {_BROADCAST: own, _MOBILE: time}.get(mode, situation)
    level, peak, sharpness = curves.fading_terms if time < 0 else curves.enhancement_terms
    scale = level + peak / (1 + (sharpness * math.log(0.133 * wavenumber)) ** 2)
    if time > curves.ducting_deviate:
        scale *= curves.ducting_factor + (1 - curves.ducting_factor) * curves.ducting_deviate / time
    return Variability(
        median=curves.median,
        time_spread=curves.fading if time < 0 else curves.enhancement,
        time_scale=scale,
        mode=mode,
        over_locations=dropped in (0, 2),
        over_situations=dropped in (0, 1),
        time_deviate=time,
        location_deviate=location,
        situation_deviate=situation,
        wavenumber=wavenumber,
        scatter_onset_km=(575.7e12 / wavenumber) ** (1 / 3) / 1000,
    )


@inlined
def irregularity_over_m(irregularity_m: float, distance_m: float) -> float:
    """Return the interdecile range of heights that is seen over a distance (ERL 79, eq. 3)."""
    return irregularity_m * (1 - 0.8 * math.exp(-distance_m / 50e3))


@inlined
def quantile_db(
    variability: Variability,
    reference_db: float,
    length_m: float,
    tx_effective_m: float,
    rx_effective_m: float,
    irregularity_m: float,
) -> float:
    """Return the attenuation beyond free space. A gain over free space is compressed (eq. 5.2)."""
    # The horizons on an earth of 9,000 km, and the way on to where scatter takes over (eq. 5.3).
    onset_km = math.sqrt(18 * tx_effective_m) + math.sqrt(18 * rx_effective_m)
    onset_km += variability.scatter_onset_km
    length_km = length_m / 1000
    effective_km = 130 * min(length_km / onset_km, 1.0) + max(length_km - onset_km, 0.0)
    loss_db = reference_db - _curve_db(variability.median, effective_km)
    if variability.time_deviate or variability.location_deviate or variability.situation_deviate:
        roughness = variability.wavenumber * irregularity_over_m(irregularity_m, length_m)
        loss_db -= _deviation_db(variability, effective_km, roughness)
    return loss_db * (29 - loss_db) / (29 - 10 * loss_db) if loss_db < 0 else loss_db


@inlined
def _curve_db(curve: Curve, effective_km: float) -> float:
    peak_db = curve.peak_db / (1 + ((effective_km - curve.peak_km) / curve.width_km) ** 2)
    return (curve.far_db + peak_db) * effective_km**2 / (curve.onset_km**2 + effective_km**2)


@inlined
def _deviation_db(variability: Variability, effective_km: float, roughness: float) -> float:
    """Return how far the quantile's signal lies above the median (eqs 5.9 to 5.11)."""
    time_db = _curve_db(variability.time_spread, effective_km) * variability.time_scale
    location_db = 10 * roughness / (roughness + 13) if variability.over_locations else 0.0
    situation_db = 5 + 3 * math.exp(-effective_km / 100) if variability.over_situations else 0.0
    by_time_db = time_db * variability.time_deviate
    by_location_db = location_db * variability.location_deviate
    situation = variability.situation_deviate
    variance = situation_db**2 + by_time_db**2 / (7.8 + situation**2)
    variance += by_location_db**2 / (24 + situation**2)
    # What a mode does not state as a reliability joins the variance over situations.
    if variability.mode == _SINGLE_MESSAGE:
        reliability_db, variance = 0.0, variance + time_db**2 + location_db**2
    elif variability.mode == _ACCIDENTAL:
        reliability_db, variance = by_time_db, variance + location_db**2
    elif variability.mode == _MOBILE:
        reliability_db = math.sqrt(time_db**2 + location_db**2) * variability.time_deviate
    else:
        reliability_db = by_time_db + by_location_db
    return reliability_db + math.sqrt(variance) * situation
