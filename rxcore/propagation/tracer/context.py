"""A scene and a mast in the form that kernels read."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.coefficients import TM, fresnel_table, reflection
from rxcore.propagation.materials import permittivity
from rxcore.propagation.tracer.foliage import Canopy, canopy_of
from rxcore.propagation.tracer.height_field import HeightField, height_at, height_field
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
    return height_field(terrain.elevation_m, terrain.grid) if terrain else height_field([[0.0]])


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

    Half a cell misses no ridge, 4 m is the lattice's spacing, and 1 % of the distance makes the
    number of samples grow with the logarithm of the range.
    """
    return max(4.0, 0.5 / context.ground.cells_per_m, 0.01 * distance_m)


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
