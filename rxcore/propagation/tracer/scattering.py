"""Diffuse scattering: illuminated walls as Lambertian patches.

This is the effective roughness model of Degli-Esposti et al. (2007): a wall scatters the share S^2
of the power that it would reflect.
"""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.coefficients import TE, reflection
from rxcore.propagation.tracer.clusters import BEARING_BINS, GAIN, MOMENTS, add_path
from rxcore.propagation.tracer.context import TraceContext, interference_weights
from rxcore.propagation.tracer.sources import (
    MAX_REACH_M,
    MAX_SOURCE_RANGE_M,
    PATCH,
    edge_frame,
    on_walls,
    squared_range_m2,
)
from rxcore.runtime.kernels import Records, kernel

# A patch's rays end where they fall this far below free space. By then the path over the roofs
# or a nearer patch is mostly stronger. docs/ray-tracer.md measures what each cut-off costs.
_FLOOR = 10 ** (-54 / 10)
# Walls that face the same way merge within squares this wide, about a street's width. Squares
# double in width at each doubling of the distance beyond `_FAR_M`, so their number stays bounded.
_PATCH_M, _FAR_M = 16.0, 300.0
# A patch may be lit directly and by reflections that left the mast in other directions. It becomes
# a source for each of its strongest directions, down to about a panel's front-to-back ratio. With
# only one, a sector's map is over 1 dB off in a fifth of a dense town's cells.
_MOST_DIRECTIONS, _LEAST_SHARE = 3, 10 ** (-25 / 10)


def patches(context: TraceContext, hits: Records) -> Records:
    """Return the patches that the antenna's rays illuminate."""
    flux, height_m, down_sine = measures = np.zeros((3, len(hits)))
    _scattered(context, hits, measures)
    lit = np.flatnonzero(flux)
    wall_flux = np.bincount(hits["wall"][lit], flux[lit]).astype(float)
    numbers = np.flatnonzero(wall_flux)
    numbers = numbers[np.argsort(-wall_flux[numbers], kind="stable")]
    walls = on_walls(context, numbers, PATCH, rays=12)
    walls["z"] = (
        np.bincount(hits["wall"][lit], (flux * height_m)[lit])[numbers] / wall_flux[numbers]
    )
    found, group = _merged(context, walls, wall_flux[numbers])
    patch_of = np.zeros(len(wall_flux), np.int64)
    patch_of[numbers] = group
    sums = np.zeros((len(found), BEARING_BINS, MOMENTS))
    _bin_departures(hits, flux, down_sine, patch_of, sums)
    return _by_direction(found, sums)


@kernel
def _scattered(context: TraceContext, hits: Records, out: Floats) -> None:
    """Fill in each hit's scattered power, mean elevation, and sine of departure below the horizon.

    The power is S^2 |R|^2 times the ray's gain and the solid angle that it has on the wall.
    """
    for row in range(len(hits)):
        hit = hits[row]
        wall = context.walls.items[hit.wall]
        facing = edge_frame(wall, hit.x, hit.y, 0.0)[1] / hit.distance
        if hit.distance > MAX_SOURCE_RANGE_M or hit.top < hit.bottom or not facing > 0:
            continue
        below, above = hit.bottom - context.z, hit.top - context.z
        middle, squared_m2 = (below + above) / 2, hit.distance**2
        rise = above / math.sqrt(squared_m2 + above**2) - below / math.sqrt(squared_m2 + below**2)
        amplitude = reflection(context.fresnel[context.material[wall.building]], TE, facing)
        solid_angle = hit.width / hit.distance * rise
        if hit.bottom <= wall.foot:  # It sees the ground before it, and so has a breakpoint.
            heights_m = context.z - wall.foot, context.z + middle - wall.foot
            solid_angle *= interference_weights(context, hit.distance, *heights_m)[0]
        out[0, row] = hit.gain * solid_angle * amplitude**2 * (1 - context.specular_share)
        out[1, row], out[2, row] = context.z + middle, -middle / math.sqrt(squared_m2 + middle**2)


def _merged(context: TraceContext, walls: Records, flux: Floats) -> tuple[Records, Integers]:
    """Return the patches, each at the first of its walls, and the patch of each wall."""
    doublings = np.ceil(np.log2(np.maximum(squared_range_m2(context, walls) / _FAR_M**2, 1)) / 2)
    square_m = _PATCH_M * 2**doublings
    keys = [(walls["x"] - context.x) // square_m, (walls["y"] - context.y) // square_m]
    keys += [doublings, np.round(walls["first"] / (math.pi / 4)) % 8]
    key = np.ravel_multi_index(np.array(keys, dtype=int), (4096, 4096, 16, 8), mode="wrap")
    _, leader, group = np.unique(key, return_index=True, return_inverse=True)
    found = walls[leader]
    found["size"] = square_m[leader] / 2
    area_m2 = np.bincount(group, flux) / math.pi * squared_range_m2(context, found)
    found["reach"] = np.minimum(np.sqrt(area_m2 / _FLOOR), MAX_REACH_M)
    return found, group


@kernel
def _bin_departures(
    hits: Records, flux: Floats, down_sine: Floats, patch_of: Integers, sums: Floats
) -> None:
    """Sum the moments of each patch's hits, by the bearing at which they left the mast."""
    for row in range(len(hits)):
        if flux[row] > 0:
            bearing_deg = math.degrees(hits[row].launch) % 360
            number = int(bearing_deg * (BEARING_BINS / 360)) % BEARING_BINS
            add_path(
                sums[patch_of[hits[row].wall], number], 0, flux[row], bearing_deg, down_sine[row]
            )


def _by_direction(found: Records, sums: Floats) -> Records:
    """Split each patch by direction. What is left over goes to the strongest."""
    reaches = found["reach"] > found["size"]
    found, sums = found[reaches], sums[reaches]
    order = np.argsort(-sums[..., GAIN], axis=1, kind="stable")[:, :_MOST_DIRECTIONS]
    gain, bearing_deg, down_sine = np.take_along_axis(sums, order[..., None], 1).transpose(2, 0, 1)
    total = sums[..., GAIN].sum(axis=1, keepdims=True)
    kept = gain > _LEAST_SHARE * total
    sources = found[np.nonzero(kept)[0]]
    sources["departure"] = np.radians(bearing_deg[kept] / gain[kept])
    sources["down_sine"] = down_sine[kept] / gain[kept]
    gain[:, 0] += total[:, 0] - (gain * kept).sum(axis=1)
    sources["gain"] = gain[kept] / math.pi
    return sources
