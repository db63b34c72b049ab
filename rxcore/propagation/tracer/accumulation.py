"""Adding the power of beams to the cells that they cover.

A cell takes the mean over an aperture around its centre, and not over its own area, so a coarse map
is a sample of the fine one.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.geometry.grid import Bounds, Floats, Grid, Integers
from rxcore.propagation.tracer.context import TraceContext, antenna_gain, ground_at, ground_bounce
from rxcore.propagation.tracer.rays import BEAMS, Trace, shoot
from rxcore.propagation.tracer.sources import (
    ANTENNA,
    CORNER,
    PATCH,
    aperture_m,
    corner_gain_m,
    edge_frame,
    keller_point_m,
    roof_edge_gain,
)
from rxcore.runtime.kernels import Record, Records, inlined, kernel

# The layers of a accumulator. The first three sum power times the direction of departure. The rest
# differ between the antenna's own beams, where LIT and BOUNCE_LIT are shares of the cell that the
# direct ray and the ray off the ground reach, and those of secondary sources.
EAST, NORTH, DOWN = 0, 1, 2
LIT, BOUNCE_LIT, REFLECTED = 3, 4, 5
DIFFRACTED, SCATTERED, OVER_EDGE = 3, 4, 5
LAYERS = 6

_FADE = 0.3  # The share of a ray's reach over which it fades out.


class Accumulator(NamedTuple):
    """Values of shape (rows, columns, layers), and the centre of the first cell."""

    values: Floats
    x: float
    y: float
    step_m: float

    @classmethod
    def on(cls, grid: Grid, values: Floats) -> Accumulator:
        half_m = grid.resolution_m / 2
        return cls(values, grid.west + half_m, grid.north - half_m, float(grid.resolution_m))


@kernel
def paint_antenna_beams(
    context: TraceContext, fan: Record, beams: Records, rows: Integers, accumulator: Accumulator
) -> None:
    """Paint some of the antenna's own beams."""
    for row in rows:
        _paint(context, fan, beams[row], accumulator)


@kernel
def paint_sources(
    context: TraceContext, sources: Records, window: Bounds, trace: Trace, accumulator: Accumulator
) -> int:
    """Trace and paint secondary sources. Return the most beams that one of them needed."""
    most = 0
    for index in range(len(sources)):
        trace.counts[BEAMS] = 0
        shoot(context, sources[index], index, window, trace)
        most = max(most, trace.counts[BEAMS])
        for row in range(min(trace.counts[BEAMS], len(trace.beams))):
            _paint(context, sources[index], trace.beams[row], accumulator)
    return most


@inlined
def _paint(context: TraceContext, source: Record, beam: Record, accumulator: Accumulator) -> None:
    """Walk a beam one line of cells at a time, along the axis that it follows most."""
    rows, columns, _ = accumulator.values.shape
    step_m, per_m, half_m = accumulator.step_m, 1 / accumulator.step_m, aperture_m(context, source)
    sideways = abs(beam.east) >= abs(beam.north)
    # `ahead` and `aside` are coordinates along and across the walk. Both grow with their index.
    if sideways:
        ahead, aside, lines, cells = beam.east, -beam.north, columns, rows
        first_ahead, first_aside = accumulator.x - beam.x, beam.y - accumulator.y
    else:
        ahead, aside, lines, cells = -beam.north, beam.east, rows, columns
        first_ahead, first_aside = beam.y - accumulator.y, accumulator.x - beam.x
    spread = beam.half * (1 + beam.half**2 / 3)  # Its tangent.
    left = (aside + spread * ahead) / (ahead - spread * aside)
    right = (aside - spread * ahead) / (ahead + spread * aside)
    near = max(beam.start - 2 * half_m, 0.0) * ahead * (1 - 1.2 * spread)
    far = (beam.end + 2 * half_m) * ahead * (1 + 1.2 * spread)
    first_line = max(math.ceil((min(near, far) - first_ahead) * per_m), 0)
    last_line = min(math.floor((max(near, far) - first_ahead) * per_m), lines - 1)
    gain, east, north = -1.0, 0.0, 0.0
    for line in range(first_line, last_line + 1):
        forward_m = first_ahead + line * step_m
        low_m, high_m = (
            min(left * forward_m, right * forward_m),
            max(left * forward_m, right * forward_m),
        )
        first_cell = max(math.ceil((low_m - half_m - first_aside) * per_m), 0)
        last_cell = min(math.floor((high_m + half_m - first_aside) * per_m), cells - 1)
        for cell in range(first_cell, last_cell + 1):
            across_m = first_aside + cell * step_m
            distance_m = math.sqrt(forward_m**2 + across_m**2)
            along = min(distance_m + half_m, beam.end) - max(distance_m - half_m, beam.start)
            if along <= 0:
                continue
            cover = along * (min(high_m, across_m + half_m) - max(low_m, across_m - half_m))
            if gain < 0:  # Many beams slip between the cells of a coarse grid.
                gain, east, north = _beam_constants(context, source, beam)
            row, column = (cell, line) if sideways else (line, cell)
            _deposit(
                context,
                source,
                beam,
                accumulator,
                row,
                column,
                distance_m,
                cover * gain,
                east,
                north,
            )


