"""Beam tracing in plan view: following a source's rays from wall to wall.

Buildings are vertical prisms, so one ray in plan stands for a whole vertical fan, as in the
vertical-plane launch of Liang and Bertoni (1998). It carries the interval of slopes at which it is
still unobstructed. A wall splits that interval into a part that reflects and one that passes over.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Bounds, Integers
from rxcore.propagation.coefficients import TE, reflection
from rxcore.propagation.tracer.context import TraceContext, ground_at, ground_step_m
from rxcore.propagation.tracer.foliage import foliage_gain, has_trees
from rxcore.propagation.tracer.sources import (
    ANTENNA,
    CORNER,
    MAX_RAY_M,
    ROOF_EDGE,
    aperture_m,
    corner_gain_m,
    keller_point_m,
)
from rxcore.propagation.tracer.walls import NO_FLOOR, next_wall
from rxcore.runtime.kernels import Record, Records, inlined, joined, kernel, record
from rxcore.runtime.threads import on_all_cores

# In these records lengths are in metres, angles in radians, and slopes are rise over run.
# A ray is a thin wedge of angle 2 `half` along (east, north). Its apex (x, y) is the source or
# the source's mirror image, so a distance from the apex is the length of the unfolded path. It
# has come as far as `start`, on a leg that began at `leg`, and fades out at `reach`. It left the
# source at the bearing `launch`, and has taken `bounces` reflections. `wall_low` is the bound
# that walls alone put on its slope, which the ray off the ground must clear too. `roof` is
# the elevation of the roof under it, and minus infinity in the open.
RAY = record("x y east north half launch start leg reach low high wall_low roof gain", "bounces")
# A stretch of a ray, from `start` to `end`, on which it reaches receivers.
BEAM = record("x y east north half launch start end reach wall_low gain", "bounces")
# A ray's arrival at a wall, `along` metres from the wall's start and `distance` from its apex,
# (x, y). It illuminates the wall from elevation `bottom` to `top`. `gain` has no spreading in it.
HIT = record(
    "x y distance along width launch low high wall_low bottom top gain", "wall bounces source"
)

# Beyond this distance rays split no more, which bounds their number. They then grow wider than
# their source's `width`.
_LAST_SPLIT_M = 1000.0
# A ray of the antenna that passes over every receiver illuminates only walls, so it may be wider.
_HIGH_RAY_WIDENING = 4
# A reflected beam's foliage loss is updated at this spacing, about the width of a crown.
_FOLIAGE_STEP_M = 10.0
# Each split and each reflection adds one ray to the stack, so this is ample.
_STACK_DEPTH = 64
# Buffers start small, since the system spends longer clearing a large one than a town fills it.
_JOBS, _FIRST_ROOM = 32, 1 << 14
BEAMS, HITS = 0, 1
EVERYWHERE = (-math.inf, -math.inf, math.inf, math.inf)


class TraceBuffers(NamedTuple):
    """Preallocated output. `counts` goes on counting when `beams` or `hits` is full."""

    stack: Records
    beams: Records
    hits: Records
    counts: Integers

    @classmethod
    def empty(cls, beams: int, hits: int) -> TraceBuffers:
        """With no room for hits, none are looked for."""
        stack = np.empty(_STACK_DEPTH, RAY)
        return cls(stack, np.empty(beams, BEAM), np.empty(hits, HIT), np.zeros(2, np.int64))


@kernel
def launch(
    context: TraceContext, source: Record, index: int, window: Bounds, trace: TraceBuffers
) -> None:
    """Trace a source's rays depth first, and append their beams and hits to `trace`.

    A ray splits in two when it grows wider than the source's `width`. Rays that cannot reach
    `window` are culled.
    """
    half = source.span / source.rays / 2
    for number in range(source.rays):
        ray = trace.stack[0]
        ray.launch = source.first + (2 * number + 1) * half
        ray.x, ray.y, ray.half = source.x, source.y, half
        ray.east, ray.north = math.sin(ray.launch), math.cos(ray.launch)
        ray.start, ray.leg, ray.reach = 0.0, 0.0, source.reach
        ray.low, ray.high, ray.wall_low = source.low, source.high, source.wall_low
        ray.roof, ray.gain, ray.bounces = source.roof, 1.0, 0
        if source.kind == CORNER:
            share = source.gain * ((source.x - context.x) ** 2 + (source.y - context.y) ** 2 + 1)
            bend_m = corner_gain_m(context, source, ray.launch, source.reach)
            ray.reach = min(source.reach, share * bend_m / context.corner_floor)
        depth = 1
        while depth:
            depth = _follow(context, source, index, window, trace, depth - 1)


@inlined
def _follow(
    context: TraceContext,
    source: Record,
    index: int,
    window: Bounds,
    trace: TraceBuffers,
    slot: int,
) -> int:
    """Take the ray on top of the stack to its next wall or split. Return the stack's new depth."""
    ray = trace.stack[slot]
    if _is_culled(context, source, ray, window):
        return slot
    end_m = max(min(_split_m(context, source, ray), ray.reach), ray.start)
    line = ray.x, ray.y, ray.east, ray.north, ray.start, end_m
    number, end_m = next_wall(context.walls, *line, _floor(source, ray))
    x, y = ray.x + ray.east * end_m, ray.y + ray.north * end_m
    if ray.roof == -math.inf or ray.roof < ground_at(context, x, y) + context.rx_height_m:
        _illuminate(context, source, ray, end_m, number >= 0, trace)
    ray.start = end_m
    if number < 0:
        if end_m >= ray.reach:
            return slot
        ray.half /= 2
        trace.stack[slot + 1] = ray
        _recentre(context, source, ray, 1.0)
        _recentre(context, source, trace.stack[slot + 1], -1.0)
        return slot + 2

    wall = context.walls.items[number]
    facing = ray.north * wall.east - ray.east * wall.north  # Positive on the wall's outer face.
    grazing = (wall.top - source.z) / (source.behind + end_m)
    meets = ray.low < min(grazing, ray.high)
    if meets and len(trace.hits):
        _record_hit(context, source, index, ray, number, trace)
    reflects = meets and facing > 0 and ray.bounces < source.reflections
    if reflects:
        trace.stack[slot + 1] = ray
        _reflect(context, source, trace.stack[slot + 1], wall, facing, grazing)
    _pass_over(source, ray, wall, facing)
    return slot + 1 + reflects


