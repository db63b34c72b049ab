"""A scene and a transmitter in the form that kernels read."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import shapely
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers, grown
from rxcore.propagation.coefficients import TM, fresnel_table, reflection
from rxcore.propagation.materials import permittivity
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.walls import Walls, build_walls
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.kernels import inlined, kernel

# The share of reflected power that a facade scatters: the square of S in the effective roughness
# model of Degli-Esposti et al. (2007).
SCATTERED_SHARE = 0.4**2
_CANOPY_CELL_M = 2.0
_MAX_CANOPY_CELLS_A_SIDE = 5000
# A ray that is above every tree within so many cells of the canopy skips them.
_SKIPPED_CELLS = 8
_PATTERN_STEPS = 512

Point = tuple[float, float, float]


class HeightField(NamedTuple):
    """Values at cell centres, north up."""

    values: Floats
    west: float
    north: float
    per_m: float


class TraceContext(NamedTuple):
    """What a ray can meet, and the radio that sends it.

    `canopy` holds the elevation of the tree tops, `foliage` their loss in dB per metre, and
    `tallest_near` the highest top near each square of four canopy cells a side.
    `fresnel` holds a table per material, and `material` each building's row in it. `pattern` is
    linear gain by bearing in degrees and by the sine of the angle below the horizon. Rays are
    `coarseness` times as wide as a fine map needs them.
    """

    walls: Walls
    ground: HeightField
    flat: bool
    canopy: HeightField
    foliage: Floats
    tallest_near: Floats
    canopy_top: float
    max_foliage_db: float
    fresnel: Floats
    material: Integers
    ground_fresnel: Floats
    specular_share: float
    pattern: Floats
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
    environment: Environment, transmitter: Transmitter, settings: TraceSettings, coarseness: int
) -> TraceContext:
    """Gather the arrays for one transmitter. Those of the scene alone are shared."""
    buildings, terrain, mhz = environment.buildings, environment.terrain, transmitter.frequency_mhz
    named = np.full(len(buildings), "") if buildings.material is None else buildings.material
    names, material = np.unique(np.append(named, ""), return_inverse=True)
    tables = [fresnel_table(permittivity(name or settings.wall_material, mhz)) for name in names]
    canopy, foliage, tallest_near = memory.cached(
        fingerprint("canopy", environment, mhz), lambda: _canopy(environment, mhz)
    )
    ground = _raster(terrain.elevation_m, terrain.grid) if terrain else _raster(np.zeros((1, 1)))
    return TraceContext(
        walls=memory.cached(fingerprint("walls", environment), lambda: build_walls(environment)),
        ground=ground,
        flat=terrain is None,
        canopy=canopy,
        foliage=foliage,
        tallest_near=tallest_near,
        canopy_top=float(tallest_near.max()),
        max_foliage_db=1.37 * mhz**0.42,  # Woodland's greatest loss, ITU-R P.833, section 2.1.
        fresnel=np.stack(tables),
        material=material.astype(np.int32),
        ground_fresnel=fresnel_table(permittivity(settings.ground_material, mhz)),
        specular_share=1 - SCATTERED_SHARE * settings.scattering,
        pattern=_pattern(transmitter),
        x=float(transmitter.x),
        y=float(transmitter.y),
        z=float(environment.ground_m(transmitter.x, transmitter.y) + transmitter.height_m),
        wavelength_m=transmitter.wavelength_m,
        rx_height_m=float(settings.rx_height_m),
        highest_receiver=float(ground.values.max()) + settings.rx_height_m,
        reflections=int(settings.reflections),
        diffractions=int(settings.diffractions),
        mixed=bool(settings.mixed),
        coarseness=coarseness,
    )


def woodland_db_per_m(frequency_mhz: float) -> float:
    """Return a power law through the woodland losses of ITU-R P.833, table 1."""
    return 0.195 * (frequency_mhz / 1000) ** 0.7


def _raster(values: Floats, grid: Grid | None = None) -> HeightField:
    grid = grid or Grid(0.0, 0.0, 1.0, 1, 1)
    values = np.require(values, np.float32, ["C", "W"])
    return HeightField(values, float(grid.west), float(grid.north), 1 / grid.resolution_m)


def _canopy(environment: Environment, frequency_mhz: float) -> tuple[HeightField, Floats, Floats]:
    vegetation = environment.vegetation
    if not len(vegetation):
        none = np.full((1, 1), -np.inf, np.float32)
        return _raster(none), np.zeros_like(none), none
    west, south, east, north = bounds = shapely.total_bounds(vegetation.footprints)
    cell_m = max(_CANOPY_CELL_M, max(east - west, north - south) / _MAX_CANOPY_CELLS_A_SIDE)
    grid = Grid.from_bounds(grown(bounds, cell_m), cell_m)
    stated = (
        np.full(len(vegetation), np.nan)
        if vegetation.loss_db_per_m is None
        else vegetation.loss_db_per_m
    )
    foliage = vegetation.burn(grid, np.nan_to_num(stated, nan=woodland_db_per_m(frequency_mhz)))
    top = vegetation.burn(grid, vegetation.height_m)
    rows, columns = np.nonzero(top)
    x, y = grid.axes()
    top[rows, columns] += environment.ground_m(x[columns], y[rows])
    top[foliage <= 0] = -np.inf
    tallest_near = ndimage.maximum_filter(top, 2 * _SKIPPED_CELLS + 7)[::4, ::4].copy()
    return _raster(top, grid), foliage, tallest_near


def _pattern(transmitter: Transmitter) -> Floats:
    antenna = transmitter.antenna
    if not (antenna.has_pattern or antenna.is_generic_sector):
        return np.full((1, 1), 10 ** (antenna.peak_dbi / 10))
    down_deg = np.degrees(np.arcsin(np.linspace(-1, 1, _PATTERN_STEPS + 1)))
    return 10 ** (transmitter.gain_dbi(np.arange(361.0)[:, None], down_deg) / 10)


@inlined
def _bilinear(values: Floats, row: float, column: float) -> float:
    rows, columns = values.shape
    row, column = min(max(row, 0.0), rows - 1.0), min(max(column, 0.0), columns - 1.0)
    top, left = int(row), int(column)
    bottom, right = min(top + 1, rows - 1), min(left + 1, columns - 1)
    upper = values[top, left] + (values[top, right] - values[top, left]) * (column - left)
    lower = values[bottom, left] + (values[bottom, right] - values[bottom, left]) * (column - left)
    return upper + (lower - upper) * (row - top)


@inlined
def ground_at(context: TraceContext, x: float, y: float) -> float:
    """Return the ground's elevation."""
    if context.flat:
        return 0.0
    ground = context.ground
    row, column = (ground.north - y) * ground.per_m, (x - ground.west) * ground.per_m
    return _bilinear(ground.values, row - 0.5, column - 0.5)


