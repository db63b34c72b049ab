"""What rays start from: the antenna, and illuminated corners, roof edges and patches of wall.

Bearings are in radians, clockwise from the y axis. Gains are between isotropic antennas, and leave
out the factor (wavelength / 4 pi)^2 that all paths share.
"""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.coefficients import TE, TM, wedge_gain_m
from rxcore.propagation.tracer.context import TraceContext
from rxcore.runtime.kernels import Record, Records, inlined, kernel, record

ANTENNA, CORNER, ROOF_EDGE, PATCH = range(4)
STEEP = 1e6  # A slope that bounds nothing.

# Lengths are in metres, angles in radians, and slopes are rise over run.
# A source at (x, y) sends `rays` rays over `span` radians from the bearing `first`, as far as
# `reach`. A ray splits in two when it grows wider than `width`. Slopes are measured from
# elevation `z` at a plan distance `behind` before the source. Above `ceiling` there is nothing
# left to meet. `wall_low` is the part of `low` that is due to walls, not to the terrain. `roof`
# is the elevation of a roof under it.
# The path left the antenna at the bearing `departure`, and may take `reflections`
# more. Corners and roof edges were lit from `from_x`, `from_y`, `from_z`, the antenna or its
# image. A patch has a `size`. `down_sine` is the sine of the departure below the horizon.
SOURCE = record(
    "x y z behind low high wall_low first span reach width ceiling roof gain departure down_sine "
    "from_x from_y from_z size",
    "kind rays reflections wall",
)

# The antenna's rays are at most half a 1 m cell wide. They start in fans, one to a thread's job.
_ANTENNA_RAYS, _ANTENNA_FANS = 2048, 128
_ANTENNA_RAY_WIDTH_M = 0.5
# Other sources' rays are about as wide as the lattice's spacing.
_RAY_WIDTH_M = 5.0
# The antenna's rays end at this length, where they have grown wider than a metre. Farther out only
# the path in the vertical plane is left. Secondary sources and their rays end before that.
MAX_RAY_M = 3000.0
MAX_SOURCE_RANGE_M = 2500.0
# The cost of a source grows with the square of its reach, and by here nearer ones are stronger.
MAX_REACH_M = 250.0
# A source stands this far off its wall, so that rounding never puts it inside.
OFF_WALL_M = 0.03


def antenna_fans(environment: Environment, context: TraceContext) -> Records:
    """Return the antenna as several fans, so that they can be traced side by side."""
    fans = np.zeros(_ANTENNA_FANS, SOURCE)
    fans["x"], fans["y"], fans["z"] = context.x, context.y, context.z
    fans["low"], fans["wall_low"], fans["high"] = -STEEP, -STEEP, STEEP
    fans["gain"], fans["reach"] = 1, MAX_RAY_M if len(context.walls.items) else 0
    fans["span"] = 2 * math.pi / _ANTENNA_FANS
    fans["first"] = fans["span"] * np.arange(_ANTENNA_FANS)
    fans["rays"] = _ANTENNA_RAYS // _ANTENNA_FANS // context.coarseness
    fans["width"] = _ANTENNA_RAY_WIDTH_M * context.coarseness
    fans["ceiling"] = max(context.walls.highest, context.highest_receiver)
    under = environment.buildings.tallest_at([context.x], [context.y])
    fans["roof"] = environment.roofs_m(under[under >= 0]).max(initial=-math.inf)
    fans["kind"], fans["reflections"] = ANTENNA, context.reflections
    return fans


def on_walls(context: TraceContext, numbers: Integers, kind: int, rays: int) -> Records:
    """Return sources at the middles of walls, that radiate into the half plane outside."""
    walls, sources = context.walls.items[numbers], np.zeros(len(numbers), SOURCE)
    sources["x"] = walls["x"] + walls["east"] * walls["length"] / 2 + walls["north"] * OFF_WALL_M
    sources["y"] = walls["y"] + walls["north"] * walls["length"] / 2 - walls["east"] * OFF_WALL_M
    sources["first"], sources["span"] = np.arctan2(walls["east"], walls["north"]), math.pi
    sources["low"], sources["wall_low"], sources["high"] = -STEEP, -STEEP, STEEP
    sources["width"] = _RAY_WIDTH_M * context.coarseness
    sources["kind"], sources["rays"], sources["wall"] = kind, rays, numbers
    sources["roof"] = np.where(walls["on_roof"], walls["foot"], -math.inf)
    return sources


def squared_range_m2(context: TraceContext, sources: Records) -> Floats:
    return (sources["x"] - context.x) ** 2 + (sources["y"] - context.y) ** 2 + 1


@inlined
def aperture_m(context: TraceContext, source: Record) -> float:
    """Return how far to each side of its centre a cell gathers a source's rays.

    Beams overlap walls by as much, so that the cells along a wall are fully lit. The few rays of a
    coarse trace are gathered widely: their noise would else lower the mean in decibels.
    """
    if source.kind == ANTENNA or context.coarseness == 1:
        return 0.5
    return _RAY_WIDTH_M / 2 * math.sqrt(context.coarseness)


@inlined
def corner_gain_m(
    context: TraceContext, corner: Record, bearing: float, distance_m: float
) -> float:
    """Return the UTD's |D|^2 of a corner towards a bearing. Its fan starts on one face."""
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
    """Return where along its wall the shortest path to a point touches a roof edge.

    By Keller's law (1962), it divides the distance along the edge as the two ends' distances from
    the edge's line do.
    """
    wall = context.walls.items[edge.wall]
    from_along, from_out, from_up = edge_frame(wall, edge.from_x, edge.from_y, edge.from_z)
    along, out, up = edge_frame(wall, x, y, z)
    from_radius = math.sqrt(from_out**2 + from_up**2)
    return from_along + (along - from_along) * from_radius / (
        from_radius + math.sqrt(out**2 + up**2)
    )


@kernel
def roof_edge_gain(context: TraceContext, edge: Record, x: float, y: float, z: float) -> float:
    """Return the gain at a point of the ray that is diffracted by a roof edge, at any obliquity.

    It is |D|^2 / (p' p L), with the ends' distances p' and p from the edge's line, the path's
    length L, and D at normal incidence (Kouyoumjian and Pathak, 1974).
    """
    wall = context.walls.items[edge.wall]
    from_along, from_out, from_up = edge_frame(wall, edge.from_x, edge.from_y, edge.from_z)
    along, out, up = edge_frame(wall, x, y, z)
    # Angles run from the roof, over the top, to the wall.
    incoming = math.pi - math.atan2(from_up, from_out)
    outgoing = math.pi - math.atan2(up, max(out, 0.0))
    if from_out < 0 and outgoing - incoming < math.pi:
        return 0.0  # The point sees the source, so the direct ray holds this path.
    from_radius, radius = math.hypot(from_out, from_up), math.hypot(out, up)
    length_m = math.hypot(along - from_along, from_radius + radius)
    product_m2 = max(from_radius * radius, 1e-6)
    table = context.fresnel[context.material[wall.building]]
    wedge_m = wedge_gain_m(
        incoming, outgoing, 1.5, product_m2 / length_m, context.wavelength_m, table, TM
    )
    return edge.gain * wedge_m / (product_m2 * length_m)
