"""The tops of the walls along radials from a mast, as profiles of knife edges."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Integers
from rxcore.propagation.profiles.knife_edges import EDGE, link_edge
from rxcore.propagation.tracer.context import TraceContext, rise_m
from rxcore.propagation.tracer.walls import NO_FLOOR, next_wall
from rxcore.runtime.kernels import Records, inlined, joined, kernel
from rxcore.runtime.threads import on_all_cores

# Neighbours are 1.5 m apart at 1 km, which resolves the gaps between buildings.
RADIALS = 4096
_RADIALS_A_JOB = 128


class RoofProfiles(NamedTuple):
    """The edges of radial i are `edges[starts[i] : starts[i + 1]]`, led by the antenna itself."""

    edges: Records
    starts: Integers


def sweep_roofs(context: TraceContext, range_m: float) -> RoofProfiles:
    """Find the edges on every radial, out to a range."""

    def job(first: int) -> tuple[Records, Integers]:
        room, counts = 1 << 16, np.zeros(_RADIALS_A_JOB, np.int64)
        while True:
            edges = np.empty(room, EDGE)
            if _sweep(context, first, range_m, edges, counts):
                return edges[: counts.sum()], counts
            room *= 4

    edges, counts = zip(*on_all_cores(job, range(0, RADIALS, _RADIALS_A_JOB)), strict=True)
    return RoofProfiles(joined(edges), np.r_[0, np.cumsum(counts)])


@kernel
def _sweep(
    context: TraceContext, first: int, range_m: float, room: Records, counts: Integers
) -> bool:
    """Fill `room` with the edges of some radials, and say whether they fitted."""
    for radial in range(len(counts)):
        bearing = (first + radial) * 2 * math.pi / RADIALS
        east, north = math.sin(bearing), math.cos(bearing)
        if not len(room):
            return False
        antenna, count, run = room[0], 1, 0.0
        antenna.run = antenna.rise = antenna.nu_1 = antenna.nu_2 = 0.0
        antenna.parent = antenna.first = antenna.indoors = antenna.wall = 0
        while True:
            line = context.x, context.y, east, north, run, range_m
            number, run = next_wall(context.walls, *line, NO_FLOOR)
            if number < 0:
                break
            if count == len(room):
                return False
            edge, wall = room[count], context.walls.items[number]
            leaves = north * wall.east - east * wall.north < 0 and not wall.on_roof
            edge.run, edge.rise, edge.wall = run, rise_m(context, run, wall.top), number
            edge.indoors = 0 if leaves else room[count - 1].indoors + 1
            link_edge(room, count, context.wavelength_m)
            count += 1
        counts[radial], room = count, room[count:]
    return True


@inlined
def _edges_before(profiles: RoofProfiles, radial: int, run: float) -> tuple[Records, int]:
    """Bisect with no branch on the data, which the processor could not predict."""
    edges = profiles.edges[profiles.starts[radial] : profiles.starts[radial + 1]]
    low, count = 0, len(edges)
    while count > 1:
        half = count >> 1
        low += half * (edges[low + half].run < run)
        count -= half
    return edges, low


@inlined
def locate(profiles: RoofProfiles, bearing_deg: float, run: float) -> tuple[Records, int]:
    """Return the edges of the radial that stands for a point, and the last one before the point.

    Of the two radials beside the point, one that is outdoors there is preferred.
    """
    position = bearing_deg * (RADIALS / 360) + RADIALS
    edges, before = _edges_before(profiles, int(position + 0.5) % RADIALS, run)
    if edges[before].indoors:
        other = (2 * int(position) + 1 - int(position + 0.5)) % RADIALS
        other_edges, other_before = _edges_before(profiles, other, run)
        if not other_edges[other_before].indoors:
            return other_edges, other_before
    return edges, before
