"""The propagation environment: buildings, terrain and vegetation."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

from rxcore.geometry.grid import Floats, Integers
from rxcore.geometry.land_cover import LandCover
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.geometry.terrain import Terrain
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
