"""Features of the obstacles on the direct path, which errors in a map change less than gain."""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.grid import Floats, Grid
from rxcore.propagation.coefficients import fresnel_nu, knife_edge_gain
from rxcore.propagation.tracer.context import TraceContext, ground_at
from rxcore.propagation.tracer.over_roof import Profiles, diffraction_gain, locate
from rxcore.propagation.tracer.tracing import Tracer
from rxcore.runtime.fastmath import atan2_deg
from rxcore.runtime.kernels import Single, kernel
from rxcore.runtime.threads import on_all_cores

# The gain of the path over roofs to the receiver, and to points so far above it.
RAISED_M = (0.0, 6.0, 18.0)
# After those: the gain past the worst ridge of the terrain alone; the metres of building that the
# straight line runs through; the metres of roof under it, each weighted by the chance that a wrong
# height hides a blockage; the walls that it crosses; and the metres back to the last of them.
RIDGE_GAIN, THROUGH_M, MAYBE_THROUGH_M, WALLS, CLEARING_M = range(len(RAISED_M), len(RAISED_M) + 5)
MEASURES = CLEARING_M + 1
# The usual error of a height that is guessed from storeys or neighbours.
_HEIGHT_ERROR_M = 5.0


def obstruction(tracer: Tracer, grid: Grid) -> Floats:
    """Return the measures of every cell, shape (rows, columns, MEASURES)."""
    out = np.zeros((*grid.shape, MEASURES), np.float32)
    x, y = grid.axes()

    def job(row: int) -> None:
        _measure(tracer.context, tracer.rays.profiles, x, y[row : row + 32], out[row : row + 32])

    on_all_cores(job, range(0, grid.rows, 32))
    return out


@kernel
def _measure(
    context: TraceContext, profiles: Profiles, xs: Floats, ys: Floats, out: Floats
) -> None:
    """Walk each cell's radial from the mast. Gains are those of knife edges (ITU-R P.526)."""
    edges = profiles.edges
    for row, y in enumerate(ys):
        for column, x in enumerate(xs):
            cell = out[row, column]
            run = max(math.hypot(x - context.x, y - context.y), 1.0)
            rise = ground_at(context, x, y) + context.rx_height_m - context.z
            bearing_deg = float(atan2_deg(Single(x - context.x), Single(y - context.y)))
            radial, last = locate(profiles, bearing_deg, run)
            last -= edges[last].indoors
            for layer, raised_m in enumerate(RAISED_M):
                cell[layer] = diffraction_gain(context, edges, last, run, rise + raised_m)[0]
            ridge_nu, cell[CLEARING_M] = -math.inf, run
            for index in range(profiles.starts[radial] + 1, last + 1):
                edge = edges[index]
                if edge.wall < 0:
                    legs = edge.run, edge.rise, run - edge.run, rise - edge.rise
                    ridge_nu = max(ridge_nu, fresnel_nu(*legs, context.wavelength_m))
                    continue
                above_m = edge.rise - rise * edge.run / run
                if above_m > 0:
                    cell[WALLS] += 1
                    cell[CLEARING_M] = run - edge.run
                if edge.indoors and index < last:
                    depth_m = edges[index + 1].run - edge.run
                    above_m -= rise * depth_m / 2 / run
                    cell[THROUGH_M] += depth_m * (above_m > 0)
                    chance = 0.5 + 0.5 * above_m / math.sqrt(above_m**2 + _HEIGHT_ERROR_M**2)
                    cell[MAYBE_THROUGH_M] += depth_m * chance
            cell[RIDGE_GAIN] = knife_edge_gain(ridge_nu)
