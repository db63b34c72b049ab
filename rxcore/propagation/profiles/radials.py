"""Receivers sorted onto radials from a mast, and kernels run over them sector by sector.

A receiver is moved sideways onto the nearest radial, by at most a third of the spacing of the
samples there. Only radials that hold a receiver are sampled, only as far as their last one, and
only while their sector is being worked on. Which radial a point takes, and where that is sampled,
depends on the scene and the mast alone.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers, bounds_of
from rxcore.propagation.profiles import sampling
from rxcore.propagation.profiles.clutter import Clutter, clutter_step_m
from rxcore.propagation.profiles.profile import Profile, lookup_table
from rxcore.runtime.fastmath import atan2_deg
from rxcore.runtime.kernels import Single, inlined, kernel
from rxcore.runtime.threads import on_all_cores

# Both are powers of two, so that the radials of near receivers are among those of far ones.
_FEWEST_RADIALS, _MOST_RADIALS = 4096, 32768
_RADIALS_PER_STEP = 1.5
# A sector's work, in samples. Its arrays then stay in the processor's cache.
_SECTOR_SAMPLES, _SAMPLES_PER_RECEIVER = 150_000, 16
# On bare, flat ground all radials are alike, and each takes this many receivers.
_RECEIVERS_PER_FLAT_RADIAL = 4096
_NEAREST_M = 0.5
_NO_CLUTTER, _NO_ZONES = np.empty(0), np.empty(0, np.uint8)


class Receivers(NamedTuple):
    """Points around a mast: clockwise from the CRS's y axis, 0 to 360, and horizontal distance."""

    bearing_deg: Floats
    range_m: Floats


class Sector(NamedTuple):
    """Some radials, laid end to end, and their receivers.

    Radial i has the samples `starts[i]:starts[i + 1]`, and the receivers whose numbers are
    `receivers[receiver_starts[i]:receiver_starts[i + 1]]`. `range_m` is indexed by those numbers.
    """

    distance_m: Floats
    lookup: Integers
    ground_m: Floats
    clutter_m: Floats
    zone: Integers
    starts: Integers
    receivers: Integers
    receiver_starts: Integers
    range_m: Floats
    clearing_m: float


class Losses(NamedTuple):
    """What a model gives for each receiver. `down_deg` is the path's angle of departure."""

    free_space_db: Floats
    excess_db: Floats
    down_deg: Floats

    @classmethod
    def empty(cls, count: int) -> Losses:
        return cls(*(np.empty(count, np.float32) for _ in cls._fields))

    @property
    def total_db(self) -> Floats:
        """The basic transmission loss."""
        return self.free_space_db + self.excess_db


@inlined
def store(out: Losses, receiver: int, free_space_db: float, excess_db: float, slope: float) -> None:
    """Record a receiver's losses, and the slope at which its path leaves the mast."""
    out.free_space_db[receiver], out.excess_db[receiver] = free_space_db, excess_db
    out.down_deg[receiver] = atan2_deg(Single(-slope), Single(1))


@inlined
def profile_of(sector: Sector, radial: int) -> Profile:
    """Return one of a sector's radials."""
    start, end = sector.starts[radial], sector.starts[radial + 1]
    return Profile(
        sector.distance_m[: end - start],
        sector.lookup,
        sector.ground_m[start:end],
        sector.clutter_m[start:end],
        sector.zone[start:end],
    )


@inlined
def places_of(sector: Sector, radial: int) -> range:
    """Return where in `sector.receivers` the numbers of a radial's receivers are."""
    return range(sector.receiver_starts[radial], sector.receiver_starts[radial + 1])


def single_path(distance_m: Floats, ground_m: Floats, clutter_m: Floats, zone: Integers) -> Sector:
    """Return a given profile as a sector of one radial, with one receiver at its end."""
    distance_m = np.array(distance_m, float)
    return Sector(
        distance_m,
        lookup_table(distance_m),
        np.array(ground_m, float),
        np.array(clutter_m, float) if np.any(clutter_m) else _NO_CLUTTER,
        np.array(zone, np.uint8) if np.any(zone) else _NO_ZONES,
        np.array([0, len(distance_m)]),
        np.zeros(1, np.int64),
        np.arange(2),
        distance_m[-1:].copy(),
        float(distance_m[-1] - distance_m[-2]),
    )


def paths_of(sector: Sector) -> Iterator[tuple[int, Sector]]:
    """Yield the number of each of a sector's receivers, and its path as a sector of its own."""
    for radial, start in enumerate(sector.starts[:-1].tolist()):
        for receiver in sector.receivers[slice(*sector.receiver_starts[radial : radial + 2])]:
            range_m = sector.range_m[receiver : receiver + 1]
            samples = int(np.searchsorted(sector.distance_m, range_m[0])) + 1
            own = slice(start, start + samples)
            path = Sector(
                sector.distance_m[:samples],
                sector.lookup,
                sector.ground_m[own],
                sector.clutter_m[own],
                sector.zone[own],
                np.array([0, samples]),
                np.zeros(1, np.int64),
                np.arange(2),
                range_m,
                sector.clearing_m,
            )
            yield int(receiver), path


