"""The clusters of each cell: the paths in the vertical plane, and the accumulated reflections."""

from __future__ import annotations

import math

from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.coefficients import TE, knife_edge_gain, reflection
from rxcore.propagation.tracer.accumulation import (
    FIRST_REFLECTION,
    GROUND_VISIBLE,
    PRIMARY_LAYERS,
    REFLECTION_CLUSTERS,
    VISIBLE,
    Accumulator,
)
from rxcore.propagation.tracer.clusters import (
    DIRECT,
    GAIN,
    MOMENTS,
    OVER_ROOF,
    REFLECTED,
    Clusters,
    append_cluster,
    mean_path,
)
from rxcore.propagation.tracer.context import TraceContext, ground_at, ground_reflection
from rxcore.propagation.tracer.foliage import foliage_gain, has_trees
from rxcore.propagation.tracer.lattice import Lattice, interpolated, visible_nodes
from rxcore.propagation.tracer.over_roof import Profiles, diffraction_gain, locate
from rxcore.runtime.fastmath import atan2_deg
from rxcore.runtime.kernels import Single, inlined, kernel

# The direct, the ground-reflected and the over-roof path, and the reflections.
MOST_CLUSTERS_A_CELL = 3 + REFLECTION_CLUSTERS
# A wall reflects the over-roof ray back from up to this far: a wide square, and not open country.
FAR_WALL_M = 100.0
# Closer to the mast than this, an aperture is wider than the beams' wedges can fill.
_AT_MAST_M = 2.0
# The direct ray reflects off the mean slope of so much ground before the receiver. For a handset
# within a kilometre or two of a mast, that holds the point of reflection.
_SLOPE_BASE_M = 100.0

Path = tuple[float, float, float]  # A gain, a bearing in degrees and a sine below the horizon.


@kernel
def cell_clusters(
    context: TraceContext, profiles: Profiles, lattice: Lattice, beams: Accumulator,
    roofs_m: Floats, interiors: bool, node_masks: Integers, out: Clusters,
) -> int:  # fmt: skip
    """Fill `out` with a block's clusters, and `node_masks` with `visible_nodes`. Count them."""
    rows, columns = roofs_m.shape
    count = 0
    for row in range(rows):
        for column in range(columns):
            indoors = roofs_m[row, column] > context.rx_height_m
            if indoors and not interiors:
                continue
            x, y = beams.x + column * beams.step_m, beams.y - row * beams.step_m
            cell, sums = row * columns + column, beams.values[row, column]
            node_masks[row, column] = mask = visible_nodes(context, lattice, x, y)
            direct, bounce, over_roof, hidden = _vertical_plane(
                context, profiles, x, y, indoors, sums
            )
            count = append_cluster(out, count, cell, DIRECT, direct)
            count = append_cluster(out, count, cell, DIRECT, bounce)
            if hidden:
                gain, bearing_deg, down_sine = _or_over_edge(over_roof, lattice, x, y, mask)
                path = hidden * gain, bearing_deg, down_sine
                count = append_cluster(out, count, cell, OVER_ROOF, path)
            for first in range(FIRST_REFLECTION, PRIMARY_LAYERS, MOMENTS):
                if sums[first + GAIN] == 0:
                    break
                count = append_cluster(out, count, cell, REFLECTED, mean_path(sums, first))
    return count


@inlined
def _or_over_edge(path: Path, lattice: Lattice, x: float, y: float, mask: int) -> Path:
    """Return the UTD path over an illuminated roof edge if it is stronger.

    It is the same path as that in the vertical plane, but exact also where the edge is oblique.
    """
    sums = lattice.over_edge
    gain = interpolated(sums, 0, x, y, mask)
    if gain <= path[0]:
        return path
    east, north = interpolated(sums, 1, x, y, mask), interpolated(sums, 2, x, y, mask)
    bearing_deg = atan2_deg(Single(east / gain), Single(north / gain))
    return gain, float(bearing_deg), interpolated(sums, 3, x, y, mask) / gain


