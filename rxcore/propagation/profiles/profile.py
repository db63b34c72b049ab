"""The samples along one radial, which every path from the mast in that direction shares."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.runtime.kernels import inlined

# The radio-climatic zones of ITU-R P.1812.
ZONES = ("inland", "coastal", "sea")
INLAND, COASTAL, SEA = range(len(ZONES))
# Bins of the square root of distance are 4 m wide at 1 km and 70 m at 300 km: a sample or two.
_BINS_PER_ROOT_M = 16.0


class Profile(NamedTuple):
    """Heights at rising distances from the mast, which stands at the first sample.

    `ground_m` is above the sea, and `clutter_m` above the ground. `clutter_m` is empty for bare
    ground, and `zone` for an inland profile. `lookup` is `lookup_table(distance_m)`.
    """

    distance_m: Floats
    lookup: Integers
    ground_m: Floats
    clutter_m: Floats
    zone: Integers


class Path(NamedTuple):
    """The part of a profile up to a receiver. `last` is the last sample before the receiver.

    `rx_ground_m` and the antennas' `tx_m` and `rx_m` are above the sea. Clutter within
    `clearing_m` of the receiver does not count.
    """

    length_m: float
    last: int
    rx_ground_m: float
    tx_m: float
    rx_m: float
    clearing_m: float


def lookup_table(distance_m: Floats) -> Integers:
    """Return the last sample before the start of each bin, which spares a binary search."""
    bins = np.arange(int(math.sqrt(distance_m[-1]) * _BINS_PER_ROOT_M) + 1)
    after = np.searchsorted(distance_m, (bins / _BINS_PER_ROOT_M) ** 2)
    return np.maximum(after - 1, 0).astype(np.int32)


@inlined
def last_before(profile: Profile, distance_m: float) -> int:
    """Return the sample that starts the interval in which a distance lies or ends."""
    final = len(profile.distance_m) - 2
    sample = min(int(profile.lookup[int(math.sqrt(distance_m) * _BINS_PER_ROOT_M)]), final)
    while sample < final and profile.distance_m[sample + 1] < distance_m:
        sample += 1
    return sample


@inlined
def interpolated(profile: Profile, values: Floats, sample: int, distance_m: float) -> float:
    """Return the value at a distance in the interval that `sample` starts."""
    start_m = profile.distance_m[sample]
    share = (distance_m - start_m) / (profile.distance_m[sample + 1] - start_m)
    return values[sample] + share * (values[sample + 1] - values[sample])


@inlined
def path_to(
    profile: Profile, length_m: float, tx_height_m: float, rx_height_m: float, clearing_m: float
) -> Path:
    """Return the path to a receiver at a distance. The heights are above the ground."""
    last = last_before(profile, length_m)
    ground_m = interpolated(profile, profile.ground_m, last, length_m)
    tx_m = profile.ground_m[0] + tx_height_m
    return Path(length_m, last, ground_m, tx_m, ground_m + rx_height_m, clearing_m)


@inlined
def _interval_moments(x0: float, h0: float, x1: float, h1: float) -> tuple[float, float]:
    """Return the integrals of h and of x h over a straight piece (P.1812, eqs 83 and 84)."""
    return (x1 - x0) * (h0 + h1) / 2, (x1 - x0) * (h1 * (2 * x1 + x0) + h0 * (x1 + 2 * x0)) / 6


@inlined
def accumulate_moments(profile: Profile, moments: Floats) -> None:
    """Fill `moments`, shape (samples, 2), with those integrals from the mast to each sample."""
    x, h = profile.distance_m, profile.ground_m
    area = moment = moments[0, 0] = moments[0, 1] = 0.0
    for i in range(1, len(x)):
        more_area, more_moment = _interval_moments(x[i - 1], h[i - 1], x[i], h[i])
        area, moment = area + more_area, moment + more_moment
        moments[i, 0], moments[i, 1] = area, moment


@inlined
def point_of(profile: Profile, path: Path, sample: int) -> tuple[float, float]:
    """Return a sample's distance and ground. The receiver counts as the one after `path.last`."""
    if sample > path.last:
        return path.length_m, path.rx_ground_m
    return profile.distance_m[sample], profile.ground_m[sample]


@inlined
def mean_and_moment(
    profile: Profile, moments: Floats, path: Path, start: int, end: int
) -> tuple[float, float]:
    """Return the mean ground between two samples, and the integral of (x - their middle) h.

    The least-squares line passes through that mean, with a slope of 12 integral / length^3.
    """
    whole = min(end, path.last)
    start_m, (end_m, end_ground_m) = profile.distance_m[start], point_of(profile, path, end)
    area, moment = _interval_moments(
        profile.distance_m[whole], profile.ground_m[whole], end_m, end_ground_m
    )
    area += moments[whole, 0] - moments[start, 0]
    moment += moments[whole, 1] - moments[start, 1]
    return area / (end_m - start_m), moment - area * (start_m + end_m) / 2
