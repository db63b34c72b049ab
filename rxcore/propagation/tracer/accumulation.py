"""Rasterizing beams: adding the power of each to the cells that it covers.

A cell takes the mean over an aperture around its centre, and not over its own area, so a coarse map
is a sample of the fine one. Powers add, so there is no fading.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Bounds, Floats, Grid, Integers
from rxcore.propagation.tracer.clusters import BEARING, DOWN_SINE, GAIN, MOMENTS, add_path
from rxcore.propagation.tracer.context import (
    TraceContext,
    ground_at,
    ground_reflection,
    two_ray_weights,
)
from rxcore.propagation.tracer.rays import BEAMS, TraceBuffers, launch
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

# The layers for the antenna's own beams: the shares of the cell that the direct and the
# ground-reflected ray reach, and then the moments of each cluster of wall reflections.
VISIBLE, GROUND_VISIBLE, FIRST_REFLECTION = range(3)
REFLECTION_CLUSTERS = 4
PRIMARY_LAYERS = FIRST_REFLECTION + REFLECTION_CLUSTERS * MOMENTS
# The layers for secondary sources: where the moments of each kind of path start.
DIFFRACTED_SUMS, SCATTERED_SUMS, OVER_EDGE_SUMS, SECONDARY_LAYERS = range(0, 4 * MOMENTS, MOMENTS)

# Reflections share a cluster if they leave within this angle of each other. A panel is about five
# times as wide in bearing as in elevation, so a difference in elevation counts five times.
_CLUSTER_DEG, _DEG_PER_SINE = 8.0, 5 * math.degrees(1)
# A ray fades out over this last share of its reach, so that its end draws no line on the map.
_FADE = 0.3


class Accumulator(NamedTuple):
    """Sums of shape (rows, columns, layers), and the centre of the first cell."""

    values: Floats
    x: float
    y: float
    step_m: float

    @classmethod
    def zeros(cls, grid: Grid, layers: int) -> Accumulator:
        values, half_m = np.zeros((*grid.shape, layers), np.float32), grid.resolution_m / 2
        return cls(values, grid.west + half_m, grid.north - half_m, float(grid.resolution_m))


@kernel
def accumulate_beams(
    context: TraceContext, fan: Record, beams: Records, rows: Integers, sums: Accumulator
) -> None:
    """Rasterize some of the antenna's own beams."""
    for row in rows:
        _rasterize(context, fan, beams[row], sums)


@kernel
def accumulate_sources(
    context: TraceContext, sources: Records, window: Bounds, room: TraceBuffers, sums: Accumulator
) -> int:
    """Trace and rasterize secondary sources. Return the most beams that one of them needed."""
    most = 0
    for index in range(len(sources)):
        room.counts[BEAMS] = 0
        launch(context, sources[index], index, window, room)
        most = max(most, room.counts[BEAMS])
        for row in range(min(room.counts[BEAMS], len(room.beams))):
            _rasterize(context, sources[index], room.beams[row], sums)
    return most


@inlined
def _rasterize(context: TraceContext, source: Record, beam: Record, sums: Accumulator) -> None:
    """Scan-convert a beam's wedge, one line of cells at a time, along its major axis.

    Each cell gets the beam's gain times the share of its square aperture that the wedge covers.
    """
    rows, columns, _ = sums.values.shape
    step_m, per_m, half_m = sums.step_m, 1 / sums.step_m, aperture_m(context, source)
    sideways = abs(beam.east) >= abs(beam.north)
    # `ahead` and `aside` are coordinates along and across the walk. Both grow with their index.
    if sideways:
        ahead, aside, lines, cells = beam.east, -beam.north, columns, rows
        first_ahead, first_aside = sums.x - beam.x, beam.y - sums.y
    else:
        ahead, aside, lines, cells = -beam.north, beam.east, rows, columns
        first_ahead, first_aside = beam.y - sums.y, sums.x - beam.x
    spread = beam.half * (1 + beam.half**2 / 3)  # Its tangent.
    left = (aside + spread * ahead) / (ahead - spread * aside)
    right = (aside - spread * ahead) / (ahead + spread * aside)
    # Off the axis the wedge's edges reach up to its spread nearer or farther. A fifth is to spare.
    near = max(beam.start - 2 * half_m, 0.0) * ahead * (1 - 1.2 * spread)
    far = (beam.end + 2 * half_m) * ahead * (1 + 1.2 * spread)
    first_line = max(math.ceil((min(near, far) - first_ahead) * per_m), 0)
    last_line = min(math.floor((max(near, far) - first_ahead) * per_m), lines - 1)
    gain = -1.0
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
                gain = _beam_gain(context, source, beam)
            row, column = (cell, line) if sideways else (line, cell)
            x, y = sums.x + column * step_m, sums.y - row * step_m
            _deposit(
                context, source, beam, (x, y, distance_m), cover * gain, sums.values[row, column]
            )