@inlined
def ground_step_m(context: TraceContext, distance_m: float) -> float:
    """Return how far a ray may go between looks at the terrain."""
    return max(4.0, 0.5 / context.ground.per_m, 0.01 * distance_m)


@inlined
def antenna_gain(context: TraceContext, bearing: float, down_sine: float) -> float:
    """Return the linear gain at a bearing in radians, clockwise from the y axis."""
    if context.pattern.size == 1:
        return context.pattern[0, 0]
    degrees = math.degrees(bearing) % 360
    return _bilinear(context.pattern, degrees, (down_sine + 1) * _PATTERN_STEPS / 2)


@inlined
def ground_bounce(
    context: TraceContext, bearing: float, distance_m: float, above_ground_m: float, slope: float
) -> float:
    """Return gain over squared length for the ray off a plane through the receiver's foot.

    The antenna is `above_ground_m` over that foot, and the plane rises by `slope` along the ray.
    """
    drop_m = above_ground_m + context.rx_height_m
    per_length = 1 / math.sqrt(distance_m**2 + drop_m**2 + 1e-2)
    cosine = max(drop_m + slope * distance_m, context.rx_height_m) * per_length
    amplitude = reflection(context.ground_fresnel, TM, cosine) * per_length
    return amplitude**2 * antenna_gain(context, bearing, drop_m * per_length)


@inlined
def has_foliage(context: TraceContext) -> bool:
    return context.foliage.size > 1


@kernel
def foliage_gain(context: TraceContext, start: Point, stop: Point) -> float:
    """Return the share of power that is left after the trees on a straight line."""
    (x, y, z), (to_x, to_y, to_z) = start, stop
    if min(z, to_z) >= context.canopy_top:
        return 1.0
    length_m = max(math.sqrt((to_x - x) ** 2 + (to_y - y) ** 2 + (to_z - z) ** 2), 1e-6)
    east, north, up = (to_x - x) / length_m, (to_y - y) / length_m, (to_z - z) / length_m
    along = (context.canopy_top - z) / up if z > context.canopy_top else 0.0
    end = (context.canopy_top - z) / up if to_z > context.canopy_top else length_m
    canopy, loss_db = context.canopy, 0.0
    (rows, columns), cell_m = context.foliage.shape, 1 / canopy.per_m
    while along < end and loss_db < context.max_foliage_db:
        step = min(1.5 * cell_m, end - along + 1e-9)
        middle = along + step / 2
        row = (canopy.north - y - north * middle) * canopy.per_m
        column = (x + east * middle - canopy.west) * canopy.per_m
        outside = max(-row, -column, row - rows, column - columns)
        lowest = z + up * middle + min(up, 0.0) * _SKIPPED_CELLS * cell_m
        if outside >= 0:
            step = max(step, outside * cell_m)
        elif lowest >= context.tallest_near[int(row) // 4, int(column) // 4]:
            step = _SKIPPED_CELLS * cell_m
        elif z + up * middle < canopy.values[int(row), int(column)]:
            loss_db += context.foliage[int(row), int(column)] * step
        along += step
    return math.exp(-min(loss_db, context.max_foliage_db) * math.log(10) / 10)
