"""Diffracted and scattered power, which is smooth enough to be painted on a coarse lattice."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers, grown
from rxcore.propagation.tracer.accumulation import LAYERS, Accumulator, paint_sources
from rxcore.propagation.tracer.context import TraceContext, ground_at
from rxcore.propagation.tracer.rays import Trace
from rxcore.propagation.tracer.walls import NO_FLOOR, next_wall
from rxcore.runtime.kernels import Records, inlined, kernel
from rxcore.runtime.threads import side_by_side

LATTICE_M = 4.0
COARSE_M = 2 * LATTICE_M
# A fixed number of jobs fixes the order of the sums, whatever the number of cores.
_STRIPS = 12
# Bits of `Lattice.flags`: a node is in the open, and a wall parts it from the next east or south.
_OPEN, _CUT_EAST, _CUT_SOUTH = 1, 2, 4


class Lattice(NamedTuple):
    """The nodes' power, and which of them may be blended."""

    accumulator: Accumulator
    flags: Integers


def nodes_of(window: Grid, margin_m: float = LATTICE_M) -> Grid:
    """Return the nodes around a window. The cells of a coarse one are their own nodes."""
    if window.resolution_m >= COARSE_M:
        return window
    return Grid.aligned(grown(window.bounds, margin_m), LATTICE_M)


def paint_lattice(
    environment: Environment, context: TraceContext, sources: Records, grid: Grid
) -> Lattice:
    """Paint the secondary sources on the nodes of `nodes_of`."""
    west, south, east, north = grid.bounds
    away_m = np.maximum.reduce(
        [west - sources["x"], south - sources["y"], sources["x"] - east, sources["y"] - north]
    )
    near = np.flatnonzero(away_m < sources["reach"] + LATTICE_M)
    strips = np.array_split(near[np.argsort(sources["y"][near], kind="stable")], _STRIPS)
    values = np.zeros((*grid.shape, LAYERS), np.float32)
    lattice = Lattice(Accumulator.on(grid, values), np.zeros(grid.shape, np.uint8))

    def mark() -> None:
        lattice.flags[environment.buildings.heights_m(grid) < context.rx_height_m] = _OPEN
        if grid.resolution_m == LATTICE_M:
            _mark_cuts(context, lattice)

    jobs = [partial(_paint_strip, context, sources[rows], grid) for rows in strips if len(rows)]
    for top, part in side_by_side(mark, *jobs)[1:]:
        values[top : top + len(part)] += part
    return lattice


def _paint_strip(context: TraceContext, sources: Records, grid: Grid) -> tuple[int, Floats]:
    """Paint the rows of a grid that some sources reach. Return the first of them too."""
    reach_m = sources["reach"] + sources["width"]
    ends = [(sources["y"] + reach_m).max(), (sources["y"] - reach_m).min()]
    top, bottom = np.clip(grid.cell_of(0, ends)[0], 0, grid.rows - 1).tolist()
    strip, room = grid.window(top, 0, bottom + 1 - top, grid.columns), 1 << 13
    while True:
        values = np.zeros((*strip.shape, LAYERS), np.float32)
        accumulator = Accumulator.on(strip, values)
        needed = paint_sources(context, sources, strip.bounds, Trace.empty(room, 0), accumulator)
        if needed <= room:
            return top, values
        room = needed


@inlined
def _is_cut(context: TraceContext, x: float, y: float, to_x: float, to_y: float) -> bool:
    """Say whether a wall that is taller than the receiver stands between two points."""
    length_m = max(math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2), 1e-9)
    east, north = (to_x - x) / length_m, (to_y - y) / length_m
    number, _ = next_wall(context.walls, x, y, east, north, 0.0, length_m, NO_FLOOR)
    return (
        number >= 0
        and context.walls.items[number].top > ground_at(context, x, y) + context.rx_height_m
    )


@kernel
def _mark_cuts(context: TraceContext, lattice: Lattice) -> None:
    accumulator, flags = lattice
    for row in range(flags.shape[0] - 1):
        for column in range(flags.shape[1] - 1):
            if flags[row, column] & _OPEN:
                x, y = accumulator.x + column * LATTICE_M, accumulator.y - row * LATTICE_M
                if flags[row, column + 1] & _OPEN and _is_cut(context, x, y, x + LATTICE_M, y):
                    flags[row, column] |= _CUT_EAST
                if flags[row + 1, column] & _OPEN and _is_cut(context, x, y, x, y - LATTICE_M):
                    flags[row, column] |= _CUT_SOUTH


@inlined
def add_lattice(
    context: TraceContext, lattice: Lattice, x: float, y: float, layers: Floats
) -> None:
    """Set `layers` to the blend of the nodes around a point that no wall parts from it."""
    accumulator, flags = lattice
    down, right = (accumulator.y - y) / accumulator.step_m, (x - accumulator.x) / accumulator.step_m
    if accumulator.step_m > LATTICE_M:
        row, column = int(down + 0.5), int(right + 0.5)
        for layer in range(LAYERS):
            layers[layer] = accumulator.values[row, column, layer] * (flags[row, column] & _OPEN)
        return
    top, left = int(down), int(right)
    a, b, c, d = (
        flags[top, left],
        flags[top, left + 1],
        flags[top + 1, left],
        flags[top + 1, left + 1],
    )
    for layer in range(LAYERS):
        layers[layer] = 0
    if not (a | b | c | d) & _OPEN:
        return
    only_diagonal = (a & _OPEN) == (d & _OPEN) != (b & _OPEN) == (c & _OPEN)
    divided = only_diagonal or (a | c) & _CUT_EAST or (a | b) & _CUT_SOUTH
    total = 0.0
    for row in range(top, top + 2):
        for column in range(left, left + 2):
            if not flags[row, column] & _OPEN:
                continue
            if divided and _is_cut(
                context, x, y, accumulator.x + column * LATTICE_M, accumulator.y - row * LATTICE_M
            ):
                continue
            weight = (1.001 - abs(down - row)) * (1.001 - abs(right - column))
            total += weight
            for layer in range(LAYERS):
                layers[layer] += weight * accumulator.values[row, column, layer]
    if total > 0:
        for layer in range(LAYERS):
            layers[layer] /= total
