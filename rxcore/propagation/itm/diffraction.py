"""The diffraction range: a blend of two knife edges and a rounded earth, as a straight line."""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.terrain import Geometry, Terminal
from rxcore.propagation.itm.variability import irregularity_over_m
from rxcore.runtime.elementary import cube_root, log10
from rxcore.runtime.kernels import inlined

_STANDARD_RADIUS_M = 4 / 3 * 6370e3


class Horizons(NamedTuple):
    """The sums of both horizons' distances, on a smooth earth and on this one, and of their angles.

    `scale_m` is the length over which diffraction round the earth sets in.
    """

    smooth_m: float
    actual_m: float
    angle_rad: float
    scale_m: float


class Line(NamedTuple):
    """An attenuation that is linear in distance."""

    intercept_db: float
    db_per_m: float


@inlined
def at_db(line: Line, distance_m: float) -> float:
    """Return a line's attenuation at a distance."""
    return line.intercept_db + line.db_per_m * distance_m


@inlined
def line_through(near_m: float, near_db: float, far_m: float, far_db: float) -> Line:
    """Return the line through two attenuations."""
    db_per_m = (far_db - near_db) / (far_m - near_m)
    return Line(near_db - db_per_m * near_m, db_per_m)


@inlined
def both_horizons(link: Link, geometry: Geometry) -> Horizons:
    """Sum the two terminals' horizons."""
    tx, rx, radius_m = geometry.tx, geometry.rx, geometry.radius_m
    smooth_m = math.sqrt(2 * radius_m * tx.effective_m) + math.sqrt(2 * radius_m * rx.effective_m)
    actual_m = tx.horizon_m + rx.horizon_m
    angle_rad = max(tx.horizon_rad + rx.horizon_rad, -actual_m / radius_m)
    return Horizons(smooth_m, actual_m, angle_rad, cube_root(radius_m**2) / link.cube_root_mhz)


@inlined
def height_deviation_m(irregularity_m: float, distance_m: float) -> float:
    """Return the RMS height of the ground within the first Fresnel zone (ERL 79, eq. 3.6a)."""
    seen_m = irregularity_over_m(irregularity_m, distance_m)
    return 0.78 * seen_m * math.exp(-0.5 * math.sqrt(math.sqrt(seen_m)))


@inlined
def diffraction_line(link: Link, geometry: Geometry, horizons: Horizons) -> Line:
    """Return the line through the attenuations at two distances well beyond the horizons."""
    tx_x, tx_gain_db = _terminal_arc(link, geometry.tx)
    rx_x, rx_gain_db = _terminal_arc(link, geometry.rx)
    heights = link.tx_height_m * link.rx_height_m
    deviation_m = height_deviation_m(geometry.irregularity_m, horizons.smooth_m)
    clutter_db = min(
        5 * log10(1 + 1e-5 * heights * link.frequency_mhz * deviation_m), 15.0
    )  # 3.38c.
    near_m = max(horizons.smooth_m, horizons.actual_m + 5 * horizons.scale_m)
    far_m = near_m + 10 * horizons.scale_m
    arcs = tx_x + rx_x, tx_gain_db + rx_gain_db
    near_db = clutter_db + _diffraction_db(link, geometry, horizons, arcs, near_m)
    far_db = clutter_db + _diffraction_db(link, geometry, horizons, arcs, far_m)
    return line_through(near_m, near_db, far_m, far_db)


@inlined
def _diffraction_db(
    link: Link, geometry: Geometry, horizons: Horizons, arcs: tuple[float, float], distance_m: float
) -> float:
    """Return the attenuation at a distance. `arcs` is the sum of both `_terminal_arc`s."""
    between_m = distance_m - horizons.actual_m
    angle_rad = horizons.angle_rad + distance_m / geometry.radius_m  # Algorithm, eq. 4.12.
    edges_db = _edge_db(link, angle_rad, geometry.tx.horizon_m, between_m)  # TN 101, eq. I.1.
    edges_db += _edge_db(link, angle_rad, geometry.rx.horizon_m, between_m)
    # Vogler's three radii (Algorithm, eq. 4.20). Very near, steep horizons can make x negative.
    x = max(arcs[0] + _arc(link, between_m, between_m / angle_rad)[0], 1.0)
    rounded_db = _distance_term_db(x) - arcs[1] - 20
    return edges_db + _rounded_share(link, geometry, horizons, distance_m) * (rounded_db - edges_db)


@inlined
def _rounded_share(link: Link, geometry: Geometry, horizons: Horizons, distance_m: float) -> float:
    """Return the weight of the rounded earth, which is 1 on smooth ground (ERL 79, eq. 3.23)."""
    effective = geometry.tx.effective_m * geometry.rx.effective_m
    raised = math.sqrt((effective + 10) / (link.tx_height_m * link.rx_height_m + 10))
    shielded = (horizons.angle_rad * geometry.radius_m + horizons.actual_m) / distance_m
    roughness = link.wavenumber * irregularity_over_m(geometry.irregularity_m, distance_m)
    return 25.1 / (25.1 + math.sqrt((raised + shielded) * min(roughness, 6283.2)))


@inlined
def _edge_db(link: Link, angle_rad: float, horizon_m: float, between_m: float) -> float:
    """Return the model's own fit to a knife edge's loss (TN 101, eqs I.7 and III.24)."""
    reduced_m = horizon_m * between_m / (horizon_m + between_m)
    nu_squared = link.wavenumber * angle_rad**2 * reduced_m / (4 * math.pi)
    if nu_squared < 5.76:
        return 6.02 + 9.11 * math.sqrt(nu_squared) - 1.27 * nu_squared
    return 12.953 + 10 * log10(nu_squared)


@inlined
def _arc(link: Link, length_m: float, radius_m: float) -> tuple[float, float]:
    """Return the normalised length x and the admittance K of an arc (Vogler, eqs 2, 6a and 7a)."""
    flatness = cube_root(_STANDARD_RADIUS_M / radius_m)
    k = link.admittance * flatness
    return (1.607 - k) * flatness**2 * link.cube_root_mhz * length_m / 1000, k


@inlined
def _terminal_arc(link: Link, terminal: Terminal) -> tuple[float, float]:
    """Return x for the sphere on which a terminal has its horizon, and its height gain F(x, K)."""
    x, k = _arc(link, terminal.horizon_m, terminal.horizon_m**2 / (2 * terminal.effective_m))
    if x >= 2000:
        return x, _distance_term_db(x)
    low_db = 17.372 * math.log(max(x, 1.0)) - 117
    if x >= 200:
        low_share = 0.0134 * x * math.exp(-0.005 * x)
        return x, low_share * low_db + (1 - low_share) * _distance_term_db(x)
    log_k = math.log(k)
    if k < 1e-5 or -x * log_k**3 > 5495:
        return x, low_db
    return x, 2.5e-5 * x**2 / k + 8.686 * log_k - 15


@inlined
def _distance_term_db(x: float) -> float:
    """Return G(x) (TN 101, eq. 8.4)."""
    return 0.05751 * x - 10 * log10(x)