@inlined
def _vertical_plane(
    context: TraceContext, profiles: Profiles, x: float, y: float, indoors: bool, sums: Floats
) -> tuple[Path, Path, Path, float]:
    """Return the direct, the ground-reflected and the over-roof path, and the last one's weight.

    Each has Friis's 1 / r^2 times its diffraction and foliage gains. The first two are weighted by
    the share of the cell that sees the mast, and the last is to be weighted by the rest.
    """
    ground, east_m, north_m = ground_at(context, x, y), x - context.x, y - context.y
    run, rise = math.sqrt(east_m**2 + north_m**2), ground + context.rx_height_m - context.z
    bearing_deg = float(atan2_deg(Single(east_m), Single(north_m)))
    length_m2 = max(run**2 + rise**2, 0.25)
    down_sine = -rise / math.sqrt(length_m2)
    edges, canopy = profiles.edges, context.canopy
    radial, before = locate(profiles, bearing_deg, run)
    row = before - edges[before].indoors * indoors  # Indoors, leave the building itself out.
    gain, last = diffraction_gain(context, edges, row, run, rise)
    clear = not edges[last].parent
    visible, ground_visible = min(sums[VISIBLE], 1.0), min(sums[GROUND_VISIBLE], 1.0)
    if run < _AT_MAST_M:
        visible, ground_visible = 1.0 * clear, 1.0 * (clear and context.reflections > 0)

    direct = bounce = over_roof = 0.0, bearing_deg, down_sine
    if visible > 0:
        share = max(gain, knife_edge_gain(0.0)) if context.diffractions else 1.0
        if has_trees(canopy):
            share *= foliage_gain(
                canopy, (context.x, context.y, context.z), (x, y, context.z + rise)
            )
        back = min(_SLOPE_BASE_M / max(run, 1e-3), 1.0)
        nearer = ground_at(context, x - back * east_m, y - back * north_m)
        slope = (ground - nearer) / max(back * run, 1e-3)
        reflected, bounce_sine = ground_reflection(context, run, context.z - ground, slope)
        direct = visible * share / length_m2, bearing_deg, down_sine
        bounce = ground_visible * share * reflected, bearing_deg, bounce_sine
    if visible > 0.999 or not context.diffractions:
        return direct, bounce, over_roof, 0.0

    if not clear:
        first = edges[last - edges[last].first]
        down_sine = -first.rise / math.sqrt(first.run**2 + first.rise**2)
    elif row == before:  # The beams found a shadow that the radial just misses.
        gain = min(gain, knife_edge_gain(0.0))
    if context.mixed and context.reflections and row == before:
        gain += _off_far_wall(context, profiles, radial, row, run, rise)
    if has_trees(canopy):
        gain *= _foliage_over_roofs(context, profiles, last, x, y, run, rise)
    return direct, bounce, (gain / length_m2, bearing_deg, down_sine), 1 - visible


@inlined
def _off_far_wall(
    context: TraceContext, profiles: Profiles, radial: int, row: int, run: float, rise: float
) -> float:
    """Return the over-roof ray that the next wall reflects, as in Ikegami et al. (1984).

    It is the diffraction gain at the receiver's image in that wall, times |R|^2 at normal
    incidence and the extra spreading.
    """
    edges, beyond = profiles.edges, row + 1
    while beyond < profiles.starts[radial + 1] and edges[beyond].wall < 0:
        beyond += 1
    if beyond == profiles.starts[radial + 1] or not edges[row].parent:
        return 0.0
    far = edges[beyond]
    if far.run - run > FAR_WALL_M or far.rise < rise:
        return 0.0
    image = 2 * far.run - run
    gain, last = diffraction_gain(context, edges, row, image, rise)
    edge = edges[last]
    rise_at_wall = rise + (edge.rise - rise) * (image - far.run) / (image - edge.run)
    if not edge.parent or far.rise < rise_at_wall:
        return 0.0  # A clear path is among the reflected beams; a high one passes over the wall.
    table = context.fresnel[context.material[context.walls.items[far.wall].building]]
    reflected = reflection(table, TE, 1.0) ** 2 * context.specular_share
    spreading = (run**2 + rise**2) / (image**2 + rise**2)
    # Near grazing the true reflection depends on the wall's angle, so the estimate fades out.
    return gain * (1 - gain / knife_edge_gain(0.0)) ** 4 * reflected * spreading


@inlined
def _foliage_over_roofs(
    context: TraceContext,
    profiles: Profiles,
    last: int,
    x: float,
    y: float,
    run: float,
    rise: float,
) -> float:
    """Return the foliage gain of the legs up to the first edge and down from the last."""
    east, north = (x - context.x) / max(run, 1e-9), (y - context.y) / max(run, 1e-9)
    edge, first = profiles.edges[last], profiles.edges[last - profiles.edges[last].first]
    up_to = context.x + east * first.run, context.y + north * first.run, context.z + first.rise
    down_from = context.x + east * edge.run, context.y + north * edge.run, context.z + edge.rise
    up = foliage_gain(context.canopy, (context.x, context.y, context.z), up_to)
    return up * foliage_gain(context.canopy, down_from, (x, y, context.z + rise))
