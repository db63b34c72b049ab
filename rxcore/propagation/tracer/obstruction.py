"""Features of the obstacles on the direct path, which errors in a map change less than gain."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from rxcore.geometry.grid import Floats, Grid
from rxcore.propagation.profiles.knife_edges import diffraction_gain
from rxcore.propagation.tracer.accumulation import Accumulator
from rxcore.propagation.tracer.context import TraceContext, ground_at, rise_m
from rxcore.propagation.tracer.lattice import effects_at
from rxcore.propagation.tracer.over_roof import RoofProfiles, locate
from rxcore.propagation.tracer.tracing import Tracer
from rxcore.propagation.tracer.vertical_plane import Effects, over_walls_and_ground
from rxcore.runtime.fastmath import atan2_deg
from rxcore.runtime.kernels import Single, inlined, kernel
from rxcore.runtime.threads import on_all_cores

# The gain of the obstructed path to the receiver, and to points so far above it.
RAISED_M = (0.0, 6.0, 18.0)
# After those: the gain over the bare ground, and over its knife edge alone; the metres of building
# that the straight line runs through; the metres of roof under it, each weighted by the chance that
# a wrong height hides a blockage; the walls that it crosses; and the metres back to the last one.
GROUND_GAIN, RIDGE_GAIN, THROUGH_M, EXPECTED_THROUGH_M, WALLS, CLEARING_M, MEASURES = range(
    len(RAISED_M), len(RAISED_M) + 7
)
# The usual error of a height that is guessed from storeys or neighbours.
_HEIGHT_ERROR_M = 5.0


def obstruction(tracer: Tracer) -> Floats:
    """Return the measures of every cell of its grid, shape (rows, columns, MEASURES)."""
    return _over_grid(tracer, MEASURES)


def ground_gain(tracer: Tracer) -> Floats:
    """Return the measure GROUND_GAIN alone, which is far cheaper."""
    return _over_grid(tracer, 1)[..., 0]


def _over_grid(tracer: Tracer, layers: int) -> Floats:
    out = np.empty((*tracer.grid.shape, layers), np.float32)

    def job(ground: Accumulator, block: Grid) -> None:
        found = Accumulator.zeros(block, layers)
        _measure_cells(tracer.context, tracer.profiles, ground, found)
        out[tracer.grid.slices(block)] = found.values

    for window in tracer.windows():
        on_all_cores(partial(job, tracer.lattice(window)[1].ground), window.tiles(128))
    return out


@kernel
def _measure_cells(
    context: TraceContext, profiles: RoofProfiles, ground: Accumulator, out: Accumulator
) -> None:
    rows, columns, layers = out.values.shape
    for row in range(rows):
        for column in range(columns):
            x, y = out.x + column * out.step_m, out.y - row * out.step_m
            effects = effects_at(ground, x, y)
            if layers == 1:
                out.values[row, column, 0] = effects[0]
            else:
                measure(context, profiles, x, y, effects, out.values[row, column])


@inlined
def measure(
    context: TraceContext, profiles: RoofProfiles, x: float, y: float, effects: Effects, out: Floats
) -> None:
    """Fill in a point's measures, which start as zero, by walking its radial from the mast."""
    run = max(math.hypot(x - context.x, y - context.y), 1.0)
    rise = rise_m(context, run, ground_at(context, x, y) + context.rx_height_m)
    bearing_deg = float(atan2_deg(Single(x - context.x), Single(y - context.y)))
    edges, before = locate(profiles, bearing_deg, run)
    before -= edges[before].indoors
    for layer, raised_m in enumerate(RAISED_M):
        up_m = rise + raised_m
        gain, last = diffraction_gain(edges, before, run, up_m, context.wavelength_m)
        out[layer] = over_walls_and_ground(context, edges, last, run, up_m, gain, effects)[0]
    out[GROUND_GAIN], out[RIDGE_GAIN], out[CLEARING_M] = effects[0], effects[1], run
    for number in range(1, before + 1):
        edge = edges[number]
        above_m = edge.rise - rise * edge.run / run
        if above_m > 0:
            out[WALLS] += 1
            out[CLEARING_M] = run - edge.run
        if edge.indoors and number < before:
            depth_m = edges[number + 1].run - edge.run
            above_m -= rise * depth_m / 2 / run
            out[THROUGH_M] += depth_m * (above_m > 0)
            chance = 0.5 + 0.5 * above_m / math.sqrt(above_m**2 + _HEIGHT_ERROR_M**2)
            out[EXPECTED_THROUGH_M] += depth_m * chance