@inlined
def _floor(source: Record, ray: Record) -> tuple[float, float]:
    """Return the line under which walls change nothing. Over a roof, its far wall always does."""
    if ray.roof > -math.inf:
        return NO_FLOOR
    return source.z + ray.wall_low * source.behind, ray.wall_low


@inlined
def _split_m(context: TraceContext, source: Record, ray: Record) -> float:
    """Return the distance at which a ray has grown too wide."""
    split_m = source.width / (2 * ray.half)
    if source.kind == ANTENNA and source.z + ray.low * MAX_RAY_M > context.highest_receiver:
        split_m *= _HIGH_RAY_WIDENING
    return split_m if split_m < _LAST_SPLIT_M else math.inf


@inlined
def _pass_over(source: Record, ray: Record, wall: Record, facing: float) -> None:
    """Keep the part of a ray that clears a wall."""
    grazing = (wall.top - source.z) / (source.behind + ray.start)
    ray.low, ray.wall_low = max(ray.low, grazing), max(ray.wall_low, grazing)
    ray.roof = wall.top if facing > 0 else wall.foot if wall.on_roof else -math.inf


@inlined
def _is_culled(context: TraceContext, source: Record, ray: Record, window: Bounds) -> bool:
    """Say whether a ray is blocked, has faded out, or can reach no receiver of the window."""
    if ray.low >= ray.high or ray.start >= ray.reach:
        return True
    lowest = ray.low * (source.behind + (ray.reach if ray.low < 0 else ray.start))
    if source.z + lowest > source.ceiling:
        return True
    x, y = ray.x + ray.east * ray.start, ray.y + ray.north * ray.start
    away_m = max(window[0] - x, window[1] - y, x - window[2], y - window[3])
    if away_m > ray.reach - ray.start + source.width + 1:
        return True
    if ray.bounces == source.reflections and _passes_by(ray, window, source.width + 1):
        return True
    return source.kind == ROOF_EDGE and _misses_keller_cone(context, source, ray)


@inlined
def _passes_by(ray: Record, window: Bounds, margin_m: float) -> bool:
    """Say whether the rest of a ray that can no longer turn lies to one side of a window."""
    x, y = ray.x + ray.east * ray.start, ray.y + ray.north * ray.start
    end_x, end_y = ray.x + ray.east * ray.reach, ray.y + ray.north * ray.reach
    margin_m += 1.1 * ray.half * ray.reach
    west, south = window[0] - max(x, end_x), window[1] - max(y, end_y)
    return max(west, south, min(x, end_x) - window[2], min(y, end_y) - window[3]) > margin_m


