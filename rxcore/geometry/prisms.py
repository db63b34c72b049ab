"""Buildings and vegetation: polygons extruded from the ground."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from rxcore.geometry.grid import Bounds, Floats, Grid, Integers, Slices, Windows
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint

# The side of a cached raster block, and its limits in cells. Larger blocks need fewer searches of
# the tree, but cover more ground that is not needed.
_BLOCK_M, _BLOCK_CELLS = 512, (32, 256)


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
        west, north = np.array([[grid.west], [grid.north]], float)
        return self.numbers_in(Windows(west, north, grid.resolution_m, grid.shape))[0]

    def numbers_in(self, windows: Windows) -> Integers:
        """Return `numbers` for many windows at once, shape (windows, rows, columns)."""
        from rxcore.geometry.scan_conversion import fill_polygons  # Reading needs no numba.

        west, north, cell_m, (rows, columns) = windows
        rasters = np.full((len(west), rows, columns), -1, np.int32)
        boxes = shapely.box(west, north - rows * cell_m, west + columns * cell_m, north)
        window, prism = self.tree.query(boxes)
        if len(prism):
            order = np.lexsort((prism, self.height_m[prism]))
            parts, pair = shapely.get_parts(self.footprints[prism[order]], return_index=True)
            _, points, (ring_starts, polygon_starts) = shapely.to_ragged_array(
                parts, include_z=False
            )
            rings = (
                np.ascontiguousarray(points),
                ring_starts.astype(int),
                polygon_starts.astype(int),
            )
            jobs = np.column_stack([window[order][pair], np.arange(len(parts)), prism[order][pair]])
            crossings = np.zeros((rows, columns + 1), np.uint8)
            fill_polygons(
                rings, jobs, np.column_stack([west, north]), float(cell_m), crossings, rasters
            )
        return rasters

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
