"""What the model takes from a profile: the earth's curvature, horizons and effective heights."""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.geometry.grid import Floats
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.profiles.profile import (
    Path,
    Profile,
    last_before,
    mean_and_moment,
    point_of,
)
from rxcore.propagation.profiles.skyline import Skyline, horizons, receiver_rise_m
from rxcore.runtime.kernels import inlined

# A distance this close to a sample counts as that sample's.
_SLACK_M = 1e-3
# Outside these the model has no earth radius. Only paths over 4,800 m can fall below the first.
_REFRACTIVITIES = 150.0, 400.0


class Terminal(NamedTuple):
    """One end of a path: its height over the ground in front, and its horizon's place and angle."""

    effective_m: float
    horizon_m: float
    horizon_rad: float


class Geometry(NamedTuple):
    """All that the reference attenuation needs of a path. `irregularity_m` is delta h."""

    length_m: float
    refractivity: float
    radius_m: float
    irregularity_m: float
    tx: Terminal
    rx: Terminal


@inlined
def atmosphere(link: Link, ground_m: float) -> tuple[float, float]:
    """Return the refractivity at a height, and the earth's radius there (TN 101, 4.3 and 4.4)."""
    refractivity = link.refractivity * math.exp(-ground_m / link.scale_height_m)
    refractivity = min(max(refractivity, _REFRACTIVITIES[0]), _REFRACTIVITIES[1])
    return refractivity, 1 / (157e-9 * (1 - 0.04665 * math.exp(refractivity / 179.3)))


@inlined
def _samples_around(profile: Profile, path: Path, start_m: float, end_m: float) -> tuple[int, int]:
    """Return the last sample up to one distance, and the first from another on."""
    start = last_before(profile, min(start_m + _SLACK_M, path.length_m))
    return start, max(last_before(profile, max(end_m - _SLACK_M, 0.0)), start) + 1


@inlined
def _mean_ground_m(profile: Profile, moments: Floats, path: Path) -> float:
    """Return the mean of the samples, without a tenth of the path at each end."""
    margin_m = (path.last + 1) // 10 * path.length_m / (path.last + 1)
    start, end = _samples_around(profile, path, margin_m, path.length_m - margin_m)
    ends_m = (profile.ground_m[start] + point_of(profile, path, end)[1]) / 2
    mean_m = mean_and_moment(profile, moments, path, start, end)[0]
    return (mean_m * (end - start) + ends_m) / (end - start + 1)


@inlined
def _fitted_ends_m(
    profile: Profile, moments: Floats, path: Path, start_m: float, end_m: float
) -> tuple[float, float]:
    """Return the heights, under both antennas, of the least-squares line through a stretch.

    The model fits the samples with the trapezoidal rule, which the terms in `step_m` reproduce.
    """
    start, end = _samples_around(profile, path, start_m, end_m)
    start_m, (end_m, end_ground_m) = profile.distance_m[start], point_of(profile, path, end)
    mean_m, moment = mean_and_moment(profile, moments, path, start, end)
    span_m, middle_m = end_m - start_m, (start_m + end_m) / 2
    step_m = span_m / (end - start)
    moment += step_m**2 * (end_ground_m - profile.ground_m[start]) / 6
    slope = 12 * moment / (span_m * (span_m**2 + 2 * step_m**2))
    return mean_m - slope * middle_m, mean_m + slope * (path.length_m - middle_m)


@inlined
def foreground_m(
    link: Link, profile: Profile, path: Path, tx_sample: int, rx_sample: int
) -> tuple[float, float]:
    """Return where the ground that counts starts and ends, given the horizons (0 if none).

    That is 15 antenna heights from each antenna, or a tenth of the way to its horizon.
    """
    tx_horizon_m = profile.distance_m[tx_sample] if tx_sample else path.length_m
    rx_horizon_m = path.length_m - profile.distance_m[rx_sample]
    end_m = path.length_m - min(15 * link.rx_height_m, 0.1 * rx_horizon_m)
    return min(15 * link.tx_height_m, 0.1 * tx_horizon_m), end_m


@inlined
def horizons_of(skyline: Skyline, path: Path) -> tuple[int, int]:
    """Return the samples that are a path's horizons, or 0 twice."""
    return horizons(skyline, path.last, path.length_m, receiver_rise_m(skyline, path))


@inlined
def analyse(
    link: Link,
    profile: Profile,
    moments: Floats,
    path: Path,
    tx_sample: int,
    rx_sample: int,
    irregularity_m: float,
) -> Geometry:
    """Describe a path, given its horizons and the irregularity of its terrain."""
    refractivity, radius_m = atmosphere(link, _mean_ground_m(profile, moments, path))
    start_m, end_m = foreground_m(link, profile, path, tx_sample, rx_sample)
    length_m = path.length_m
    if tx_sample:
        tx_horizon_m, rx_edge_m = profile.distance_m[tx_sample], profile.distance_m[rx_sample]
        rx_horizon_m = length_m - rx_edge_m
        tx_fit_m = _fitted_ends_m(profile, moments, path, start_m, 0.9 * tx_horizon_m)[0]
        rx_fit_m = _fitted_ends_m(profile, moments, path, length_m - 0.9 * rx_horizon_m, end_m)[1]
    else:
        tx_fit_m, rx_fit_m = _fitted_ends_m(profile, moments, path, start_m, end_m)
    tx_m = path.tx_m - min(tx_fit_m, profile.ground_m[0])
    rx_m = path.rx_m - min(rx_fit_m, path.rx_ground_m)
    if tx_sample:
        tx = _seen(tx_m, tx_horizon_m, profile.ground_m[tx_sample] - path.tx_m, radius_m)
        rx = _seen(rx_m, rx_horizon_m, profile.ground_m[rx_sample] - path.rx_m, radius_m)
    else:
        tx, rx = _typical(tx_m, irregularity_m, radius_m), _typical(rx_m, irregularity_m, radius_m)
        # The antennas do see each other, so they are raised until their horizons would meet.
        stretch = length_m / (tx.horizon_m + rx.horizon_m)
        if stretch >= 1:
            tx = _typical(tx_m * stretch**2, irregularity_m, radius_m)
            rx = _typical(rx_m * stretch**2, irregularity_m, radius_m)
    return Geometry(length_m, refractivity, radius_m, irregularity_m, tx, rx)


@inlined
def _seen(effective_m: float, horizon_m: float, rise_m: float, radius_m: float) -> Terminal:
    """Return a terminal whose horizon lies `rise_m` above its antenna (TN 101, eq. 6.15)."""
    return Terminal(effective_m, horizon_m, rise_m / horizon_m - horizon_m / (2 * radius_m))


@inlined
def _typical(effective_m: float, irregularity_m: float, radius_m: float) -> Terminal:
    """Return a terminal with the median horizon of such terrain, as the area mode estimates it."""
    smooth_m = math.sqrt(2 * effective_m * radius_m)
    nearer = math.exp(0.07 * math.sqrt(irregularity_m / max(effective_m, 5.0)))
    angle_rad = (0.65 * irregularity_m * (nearer - 1) - 2 * effective_m) / smooth_m
    return Terminal(effective_m, smooth_m / nearer, angle_rad)
