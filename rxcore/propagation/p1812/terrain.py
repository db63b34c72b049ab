"""The analysis of a path's bare ground (Attachment 1): horizons, and smooth-earth surfaces."""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.geometry.grid import Floats
from rxcore.propagation.profiles.bullington import Edge, departure_slope
from rxcore.propagation.profiles.profile import Path, Profile, mean_and_moment
from rxcore.propagation.profiles.skyline import Skyline
from rxcore.runtime.kernels import inlined


class Terminal(NamedTuple):
    """One end of a path.

    Its antenna stands `height_m` above the sea, `diffraction_height_m` above the smooth earth of
    the diffraction model, and `ducting_height_m` above that of the ducting model.
    """

    horizon_km: float
    horizon_mrad: float
    height_m: float
    diffraction_height_m: float
    ducting_height_m: float


class Geometry(NamedTuple):
    """`angle_mrad` lies between the horizon rays, and `roughness_m` between the horizons."""

    length_km: float
    angle_mrad: float
    roughness_m: float
    tx: Terminal
    rx: Terminal


@inlined
def analyse(
    profile: Profile, moments: Floats, skyline: Skyline, path: Path, edge: Edge
) -> Geometry:
    """Describe a path, given the equivalent edge of its bare ground at the median earth radius."""
    length_m, tx_ground_m = path.length_m, profile.ground_m[0]
    mean_m, moment = mean_and_moment(profile, moments, path, 0, path.last + 1)
    tx_fit_m, rx_fit_m = mean_m - 6 * moment / length_m**2, mean_m + 6 * moment / length_m**2
    tx_smooth_m = min(tx_fit_m, tx_ground_m)  # Eq. 90, after the fit of eqs 85 and 86.
    rx_smooth_m = min(rx_fit_m, path.rx_ground_m)
    tx_lower_m, rx_lower_m, roughness_m = _between_horizons(
        profile, skyline, path, edge, tx_smooth_m, rx_smooth_m
    )
    # Eqs 76 to 81. On a free path each antenna's "horizon" is the other, at the edge's distance.
    level_slope = (path.tx_m - path.rx_m) / length_m - length_m / (2 * skyline.radius_m)
    tx = Terminal(
        profile.distance_m[edge.tx_sample] / 1000,
        1000 * math.atan(departure_slope(skyline, path, edge)),
        path.tx_m,
        path.tx_m - min(tx_fit_m - tx_lower_m, tx_ground_m),  # Eqs 89 and 37.
        path.tx_m - tx_smooth_m,  # Eq. 92.
    )
    rx = Terminal(
        (length_m - profile.distance_m[edge.rx_sample]) / 1000,
        1000 * math.atan(level_slope + edge.rx_slope),
        path.rx_m,
        path.rx_m - min(rx_fit_m - rx_lower_m, path.rx_ground_m),
        path.rx_m - rx_smooth_m,
    )
    angle_mrad = 1000 * length_m / skyline.radius_m + tx.horizon_mrad + rx.horizon_mrad  # Eq. 82.
    return Geometry(length_m / 1000, angle_mrad, roughness_m, tx, rx)


@inlined
def _between_horizons(
    profile: Profile,
    skyline: Skyline,
    path: Path,
    edge: Edge,
    tx_smooth_m: float,
    rx_smooth_m: float,
) -> tuple[float, float, float]:
    """Return how far an obstacle lowers each end of the smooth earth, and the roughness.

    Eqs 87, 88 and 93 take maxima over a flat earth. Its hull is part of the curved earth's, so
    they are all found on the string between the two horizons.
    """
    ray_slope = (path.rx_m - path.tx_m) / path.length_m
    smooth_slope = (rx_smooth_m - tx_smooth_m) / path.length_m
    obstacle_m = tx_slope = rx_slope = 0.0
    roughness_m, sample = -math.inf, edge.rx_sample
    while True:
        distance_m, ground_m = profile.distance_m[sample], profile.ground_m[sample]
        roughness_m = max(roughness_m, ground_m - tx_smooth_m - smooth_slope * distance_m)
        above_m = ground_m - path.tx_m - ray_slope * distance_m
        if above_m > 0:
            obstacle_m = max(obstacle_m, above_m)
            tx_slope = max(tx_slope, above_m / distance_m)
            rx_slope = max(rx_slope, above_m / (path.length_m - distance_m))
        if sample <= edge.tx_sample:
            break
        sample = max(skyline.samples[sample].skip, edge.tx_sample)
    tx_share = tx_slope / (tx_slope + rx_slope) if obstacle_m > 0 else 0.0
    return obstacle_m * tx_share, obstacle_m * (1 - tx_share), roughness_m
