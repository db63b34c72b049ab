"""Multipath clusters: the paths to one cell that leave the mast in about one direction."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.runtime.fastmath import asin_deg
from rxcore.runtime.kernels import Single, inlined

# The mechanisms. DIRECT includes the ground-reflected ray.
DIRECT, REFLECTED, OVER_ROOF, DIFFRACTED, SCATTERED = range(5)
MECHANISMS = 5

# A cluster is accumulated as three sums over its paths: of the gain, and of the gain times the
# bearing in degrees and times the sine of the angle below the horizon.
GAIN, BEARING, DOWN_SINE = range(3)
MOMENTS = 3
# Diffracted and scattered paths are clustered by bearing, in so many equal bins.
BEARING_BINS = 16
# A wood can leave a millimetre wave a gain whose reciprocal overflows single precision.
_LEAST_DIVISOR = Single(1e-37)


class Clusters(NamedTuple):
    """One entry per cluster. `cell` counts a grid's cells row by row.

    `gain` is between isotropic antennas, without the factor (wavelength / 4 pi)^2. The angles of
    departure are power-weighted means: clockwise from the y axis, and below the horizon.
    """

    cell: Integers
    mechanism: Integers
    gain: Floats
    bearing_deg: Floats
    down_deg: Floats

    @classmethod
    def empty(cls, room: int) -> Clusters:
        angles = (np.empty(room, np.float32) for _ in range(3))
        return cls(np.empty(room, np.int32), np.empty(room, np.uint8), *angles)

    @classmethod
    def joined(cls, parts: Sequence[Clusters]) -> Clusters:
        return cls(*map(np.concatenate, zip(cls.empty(0), *parts, strict=True)))

    def first(self, number: int) -> Clusters:
        """Return a copy, so that the unused room is freed."""
        return Clusters._make(column[:number].copy() for column in self)


@inlined
def add_path(sums: Floats, first: int, gain: float, bearing_deg: float, down_sine: float) -> None:
    """Add a path to the moments that start at `sums[first]`."""
    sums[first + GAIN] += gain
    sums[first + BEARING] += gain * bearing_deg
    sums[first + DOWN_SINE] += gain * down_sine


@inlined
def append_cluster(
    clusters: Clusters, count: int, cell: int, mechanism: int, path: tuple[float, float, float]
) -> int:
    """Write a gain, a bearing and a sine as entry `count`, if there is a gain. Return the count."""
    gain, bearing_deg, down_sine = path
    if not gain > 0:
        return count
    clusters.cell[count], clusters.mechanism[count] = cell, mechanism
    clusters.gain[count], clusters.bearing_deg[count] = gain, bearing_deg
    clusters.down_deg[count] = asin_deg(Single(down_sine))
    return count + 1


@inlined
def mean_path(sums: Floats, first: int) -> tuple[float, float, float]:
    """Return the gain, the mean bearing and the mean sine of the moments at `sums[first]`."""
    gain = sums[first + GAIN]
    divisor = max(gain, _LEAST_DIVISOR)
    return gain, sums[first + BEARING] / divisor, sums[first + DOWN_SINE] / divisor