@inlined
def _beam_constants(
    context: TraceContext, source: Record, beam: Record
) -> tuple[float, float, float]:
    """Return the gain that all of a beam shares, and the direction in which it left the antenna."""
    gain, departure = beam.gain, source.departure
    if source.kind == ANTENNA:
        departure = beam.launch
    elif source.kind == CORNER:
        middle_m = max((beam.start + beam.end) / 2, 1.0)
        gain *= source.gain * source.behind * corner_gain_m(context, source, beam.launch, middle_m)
    elif source.kind == PATCH:
        gain *= source.gain * math.sin(beam.launch - source.first)  # Lambert's cosine.
    gain /= (2 * aperture_m(context, source)) ** 2
    return gain, math.sin(departure), math.cos(departure)


@inlined
def _deposit(
    context: TraceContext, source: Record, beam: Record, accumulator: Accumulator, row: int,
    column: int, distance_m: float, gain: float, east: float, north: float,
) -> None:  # fmt: skip
    cell = accumulator.values[row, column]
    x, y = accumulator.x + column * accumulator.step_m, accumulator.y - row * accumulator.step_m
    ground = ground_at(context, x, y)
    drop_m, unfolded_m = source.z - ground - context.rx_height_m, source.behind + distance_m
    bounces = beam.bounces < source.reflections and (
        -(drop_m + 2 * context.rx_height_m) >= beam.wall_low * unfolded_m
    )
    if source.kind == ANTENNA and beam.bounces == 0:
        cell[LIT] += gain
        cell[BOUNCE_LIT] += gain * bounces
        return
    gain *= min(max((1 - distance_m / beam.reach) / _FADE, 0.0), 1.0)
    layer, down_sine = DIFFRACTED, source.down_sine
    if source.kind == PATCH:
        # The patch's size keeps it finite close by, where it is no longer a point.
        length_m2 = distance_m**2 + drop_m**2 + source.size**2 / 4
        layer, gain = (
            SCATTERED,
            gain * (distance_m + source.size / 4) / (length_m2 * math.sqrt(length_m2)),
        )
    elif source.kind == ANTENNA or source.kind == CORNER:
        departure = beam.launch if source.kind == ANTENNA else source.departure
        per_length = 1 / math.sqrt(unfolded_m**2 + drop_m**2 + 1e-2)
        down_sine = drop_m * per_length
        spreading = antenna_gain(context, departure, down_sine) * per_length**2
        if bounces:
            spreading += ground_bounce(context, departure, unfolded_m, source.z - ground, 0.0)
        if source.kind == ANTENNA:
            layer, gain = REFLECTED, gain * spreading
        else:
            gain *= spreading / (per_length * max(distance_m, 1.0))
    else:
        wall, z = context.walls.items[source.wall], ground + context.rx_height_m
        if not 0 <= keller_point_m(context, source, x, y, z) < wall.length:
            return
        gain *= roof_edge_gain(context, source, x, y, z)
        if edge_frame(wall, source.from_x, source.from_y, 0.0)[1] < 0:
            cell[OVER_EDGE] += gain
            return
    cell[layer] += gain
    cell[EAST] += gain * east
    cell[NORTH] += gain * north
    cell[DOWN] += gain * down_sine
