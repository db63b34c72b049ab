"""The line-of-sight range: a curve through two-ray attenuations that joins the diffraction line."""

from __future__ import annotations

import math

from rxcore.propagation.itm.diffraction import Horizons, Line, at_db, height_deviation_m
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.terrain import Geometry
from rxcore.runtime.elementary import log10
from rxcore.runtime.kernels import inlined


@inlined
def line_of_sight_db(link: Link, geometry: Geometry, horizons: Horizons, line: Line) -> float:
    """Return the attenuation a + k1 d + k2 ln d, with k1 and k2 not negative (ERL 79, eq. 3.19).

    The curve meets the diffraction line at the smooth earth's horizon, and passes as near as it can
    to the attenuations at two shorter distances (eqs 3.16, 3.20 and 3.21).
    """
    far_m, far_db = horizons.smooth_m, at_db(line, horizons.smooth_m)
    near_m = 0.04 * link.frequency_mhz * geometry.tx.effective_m * geometry.rx.effective_m
    if line.intercept_db >= 0:
        near_m = min(near_m, horizons.actual_m / 2)
        middle_m = near_m + (horizons.actual_m - near_m) / 4
    else:
        middle_m = max(-line.intercept_db / line.db_per_m, horizons.actual_m / 4)
    middle_db = _blended_db(link, geometry, horizons, line, middle_m)
    per_m, per_log = max(far_db - middle_db, 0.0) / (far_m - middle_m), 0.0
    if near_m < middle_m:
        near_db = _blended_db(link, geometry, horizons, line, near_m)
        share, far_log = (middle_m - near_m) / (far_m - near_m), math.log(far_m / near_m)
        bow_db = middle_db - near_db - share * (far_db - near_db)
        per_log = max(bow_db / (math.log(middle_m / near_m) - share * far_log), 0.0)
        if line.intercept_db > 0 or per_log > 0:
            per_m = (far_db - near_db - per_log * far_log) / (far_m - near_m)
            if per_m < 0:
                per_m, per_log = 0.0, max(far_db - near_db, 0.0) / far_log
    if per_m == 0 and per_log == 0:
        per_m = line.db_per_m
    length_m = geometry.length_m
    return far_db + per_m * (length_m - far_m) + per_log * math.log(length_m / far_m)


@inlined
def _blended_db(
    link: Link, geometry: Geometry, horizons: Horizons, line: Line, distance_m: float
) -> float:
    """Return the two rays' attenuation, which gives way to the diffraction line on rough ground."""
    share = 1 / (1 + link.frequency_mhz * geometry.irregularity_m / max(horizons.smooth_m, 10e3))
    return share * _two_rays_db(link, geometry, distance_m) + (1 - share) * at_db(line, distance_m)


@inlined
def _two_rays_db(link: Link, geometry: Geometry, distance_m: float) -> float:
    """Return the attenuation of the direct and the reflected ray (Algorithm, eqs 4.46 to 4.50)."""
    tx_m, rx_m = geometry.tx.effective_m, geometry.rx.effective_m
    grazing = (tx_m + rx_m) / math.sqrt(distance_m**2 + (tx_m + rx_m) ** 2)
    roughness = link.wavenumber * height_deviation_m(geometry.irregularity_m, distance_m) * grazing
    below = grazing + link.impedance
    reflection = (grazing - link.impedance) * below.conjugate()
    reflection *= math.exp(-min(roughness, 10.0)) / _power(below)
    if _power(reflection) < max(grazing, 0.25):
        reflection *= math.sqrt(grazing / _power(reflection))
    phase_rad = 2 * link.wavenumber * tx_m * rx_m / distance_m
    if phase_rad > math.pi / 2:  # It never reaches pi, so the lobes near the mast are smoothed out.
        phase_rad = math.pi - (math.pi / 2) ** 2 / phase_rad
    return -10 * log10(_power(reflection + complex(math.cos(phase_rad), -math.sin(phase_rad))))


@inlined
def _power(amplitude: complex) -> float:
    return amplitude.real**2 + amplitude.imag**2