@inlined
def _misses_keller_cone(context: TraceContext, edge: Record, ray: Record) -> bool:
    """Say whether the paths to all of a ray's wedge would bend beyond one end of the wall."""
    length_m = context.walls.items[edge.wall].length
    before, after = True, True
    for distance_m in (ray.start, ray.reach):
        for aside in (-ray.half, ray.half):
            x = ray.x + distance_m * (ray.east + aside * ray.north)
            y = ray.y + distance_m * (ray.north - aside * ray.east)
            along_m = keller_point_m(
                context, edge, x, y, ground_at(context, x, y) + context.rx_height_m
            )
            before, after = before and along_m < 0, after and along_m > length_m
    return before or after


@inlined
def _recentre(context: TraceContext, source: Record, ray: Record, side: float) -> None:
    """Turn one half of a split ray to its own middle. A wall that it steps through stops it."""
    x, y = ray.x + ray.east * ray.start, ray.y + ray.north * ray.start
    right = side * ray.north, -side * ray.east
    number, _ = next_wall(
        context.walls, x, y, right[0], right[1], 0.0, ray.half * ray.start, NO_FLOOR
    )
    if number >= 0:
        wall = context.walls.items[number]
        _pass_over(source, ray, wall, right[1] * wall.east - right[0] * wall.north)
    cosine, sine = math.cos(ray.half), math.sin(ray.half)
    ray.east, ray.north = ray.east * cosine + right[0] * sine, ray.north * cosine + right[1] * sine
    ray.launch += side * (-ray.half if ray.bounces % 2 else ray.half)
    ray.start /= cosine


@inlined
def _leg_foliage(
    context: TraceContext, source: Record, ray: Record, end_m: float, slope: float
) -> float:
    """Return the foliage gain of a ray from the start of its leg to a distance."""
    if not has_trees(context.canopy):
        return 1.0
    z = source.z + slope * source.behind
    start = ray.x + ray.east * ray.leg, ray.y + ray.north * ray.leg, z + slope * ray.leg
    end = ray.x + ray.east * end_m, ray.y + ray.north * end_m, z + slope * end_m
    return foliage_gain(context.canopy, start, end)


@inlined
def _reflect(
    context: TraceContext, source: Record, ray: Record, wall: Record, facing: float, grazing: float
) -> None:
    """Reflect the part of a ray that meets a wall below its top, by the image method.

    Its apex is mirrored in the wall, and its gain multiplied by (1 - S^2) |R|^2, with the TE
    Fresnel coefficient R and the scattering coefficient S.
    """
    ray.high = min(ray.high, grazing)
    # Trees are met at the slope that lands about as far beyond the wall as half the path so far.
    landing = (wall.foot + context.rx_height_m - source.z) / (1.5 * (source.behind + ray.start))
    ray.gain *= _leg_foliage(context, source, ray, ray.start, min(max(landing, ray.low), ray.high))
    amplitude = reflection(context.fresnel[context.material[wall.building]], TE, facing)
    ray.gain *= amplitude**2 * context.specular_share
    out_east, out_north = 2 * facing * wall.north, -2 * facing * wall.east
    ray.x, ray.y = ray.x - out_east * ray.start, ray.y - out_north * ray.start
    ray.east, ray.north = ray.east + out_east, ray.north + out_north
    ray.leg, ray.bounces = ray.start, ray.bounces + 1
    ray.reach = MAX_RAY_M if source.kind == ANTENNA else ray.reach * abs(amplitude)


@inlined
def _record_hit(
    context: TraceContext, source: Record, index: int, ray: Record, number: int, trace: TraceBuffers
) -> None:
    trace.counts[HITS] += 1
    if trace.counts[HITS] > len(trace.hits):
        return
    hit, wall = trace.hits[trace.counts[HITS] - 1], context.walls.items[number]
    x, y = ray.x + ray.east * ray.start, ray.y + ray.north * ray.start
    unfolded_m = source.behind + ray.start
    hit.x, hit.y, hit.distance, hit.width = ray.x, ray.y, ray.start, 2 * ray.half * ray.start
    hit.along = (x - wall.x) * wall.east + (y - wall.y) * wall.north
    hit.launch, hit.low, hit.high, hit.wall_low = ray.launch, ray.low, ray.high, ray.wall_low
    hit.bottom = max(wall.foot, source.z + ray.low * unfolded_m)
    hit.top = min(wall.top, source.z + ray.high * unfolded_m)
    slope = ((hit.bottom + hit.top) / 2 - source.z) / unfolded_m
    hit.gain = ray.gain * _leg_foliage(context, source, ray, ray.start, slope)
    hit.wall, hit.bounces, hit.source = number, ray.bounces, index


