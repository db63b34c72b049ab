"""The delta-Bullington model (section 4.3): a knife edge, and what a smooth sphere adds to it."""

from __future__ import annotations

import math

from rxcore.propagation.p1812.inputs import Link
from rxcore.propagation.p1812.terrain import Geometry
from rxcore.propagation.profiles.bullington import bullington_db, crossing_obstruction
from rxcore.propagation.profiles.profile import Path, Profile, last_before
from rxcore.runtime.elementary import cube_root, log10
from rxcore.runtime.kernels import inlined


@inlined
def diffraction_db(
    link: Link,
    profile: Profile,
    path: Path,
    geometry: Geometry,
    obstruction: float,
    radius_km: float,
    sea_share: float,
) -> float:
    """Return the loss of a path whose equivalent edge on this earth has `obstruction` (eq. 39)."""
    actual_db = bullington_db(obstruction, path.length_m, link.wavelength_m)
    tx_m, rx_m = geometry.tx.diffraction_height_m, geometry.rx.diffraction_height_m
    length_km = geometry.length_km
    # The earth on which the two antennas just see each other (eq. 26, and eq. 22 rearranged).
    grazing_radius_km = 500 * (length_km / (math.sqrt(tx_m) + math.sqrt(rx_m))) ** 2
    if grazing_radius_km >= radius_km:
        sphere_db = _first_term_db(link, length_km, tx_m, rx_m, radius_km, sea_share)
        tx_touch_m = math.sqrt(2000 * radius_km * tx_m)
        rx_touch_m = path.length_m - math.sqrt(2000 * radius_km * rx_m)
    else:
        near_km = _reflection_km(length_km, tx_m, rx_m, radius_km)
        shortfall = 1 - _clearance_share(link, length_km, near_km, tx_m, rx_m, radius_km)
        if shortfall <= 0:
            return actual_db
        grazing_db = _first_term_db(link, length_km, tx_m, rx_m, grazing_radius_km, sea_share)
        sphere_db = shortfall * max(grazing_db, 0.0)  # Eq. 27.
        tx_touch_m = rx_touch_m = 1000 * near_km
    smooth = _smooth_obstruction(profile, path, tx_m, rx_m, radius_km, tx_touch_m, rx_touch_m)
    return actual_db + max(sphere_db - bullington_db(smooth, path.length_m, link.wavelength_m), 0.0)


@inlined
def _reflection_km(length_km: float, tx_m: float, rx_m: float, radius_km: float) -> float:
    """Return the distance to where a smooth earth comes nearest the ray, in phase (eq. 24)."""
    c = (tx_m - rx_m) / (tx_m + rx_m)
    m = 250 * length_km**2 / (radius_km * (tx_m + rx_m))
    root = math.sqrt(3 * m / (m + 1))
    b = 2 / root * math.sin(math.asin(1.5 * c * root / (m + 1)) / 3)
    return length_km * (1 + b) / 2


@inlined
def _clearance_share(
    link: Link, length_km: float, near_km: float, tx_m: float, rx_m: float, radius_km: float
) -> float:
    """Return the clearance there (eq. 23) over that needed for no loss (eq. 25)."""
    far_km = length_km - near_km
    clearance_m = (tx_m * far_km + rx_m * near_km) / length_km - 500 * near_km * far_km / radius_km
    return clearance_m / (17.456 * math.sqrt(near_km * far_km * link.wavelength_m / length_km))


@inlined
def _smooth_obstruction(
    profile: Profile,
    path: Path,
    tx_m: float,
    rx_m: float,
    radius_km: float,
    tx_touch_m: float,
    rx_touch_m: float,
) -> float:
    """Return `Edge.obstruction` for the profile's samples, all at a height of zero.

    Only the samples on either side of where each antenna's ray touches the sphere can form it.
    """
    if not path.last:
        return -math.inf
    length_m = path.length_m
    tx_slope = rx_slope = obstruction = -math.inf
    for touch_m in (tx_touch_m, rx_touch_m):
        before = last_before(profile, touch_m)
        for sample in (before, before + 1):
            near_m = profile.distance_m[min(max(sample, 1), path.last)]
            far_m = length_m - near_m
            ray_m = (tx_m * far_m + rx_m * near_m) / length_m
            above_m = near_m * far_m / (2000 * radius_km) - ray_m
            tx_slope, rx_slope = max(tx_slope, above_m / near_m), max(rx_slope, above_m / far_m)
            obstruction = max(obstruction, above_m / math.sqrt(near_m * far_m))
    return crossing_obstruction(tx_slope, rx_slope) if obstruction > 0 else obstruction


@inlined
def _first_term_db(
    link: Link, length_km: float, tx_m: float, rx_m: float, radius_km: float, sea_share: float
) -> float:
    """Return the first term of the residue series for a sphere of land and sea (eq. 28)."""
    scale, loss_db = 1 / cube_root(radius_km), 0.0
    surfaces = (1 - sea_share, link.land_admittance), (sea_share, link.sea_admittance)
    for share, admittance in surfaces:
        if share > 0:
            k = admittance * scale
            beta = (1 + 1.6 * k**2 + 0.67 * k**4) / (1 + 4.5 * k**2 + 1.53 * k**4)  # Eq. 30.
            distance = 21.88 * beta * link.cube_root_ghz * scale**2 * length_km  # Eq. 31.
            per_m = 0.9575 * beta**2 * link.cube_root_ghz**2 * scale  # Eqs 32 and 35.
            least_db = 2 + 20 * log10(k)
            gain_db = max(_height_gain_db(per_m * tx_m), least_db)
            gain_db += max(_height_gain_db(per_m * rx_m), least_db)
            loss_db -= share * (_distance_gain_db(distance) + gain_db)  # Eq. 36.
    return loss_db


@inlined
def _distance_gain_db(x: float) -> float:
    """Eq. 33."""
    if x >= 1.6:
        return 11 + 10 * log10(x) - 17.6 * x
    return -20 * log10(x) - 5.6488 * x**1.425


@inlined
def _height_gain_db(b: float) -> float:
    """Eq. 34."""
    if b > 2:
        return 17.6 * math.sqrt(b - 1.1) - 5 * log10(b - 1.1) - 8
    return 20 * log10(b + 0.1 * b**3)
