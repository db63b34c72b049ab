"""Turning the hits of rays on walls into sources of their own."""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.coefficients import TE, reflection
from rxcore.propagation.tracer.context import TraceContext, antenna_gain
from rxcore.propagation.tracer.rays import trace_sources
from rxcore.propagation.tracer.sources import (
    ANTENNA,
    CORNER,
    PATCH,
    ROOF_EDGE,
    SOURCE,
    STEEP,
    corner_gain_m,
    edge_frame,
)
from rxcore.runtime.kernels import Record, Records, inlined, kernel, record

# What reaches one wall. `flux` is the power that it scatters, `fed` the same with the antenna's
# gain; `height`, `east`, `north` and `down` are sums weighted by them. The rest are the strongest
# arrivals at its roof edge and at its end corner: their gains and their rows among the hits.
ARRIVALS = record(
    "flux fed height east north down edge_gain edge_lit_m direct_gain indirect_gain",
    "wall edge direct indirect",
)

# Sources stand this far from the antenna at most, and send rays this far.
MAX_SOURCE_RANGE_M = 2500.0
MAX_REACH_M = 250.0
_ROOF_EDGE_REACH_M = 120.0
# A patch's rays end where they fall this far below free space.
_PATCH_FLOOR = 10 ** (-54 / 10)
# Patches that face the same way merge within squares this wide. Squares double in width at each
# doubling of the distance beyond `_FAR_M`.
_PATCH_M, _FAR_M = 16.0, 300.0
# Only the strongest corners light further corners, and only the strongest of all send rays.
_RELAYING_CORNERS = 48
_MAX_CORNERS = 3000
# A corner that is lit this far below free space is dropped.
_MIN_CORNER_SHARE = 10 ** (-36 / 10)
_RAY_WIDTH_M = 5.0
_OFF_WALL_M = 0.03


def secondary_sources(
    environment: Environment, context: TraceContext, fans: Records, hits: Records
) -> Records:
    """Return the corners, roof edges and patches that the antenna's rays light."""
    arrivals = _merged(context, fans, hits)
    found = [np.zeros(0, SOURCE)]
    if context.specular_share < 1:
        found.append(_grounded(environment, context, _patches(context, arrivals)))
    if context.diffractions:
        found.append(_grounded(environment, context, _roof_edges(context, fans, hits, arrivals)))
        found.append(_corners(environment, context, fans, hits, arrivals))
    for _ in range(1, context.diffractions):
        relays = found[-1][:_RELAYING_CORNERS].copy()
        relays["reflections"] = 0
        if not len(relays):
            break
        _, hits = trace_sources(context, relays)
        parents = found[-1][:_RELAYING_CORNERS]
        found.append(_corners(environment, context, parents, hits, _merged(context, parents, hits)))
    return np.concatenate(found)


def _merged(context: TraceContext, sources: Records, hits: Records) -> Records:
    walls = context.walls.items
    slots = np.full(len(walls), -1, np.int32)
    arrivals = np.zeros(min(len(walls), 2 * len(hits)), ARRIVALS)
    return arrivals[: _merge(context, sources, hits, slots, arrivals)]


@kernel
def _merge(
    context: TraceContext, sources: Records, hits: Records, slots: Integers, arrivals: Records
) -> int:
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
        if source.kind == ANTENNA and facing > 0:
            _scatter(context, hit, facing, arrival)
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
def _scatter(context: TraceContext, hit: Record, facing: float, arrival: Record) -> None:
    wall = context.walls.items[hit.wall]
    middle = (hit.bottom + hit.top) / 2
    below, above = hit.bottom - context.z, hit.top - context.z
    rise = above / math.hypot(hit.distance, above) - below / math.hypot(hit.distance, below)
    amplitude = reflection(context.fresnel[context.material[wall.building]], TE, facing)
    flux = hit.gain * hit.width / hit.distance * rise * amplitude**2 * (1 - context.specular_share)
    down_sine = (context.z - middle) / math.hypot(hit.distance, context.z - middle)
    fed = flux * antenna_gain(context, hit.launch, down_sine)
    arrival.flux += flux
    arrival.height += flux * middle
    arrival.fed += fed
    arrival.east += fed * math.sin(hit.launch)
    arrival.north += fed * math.cos(hit.launch)
    arrival.down += fed * down_sine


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


def _from_walls(context: TraceContext, numbers: Integers, kind: int, rays: int) -> Records:
    """Return sources at the middles of walls, that shine over the half plane outside."""
    walls, sources = context.walls.items[numbers], np.zeros(len(numbers), SOURCE)
    sources["x"] = walls["x"] + walls["east"] * walls["length"] / 2 + walls["north"] * _OFF_WALL_M
    sources["y"] = walls["y"] + walls["north"] * walls["length"] / 2 - walls["east"] * _OFF_WALL_M
    sources["first"], sources["span"] = np.arctan2(walls["east"], walls["north"]), math.pi
    sources["low"], sources["wall_low"], sources["high"] = -STEEP, -STEEP, STEEP
    sources["width"] = _RAY_WIDTH_M * context.coarseness
    sources["kind"], sources["rays"], sources["wall"] = kind, rays, numbers
    sources["roof"] = np.where(walls["on_roof"], walls["foot"], -math.inf)
    return sources


