"""Secondary sources: the corners and roof edges that diffract the rays which hit them."""

from __future__ import annotations

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Integers
from rxcore.propagation.tracer.context import TraceContext
from rxcore.propagation.tracer.rays import trace_sources
from rxcore.propagation.tracer.scattering import patches
from rxcore.propagation.tracer.sources import (
    ANTENNA,
    CORNER,
    MAX_REACH_M,
    MAX_SOURCE_RANGE_M,
    OFF_WALL_M,
    ROOF_EDGE,
    SOURCE,
    corner_gain_m,
    edge_frame,
    on_walls,
    squared_range_m2,
)
from rxcore.runtime.kernels import Record, Records, inlined, joined, kernel, record
from rxcore.runtime.threads import side_by_side

# The strongest arrivals at one wall's roof edge and at its end corner: their gains, and their rows
# among the hits. `edge_lit_m` is the length of the roof edge that is lit about as strongly.
ARRIVALS = record("edge_gain edge_lit_m direct_gain indirect_gain", "wall edge direct indirect")

# A roof edge's rays end here. Farther behind it, the path in the vertical plane is much the same.
_ROOF_EDGE_REACH_M = 120.0
# A roof edge that reflections or trees leave less than this, 15 dB down, is outshone by others.
_MIN_EDGE_GAIN = 0.03
# Only the strongest corners illuminate further corners, and only the strongest of all send rays.
# Both bound the time for a tall mast in a dense city.
_RELAYING_CORNERS = 48
_MAX_CORNERS = 3000
# A corner that is lit this far below free space is dropped. Diffraction costs some 20 dB more, so
# its rays would start under their floor.
_MIN_CORNER_SHARE = 10 ** (-36 / 10)


def secondary_sources(
    environment: Environment, context: TraceContext, fans: Records, hits: Records
) -> Records:
    """Return the corners, roof edges and patches that the antenna's rays illuminate."""
    scattered, diffracted = side_by_side(
        lambda: _scattering(environment, context, hits),
        lambda: _diffracting(environment, context, fans, hits),
    )
    return joined([np.zeros(0, SOURCE), *scattered, *diffracted])


def _scattering(environment: Environment, context: TraceContext, hits: Records) -> list[Records]:
    if context.specular_share == 1:
        return []
    return [_reaching_receivers(environment, context, patches(context, hits))]


def _diffracting(
    environment: Environment, context: TraceContext, fans: Records, hits: Records
) -> list[Records]:
    """Return the roof edges, and then the corners of each order."""
    if not context.diffractions:
        return []
    arrivals = _merged(context, fans, hits)
    found = [
        _reaching_receivers(environment, context, _roof_edges(context, fans, hits, arrivals)),
        _corners(environment, context, fans, hits, arrivals),
    ]
    for _ in range(1, context.diffractions):
        relays = found[-1][:_RELAYING_CORNERS].copy()
        relays["reflections"] = 0
        if not len(relays):
            break
        _, hits = trace_sources(context, relays)
        parents = found[-1][:_RELAYING_CORNERS]
        found.append(_corners(environment, context, parents, hits, _merged(context, parents, hits)))
    return found


def _merged(context: TraceContext, sources: Records, hits: Records) -> Records:
    walls = context.walls.items
    slots = np.full(len(walls), -1, np.int32)
    arrivals = np.zeros(min(len(walls), 2 * len(hits)), ARRIVALS)
    return arrivals[: _merge(context, sources, hits, slots, arrivals)]


@kernel
def _merge(
    context: TraceContext, sources: Records, hits: Records, slots: Integers, arrivals: Records
) -> int:
    """Keep the strongest arrivals of each wall that is hit, and return the number of such walls."""
    count = 0
    for row in range(len(hits)):
        hit = hits[row]
        source, wall = sources[hit.source], context.walls.items[hit.wall]
        if source.behind + hit.distance > MAX_SOURCE_RANGE_M or hit.top < hit.bottom:
            continue
        for number in (hit.wall, wall.previous):
            if number >= 0 and slots[number] < 0:
                slots[number], arrivals[count].wall = count, number
                count += 1
        facing = edge_frame(wall, hit.x, hit.y, 0.0)[1] / hit.distance
        lit_m = hit.width / max(abs(facing), 1e-3)
        may_diffract = context.mixed or hit.bounces == 0
        arrival = arrivals[slots[hit.wall]]
        if source.kind == ANTENNA and may_diffract and hit.top >= wall.top:
            gain = hit.gain / hit.distance**2
            if gain > 2 * arrival.edge_gain:
                arrival.edge_lit_m = 0.0
            if gain > arrival.edge_gain / 2:
                arrival.edge_lit_m += lit_m
            if gain > arrival.edge_gain:
                arrival.edge_gain, arrival.edge = gain, row
        landing = source.z + hit.low * (source.behind + hit.distance + MAX_REACH_M * (hit.low < 0))
        if facing > 0 and may_diffract and landing < context.highest_receiver:
            # Some ray always meets a lit wall within one ray's width of each of its ends.
            if wall.length - hit.along <= lit_m and wall.turn > 0:
                _offer_corner(context, source, hit, row, arrival)
            if (
                hit.along <= lit_m
                and wall.previous >= 0
                and context.walls.items[wall.previous].turn > 0
            ):
                _offer_corner(context, source, hit, row, arrivals[slots[wall.previous]])
    return count


