"""What stands on the ground along radials, and which of them cross the sea."""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Bounds, Floats, Grid, Integers, grown
from rxcore.geometry.land_cover import NO_CLASS, WATER, LandCover
from rxcore.geometry.prisms import Prisms
from rxcore.geometry.terrain import Terrain
from rxcore.propagation.profiles.profile import COASTAL, SEA
from rxcore.propagation.profiles.sampling import RANGE_IN_STEPS, Fan, RasterView, raise_to
from rxcore.runtime import memory

# The spacing of samples, and the clearing round each antenna in which clutter does not count.
# P.1812 takes no clutter at a profile's two ends, and its loss grows without limit as the next
# point nears them. A class's height stands for a whole neighbourhood, so its clearing is wider.
_PRISM_STEP_M, _PRISM_CLEARING_M = 2.0, 10.0
_COVER_STEP_M = COVER_CLEARING_M = 30.0
# Coastal land is low and near the sea, which terrain models put at zero.
_SEA_LEVEL_M, _COASTAL_HEIGHT_M, _COASTAL_WIDTH_M = 0.5, 100.0, 50e3
_ZONE_CELLS_A_SIDE = 1000


def _prisms(environment: Environment) -> list[Prisms]:
    return [each for each in (environment.buildings, environment.vegetation) if len(each)]


def clutter_step_m(environment: Environment) -> float:
    """Return the spacing of samples that resolves the clutter: infinite if there is none."""
    if _prisms(environment):
        return _PRISM_STEP_M
    return _COVER_STEP_M if environment.land_cover else math.inf


def cover_heights_m(environment: Environment, cover: LandCover) -> Integers:
    """Return the height of each cell of a scene's land cover. Mapped buildings replace its own."""
    buildings = environment.buildings
    mapped = cover.grid.within(buildings.bounds) if len(buildings) else None
    return memory.cached(("clutter", environment.fingerprint), lambda: cover.clutter_m(mapped))


class Clutter:
    """The tallest of buildings, trees and land cover, on paths from a mast within some bounds."""

    def __init__(
        self, environment: Environment, x: float, y: float, bounds: Bounds, clearing_m: float | None
    ) -> None:
        layers, cover, terrain = _prisms(environment), environment.land_cover, environment.terrain
        self.clearing_m = clearing_m or (_PRISM_CLEARING_M if layers else COVER_CLEARING_M)
        self._rings = [ring for each in layers for ring in _rings(each, x, y, bounds)]
        self._zones = None
        if cover:
            key, heights_m = environment.fingerprint, cover_heights_m(environment, cover)
            self._rings.append((0.0, math.inf, RasterView.of(cover.grid, heights_m)))
            if terrain:
                self._zones = memory.cached(("zones", key), lambda: _zones(cover, terrain))

    def heights_m(self, fan: Fan) -> Floats:
        """Return the clutter's height at a fan's samples. There is none in the mast's clearing."""
        clutter_m = np.zeros(fan.starts[-1])
        for from_m, to_m, raster in self._rings:
            first, end = np.searchsorted(fan.distance_m, [max(from_m, self.clearing_m), to_m])
            raise_to(raster, fan, first, end, clutter_m)
        return clutter_m

    def zones(self, fan: Fan) -> Integers:
        """Return the zone of a fan's samples, or nothing if the scene cannot tell sea from land."""
        zone = np.zeros(fan.starts[-1] if self._zones else 0, np.uint8)
        if self._zones:
            raise_to(self._zones, fan, 0, len(fan.distance_m), zone)
        return zone


def _rings(
    prisms: Prisms, x: float, y: float, bounds: Bounds
) -> list[tuple[float, float, RasterView]]:
    """Return rasters of heights with the distances that each serves. Their cells double in size."""
    farthest_m = Grid.from_bounds(bounds, 1.0).farthest_m(x, y)
    rings, from_m, cell_m = [], 0.0, _PRISM_STEP_M
    while from_m < farthest_m + 4 * cell_m:  # The sample after a receiver lies a little outside.
        to_m = cell_m * RANGE_IN_STEPS
        boxes = np.array([grown((x, y, x, y), to_m), grown(bounds, 4 * cell_m), prisms.bounds])
        west, south, east, north = np.r_[boxes[:, :2].max(axis=0), boxes[:, 2:].min(axis=0)]
        if west < east and south < north:
            grid = Grid.aligned((west, south, east, north), cell_m)
            rings.append((from_m, to_m, RasterView.of(grid, prisms.heights_m(grid))))
        from_m, cell_m = to_m, 2 * cell_m
    return rings


def _zones(cover: LandCover, terrain: Terrain) -> RasterView:
    """Return P.1812's zones. The sea is water, or no class at all, that lies at sea level."""
    stride = math.ceil(max(cover.grid.shape) / _ZONE_CELLS_A_SIDE)
    classes = cover.classes[::stride, ::stride]
    grid = Grid(cover.grid.west, cover.grid.north, stride * cover.grid.resolution_m, *classes.shape)
    ground_m, zone = terrain.at(*grid.centres()), np.zeros(grid.shape, np.uint8)
    is_sea = np.isin(classes, [WATER, NO_CLASS]) & (ground_m < _SEA_LEVEL_M)
    if is_sea.any():
        is_near = ndimage.distance_transform_edt(~is_sea, grid.resolution_m) < _COASTAL_WIDTH_M
        zone[is_near & (ground_m < _COASTAL_HEIGHT_M)] = COASTAL
        zone[is_sea] = SEA
    return RasterView.of(grid, zone)
