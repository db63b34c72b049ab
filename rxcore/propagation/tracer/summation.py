"""Summing the powers of all mechanisms in each cell."""

from __future__ import annotations

import math

from rxcore.geometry.grid import Floats
from rxcore.propagation.coefficients import TE, knife_edge_gain, reflection
from rxcore.propagation.tracer import accumulation
from rxcore.propagation.tracer.accumulation import Accumulator
from rxcore.propagation.tracer.context import (
    TraceContext,
    antenna_gain,
    foliage_gain,
    ground_at,
    ground_bounce,
    has_foliage,
)
from rxcore.propagation.tracer.lattice import Lattice, add_lattice
from rxcore.propagation.tracer.over_roof import Profiles, locate, string_gain
from rxcore.runtime.kernels import inlined, kernel

# The channels of a simulation, in linear path gain. DIRECT includes the ray off the ground. The
# last three sum gain times the direction in which each path left the antenna.
DIRECT, REFLECTED, OVER_ROOF, DIFFRACTED, SCATTERED, EAST, NORTH, DOWN = range(8)
MECHANISMS, CHANNELS = 5, 8

# The wall behind a receiver sends back the over-roof ray from this far.
FAR_WALL_M = 100.0
# Closer to the mast than this, beams are too few to tell what is lit.
_AT_MAST_M = 2.0
# The direct ray bounces off the mean slope of so much ground before the receiver.
_SLOPE_BASE_M = 100.0


@kernel
def sum_cells(
    context: TraceContext,
    profiles: Profiles,
    lattice: Lattice,
    beams: Accumulator,
    heights_m: Floats,
    interiors: bool,
    smooth: Floats,
    out: Floats,
) -> None:
    """Fill `out`, of shape (rows, columns, 1 or CHANNELS), with the total or with every channel."""
    scale = (context.wavelength_m / (4 * math.pi)) ** 2
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            x, y = beams.x + column * beams.step_m, beams.y - row * beams.step_m
            painted, cell = beams.values[row, column], out[row, column]
            indoors = heights_m[row, column] > context.rx_height_m
            if indoors and not interiors:
                continue
            add_lattice(context, lattice, x, y, smooth)
            direct, over_roof, bearing, down_sine = _vertical_plane(
                context, profiles, x, y, indoors, painted, smooth[accumulation.OVER_EDGE]
            )
            reflected = painted[accumulation.REFLECTED]
            diffracted, scattered = smooth[accumulation.DIFFRACTED], smooth[accumulation.SCATTERED]
            if len(cell) == 1:
                cell[0] = scale * (direct + reflected + over_roof + diffracted + scattered)
                continue
            cell[DIRECT], cell[REFLECTED], cell[OVER_ROOF] = (
                scale * direct,
                scale * reflected,
                scale * over_roof,
            )
            cell[DIFFRACTED], cell[SCATTERED] = scale * diffracted, scale * scattered
            for axis, component in enumerate((math.sin(bearing), math.cos(bearing), down_sine)):
                cell[EAST + axis] = scale * (
                    (direct + over_roof) * component + painted[axis] + smooth[axis]
                )