@inlined
def _illuminate(
    context: TraceContext,
    source: Record,
    ray: Record,
    end_m: float,
    at_wall: bool,
    trace: TraceBuffers,
) -> None:
    """Add the beams of a ray's next stretch, and raise its lowest slope to clear the terrain.

    A beam lies where the receivers' height is within the ray's interval of slopes.
    """
    # The direct beam only marks what is visible. Its foliage loss is taken cell by cell.
    in_trees = has_trees(context.canopy) and (source.kind != ANTENNA or ray.bounces > 0)
    near_m, goes_on, overlap_m = ray.start, False, aperture_m(context, source)
    near_z = ground_at(context, ray.x + ray.east * near_m, ray.y + ray.north * near_m)
    near_z += context.rx_height_m - source.z
    while near_m < end_m and ray.low < ray.high:
        far_m = end_m if context.flat else min(end_m, near_m + ground_step_m(context, near_m))
        if in_trees and source.kind == ANTENNA:  # The beams of other sources are short anyway.
            far_m = min(far_m, near_m + max(_FOLIAGE_STEP_M, 0.25 * (near_m - ray.leg)))
        far_z = ground_at(context, ray.x + ray.east * far_m, ray.y + ray.north * far_m)
        far_z += context.rx_height_m - source.z
        near, far = source.behind + near_m, source.behind + far_m
        begin, end = _where_positive(near_z - ray.low * near, far_z - ray.low * far, 0.0, 1.0)
        begin, end = _where_positive(ray.high * near - near_z, ray.high * far - far_z, begin, end)
        if begin < end:
            from_m, to_m = near_m + begin * (far_m - near_m), near_m + end * (far_m - near_m)
            gain, extends = ray.gain, goes_on and begin == 0
            if in_trees and not extends:
                slope = (near_z + far_z) / (near + far)
                gain *= _leg_foliage(context, source, ray, (from_m + to_m) / 2, slope)
            if from_m < ray.leg + 1e-3:
                from_m -= overlap_m
            if end == 1 and far_m == end_m and at_wall:
                to_m += overlap_m
            _add_beam(ray, from_m, to_m, gain, extends, trace)
        goes_on = begin < end and end == 1 and not (in_trees and source.kind == ANTENNA)
        if not context.flat:
            ray.low = max(ray.low, (far_z - context.rx_height_m) / far)
        near_m, near_z = far_m, far_z


@inlined
def _where_positive(first: float, last: float, begin: float, end: float) -> tuple[float, float]:
    """Narrow a part of 0 to 1 to where a line through two values is not negative."""
    if first < 0 and last < 0:
        return 1.0, 0.0
    if first < 0:
        return max(begin, first / (first - last)), end
    if last < 0:
        return begin, min(end, first / (first - last))
    return begin, end


@inlined
def _add_beam(
    ray: Record, from_m: float, to_m: float, gain: float, extends: bool, trace: TraceBuffers
) -> None:
    trace.counts[BEAMS] += not extends
    if trace.counts[BEAMS] > len(trace.beams):
        return
    beam = trace.beams[trace.counts[BEAMS] - 1]
    beam.end = to_m
    if not extends:
        beam.x, beam.y, beam.east, beam.north = ray.x, ray.y, ray.east, ray.north
        beam.half, beam.launch, beam.start, beam.reach = ray.half, ray.launch, from_m, ray.reach
        beam.wall_low, beam.gain, beam.bounces = ray.wall_low, gain, ray.bounces


def trace_sources(context: TraceContext, sources: Records) -> tuple[Records, Records]:
    """Return the beams and the hits of sources, in their order."""

    def job(rows: Integers) -> list[tuple[Records, Records]]:
        parts, room = [], _FIRST_ROOM
        while len(rows):
            trace = TraceBuffers.empty(room, room)
            done = _launch_all(context, sources, rows, trace)
            parts.append((trace.beams[: trace.counts[BEAMS]], trace.hits[: trace.counts[HITS]]))
            rows, room = rows[done:], 4 * room
        return parts

    jobs = np.array_split(np.arange(len(sources)), min(len(sources), _JOBS))
    parts = zip(*itertools.chain(*on_all_cores(job, jobs)), strict=True)
    beams, hits = on_all_cores(joined, parts)
    return beams, hits


@kernel
def _launch_all(
    context: TraceContext, sources: Records, rows: Integers, trace: TraceBuffers
) -> int:
    """Launch sources until one overflows the buffers, and return how many fitted."""
    for done, index in enumerate(rows):
        beams, hits = trace.counts[BEAMS], trace.counts[HITS]
        launch(context, sources[index], index, EVERYWHERE, trace)
        if trace.counts[BEAMS] > len(trace.beams) or trace.counts[HITS] > len(trace.hits):
            trace.counts[BEAMS], trace.counts[HITS] = beams, hits
            return done
    return len(rows)
