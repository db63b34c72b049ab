"""Diffracted and scattered power, which is smooth enough to be sampled on a coarse lattice."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers, bounds_of, grown
from rxcore.propagation.tracer.accumulation import (
    DIFFRACTED_SUMS,
    OVER_EDGE_SUMS,
    SCATTERED_SUMS,
    SECONDARY_LAYERS,
    Accumulator,
    accumulate_sources,
)
from rxcore.propagation.tracer.clusters import (
    BEARING_BINS,
    DIFFRACTED,
    GAIN,
    OVER_ROOF,
    SCATTERED,
    Clusters,
    append_cluster,
    mean_path,
)
from rxcore.propagation.tracer.context import TraceContext, ground_at
from rxcore.propagation.tracer.ground import EFFECTS, NO_EFFECTS, first_loss_m, ground_effects
from rxcore.propagation.tracer.rays import TraceBuffers
from rxcore.propagation.tracer.walls import NO_FLOOR, next_wall
from rxcore.radio.transmitter import Mast
from rxcore.runtime.fastmath import sin_cos
from rxcore.runtime.kernels import Records, inlined, kernel
from rxcore.runtime.threads import side_by_side

# A 12 m street holds three nodes, and there are a sixteenth as many as 1 m cells.
LATTICE_M = 4.0
# From this size up, a map's cells are the nodes themselves.
COARSE_M = 2 * LATTICE_M
# Bits of `Lattice.flags`: a node is outdoors, and a wall parts it from the next east or south.
_OUTDOORS, _WALL_EAST, _WALL_SOUTH = 1, 2, 4
_KINDS = (DIFFRACTED_SUMS, DIFFRACTED), (SCATTERED_SUMS, SCATTERED), (OVER_EDGE_SUMS, OVER_ROOF)


class Lattice(NamedTuple):
    """The clusters at the nodes, and which nodes may be interpolated.

    A path over a roof edge is an alternative to the path in the vertical plane, not an addition, so
    it is kept apart: `over_edge` sums its gain, and that times its departure east, north and down.
    `ground` holds the `ground_effects`, or no layers if there are none.
    """

    clusters: Clusters
    over_edge: Accumulator
    ground: Accumulator
    flags: Integers


def nodes_of(window: Grid, margin_m: float = LATTICE_M) -> Grid:
    """Return the nodes around a window. The cells of a coarse one are their own nodes."""
    if window.resolution_m >= COARSE_M:
        return window
    return Grid.aligned(grown(window.bounds, margin_m), LATTICE_M)


def trace_lattice(
    environment: Environment, mast: Mast, context: TraceContext, sources: Records, nodes: Grid
) -> Lattice:
    """Trace the secondary sources to the nodes of `nodes_of`, one bin of bearings to a thread."""
    west, south, east, north = nodes.bounds
    away_m = np.maximum.reduce(
        [west - sources["x"], south - sources["y"], sources["x"] - east, sources["y"] - north]
    )
    near = np.flatnonzero(away_m < sources["reach"] + sources["width"])
    bins = (sources["departure"][near] * (BEARING_BINS / (2 * math.pi))).astype(int)
    groups = [near[bins == each] for each in np.unique(bins)]
    over_edge, flags = Accumulator.zeros(nodes, 4), np.zeros(nodes.shape, np.uint8)

    has_effects = nodes.farthest_m(mast.x, mast.y) > first_loss_m(
        environment, mast, context.rx_height_m
    )
    ground = Accumulator.zeros(nodes, EFFECTS * has_effects)

    def mark() -> None:
        if has_effects:
            ground.values[:] = ground_effects(
                environment, mast, context.rx_height_m, *nodes.centres()
            )
        flags[~environment.indoors(nodes, context.rx_height_m)] = _OUTDOORS
        if nodes.resolution_m == LATTICE_M:
            _mark_walls(context, over_edge, flags)

    jobs = [partial(_bin_clusters, context, sources, rows, nodes) for rows in groups]
    order = np.argsort([-len(rows) for rows in groups])  # The longest first, so that threads tie.
    parts = side_by_side(mark, *(jobs[each] for each in order))[1:]
    clusters = Clusters.joined([parts[each] for each in np.argsort(order)])
    count = _separate(clusters, flags.ravel(), over_edge.values.reshape(-1, 4))
    return Lattice(clusters.first(count), over_edge, ground, flags)


def _bin_clusters(context: TraceContext, sources: Records, rows: Integers, nodes: Grid) -> Clusters:
    sources = sources[rows]
    reach_m = (sources["reach"] + sources["width"]) * [[-1], [1]]
    window = nodes.within(bounds_of(sources["x"] + reach_m, sources["y"] + reach_m)) or nodes
    room, needed = 0, 1 << 13
    while needed > room:
        room, sums = needed, Accumulator.zeros(window, SECONDARY_LAYERS)
        buffers = TraceBuffers.empty(room, 0)
        needed = accumulate_sources(context, sources, window.bounds, buffers, sums)
    down, across = nodes.slices(window)
    found = Clusters.empty(len(_KINDS) * window.rows * window.columns)
    corner = down.start * nodes.columns + across.start
    return found.first(_collect(sums.values, corner, nodes.columns, found))


@kernel
def _collect(sums: Floats, corner: int, columns: int, out: Clusters) -> int:
    """Turn a window's moments into clusters, and return their number.

    `corner` is the window's first node in a lattice that is `columns` wide.
    """
    count = 0
    for row in range(sums.shape[0]):
        for column in range(sums.shape[1]):
            node, moments = corner + row * columns + column, sums[row, column]
            for first, mechanism in _KINDS:
                if moments[first + GAIN] > 0:
                    count = append_cluster(out, count, node, mechanism, mean_path(moments, first))
    return count


@kernel
def _separate(clusters: Clusters, flags: Integers, over_edge: Floats) -> int:
    """Compact the clusters in place, and return how many are left.

    Those at indoor nodes are dropped, and those over roof edges move to the sums `over_edge`.
    """
    cell, mechanism, gain, bearing_deg, down_deg = clusters
    count = 0
    for row in range(len(cell)):
        if not flags[cell[row]] & _OUTDOORS:
            continue
        if mechanism[row] == OVER_ROOF:
            (east, north), down = sin_cos(bearing_deg[row]), sin_cos(down_deg[row])[0]
            for layer, weight in enumerate((np.float32(1), east, north, down)):
                over_edge[cell[row], layer] += gain[row] * weight
            continue
        cell[count], mechanism[count], gain[count] = cell[row], mechanism[row], gain[row]
        bearing_deg[count], down_deg[count] = bearing_deg[row], down_deg[row]
        count += 1
    return count


@inlined
def _is_walled_off(context: TraceContext, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Say whether a wall that is taller than the receiver stands between two points."""
    length_m = max(math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2), 1e-9)
    east, north = (to_x - x) / length_m, (to_y - y) / length_m
    number, _ = next_wall(context.walls, x, y, east, north, 0.0, length_m, NO_FLOOR)
    receiver_z = ground_at(context, x, y) + context.rx_height_m
    return number >= 0 and context.walls.items[number].top > receiver_z


