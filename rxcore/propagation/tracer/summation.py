"""The clusters of each cell: the paths in the vertical plane, and the accumulated reflections."""

from __future__ import annotations

from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.tracer.accumulation import (
    FIRST_REFLECTION,
    PRIMARY_LAYERS,
    REFLECTION_CLUSTERS,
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
from rxcore.propagation.tracer.context import TraceContext
from rxcore.propagation.tracer.lattice import Lattice, effects_at, interpolated, visible_nodes
from rxcore.propagation.tracer.over_roof import RoofProfiles
from rxcore.propagation.tracer.vertical_plane import Path, vertical_paths
from rxcore.runtime.fastmath import atan2_deg
from rxcore.runtime.kernels import Single, inlined, kernel

# The direct, the ground-reflected and the over-roof path, and the reflections.
MOST_CLUSTERS_A_CELL = 3 + REFLECTION_CLUSTERS


@kernel
def cell_clusters(
    context: TraceContext, profiles: RoofProfiles, lattice: Lattice, beams: Accumulator,
    roofs_m: Floats, interiors: bool, node_masks: Integers, out: Clusters,
) -> int:  # fmt: skip
    """Fill `out` with a block's clusters, and `node_masks` with `visible_nodes`.

    Return the number of clusters.
    """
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
            direct, bounce, over_roof, hidden = vertical_paths(
                context, profiles, x, y, indoors, sums, effects_at(lattice.ground, x, y)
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
