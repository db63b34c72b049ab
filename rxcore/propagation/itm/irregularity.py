"""The terrain irregularity, delta h: the interdecile range of a path's ground about its trend.

It takes up to 245 samples and two order statistics, which is several times the rest of the model.
It also changes slowly from place to place. So a map computes it on a polar lattice around the
mast, and interpolates.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.terrain import foreground_m, horizons_of
from rxcore.propagation.itm.variability import irregularity_over_m
from rxcore.propagation.profiles.profile import Profile, interpolated, last_before, path_to
from rxcore.propagation.profiles.radials import Receivers, Sector, places_of, profile_of, sweep
from rxcore.propagation.profiles.sampling import ground_step_m
from rxcore.propagation.profiles.skyline import build_skyline, room_for_skylines
from rxcore.radio.transmitter import Mast
from rxcore.runtime.kernels import Records, Single, inlined, kernel

# The model resamples the ground at 10 n - 5 points, and takes the n-th from the top and the bottom.
_RANKS = 4, 25
# The lattice's rings are one sample apart near the mast, and then this share of their radius.
_BEARINGS, _RING_GROWTH = 512, 0.05
_BISECTIONS = 24  # All the digits of a single-precision number.


def irregularities_around(
    environment: Environment, mast: Mast, link: Link, radius_m: float, receivers: Receivers
) -> Floats:
    """Return delta h for points around a mast, from the lattice's nodes beside them."""
    found_m = np.zeros(len(receivers.range_m), np.float32)
    if environment.terrain is None or not len(found_m):
        return found_m
    scale_m = ground_step_m(environment.terrain) / _RING_GROWTH
    ring = np.log1p(receivers.range_m / scale_m, dtype=np.float32) / np.float32(_RING_GROWTH)
    lattice_m = np.zeros((_BEARINGS, int(ring.max()) + 2), np.float32)
    _mark_nodes(receivers.bearing_deg, ring, lattice_m)
    bearings, rings = nodes = np.nonzero(lattice_m)
    range_m = scale_m * np.expm1(_RING_GROWTH * np.maximum(rings, 0.5))
    on_lattice = Receivers((bearings * (360 / _BEARINGS)).astype(np.float32), range_m)
    at_nodes_m = np.empty(len(range_m), np.float32)
    job = partial(fill_irregularities, link, radius_m, at_nodes_m)
    sweep(environment, mast.x, mast.y, on_lattice, job, with_clutter=False)
    lattice_m[nodes] = at_nodes_m
    _interpolate(receivers.bearing_deg, ring, lattice_m, found_m)
    return found_m


@inlined
def _bearings_beside(bearing_deg: float) -> tuple[int, int, float]:
    position = bearing_deg * (_BEARINGS / 360)
    return int(position) % _BEARINGS, (int(position) + 1) % _BEARINGS, position - int(position)


@kernel
def _mark_nodes(bearing_deg: Floats, ring: Floats, lattice: Floats) -> None:
    for i in range(len(ring)):
        inner = int(ring[i])
        for bearing in _bearings_beside(bearing_deg[i])[:2]:
            lattice[bearing, inner] = lattice[bearing, inner + 1] = 1


@kernel
def _interpolate(bearing_deg: Floats, ring: Floats, lattice: Floats, out: Floats) -> None:
    for i in range(len(ring)):
        left, right, across = _bearings_beside(bearing_deg[i])
        inner = int(ring[i])
        near = (1 - across) * lattice[left, inner] + across * lattice[right, inner]
        far = (1 - across) * lattice[left, inner + 1] + across * lattice[right, inner + 1]
        out[i] = near + (ring[i] - inner) * (far - near)


def fill_irregularities(link: Link, radius_m: float, out: Floats, sector: Sector) -> None:
    """Compute delta h for a sector's receivers, with horizons on an earth of some radius."""
    room = room_for_skylines(1, len(sector.distance_m))
    _fill_irregularities(link, radius_m, sector, room, np.empty(10 * _RANKS[1], np.float32), out)


@kernel
def _fill_irregularities(
    link: Link, radius_m: float, sector: Sector, room: Records, heights_m: Floats, out: Floats
) -> None:
    for radial in range(len(sector.starts) - 1):
        profile = profile_of(sector, radial)
        skyline = build_skyline(profile, link.tx_height_m, radius_m, False, room[0])
        for place in places_of(sector, radial):
            receiver = sector.receivers[place]
            length_m = sector.range_m[receiver]
            path = path_to(profile, length_m, link.tx_height_m, link.rx_height_m, 0.0)
            tx_sample, rx_sample = horizons_of(skyline, path)
            start_m, end_m = foreground_m(link, profile, path, tx_sample, rx_sample)
            intervals = (end_m - start_m) * (path.last + 1) / length_m
            rank = min(max(int(0.1 * (intervals + 8)), _RANKS[0]), _RANKS[1])
            residuals_m = heights_m[: 10 * rank - 5]
            _resample_about_trend(profile, start_m, end_m, residuals_m)
            seen_m = _ranked(residuals_m, rank) - _ranked(residuals_m, len(residuals_m) - rank + 1)
            out[receiver] = (intervals >= 2) * seen_m / irregularity_over_m(1.0, end_m - start_m)


@inlined
def _resample_about_trend(profile: Profile, start_m: float, end_m: float, out: Floats) -> None:
    """Fill `out` with evenly spaced heights, less the slope of their trapezoidal least squares."""
    intervals = len(out) - 1
    step_m = (end_m - start_m) / intervals
    for i in range(len(out)):
        distance_m = start_m + i * step_m
        sample = last_before(profile, distance_m)
        out[i] = interpolated(profile, profile.ground_m, sample, distance_m)
    moment = (out[0] - out[intervals]) * intervals / 4
    for i in range(len(out)):
        moment += out[i] * (i - intervals / 2)
    slope = 12 * moment / (intervals * (intervals**2 + 2))
    for i in range(len(out)):
        out[i] -= slope * i


@inlined
def _ranked(values: Floats, rank: int) -> Single:
    """Return the rank-th largest value, by bisection: counting vectorises, and sorting does not."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    for _ in range(_BISECTIONS):
        middle, reaching = Single(0.5) * (low + high), 0
        for i in range(len(values)):
            reaching += values[i] >= middle
        low, high = (middle, high) if reaching >= rank else (low, middle)
        if reaching == rank:
            break
    least = Single(math.inf)
    for i in range(len(values)):
        least = min(least, values[i] if values[i] >= low else least)
    return least
