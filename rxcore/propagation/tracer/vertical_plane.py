"""The paths in the vertical plane through the mast: direct, off the ground, and over obstacles."""

from __future__ import annotations

import math

from rxcore.geometry.grid import Floats
from rxcore.propagation.coefficients import TE, knife_edge_gain, reflection
from rxcore.propagation.profiles.knife_edges import (
    crossing_gain,
    crossing_point,
    diffraction_gain,
    horizon_slopes,
)
from rxcore.propagation.tracer.accumulation import GROUND_VISIBLE, VISIBLE, faded
from rxcore.propagation.tracer.context import (
    TraceContext,
    ground_at,
    ground_reflection,
    rise_m,
    two_ray_weights,
)
from rxcore.propagation.tracer.foliage import foliage_gain, has_trees
from rxcore.propagation.tracer.over_roof import RoofProfiles, locate
from rxcore.propagation.tracer.sources import MAX_RAY_M
from rxcore.runtime.fastmath import atan2_deg
from rxcore.runtime.kernels import Records, Single, inlined

# A wall reflects the over-roof ray back from up to this far: a wide square, and not open country.
FAR_WALL_M = 100.0
# Between these ranges the beams say what share of a cell sees the mast, and elsewhere its profile
# does. Nearer, an aperture is wider than the beams' wedges can fill. Farther, the beams end. A
# scene with no walls has none.
_AT_MAST_M, _LAST_BEAM_M = 2.0, MAX_RAY_M - 10
# The direct ray reflects off the mean slope of so much ground before the receiver. For a handset
# within a kilometre or two of a mast, that holds the point of reflection.
_SLOPE_BASE_M = 100.0

Path = tuple[float, float, float]  # A gain, a bearing in degrees and a sine below the horizon.
Effects = tuple[float, float, float, float, float]  # Those of `ground`, at a point.


@inlined
def vertical_paths(
    context: TraceContext, profiles: RoofProfiles, x: float, y: float, indoors: bool,
    beams: Floats, effects: Effects,
) -> tuple[Path, Path, Path, float]:  # fmt: skip
    """Return the direct, the ground-reflected and the obstructed path, and the last one's weight.

    Each has Friis's 1 / r^2 times its diffraction and foliage gains. The first two are weighted by
    the share of the cell that sees the mast, and the last is to be weighted by the rest.
    """
    ground, east_m, north_m = ground_at(context, x, y), x - context.x, y - context.y
    run = max(math.sqrt(east_m**2 + north_m**2), 1e-3)
    rise = rise_m(context, run, ground + context.rx_height_m)
    bearing_deg = float(atan2_deg(Single(east_m), Single(north_m)))
    length_m2 = max(run**2 + rise**2, 0.25)
    down_sine = -rise / math.sqrt(length_m2)
    edges, before = locate(profiles, bearing_deg, run)
    outside = before - edges[before].indoors * indoors  # Indoors, leave the building itself out.
    gain, last = diffraction_gain(edges, outside, run, rise, context.wavelength_m)
    visible, ground_visible = min(beams[VISIBLE], 1.0), min(beams[GROUND_VISIBLE], 1.0)
    has_beams = len(context.walls.items) and _AT_MAST_M <= run <= _LAST_BEAM_M
    if not has_beams:
        visible = 1.0 * (not last and effects[3] <= 0)
        ground_visible = visible * (context.reflections > 0)

    direct = bounce = obstructed = 0.0, bearing_deg, down_sine
    if visible > 0:
        back = min(_SLOPE_BASE_M / run, 1.0)
        slope = (ground - ground_at(context, x - back * east_m, y - back * north_m)) / (back * run)
        reflected, bounce_sine = ground_reflection(context, run, context.z - ground, slope)
        share, bounce_share = two_ray_weights(context, run, context.z - ground + slope * run)
        if context.diffractions:  # P.1812 then gives the loss beyond the breakpoint.
            share = with_ground(max(gain, knife_edge_gain(0.0)), effects)
        if has_trees(context.canopy):
            mast = context.x, context.y, context.z
            share *= foliage_gain(context.canopy, mast, (x, y, ground + context.rx_height_m))
        bounce_share *= ground_visible * faded(run, _LAST_BEAM_M)
        direct = visible * share / length_m2, bearing_deg, down_sine
        bounce = bounce_share * share * reflected, bearing_deg, bounce_sine
    if visible > 0.999 or not context.diffractions:
        return direct, bounce, obstructed, 0.0

    if not last and outside == before and has_beams:
        gain = min(gain, knife_edge_gain(0.0))  # The beams found a shadow that the radial misses.
    if context.mixed and context.reflections and outside == before:
        gain += _off_far_wall(context, edges, before, run, rise)
    gain, slopes = over_walls_and_ground(context, edges, last, run, rise, gain, effects)
    up = rise / run + slopes[0]
    if has_trees(context.canopy):
        gain *= _foliage_over_obstacles(context, x, y, run, rise, slopes)
    obstructed = gain / length_m2, bearing_deg, -up / math.sqrt(1 + up**2)
    return direct, bounce, obstructed, 1 - visible


