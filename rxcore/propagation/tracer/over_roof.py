"""The path over roofs and hills, in the vertical plane through the antenna.

Each radial keeps its edges in order of distance. Each edge is linked to the one before it on the
upper convex hull, which is the "stretched string" of ITU-R P.526, as in Andrew's monotone chain
(1979). The string to a receiver is then a short walk along those links.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Integers
from rxcore.propagation.coefficients import fresnel_nu, further_edge_gain, knife_edge_gain
from rxcore.propagation.tracer.context import TraceContext, ground_at, ground_step_m
from rxcore.propagation.tracer.walls import NO_FLOOR, next_wall
from rxcore.runtime.kernels import Records, inlined, joined, kernel
from rxcore.runtime.threads import on_all_cores

# Neighbours are 1.5 m apart at 1 km, which resolves the gaps between buildings.
RADIALS = 4096
_RADIALS_A_JOB = 128
# Ground is an edge only where it bulges by more than rounding.
_MIN_BULGE_M = 0.01

# An edge stands `run` from the antenna and `rise` above it. `parent` and `first` count back to
# the edge before it on the string and to the string's first edge; `parent` is 0 if there is none.
# `nu_1` and `nu_2` are the sharpest bends before it. `indoors` counts back to the last edge in the
# open if a roof follows this one, and is 0 otherwise. `wall` is -1 for the ground.
EDGE = np.dtype(
    [(name, "f4") for name in ("run", "rise", "nu_1", "nu_2")]
    + [(name, "i4") for name in ("parent", "first", "indoors", "wall")]
)


class Profiles(NamedTuple):
    """The edges of radial i are `edges[starts[i] : starts[i + 1]]`, led by the antenna itself."""

    edges: Records
    starts: Integers


def sweep(context: TraceContext, range_m: float) -> Profiles:
    """Find the edges on every radial, out to a range."""

    def job(first: int) -> tuple[Records, Integers]:
        room, counts = 1 << 16, np.zeros(_RADIALS_A_JOB, np.int64)
        while True:
            edges = np.empty(room, EDGE)
            if _sweep(context, first, range_m, edges, counts):
                return edges[: counts.sum()], counts
            room *= 4

    edges, counts = zip(*on_all_cores(job, range(0, RADIALS, _RADIALS_A_JOB)), strict=True)
    return Profiles(joined(edges), np.r_[0, np.cumsum(counts)])


@kernel
def _sweep(
    context: TraceContext, first: int, range_m: float, edges: Records, counts: Integers
) -> bool:
    """Fill `edges` with the wall tops and convex ground along radials. Say if they had room."""
    count = 0
    for radial in range(len(counts)):
        bearing = (first + radial) * 2 * math.pi / RADIALS
        east, north, start = math.sin(bearing), math.cos(bearing), count
        if count == len(edges):
            return False
        origin = edges[count]
        origin.run, origin.rise, origin.nu_1, origin.nu_2 = 0.0, 0.0, 0.0, 0.0
        origin.parent, origin.first, origin.indoors, origin.wall = 0, 0, 0, -1
        count += 1
        number, wall_m = next_wall(
            context.walls, context.x, context.y, east, north, 0.0, range_m, NO_FLOOR
        )
        before_m, ground_m = 0.0, range_m if context.flat else ground_step_m(context, 0.0)
        before = ground_at(context, context.x, context.y)
        here = ground_at(context, context.x + east * ground_m, context.y + north * ground_m)
        while min(wall_m, ground_m) < range_m:
            if count == len(edges):
                return False
            roofed = edges[count - 1].indoors
            if wall_m <= ground_m:
                wall = context.walls.items[number]
                leaves = north * wall.east - east * wall.north < 0 and not wall.on_roof
                _append(
                    context,
                    edges,
                    count,
                    wall_m,
                    wall.top - context.z,
                    number,
                    0 if leaves else roofed + 1,
                )
                count += 1
                number, wall_m = next_wall(
                    context.walls, context.x, context.y, east, north, wall_m, range_m, NO_FLOOR
                )
                continue
            after_m = ground_m + ground_step_m(context, ground_m)
            after = ground_at(context, context.x + east * after_m, context.y + north * after_m)
            chord = before + (after - before) * (ground_m - before_m) / (after_m - before_m)
            if here - chord > _MIN_BULGE_M and not roofed:
                _append(context, edges, count, ground_m, here - context.z, -1, 0)
                count += 1
            before_m, ground_m, before, here = ground_m, after_m, here, after
        counts[radial] = count - start
    return True


@inlined
def _append(
    context: TraceContext,
    edges: Records,
    row: int,
    run: float,
    rise: float,
    wall: int,
    indoors: int,
) -> None:
    last = _horizon(edges, row - 1, run, rise)
    edge, parent = edges[row], edges[last]
    edge.run, edge.rise, edge.wall, edge.indoors = run, rise, wall, indoors
    edge.parent, edge.first, edge.nu_1, edge.nu_2 = row - last, 0, 0.0, 0.0
    if parent.parent:
        nu = _bend(context, edges, last, run, rise)
        edge.first = row - last + parent.first
        edge.nu_1, edge.nu_2 = max(nu, parent.nu_1), max(min(nu, parent.nu_1), parent.nu_2)


@inlined
def _horizon(edges: Records, row: int, run: float, rise: float) -> int:
    """Return the last edge, from `row` back, that the string to a point touches."""
    while edges[row].parent:
        edge, parent = edges[row], edges[row - edges[row].parent]
        if (edge.rise - parent.rise) * (run - parent.run) > (rise - parent.rise) * (
            edge.run - parent.run
        ):
            break
        row -= edge.parent
    return row


@inlined
def _bend(context: TraceContext, edges: Records, row: int, run: float, rise: float) -> float:
    """Return the Fresnel parameter of an edge between its parent and a point."""
    edge, parent = edges[row], edges[row - edges[row].parent]
    run_in, rise_in = edge.run - parent.run, edge.rise - parent.rise
    return fresnel_nu(run_in, rise_in, run - edge.run, rise - edge.rise, context.wavelength_m)


@inlined
def _last_before(profiles: Profiles, radial: int, run: float) -> int:
    """Bisect with no branch on the data, which the processor could not predict."""
    low, count = profiles.starts[radial], profiles.starts[radial + 1] - profiles.starts[radial]
    while count > 1:
        half = count >> 1
        low += half * (profiles.edges[low + half].run < run)
        count -= half
    return low


@inlined
def locate(profiles: Profiles, bearing_deg: float, run: float) -> tuple[int, int]:
    """Return the radial that stands for a point, and its last edge before the point.

    Of the two radials beside the point, one that is in the open there is preferred.
    """
    position = bearing_deg * (RADIALS / 360) + RADIALS
    radial = int(position + 0.5) % RADIALS
    row = _last_before(profiles, radial, run)
    if profiles.edges[row].indoors:
        other = (2 * int(position) + 1 - int(position + 0.5)) % RADIALS
        other_row = _last_before(profiles, other, run)
        if not profiles.edges[other_row].indoors:
            return other, other_row
    return radial, row


@inlined
def diffraction_gain(
    context: TraceContext, edges: Records, row: int, run: float, rise: float
) -> tuple[float, int]:
    """Return the share of free-space power that passes the edges up to `row`, and the last one met.

    The loss is the greater of two estimates, since each is too low where the other holds: the
    three sharpest bends in a row (Epstein and Peterson) for edges far apart, and one edge where
    the two horizons cross (Bullington) for a thin wall or a round hill. A clear path returns the
    antenna as its last edge, and loses only to an edge inside its first Fresnel zone.
    """
    last = _horizon(edges, row, run, rise)
    edge = edges[last]
    if not edge.parent:
        nu = -math.inf
        while edges[row].parent:
            near = edges[row]
            nu = max(
                nu,
                fresnel_nu(
                    near.run, near.rise, run - near.run, rise - near.rise, context.wavelength_m
                ),
            )
            row -= near.parent
        return knife_edge_gain(nu), last
    nu = _bend(context, edges, last, run, rise)
    gain = knife_edge_gain(max(nu, edge.nu_1))
    if edge.first:
        gain *= further_edge_gain(min(nu, edge.nu_1)) * further_edge_gain(edge.nu_2)
        first = edges[last - edge.first]
        up, down = first.rise / first.run, (rise - edge.rise) / max(run - edge.run, 1e-3)
        peak = min(max((rise - down * run) / max(up - down, 1e-9), first.run), edge.run)
        nu = fresnel_nu(peak, up * peak, run - peak, rise - up * peak, context.wavelength_m)
        gain = min(gain, knife_edge_gain(nu))
    return gain, last