@inlined
def _offer_corner(
    context: TraceContext, source: Record, hit: Record, row: int, arrival: Record
) -> None:
    """Keep the strongest arrival straight from the source, and the strongest reflected one."""
    if source.kind == ANTENNA:
        gain = hit.gain / max(hit.distance, 1.0) ** 2
    elif arrival.wall == source.wall:
        return
    else:
        spreading = source.behind / (max(hit.distance, 1.0) * (source.behind + hit.distance))
        gain = (
            source.gain
            * hit.gain
            * spreading
            * corner_gain_m(context, source, hit.launch, hit.distance)
        )
    if hit.bounces == 0 and gain > arrival.direct_gain:
        arrival.direct_gain, arrival.direct = gain, row
    elif hit.bounces > 0 and gain > arrival.indirect_gain:
        arrival.indirect_gain, arrival.indirect = gain, row


def _roof_edges(context: TraceContext, fans: Records, hits: Records, arrivals: Records) -> Records:
    arrivals = arrivals[arrivals["edge_gain"] > 0]
    hits, walls = hits[arrivals["edge"]], context.walls.items[arrivals["wall"]]
    edges = on_walls(context, arrivals["wall"], ROOF_EDGE, rays=8)
    edges["z"], edges["reach"] = walls["top"], _ROOF_EDGE_REACH_M
    edges["from_x"], edges["from_y"], edges["from_z"] = hits["x"], hits["y"], context.z
    edges["gain"] = hits["gain"] * np.minimum(arrivals["edge_lit_m"] / walls["length"], 1)
    edges["departure"] = hits["launch"]
    edges["down_sine"] = np.sin(np.arctan2(context.z - walls["top"], hits["distance"]))
    return edges[edges["gain"] > _MIN_EDGE_GAIN]


def _corners(
    environment: Environment,
    context: TraceContext,
    parents: Records,
    hits: Records,
    arrivals: Records,
) -> Records:
    """Return the illuminated corners, strongest first."""
    gain = np.r_[arrivals["direct_gain"], arrivals["indirect_gain"]]
    hits = hits[np.r_[arrivals["direct"], arrivals["indirect"]][gain > 0]]
    numbers = np.tile(arrivals["wall"], 2)[gain > 0]
    walls, parents = context.walls.items[numbers], parents[hits["source"]]
    corners = on_walls(context, numbers, CORNER, rays=32)
    # The fan runs clockwise from the wall that leaves the corner to the one that arrives.
    corners["first"] -= walls["turn"]
    corners["span"] += walls["turn"]
    outward = corners["first"] + corners["span"] / 2
    corners["x"] = walls["x"] + walls["east"] * walls["length"] + np.sin(outward) * OFF_WALL_M
    corners["y"] = walls["y"] + walls["north"] * walls["length"] + np.cos(outward) * OFF_WALL_M
    corners["z"], corners["from_x"], corners["from_y"] = context.z, hits["x"], hits["y"]
    corners["behind"] = parents["behind"] + np.hypot(
        corners["x"] - hits["x"], corners["y"] - hits["y"]
    )
    corners["low"], corners["wall_low"] = hits["low"], hits["wall_low"]
    corners["high"] = np.minimum(hits["high"], (walls["top"] - context.z) / corners["behind"])
    corners["gain"], corners["reach"] = gain[gain > 0], MAX_REACH_M
    corners["departure"] = np.where(
        parents["kind"] == ANTENNA, hits["launch"], parents["departure"]
    )
    corners["reflections"] = (parents["reflections"] - hits["bounces"]) * context.mixed
    corners = corners[corners["gain"] * squared_range_m2(context, corners) > _MIN_CORNER_SHARE]
    corners = _reaching_receivers(environment, context, corners)
    return corners[np.argsort(-corners["gain"], kind="stable")[:_MAX_CORNERS]]


def _reaching_receivers(
    environment: Environment, context: TraceContext, sources: Records
) -> Records:
    """Give each source the highest receiver within its reach, and drop those that pass over it."""
    steps = np.linspace(-1, 1, 5)
    x = sources["x"][:, None] + sources["reach"][:, None] * np.tile(steps, len(steps))
    y = sources["y"][:, None] + sources["reach"][:, None] * np.repeat(steps, len(steps))
    sources["ceiling"] = environment.ground_m(x, y).max(axis=1) + context.rx_height_m
    farthest_m = sources["behind"] + sources["reach"] * (sources["low"] < 0)
    return sources[sources["z"] + sources["low"] * farthest_m <= sources["ceiling"]]