@inlined
def with_ground(walls_gain: float, effects: Effects) -> float:
    """Return the gain over the ground and walls together.

    In dB the loss is L + max(0, L_walls - J - relief), with P.1812's loss L over bare ground and
    its knife-edge part J. So it is P.1812's with no walls, and the walls' own near the mast.
    """
    return effects[0] * min(1.0, walls_gain * effects[2] / effects[1])


@inlined
def over_walls_and_ground(
    context: TraceContext, edges: Records, last: int, run: float, rise: float, walls_gain: float,
    effects: Effects,
) -> tuple[float, tuple[float, float]]:  # fmt: skip
    """Return `with_ground` for an obstructed path, and the slopes up to its two horizons.

    Behind a hill, walls also raise Bullington's edge, as clutter does in P.1812.
    """
    tx_slope, rx_slope = horizon_slopes(edges, last, run, rise)
    ground = effects[3], effects[4]
    both = max(tx_slope, ground[0]), max(rx_slope, ground[1])
    if last and ground[0] > 0:
        raised = crossing_gain(run, rise, both, context.wavelength_m)
        raised /= crossing_gain(run, rise, ground, context.wavelength_m)
        walls_gain = min(walls_gain, raised * effects[1])
    return with_ground(walls_gain, effects), both


@inlined
def _off_far_wall(
    context: TraceContext, edges: Records, before: int, run: float, rise: float
) -> float:
    """Return the over-roof ray that the next wall reflects, as in Ikegami et al. (1984).

    It is the diffraction gain at the receiver's image in that wall, times |R|^2 at normal
    incidence and the extra spreading.
    """
    if not 0 < before < len(edges) - 1:
        return 0.0
    far = edges[before + 1]
    if far.run - run > FAR_WALL_M or far.rise < rise:
        return 0.0
    image = 2 * far.run - run
    gain, last = diffraction_gain(edges, before, image, rise, context.wavelength_m)
    edge = edges[last]
    if not last or far.rise < rise + (edge.rise - rise) * (image - far.run) / (image - edge.run):
        return 0.0  # A free path is among the reflected beams; a high one passes over the wall.
    table = context.fresnel[context.material[context.walls.items[far.wall].building]]
    reflected = reflection(table, TE, 1.0) ** 2 * context.specular_share
    spreading = (run**2 + rise**2) / (image**2 + rise**2)
    # Near grazing the true reflection depends on the wall's angle, so the estimate fades out.
    return gain * (1 - gain / knife_edge_gain(0.0)) ** 4 * reflected * spreading


@inlined
def _foliage_over_obstacles(
    context: TraceContext, x: float, y: float, run: float, rise: float, slopes: tuple[float, float]
) -> float:
    """Return the foliage gain of the two legs that meet at Bullington's edge."""
    edge_run, edge_rise = crossing_point(run, rise, slopes)
    share, mast = edge_run / run, (context.x, context.y, context.z)
    # The canopy stands on a flat earth, so each end is lifted by the drop that `rise_m` took off.
    edge_z = edge_rise - rise_m(context, edge_run, 0.0)
    edge = context.x + share * (x - context.x), context.y + share * (y - context.y), edge_z
    receiver = x, y, rise - rise_m(context, run, 0.0)
    return foliage_gain(context.canopy, mast, edge) * foliage_gain(context.canopy, edge, receiver)
