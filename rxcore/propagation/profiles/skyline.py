"""Horizons and Fresnel clearance along a profile, in near-constant time for any receiver.

Heights are measured from the horizontal through the mast's antenna, and lowered by the drop of
the effective earth, x^2 / 2a, so that rays are straight. Each sample is linked to the one before
it on the upper convex hull of the antenna and the samples so far (Andrew's monotone chain). The
taut string from the antenna to a receiver follows those links, and touches both horizons.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.propagation.profiles.profile import Path, Profile
from rxcore.runtime.kernels import Records, inlined, record

# A sample lies `run` from the antenna and `rise` above it. `parent` is the sample before it on the
# hull, `jump` its nearest ancestor in an earlier block, and `first` the mast's horizon so far.
# `skip` is `parent`, or the start of the level ground (a lake, the sea) that it lies on if that is
# earlier. A block's first sample holds `bulge`, the most that the block rises above its chord.
_SAMPLE = record("run rise bulge", "parent jump first skip")
_BLOCK = 16
EARTH_RADIUS_M = 6371e3
STANDARD_RADIUS_M = 4 / 3 * EARTH_RADIUS_M  # The effective radius in the standard atmosphere.


class Skyline(NamedTuple):
    """A profile as seen from an antenna `antenna_m` above the sea, on an earth of some radius."""

    samples: Records
    antenna_m: float
    radius_m: float


def room_for_skylines(count: int, samples: int) -> Records:
    """Allocate for `count` calls of `build_skyline`, each of which takes a row."""
    return np.empty((count, samples), _SAMPLE)


@inlined
def rise_m(skyline: Skyline, distance_m: float, height_m: float) -> float:
    """Return how far a point lies above the horizontal through the antenna."""
    return height_m - skyline.antenna_m - distance_m * distance_m / (2 * skyline.radius_m)


@inlined
def _is_under_string(
    samples: Records, sample: int, run: float, rise: float, slack_m: float = 0.0
) -> bool:
    """Say whether a sample lies at most `slack_m` above the line from its parent to a point."""
    here = samples[sample]
    parent = samples[here.parent]
    return (here.rise - slack_m - parent.rise) * (run - parent.run) <= (rise - parent.rise) * (
        here.run - parent.run
    )


@inlined
def last_on_string(samples: Records, last: int, run: float, rise: float, slack_m: float) -> int:
    """Return the last sample, from `last` back, that the taut string to a point touches, or 0."""
    while last and _is_under_string(samples, last, run, rise, slack_m):
        last = samples[last].parent
    return last


@inlined
def build_skyline(
    profile: Profile, tx_height_m: float, radius_m: float, with_clutter: bool, room: Records
) -> Skyline:
    """Link the samples of a profile's bare ground, or of the top of its clutter."""
    count = len(profile.distance_m)
    samples = room[:count]
    skyline = Skyline(samples, profile.ground_m[0] + tx_height_m, radius_m)
    antenna = samples[0]
    antenna.run = antenna.rise = 0.0
    antenna.parent = antenna.jump = antenna.first = antenna.skip = 0
    with_clutter = with_clutter and len(profile.clutter_m) > 0
    level_from, level_m = 0, math.nan
    for i in range(1, count):
        height_m = profile.ground_m[i] + (profile.clutter_m[i] if with_clutter else 0.0)
        run = profile.distance_m[i]
        rise = rise_m(skyline, run, height_m)
        parent = last_on_string(samples, i - 1, run, rise, 0.0)
        level_from, level_m = level_from if height_m == level_m else i, height_m
        here = samples[i]
        here.run, here.rise, here.parent, here.skip = run, rise, parent, min(parent, level_from)
        here.first = samples[parent].first if parent else i
        here.jump = samples[parent].jump if parent >= i - i % _BLOCK else parent
    _measure_bulges(samples)
    return skyline


@inlined
def _measure_bulges(samples: Records) -> None:
    for start in range(_BLOCK, len(samples) - _BLOCK, _BLOCK):
        near, far = samples[start], samples[start + _BLOCK]
        slope, bulge = (far.rise - near.rise) / (far.run - near.run), 0.0
        for i in range(start + 1, start + _BLOCK):
            bulge = max(bulge, samples[i].rise - near.rise - slope * (samples[i].run - near.run))
        near.bulge = bulge


@inlined
def horizons(skyline: Skyline, last: int, run: float, rise: float) -> tuple[int, int]:
    """Return the horizons of the mast and of a point, among the samples up to `last`.

    Both are 0 if the two see each other.
    """
    samples = skyline.samples
    first = samples[last].first
    if samples[first].rise * run <= rise * samples[first].run:
        return 0, 0
    while last > first and _is_under_string(samples, last, run, rise):
        jump = samples[last].jump
        if jump > first and _is_under_string(samples, jump, run, rise):
            last = jump
        last = samples[last].parent
    return first, last


@inlined
def _clearance_squared(samples: Records, sample: int, run: float, slope: float) -> float:
    here = samples[sample]
    return (slope * here.run - here.rise) ** 2 / (here.run * (run - here.run))


@inlined
def _may_reach(samples: Records, start: int, run: float, slope: float, squared: float) -> bool:
    """Say whether a whole block may hold a sample with less than some squared clearance.

    The block lies below its chord plus its bulge. The Fresnel zone lies above its tangent at the
    block's middle m: sqrt(x (d - x)) <= (x (d - m) + (d - x) m) / (2 sqrt(m (d - m))).
    """
    near, far = samples[start], samples[start + _BLOCK]
    middle = (near.run + far.run) / 2
    for end in (near, far):
        below = slope * end.run - end.rise - near.bulge
        tangent = end.run * (run - middle) + (run - end.run) * middle
        if below * abs(below) * 4 * middle * (run - middle) < squared * tangent * tangent:
            return True
    return False


@inlined
def least_clearance(skyline: Skyline, last: int, run: float, rise: float) -> tuple[float, int]:
    """Return the least clearance / sqrt(x (d - x)) of a free ray, and the sample that has it.

    That sample reaches deepest into the Fresnel zones (P.1812, eq. 15). It need not lie on the
    hull, so blocks of samples are searched by branch and bound. With no samples it is 0.
    """
    samples, slope = skyline.samples, rise / run
    least, found = math.inf, 0
    for i in range(last, 0, -_BLOCK):
        squared = _clearance_squared(samples, i, run, slope)
        if squared < least:
            least, found = squared, i
    for start in range(last - last % _BLOCK, -1, -_BLOCK):
        is_whole = 0 < start <= last - _BLOCK
        if is_whole and not _may_reach(samples, start, run, slope, least):
            continue
        for i in range(max(start, 1), min(start + _BLOCK, last + 1)):
            squared = _clearance_squared(samples, i, run, slope)
            if squared < least:
                least, found = squared, i
    return math.sqrt(least), found


@inlined
def receiver_rise_m(skyline: Skyline, path: Path) -> float:
    """Return how far a path's receiver lies above the horizontal through the mast's antenna."""
    return rise_m(skyline, path.length_m, path.rx_m)
