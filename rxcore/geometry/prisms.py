"""Buildings and vegetation: polygons extruded from the ground."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from rasterio.features import rasterize

from rxcore.geometry.grid import Bounds, Floats, Grid, Integers, Slices
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint

# The side of a cached raster block, and its limits in cells. Larger blocks need fewer calls of
# rasterio, but cover more ground that is not needed.
_BLOCK_M, _BLOCK_CELLS = 512, (32, 256)
# rasterio changes the warning filters while it runs, which two threads must not do at once.
_rasterizing = threading.Lock()


@dataclass(frozen=True, eq=False)
class Prisms:
    """Valid polygons or multipolygons in the working CRS, with heights above the ground."""

    footprints: NDArray[Any] = field(default_factory=lambda: np.empty(0, dtype=object))
    height_m: Floats = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.footprints)

    @cached_property
    def bounds(self) -> Bounds:
        west, south, east, north = shapely.total_bounds(self.footprints).tolist()
        return west, south, east, north

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.footprints)

    @cached_property
    def fingerprint(self) -> str:
        coordinates, owner = shapely.get_coordinates(self.footprints, return_index=True)
        columns = [
            getattr(self, name) for name in self.__dataclass_fields__ if name != "footprints"
        ]
        return fingerprint(coordinates, owner, *columns)

    def tallest_at(self, x: ArrayLike, y: ArrayLike) -> Integers:
        """Return the index of the tallest prism over each point, or -1."""
        points = shapely.points(np.ravel(x), np.ravel(y))
        point, prism = self.tree.query(points)
        inside = shapely.intersects_xy(
            self.footprints[prism], np.ravel(x)[point], np.ravel(y)[point]
        )
        order = np.argsort(self.height_m[prism[inside]], kind="stable")
        found = np.full(len(points), -1)
        found[point[inside][order]] = prism[inside][order]
        return found.reshape(np.shape(x))

    def numbers(self, grid: Grid) -> Integers:
        """Return the index of the tallest prism over each cell centre, or -1."""
        raster = np.full(grid.shape, -1, dtype=np.int32)
        near = np.sort(self.tree.query(shapely.box(*grid.bounds)))
        if len(near):
            near = near[np.argsort(self.height_m[near], kind="stable")]
            parts, owner = shapely.get_parts(self.footprints[near], return_index=True)
            shapes = zip(_as_geojson(parts), near[owner], strict=True)
            with _rasterizing:
                rasterize(shapes, out=raster, transform=grid.transform)
        return raster

    def burn(self, grid: Grid, values: Floats) -> Floats:
        """Return the value of the tallest prism over each cell centre, and zero elsewhere."""
        numbers, raster = self.numbers(grid), np.zeros(grid.shape, dtype=np.float32)
        covered = numbers >= 0
        raster[covered] = values[numbers[covered]]
        return raster

    def blocks(self, grid: Grid) -> Iterable[tuple[Grid, Slices, Slices]]:
        """Return the `Grid.blocks` in which rasters are cached: none if there are no prisms."""
        side = int(np.clip(_BLOCK_M / grid.resolution_m, *_BLOCK_CELLS))
        return grid.blocks(side) if len(self) else ()

    def heights_m(self, grid: Grid) -> Floats:
        """Return the height over each cell centre: zero in the open.

        It is rasterised in cached blocks, which all grids with the same cells share.
        """
        heights = np.zeros(grid.shape, dtype=np.float32)
        for block, mine, theirs in self.blocks(grid):
            burn = partial(self.burn, block, self.height_m)
            heights[mine] = memory.cached(("heights", self.fingerprint, block), burn)[theirs]
        return heights


@dataclass(frozen=True, eq=False)
class Buildings(Prisms):
    """`material` holds a name per building. With None, or an empty name, the default applies."""

    material: NDArray[np.str_] | None = None


@dataclass(frozen=True, eq=False)
class Vegetation(Prisms):
    """`loss_db_per_m` applies below the canopy. With None, or NaN, it follows the frequency."""

    loss_db_per_m: Floats | None = None


def _as_geojson(polygons: NDArray[Any]) -> list[dict[str, Any]]:
    """Convert in bulk, which is many times faster than asking each polygon."""
    _, points, (ring_starts, polygon_starts) = shapely.to_ragged_array(polygons, include_z=False)
    points = points.tolist()
    rings = [points[start:end] for start, end in itertools.pairwise(ring_starts)]
    return [
        {"type": "Polygon", "coordinates": rings[start:end]}
        for start, end in itertools.pairwise(polygon_starts)
    ]
