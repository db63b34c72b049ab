"""A scene and a mast in the form that kernels read."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.coefficients import TM, fresnel_table, reflection
from rxcore.propagation.height_field import HeightField, height_at, height_field, terrain_field
from rxcore.propagation.materials import permittivity
from rxcore.propagation.p1812.inputs import Settings
from rxcore.propagation.tracer.foliage import Canopy, canopy_of
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.walls import Walls, build_walls
from rxcore.radio.transmitter import Mast
from rxcore.runtime import memory
from rxcore.runtime.kernels import inlined

# The share of reflected power that a facade scatters: the square of S in the effective roughness
# model of Degli-Esposti et al. (2007).
SCATTERED_SHARE = 0.4**2
# A corner's rays end where they fall this far below free space. Scatter hides what is weaker, so
# without scattering they go on. docs/ray-tracer.md measures what each cut-off costs.
_CORNER_FLOOR, _UNSCATTERED_CORNER_FLOOR = 10 ** (-52 / 10), 10 ** (-60 / 10)
_EARTH_RADIUS_M = 1000 * Settings().radius_km


class TraceContext(NamedTuple):
    """What a ray can meet, and the isotropic antenna at (x, y, z) that launches it.

    `fresnel` holds a `fresnel_table` per material, and `material` each building's row in it.
    Rays are `coarseness` times as wide as a fine map needs them.
    """

    walls: Walls
    ground: HeightField
    flat: bool
    canopy: Canopy
    fresnel: Floats
    material: Integers
    ground_fresnel: Floats
    specular_share: float
    corner_floor: float
    x: float
    y: float
    z: float
    mast_height_m: float
    wavelength_m: float
    rx_height_m: float
    highest_receiver: float
    reflections: int
    diffractions: int
    mixed: bool
    coarseness: int


def trace_context(
    environment: Environment, mast: Mast, settings: TraceSettings, coarseness: int
) -> TraceContext:
    """Gather the arrays for one mast. Those of the scene are cached, and shared by all masts."""
    scene, mhz = environment.fingerprint, mast.frequency_mhz
    ground = memory.cached(("ground", scene), lambda: _ground(environment))
    names, material = memory.cached(("materials", scene), lambda: _materials(environment))
    tables = [fresnel_table(permittivity(name or settings.wall_material, mhz)) for name in names]
    return TraceContext(
        walls=memory.cached(("walls", scene), lambda: build_walls(environment)),
        ground=ground,
        flat=environment.terrain is None,
        canopy=memory.cached(("canopy", scene, mhz), lambda: canopy_of(environment, mhz)),
        fresnel=np.stack(tables),
        material=material,
        ground_fresnel=fresnel_table(permittivity(settings.ground_material, mhz)),
        specular_share=1 - SCATTERED_SHARE * settings.scattering,
        corner_floor=_CORNER_FLOOR if settings.scattering else _UNSCATTERED_CORNER_FLOOR,
        x=mast.x,
        y=mast.y,
        z=float(environment.ground_m(mast.x, mast.y) + mast.height_m),
        mast_height_m=mast.height_m,
        wavelength_m=mast.wavelength_m,
        rx_height_m=float(settings.rx_height_m),
        highest_receiver=ground.highest + settings.rx_height_m,
        reflections=int(settings.reflections),
        diffractions=int(settings.diffractions),
        mixed=bool(settings.mixed),
        coarseness=coarseness,
    )


def _ground(environment: Environment) -> HeightField:
    terrain = environment.terrain
    return terrain_field(terrain) if terrain else height_field([[0.0]])


def _materials(environment: Environment) -> tuple[list[str], Integers]:
    """Return the materials' names, where "" is the default, and each building's index in them."""
    buildings = environment.buildings
    named = np.full(len(buildings), "") if buildings.material is None else buildings.material
    names, material = np.unique(np.append(named, ""), return_inverse=True)
    return names.tolist(), material.astype(np.int32)


@inlined
def ground_at(context: TraceContext, x: float, y: float) -> float:
    """Return the ground's elevation."""
    return 0.0 if context.flat else height_at(context.ground, x, y)


@inlined
def ground_step_m(context: TraceContext, distance_m: float) -> float:
    """Return the spacing of terrain samples along a ray.

    Half the finest cell misses no ridge, 4 m is the lattice's spacing, and 1 % of the distance
    makes the number of samples grow with the logarithm of the range.
    """
    finest_per_m = context.ground.cells_per_m * context.ground.finest_per_cell
    return max(4.0, 0.5 / finest_per_m, 0.01 * distance_m)


@inlined
def rise_m(context: TraceContext, run_m: float, elevation_m: float) -> float:
    """Return a point's height over the antenna's horizontal, less the earth's drop, d^2 / 2a."""
    return elevation_m - context.z - run_m * run_m * (0.5 / _EARTH_RADIUS_M)


@inlined
def two_ray_weights(
    context: TraceContext, distance_m: float, above_plane_m: float
) -> tuple[float, float]:
    """Return the weights of a ray's power and of its ground reflection's, to a receiver."""
    return interference_weights(context, distance_m, above_plane_m, context.rx_height_m)


@inlined
def interference_weights(
    context: TraceContext, distance_m: float, above_plane_m: float, target_m: float
) -> tuple[float, float]:
    """Return the weights of a ray's power and of its ground reflection's, to a point so high.

    Near grazing the pair gives 4 sin^2(p / 2) of free space, with p = 4 pi h1 h2 / (wavelength d).
    Within the breakpoint, its lobes are replaced by their mean, in which the powers add. Beyond, it
    falls as p^2, so that the loss grows by 40 dB a decade. Up a slope, h1 is at least the mast's.
    """
    if not context.reflections:
        return 1.0, 0.0
    heights_m2 = max(above_plane_m, context.mast_height_m) * target_m
    pair = (4 * math.pi * heights_m2 / (context.wavelength_m * max(distance_m, 1e-3))) ** 2
    return min(pair, 1.0), min(max(pair - 1, 0.0), 1.0)


@inlined
def ground_reflection(
    context: TraceContext, distance_m: float, above_ground_m: float, slope: float
) -> tuple[float, float]:
    """Return |R|^2 / r^2 of the ground-reflected ray, and the sine of its angle below the horizon.

    This is the second ray of the two-ray model, off a plane through the receiver's foot. The
    antenna is `above_ground_m` over that foot, and the plane rises by `slope` along the ray.
    """
    drop_m = above_ground_m + context.rx_height_m
    per_length = 1 / math.sqrt(distance_m**2 + drop_m**2 + 1e-2)
    cosine = max(drop_m + slope * distance_m, context.rx_height_m) * per_length
    amplitude = reflection(context.ground_fresnel, TM, cosine) * per_length
    return amplitude**2, drop_m * per_length