@inlined
def _vertical_plane(
    context: TraceContext,
    profiles: Profiles,
    x: float,
    y: float,
    indoors: bool,
    painted: Floats,
    over_edge: float,
) -> tuple[float, float, float, float]:
    """Return the direct and the over-roof gain, and the direction in which they leave."""
    ground = ground_at(context, x, y)
    run, rise = (
        math.sqrt((x - context.x) ** 2 + (y - context.y) ** 2),
        ground + context.rx_height_m - context.z,
    )
    bearing = math.atan2(x - context.x, y - context.y)
    length_m2 = max(run**2 + rise**2, 0.25)
    down_sine = -rise / math.sqrt(length_m2)
    edges = profiles.edges
    radial, before = locate(profiles, bearing, run)
    row = before - edges[before].indoors * indoors  # Indoors, leave the building itself out.
    gain, last = string_gain(context, edges, row, run, rise)
    clear = not edges[last].parent
    lit, bounce_lit = (
        min(painted[accumulation.LIT], 1.0),
        min(painted[accumulation.BOUNCE_LIT], 1.0),
    )
    if run < _AT_MAST_M:
        lit, bounce_lit = 1.0 * clear, 1.0 * (clear and context.reflections > 0)

    direct = 0.0
    if lit > 0:
        direct = lit * antenna_gain(context, bearing, down_sine) / length_m2
        back = min(_SLOPE_BASE_M / max(run, 1e-3), 1.0)
        nearer = ground_at(context, x + back * (context.x - x), y + back * (context.y - y))
        slope = (ground - nearer) / max(back * run, 1e-3)
        direct += bounce_lit * ground_bounce(context, bearing, run, context.z - ground, slope)
        if context.diffractions:
            direct *= max(gain, knife_edge_gain(0.0))
        if has_foliage(context):
            direct *= foliage_gain(
                context, (context.x, context.y, context.z), (x, y, context.z + rise)
            )
    if lit > 0.999 or not context.diffractions:
        return direct, 0.0, bearing, down_sine

    if not clear:
        first = edges[last - edges[last].first]
        down_sine = -first.rise / math.sqrt(first.run**2 + first.rise**2)
    elif row == before:  # The beams found a shadow that the radial just misses.
        gain = min(gain, knife_edge_gain(0.0))
    if context.mixed and context.reflections and row == before:
        gain += _off_far_wall(context, profiles, radial, row, run, rise)
    gain *= antenna_gain(context, bearing, down_sine) / length_m2
    if has_foliage(context):
        gain *= _foliage_on_string(context, profiles, last, bearing, x, y, rise)
    # A lit roof edge gives the same path, exactly, also where it is oblique.
    return direct, (1 - lit) * max(gain, over_edge), bearing, down_sine


@inlined
def _off_far_wall(
    context: TraceContext, profiles: Profiles, radial: int, row: int, run: float, rise: float
) -> float:
    """Return the over-roof ray that the next wall sends back, as in Ikegami's street model."""
    edges, beyond = profiles.edges, row + 1
    while beyond < profiles.starts[radial + 1] and edges[beyond].wall < 0:
        beyond += 1
    if beyond == profiles.starts[radial + 1] or not edges[row].parent:
        return 0.0
    far = edges[beyond]
    if far.run - run > FAR_WALL_M or far.rise < rise:
        return 0.0
    image = 2 * far.run - run
    gain, last = string_gain(context, edges, row, image, rise)
    edge = edges[last]
    if not edge.parent or far.rise < rise + (edge.rise - rise) * (image - far.run) / (
        image - edge.run
    ):
        return 0.0  # A clear path is among the reflected beams; a high one passes over the wall.
    table = context.fresnel[context.material[context.walls.items[far.wall].building]]
    spreading = (run**2 + rise**2) / (image**2 + rise**2)
    # Near grazing the true reflection depends on the wall's angle, so the estimate fades out.
    return (
        gain
        * (1 - gain / knife_edge_gain(0.0)) ** 4
        * reflection(table, TE, 1.0) ** 2
        * context.specular_share
        * spreading
    )


@inlined
def _foliage_on_string(
    context: TraceContext,
    profiles: Profiles,
    last: int,
    bearing: float,
    x: float,
    y: float,
    rise: float,
) -> float:
    """Return what trees leave on the legs up to the first edge and down from the last."""
    east, north = math.sin(bearing), math.cos(bearing)
    edge, first = profiles.edges[last], profiles.edges[last - profiles.edges[last].first]
    up_to = context.x + east * first.run, context.y + north * first.run, context.z + first.rise
    down_from = context.x + east * edge.run, context.y + north * edge.run, context.z + edge.rise
    up = foliage_gain(context, (context.x, context.y, context.z), up_to)
    return up * foliage_gain(context, down_from, (x, y, context.z + rise))