def _squared_range_m2(context: TraceContext, sources: Records) -> Floats:
    return (sources["x"] - context.x) ** 2 + (sources["y"] - context.y) ** 2 + 1


def _patches(context: TraceContext, arrivals: Records) -> Records:
    arrivals = arrivals[arrivals["flux"] > 0]
    arrivals = arrivals[np.argsort(-arrivals["flux"], kind="stable")]
    patches = _from_walls(context, arrivals["wall"], PATCH, rays=12)
    doublings = np.ceil(np.log2(np.maximum(_squared_range_m2(context, patches) / _FAR_M**2, 1)) / 2)
    square_m = _PATCH_M * 2**doublings
    keys = [(patches["x"] - context.x) // square_m, (patches["y"] - context.y) // square_m]
    keys += [doublings, np.round(patches["first"] / (math.pi / 4)) % 8]
    key = np.ravel_multi_index(np.array(keys, dtype=int), (4096, 4096, 16, 8), mode="wrap")
    # The strongest wall of each group stands for it.
    _, leader, group = np.unique(key, return_index=True, return_inverse=True)
    total = {
        name: np.bincount(group, arrivals[name])
        for name in ("flux", "fed", "east", "north", "down")
    }
    patches = patches[leader]
    patches["z"] = (arrivals["height"] / arrivals["flux"])[leader]
    patches["gain"], patches["size"] = total["fed"] / math.pi, square_m[leader] / 2
    patches["departure"] = np.arctan2(total["east"], total["north"])
    patches["down_sine"] = total["down"] / total["fed"]
    area_m2 = total["flux"] / math.pi * _squared_range_m2(context, patches)
    patches["reach"] = np.minimum(np.sqrt(area_m2 / _PATCH_FLOOR), MAX_REACH_M)
    return patches[patches["reach"] > patches["size"]]


def _roof_edges(context: TraceContext, fans: Records, hits: Records, arrivals: Records) -> Records:
    arrivals = arrivals[arrivals["edge_gain"] > 0]
    hits, walls = hits[arrivals["edge"]], context.walls.items[arrivals["wall"]]
    edges = _from_walls(context, arrivals["wall"], ROOF_EDGE, rays=8)
    edges["z"], edges["reach"] = walls["top"], _ROOF_EDGE_REACH_M
    edges["from_x"], edges["from_y"], edges["from_z"] = hits["x"], hits["y"], context.z
    edges["gain"] = hits["gain"] * np.minimum(arrivals["edge_lit_m"] / walls["length"], 1)
    edges["departure"] = hits["launch"]
    edges["down_sine"] = np.sin(np.arctan2(context.z - walls["top"], hits["distance"]))
    return edges[edges["gain"] > 0.03]


def _corners(
    environment: Environment,
    context: TraceContext,
    parents: Records,
    hits: Records,
    arrivals: Records,
) -> Records:
    """Return the lit corners, strongest first."""
    gain = np.r_[arrivals["direct_gain"], arrivals["indirect_gain"]]
    hits = hits[np.r_[arrivals["direct"], arrivals["indirect"]][gain > 0]]
    numbers = np.tile(arrivals["wall"], 2)[gain > 0]
    walls, parents = context.walls.items[numbers], parents[hits["source"]]
    corners = _from_walls(context, numbers, CORNER, rays=32)
    # The fan runs clockwise from the wall that leaves the corner to the one that arrives.
    corners["first"] -= walls["turn"]
    corners["span"] += walls["turn"]
    outward = corners["first"] + corners["span"] / 2
    corners["x"] = walls["x"] + walls["east"] * walls["length"] + np.sin(outward) * _OFF_WALL_M
    corners["y"] = walls["y"] + walls["north"] * walls["length"] + np.cos(outward) * _OFF_WALL_M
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
    corners = corners[corners["gain"] * _squared_range_m2(context, corners) > _MIN_CORNER_SHARE]
    corners = _grounded(environment, context, corners)
    return corners[np.argsort(-corners["gain"], kind="stable")[:_MAX_CORNERS]]


def _grounded(environment: Environment, context: TraceContext, sources: Records) -> Records:
    """Give each source the highest receiver within its reach, and drop those that pass over it."""
    steps = np.linspace(-1, 1, 5)
    x = sources["x"][:, None] + sources["reach"][:, None] * np.tile(steps, len(steps))
    y = sources["y"][:, None] + sources["reach"][:, None] * np.repeat(steps, len(steps))
    sources["ceiling"] = environment.ground_m(x, y).max(axis=1) + context.rx_height_m
    farthest_m = sources["behind"] + sources["reach"] * (sources["low"] < 0)
    return sources[sources["z"] + sources["low"] * farthest_m <= sources["ceiling"]]
