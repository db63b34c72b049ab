"""What rays start from: the antenna, lit corners, lit roof edges and lit patches of wall.

Rays live in plan view. Each carries the interval of slopes, `low` to `high`, at which it is
still unobstructed, so one ray stands for a whole vertical fan. Bearings are in radians, clockwise
from the y axis. Gains leave out the factor (wavelength / 4 pi)^2 that all paths share.
"""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.propagation.coefficients import TE, TM, wedge_gain_m
from rxcore.propagation.tracer.context import TraceContext, antenna_gain
from rxcore.runtime.kernels import Record, Records, inlined, kernel, record

ANTENNA, CORNER, ROOF_EDGE, PATCH = range(4)
STEEP = 1e6  # A slope that bounds nothing.

# A source at (x, y) sends `rays` rays over `span` radians from the bearing `first`, as far as
# `reach`. A ray splits in two when it grows wider than `width`. Slopes are measured from
# elevation `z` at a plan distance `behind` before the source. Above `ceiling` there is nothing
# left to meet. `wall_low` is the part of `low` that is due to walls, not to the terrain. `roof`
# is the elevation of a roof under it.
# The path left the antenna at the bearing `departure`, and may take `reflections`
# more. Corners and roof edges were lit from `from_x`, `from_y`, `from_z`, the antenna or its
# image. A patch has a `size`, and its `gain` includes the antenna's, taken at `down_sine`.
SOURCE = record(
    "x y z behind low high wall_low first span reach width ceiling roof gain departure down_sine "
    "from_x from_y from_z size",
    "kind rays reflections wall",
)

_ANTENNA_RAYS = 2048
_ANTENNA_RAY_WIDTH_M = 0.5
_ANTENNA_FANS = 16
_RAY_APERTURE_M = 2.5


def antenna_fans(environment: Environment, context: TraceContext, range_m: float) -> Records:
    """Return the antenna as several fans, so that they can be traced side by side."""
    fans = np.zeros(_ANTENNA_FANS, SOURCE)
    fans["x"], fans["y"], fans["z"] = context.x, context.y, context.z
    fans["low"], fans["wall_low"], fans["high"] = -STEEP, -STEEP, STEEP
    fans["gain"], fans["reach"] = 1, range_m
    fans["span"] = 2 * math.pi / _ANTENNA_FANS
    fans["first"] = fans["span"] * np.arange(_ANTENNA_FANS)
    fans["rays"] = _ANTENNA_RAYS // _ANTENNA_FANS // context.coarseness
    fans["width"] = _ANTENNA_RAY_WIDTH_M * context.coarseness
    fans["ceiling"] = max(context.walls.highest, context.highest_receiver)
    under = environment.buildings.tallest_at([context.x], [context.y])
    fans["roof"] = environment.roofs_m(under[under >= 0]).max(initial=-math.inf)
    fans["kind"], fans["reflections"] = ANTENNA, context.reflections
    return fans


@inlined
def aperture_m(context: TraceContext, source: Record) -> float:
    """Return how far to each side of its centre a cell gathers a source's rays.

    Beams overlap walls by as much, so that the cells along a wall are fully lit. The few rays of a
    coarse trace are gathered widely: their noise would else lower the mean in decibels.
    """
    if source.kind == ANTENNA or context.coarseness == 1:
        return 0.5
    return _RAY_APERTURE_M * math.sqrt(context.coarseness)


@inlined
def corner_gain_m(
    context: TraceContext, corner: Record, bearing: float, distance_m: float
) -> float:
    """Return |D|^2 of a corner towards a bearing. Its fan starts on one face."""
    incoming = math.atan2(corner.from_x - corner.x, corner.from_y - corner.y) - corner.first
    incoming = (incoming + 0.1) % (2 * math.pi) - 0.1  # At grazing it may round to behind the face.
    reduced_m = distance_m * corner.behind / (distance_m + corner.behind)
    table = context.fresnel[context.material[context.walls.items[corner.wall].building]]
    outgoing, n = bearing - corner.first, corner.span / math.pi
    return wedge_gain_m(incoming, outgoing, n, reduced_m, context.wavelength_m, table, TE)


@inlined
def edge_frame(wall: Record, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Return a point's distances along a roof edge, out from its wall and above it."""
    along = (x - wall.x) * wall.east + (y - wall.y) * wall.north
    return along, (x - wall.x) * wall.north - (y - wall.y) * wall.east, z - wall.top


@inlined
def keller_point_m(context: TraceContext, edge: Record, x: float, y: float, z: float) -> float:
    """Return where along its wall the shortest path to a point touches a roof edge."""
    wall = context.walls.items[edge.wall]
    from_along, from_out, from_up = edge_frame(wall, edge.from_x, edge.from_y, edge.from_z)
    along, out, up = edge_frame(wall, x, y, z)
    from_radius = math.sqrt(from_out**2 + from_up**2)
    return from_along + (along - from_along) * from_radius / (
        from_radius + math.sqrt(out**2 + up**2)
    )


@kernel
def roof_edge_gain(context: TraceContext, edge: Record, x: float, y: float, z: float) -> float:
    """Return the gain at a point of the ray that bends over a roof edge at any angle."""
    wall = context.walls.items[edge.wall]
    from_along, from_out, from_up = edge_frame(wall, edge.from_x, edge.from_y, edge.from_z)
    along, out, up = edge_frame(wall, x, y, z)
    # Angles run from the roof, over the top, to the wall.
    incoming = math.pi - math.atan2(from_up, from_out)
    outgoing = math.pi - math.atan2(up, max(out, 0.0))
    if from_out < 0 and outgoing - incoming < math.pi:
        return 0.0  # The point sees the source, and the direct ray answers for it.
    from_radius, radius = math.hypot(from_out, from_up), math.hypot(out, up)
    length_m = math.hypot(along - from_along, from_radius + radius)
    product_m2 = max(from_radius * radius, 1e-6)
    table = context.fresnel[context.material[wall.building]]
    wedge_m = wedge_gain_m(
        incoming, outgoing, 1.5, product_m2 / length_m, context.wavelength_m, table, TM
    )
    pattern = antenna_gain(context, edge.departure, edge.down_sine)
    return edge.gain * pattern * wedge_m / (product_m2 * length_m)