@inlined
def _beam_gain(context: TraceContext, source: Record, beam: Record) -> float:
    """Return the factors that are the same all over a beam, per square metre of aperture."""
    gain = beam.gain
    if source.kind == CORNER:
        middle_m = max((beam.start + beam.end) / 2, 1.0)
        gain *= source.gain * source.behind * corner_gain_m(context, source, beam.launch, middle_m)
    elif source.kind == PATCH:
        gain *= source.gain * math.sin(beam.launch - source.first)  # Lambert's cosine in plan.
    return gain / (2 * aperture_m(context, source)) ** 2


@inlined
def _deposit(
    context: TraceContext, source: Record, beam: Record, place: tuple[float, float, float],
    gain: float, cell: Floats,
) -> None:  # fmt: skip
    """Add a beam to the cell at x, y and a plan distance d from its apex, with its spreading.

    With r the length of the whole unfolded path, or for a patch that of its last leg:

    - A reflection spreads as 1 / r^2 from the antenna's image (geometrical optics).
    - A corner's ray spreads as |D|^2 s' / (d r) after a plan distance s' (Kouyoumjian and Pathak,
      1974, for a spherical wave on a straight edge).
    - A patch radiates cos(theta) / (pi r^2) of its power (Lambert's law).
    """
    x, y, distance_m = place
    ground = ground_at(context, x, y)
    drop_m, unfolded_m = source.z - ground - context.rx_height_m, source.behind + distance_m
    sees_ground = -(drop_m + 2 * context.rx_height_m) >= beam.wall_low * unfolded_m
    may_bounce = beam.bounces < source.reflections
    if source.kind == ANTENNA and beam.bounces == 0:
        cell[VISIBLE] += gain
        cell[GROUND_VISIBLE] += gain * (sees_ground and may_bounce)
        return
    gain *= faded(distance_m, beam.reach)
    bearing_deg = math.degrees(beam.launch if source.kind == ANTENNA else source.departure)
    if source.kind == PATCH:
        # The patch's size keeps it finite close by, where it is no longer a point.
        length_m2 = distance_m**2 + drop_m**2 + source.size**2 / 4
        gain *= (distance_m + source.size / 4) / (length_m2 * math.sqrt(length_m2))
        add_path(cell, SCATTERED_SUMS, gain, bearing_deg, source.down_sine)
    elif source.kind == ANTENNA or source.kind == CORNER:
        per_length = 1 / math.sqrt(unfolded_m**2 + drop_m**2 + 1e-2)
        spreading, down_sine, bounce, bounce_sine = per_length**2, drop_m * per_length, 0.0, 0.0
        if sees_ground:
            share, bounce_share = two_ray_weights(context, unfolded_m, source.z - ground)
            spreading *= share
            if may_bounce:
                bounce, bounce_sine = ground_reflection(context, unfolded_m, source.z - ground, 0.0)
                bounce *= bounce_share
        if source.kind == ANTENNA:
            _add_reflection(cell, gain * spreading, bearing_deg, down_sine)
            _add_reflection(cell, gain * bounce, bearing_deg, bounce_sine)
        else:
            gain /= per_length * max(distance_m, 1.0)
            add_path(cell, DIFFRACTED_SUMS, gain * spreading, bearing_deg, down_sine)
            add_path(cell, DIFFRACTED_SUMS, gain * bounce, bearing_deg, bounce_sine)
    else:
        wall, z = context.walls.items[source.wall], ground + context.rx_height_m
        if 0 <= keller_point_m(context, source, x, y, z) < wall.length:
            crosses_roof = edge_frame(wall, source.from_x, source.from_y, 0.0)[1] < 0
            gain *= roof_edge_gain(context, source, x, y, z)
            first = OVER_EDGE_SUMS if crosses_roof else DIFFRACTED_SUMS
            add_path(cell, first, gain, bearing_deg, source.down_sine)


@inlined
def faded(distance_m: float, reach_m: float) -> float:
    """Return the weight of a ray that ends at a reach."""
    return min(max((1 - distance_m / reach_m) / _FADE, 0.0), 1.0)


@inlined
def _add_reflection(cell: Floats, gain: float, bearing_deg: float, down_sine: float) -> None:
    """Add a path to the first cluster near it, else to a new one, else to the nearest.

    This is leader clustering (Hartigan, 1975). Beams come in a fixed order, so a cell's clusters
    do not depend on the grid.
    """
    if gain <= 0:
        return
    chosen, chosen_deg, nearest_deg = FIRST_REFLECTION, bearing_deg, math.inf
    for first in range(FIRST_REFLECTION, PRIMARY_LAYERS, MOMENTS):
        if cell[first + GAIN] == 0:
            chosen, chosen_deg = first, bearing_deg
            break
        per_gain = 1 / np.float64(cell[first + GAIN])
        mean_deg = cell[first + BEARING] * per_gain
        turn_deg = bearing_deg - mean_deg
        turn_deg -= 360 * np.rint(turn_deg / 360)
        tilt_deg = _DEG_PER_SINE * (down_sine - cell[first + DOWN_SINE] * per_gain)
        apart_deg = abs(turn_deg) + abs(tilt_deg)
        if apart_deg < nearest_deg:
            chosen, chosen_deg, nearest_deg = first, mean_deg + turn_deg, apart_deg
        if apart_deg < _CLUSTER_DEG:
            break
    add_path(cell, chosen, gain, chosen_deg, down_sine)