def receivers_around(mast_x: float, mast_y: float, x: Floats, y: Floats) -> Receivers:
    """Return points, given as flat arrays, as seen from a mast. Its foot counts as 0.5 m off."""
    receivers = Receivers(np.empty(len(x), np.float32), np.empty(len(x)))
    x, y = np.ascontiguousarray(x, float), np.ascontiguousarray(y, float)
    _to_polar(float(mast_x), float(mast_y), x, y, receivers)
    return receivers


@kernel
def _to_polar(mast_x: float, mast_y: float, x: Floats, y: Floats, out: Receivers) -> None:
    for i in range(len(x)):
        east, north = x[i] - mast_x, y[i] - mast_y
        bearing_deg = atan2_deg(Single(east), Single(north))
        out.bearing_deg[i] = bearing_deg + Single(360 if bearing_deg < 0 else 0)
        out.range_m[i] = max(math.sqrt(east * east + north * north), _NEAREST_M)


def sweep(
    environment: Environment,
    x: float,
    y: float,
    receivers: Receivers,
    job: Callable[[Sector], None],
    with_clutter: bool = True,
    clearing_m: float | None = None,
) -> None:
    """Call `job`, on all cores, with sectors around x, y that hold each receiver once.

    Clutter within `clearing_m` of an antenna does not count. By default that suits P.1812.
    """
    if not len(receivers.range_m):
        return
    clutter_m = clutter_step_m(environment) if with_clutter else math.inf
    with_clutter = math.isfinite(clutter_m)
    rings = sampling.ground_rings(environment.terrain, x, y)
    distance_m, lookup = sampling.sample_distances(rings, receivers.range_m.max(), clutter_m)
    radial = np.empty(len(receivers.range_m), np.int32)
    if environment.terrain is None and not with_clutter:
        radial[:] = np.arange(len(radial)) // _RECEIVERS_PER_FLAT_RADIAL % _MOST_RADIALS
    else:
        _choose_radials(receivers, _doubling_ranges_m(distance_m), radial)
    order, counts = np.empty(len(radial), np.int64), np.zeros(_MOST_RADIALS, np.int64)
    reach_m = np.zeros(_MOST_RADIALS)
    _sort_by_radial(radial, receivers.range_m, order, counts, np.empty_like(counts), reach_m)

    used = np.flatnonzero(counts)
    bearing = used * (2 * math.pi / _MOST_RADIALS)
    east, north, reach_m = np.sin(bearing), np.cos(bearing), reach_m[used]
    starts = np.r_[0, np.cumsum(np.searchsorted(distance_m, reach_m) + 1)]
    receiver_starts = np.r_[0, np.cumsum(counts[used])]
    bounds = bounds_of(x + np.r_[0, east * reach_m], y + np.r_[0, north * reach_m])
    clutter = Clutter(environment, x, y, bounds, clearing_m) if with_clutter else None

    def sample_and_run(part: tuple[int, int]) -> None:
        first, end = part
        own_starts = starts[first : end + 1] - starts[first]
        fan = sampling.Fan(x, y, east[first:end], north[first:end], distance_m, own_starts)
        job(
            Sector(
                distance_m,
                lookup,
                sampling.ground_along(environment.terrain, fan),
                clutter.heights_m(fan) if clutter else _NO_CLUTTER,
                clutter.zones(fan) if clutter else _NO_ZONES,
                own_starts,
                order,
                receiver_starts[first : end + 1],
                receivers.range_m,
                clutter.clearing_m if clutter else 0.0,
            )
        )

    work = (starts + _SAMPLES_PER_RECEIVER * receiver_starts)[:-1] // _SECTOR_SAMPLES
    cuts = [0, *(np.flatnonzero(np.diff(work)) + 1).tolist(), len(used)]
    on_all_cores(sample_and_run, itertools.pairwise(cuts))


def _doubling_ranges_m(distance_m: Floats) -> Floats:
    """Return the ranges beyond which receivers need twice the radials, to keep them as dense."""
    needed = 2 * math.pi * _RADIALS_PER_STEP * distance_m[:-1] / np.diff(distance_m)
    counts = _FEWEST_RADIALS * 2 ** np.arange(math.log2(_MOST_RADIALS / _FEWEST_RADIALS))
    first_beyond = np.searchsorted(np.maximum.accumulate(needed), counts)
    return np.r_[distance_m[:-1], np.inf][first_beyond]


@kernel
def _choose_radials(receivers: Receivers, doubling_m: Floats, radial: Integers) -> None:
    """Number each receiver's radial, out of `_MOST_RADIALS`."""
    for i in range(len(radial)):
        stride = _MOST_RADIALS // _FEWEST_RADIALS
        for range_m in doubling_m:
            stride >>= receivers.range_m[i] > range_m
        nearest = int(receivers.bearing_deg[i] * (_MOST_RADIALS / 360) + stride / 2) & -stride
        radial[i] = nearest % _MOST_RADIALS


@kernel
def _sort_by_radial(
    radial: Integers,
    range_m: Floats,
    order: Integers,
    counts: Integers,
    places: Integers,
    reach_m: Floats,
) -> None:
    """Do a counting sort into `order`, and find each radial's count and its farthest receiver."""
    for i in range(len(radial)):
        counts[radial[i]] += 1
        reach_m[radial[i]] = max(reach_m[radial[i]], range_m[i])
    place = 0
    for number in range(len(counts)):
        places[number] = place
        place += counts[number]
    for i in range(len(radial)):
        order[places[radial[i]]] = i
        places[radial[i]] += 1
