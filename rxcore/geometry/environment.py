"""The propagation environment: buildings, terrain and vegetation."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.geometry.land_cover import LandCover
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.geometry.terrain import Terrain
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint


@dataclass(frozen=True, eq=False)
class Environment:
    """The layers of a scene in one metric CRS. With no terrain the ground is flat at zero."""

    buildings: Buildings = field(default_factory=Buildings)
    terrain: Terrain | None = None
    vegetation: Vegetation = field(default_factory=Vegetation)
    land_cover: LandCover | None = None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.buildings, self.terrain, self.vegetation, self.land_cover)

    def ground_m(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Return the ground's elevation at points."""
        return np.zeros(np.shape(x)) if self.terrain is None else self.terrain.at(x, y)

    def roofs_m(self, numbers: Integers) -> Floats:
        """Return the elevation of level roofs: the height plus the ground at an interior point."""
        inner = shapely.point_on_surface(self.buildings.footprints[numbers])
        return self.ground_m(*shapely.get_coordinates(inner).T) + self.buildings.height_m[numbers]

    def roof_heights_m(self, grid: Grid) -> Floats:
        """Return the height of the level roof over the ground at each cell: zero in the open."""
        if self.terrain is None:
            return self.buildings.heights_m(grid)
        heights = np.zeros(grid.shape, np.float32)
        for block, mine, theirs in self.buildings.blocks(grid):
            burn = partial(self._roof_heights_m, block)
            heights[mine] = memory.cached(("roof heights", self.fingerprint, block), burn)[theirs]
        return heights

    def _roof_heights_m(self, grid: Grid) -> Floats:
        numbers = self.buildings.numbers(grid)
        rows, columns = cells = np.nonzero(numbers >= 0)
        (x, y), heights = grid.axes(), np.zeros(grid.shape, np.float32)
        heights[cells] = self._over_ground_m(numbers[cells], x[columns], y[rows])
        return heights

    def _over_ground_m(self, numbers: Integers, x: Floats, y: Floats) -> Floats:
        distinct, index = np.unique(numbers, return_inverse=True)
        return self.roofs_m(distinct)[index] - self.ground_m(x, y)

    def indoors(self, grid: Grid, rx_height_m: float) -> NDArray[np.bool_]:
        """Return the cells at which a receiver, so high over the ground, is under a roof."""
        return self.roof_heights_m(grid) > rx_height_m

    def indoors_at(self, x: Floats, y: Floats, rx_height_m: float) -> NDArray[np.bool_]:
        """Return the points at which a receiver, so high over the ground, is under a roof."""
        numbers = self.buildings.tallest_at(x, y)
        found = numbers >= 0
        found[found] = self._over_ground_m(numbers[found], x[found], y[found]) > rx_height_m
        return found