@kernel
def _mark_walls(context: TraceContext, nodes: Accumulator, flags: Integers) -> None:
    """Flag each outdoor node that a wall parts from its outdoor neighbour to the east or south."""
    for row in range(flags.shape[0] - 1):
        for column in range(flags.shape[1] - 1):
            if not flags[row, column] & _OUTDOORS:
                continue
            x, y = nodes.x + column * LATTICE_M, nodes.y - row * LATTICE_M
            if flags[row, column + 1] & _OUTDOORS and _is_walled_off(
                context, x, y, x + LATTICE_M, y
            ):
                flags[row, column] |= _WALL_EAST
            if flags[row + 1, column] & _OUTDOORS and _is_walled_off(
                context, x, y, x, y - LATTICE_M
            ):
                flags[row, column] |= _WALL_SOUTH


@inlined
def _position(nodes: Accumulator, x: float, y: float) -> tuple[int, int, float, float]:
    """Return the node north-west of a point or at it, and the point's offsets in node spacings."""
    per_m = 1 / nodes.step_m
    down, right = (nodes.y - y) * per_m, (x - nodes.x) * per_m
    top, left = int(down + 1e-4), int(right + 1e-4)
    return top, left, max(down - top, 0.0), max(right - left, 0.0)


@inlined
def visible_nodes(context: TraceContext, lattice: Lattice, x: float, y: float) -> int:
    """Return a bit for each of the four nodes around a point that is outdoors and not walled off.

    Bits 0 to 3 are the nodes to the north-west, north-east, south-west and south-east.
    """
    nodes, flags = lattice.over_edge, lattice.flags
    top, left, _, _ = _position(nodes, x, y)
    if nodes.step_m > LATTICE_M:
        return flags[top, left] & _OUTDOORS
    a, b = flags[top, left], flags[top, left + 1]
    c, d = flags[top + 1, left], flags[top + 1, left + 1]
    mask = (a & _OUTDOORS) | (b & _OUTDOORS) << 1 | (c & _OUTDOORS) << 2 | (d & _OUTDOORS) << 3
    only_diagonal = mask == 0b1001 or mask == 0b0110
    if only_diagonal or (a | c) & _WALL_EAST or (a | b) & _WALL_SOUTH:
        for corner in range(4):
            node_x = nodes.x + (left + corner % 2) * LATTICE_M
            node_y = nodes.y - (top + corner // 2) * LATTICE_M
            if mask >> corner & 1 and _is_walled_off(context, x, y, node_x, node_y):
                mask ^= 1 << corner
    return mask


@inlined
def effects_at(ground: Accumulator, x: float, y: float) -> tuple[float, float, float, float, float]:
    """Return a lattice's `ground` at a point, by bilinear interpolation."""
    values = ground.values
    if not values.shape[2]:
        return NO_EFFECTS
    top, left, down, right = _position(ground, x, y)
    bottom, after = min(top + 1, values.shape[0] - 1), min(left + 1, values.shape[1] - 1)
    if ground.step_m > LATTICE_M:
        down = right = 0.0

    def layer(number: int) -> float:
        upper = values[top, left, number] * (1 - right) + values[top, after, number] * right
        lower = values[bottom, left, number] * (1 - right) + values[bottom, after, number] * right
        return upper * (1 - down) + lower * down

    return layer(0), layer(1), layer(2), layer(3), layer(4)


@inlined
def interpolated(nodes: Accumulator, layer: int, x: float, y: float, mask: int) -> float:
    """Return a layer at a point: bilinear over the `visible_nodes`, with normalised weights."""
    if not mask:
        return 0.0
    top, left, down, right = _position(nodes, x, y)
    total, weights = 0.0, 0.0
    for corner in range(4):
        if mask >> corner & 1:
            # The 0.001 leaves a weight where a point lies in line with two hidden nodes.
            weight = (1.001 - abs(down - corner // 2)) * (1.001 - abs(right - corner % 2))
            total += weight * nodes.values[top + corner // 2, left + corner % 2, layer]
            weights += weight
    return total / weights
