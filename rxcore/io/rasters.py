"""Rasters in any CRS, and elevations in any unit, resampled to a metric grid."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from pyproj import CRS
from rasterio.fill import fillnodata
from rasterio.warp import Resampling, reproject
from rasterio.windows import Window
from scipy import ndimage

from rxcore.geometry.crs import (
    WGS84,
    is_on_earth,
    parse_crs,
    transform,
    transform_bounds,
)
from rxcore.geometry.grid import Bounds, Floats, Grid, bounds_of, grown
from rxcore.geometry.terrain import bilinear
from rxcore.io.aliases import words_of
from rxcore.io.sources import existing, reading
from rxcore.io.values import FOOT_M
from rxcore.io.vectors import check_place, no_crs
from rxcore.runtime import limits
from rxcore.runtime.budgets import thread_budget
from rxcore.runtime.errors import InputError
from rxcore.runtime.events import note
from rxcore.runtime.files import StrPath
from rxcore.runtime.quiet import ignoring

_FINEST_M = 1.0  # The cell in which readings are averaged.
# Cells this much wider than a pixel's shorter side lose little. At 48° of latitude, that is the
# longer side of a pixel that is square in degrees.
_SLIGHT = 1.5
# The widest map, and a mast's reach on either side of it.
WIDEST_M = 3 * limits.MAX_MAP_SIDE_M
# `sampled` projects every so many cells exactly. In between, that errs by under 1 % of a cell.
_MESH_CELLS = 16
_CLIP = "Clip it to the area."
# Just beyond the Dead Sea and Everest. Values outside are undeclared nodata, such as -9999.
LOWEST_GROUND_M, HIGHEST_GROUND_M = -450.0, 8900.0


def length_unit(text: str | None) -> str:
    """Return "m", "ft", or "" for None."""
    units = words_of(text or "") & {"m", "ft"}
    if text and len(units) != 1:
        raise InputError(f"There is no unit {text!r}. Choose m or ft.")
    return "".join(units)


def is_raster(source: Any) -> bool:
    """Tell whether GDAL opens a source as a raster."""
    if isinstance(source, pd.DataFrame):
        return False
    path = existing(source)
    try:
        with opened(path) as dataset:
            # Tables of numbers open as point grids, and a GeoPackage may hold a base map too.
            return dataset.count > 0 and dataset.driver != "XYZ" and not _is_picture(dataset)
    except InputError:
        return False


def _is_picture(dataset: Any) -> bool:
    return dataset.count >= 3 and dataset.dtypes[0] == "uint8"


@contextmanager
def opened(path: Any) -> Iterator[Any]:
    """Open a raster with rasterio, whose errors become `InputError`."""
    with reading(path, "a raster", rasterio.errors.RasterioError):
        with ignoring(rasterio.errors.NotGeoreferencedWarning):
            dataset = rasterio.open(path)
        with dataset:
            yield dataset


def _read(dataset: Any, window: Window, shape: tuple[int, int]) -> Floats:
    """Return a window thinned to a shape, from overviews if there are any. Nodata is NaN."""
    with np.errstate(all="ignore"):
        stored = dataset.read(1, window=window, out_shape=shape, masked=True)
        return stored.astype(np.float32).filled(np.nan) * dataset.scales[0] + dataset.offsets[0]


class Extent(NamedTuple):
    """A window of a raster, with its bounds and its pixels' two sides in a metric CRS."""

    window: Window
    bounds: Bounds
    pixel_m: Floats

    @property
    def pixels(self) -> int:
        return self.window.width * self.window.height

    @property
    def side_m(self) -> float:
        west, south, east, north = self.bounds
        return max(east - west, north - south)

    @property
    def finest_m(self) -> float:
        """The cell size that loses nothing that matters."""
        return max(round(float(self.pixel_m.min()), 6), _FINEST_M)

    def coarsest_m(self, most_cells: float) -> float:
        """Return the cell size at which so many cells cover the bounds."""
        west, south, east, north = self.bounds
        return math.sqrt((east - west) * (north - south) / most_cells)

    def check_pixels(self, name: str, remedy: str = _CLIP) -> None:
        limits.check_size(name, self.pixels, limits.MAX_TERRAIN_PIXELS, "pixels", remedy)

    def check_side(self, name: str) -> None:
        limits.check_size(name, self.side_m / 1000, WIDEST_M / 1000, "km across", _CLIP)

    def fits(self, most_cells: float) -> bool:
        """Tell whether so many cells hold it with no more than slight thinning."""
        return self.coarsest_m(most_cells) <= max(_SLIGHT * self.pixel_m.min(), _FINEST_M)


class RasterFile:
    """The first band of a raster of some `content`. `crs` applies if it states none."""

    def __init__(self, source: StrPath, content: str, crs: Any = None) -> None:
        self.path = existing(source)
        self._absolute = self.path.absolute()  # It may be read again from another folder.
        with opened(self.path) as dataset:
            if not dataset.count or _is_picture(dataset):
                raise InputError(f"{self.path}: it holds no {content}. Give a one-band raster.")
            if dataset.transform.is_identity:
                raise InputError(f"{self.path}: it is not georeferenced. Save it as a GeoTIFF.")
            own = dataset.crs and CRS.from_user_input(dataset.crs)
            self.transform, (self.rows, self.columns) = dataset.transform, dataset.shape
            self._band_unit = dataset.units[0] or ""
        if not own or not is_on_earth(own):
            if crs is None:
                raise no_crs(str(self.path))
            own = parse_crs(crs)
        self._stated_crs, self.crs = own, parse_crs(own)
        x, y = _apply(self.transform, [self.columns / 2], [self.rows / 2])
        check_place(str(self.path), self.crs, x, y)
        self.lon, self.lat = (float(axis[0]) for axis in transform(x, y, self.crs, WGS84))

    def _pixels_under(self, bounds: Bounds, crs: CRS, placed: Affine) -> Floats:
        """Return the left, top, right and bottom of bounds, with a rim for interpolation."""
        west, south, east, north = transform_bounds(bounds, crs, self.crs)
        with np.errstate(invalid="ignore"):
            columns, rows = _apply(~placed, [west, east] * 2, [south] * 2 + [north] * 2)
        return np.nan_to_num(grown(bounds_of(columns, rows), 2))

    def _window(self, bounds: Bounds | None, crs: CRS) -> Window:
        if bounds is None:
            return Window(0, 0, self.columns, self.rows)
        left, top, right, bottom = self._pixels_under(bounds, crs, self.transform)
        left, right = np.clip([left, right], 0, self.columns).astype(int).tolist()
        top, bottom = np.clip([top, bottom], 0, self.rows).astype(int).tolist()
        return Window(left, top, right - left, bottom - top)

    def extent(self, crs: CRS, within: Bounds | None) -> Extent | None:
        """Return the part of the raster that lies `within`, if any does."""
        window = self._window(within, crs)
        if not window.width or not window.height:
            return None
        placed = rasterio.windows.transform(window, self.transform)
        corners = _apply(placed, [0, window.width] * 2, [0, 0, window.height, window.height])
        x, y = transform(*_apply(placed, [0, 1, 0], [0, 0, 1]), self.crs, crs)
        with np.errstate(invalid="ignore"):  # A map of the world does not fit a local CRS.
            pixel_m = np.hypot(x[1:] - x[0], y[1:] - y[0])
        return Extent(window, transform_bounds(bounds_of(*corners), self.crs, crs), pixel_m)

    def read_for_grid(
        self, crs: CRS, within: Bounds | None, most_cells: float
    ) -> tuple[Grid, Floats, Affine] | None:
        """Return a grid as fine as the raster, the values to warp to it, and where those lie.

        The grid holds all of the raster that lies `within`. None means that nothing does. The
        values are NaN for nodata, and are thinned to about the size of the grid's cells.
        """
        if (extent := self.extent(crs, within)) is None:
            return None
        extent.check_pixels(str(self.path))
        extent.check_side(str(self.path))
        (window, bounds, pixel_m), coarsest_m = extent, extent.coarsest_m(most_cells)
        grid = Grid.from_bounds(bounds, max(extent.finest_m, coarsest_m))
        if not extent.fits(most_cells):
            note(f"{self.path}: it is large, so it is resampled to {grid.resolution_m:.1f} m.")

        placed = rasterio.windows.transform(window, self.transform)
        steps = np.maximum(1, grid.resolution_m // pixel_m)
        columns, rows = np.ceil([window.width, window.height] / steps).astype(int).tolist()
        pixel_scale = [window.width / columns, window.height / rows, 1]
        thinned = Affine(*np.multiply(placed[:6], pixel_scale * 2))
        with opened(self._absolute) as dataset:
            return grid, _read(dataset, window, (rows, columns)), thinned

    def warp(
        self, values: Any, placed: Affine, out: Any, grid: Grid, crs: CRS, resampling: Resampling
    ) -> None:
        """Fill the cells of a grid that the values cover. GDAL is twice as fast with no nodata."""
        nodata = np.nan if np.isnan(values).any() else None
        reproject(
            values,
            out,
            src_transform=placed,
            src_crs=self.crs,
            src_nodata=nodata,
            dst_transform=grid.transform,
            dst_crs=crs,
            dst_nodata=nodata,
            init_dest_nodata=False,
            resampling=resampling,
            num_threads=thread_budget(),
            # Else GDAL widens its kernel by the ratio of the two rasters' sizes, rim included.
            XSCALE=1,
            YSCALE=1,
        )


class ElevationFile(RasterFile):
    """A raster of elevations, in any unit."""

    def __init__(self, source: StrPath, unit: str | None = None, crs: Any = None) -> None:
        super().__init__(source, "elevations", crs)
        stated = length_unit(unit), words_of(self._band_unit)
        self._unit_m = self._vertical_unit_m(self._stated_crs, *stated)

    def _vertical_unit_m(self, crs: CRS, unit: str, band_words: frozenset[str]) -> float:
        for stated in ({unit}, band_words):
            if stated & {"m", "ft", "cm"}:
                return 1.0 if "m" in stated else FOOT_M if "ft" in stated else 0.01
        if crs.axis_info[-1].direction == "up":
            return crs.axis_info[-1].unit_conversion_factor
        if "foot" in crs.axis_info[0].unit_name:
            raise InputError(
                f"{self.path}: its CRS is in feet, so its elevations could be in feet or in "
                "metres. State which with --terrain-unit (--height-unit for a surface model)."
            )
        return 1.0

    def resampled(
        self, crs: CRS, within: Bounds | None, most_cells: float, continued: bool = False
    ) -> tuple[Grid, Floats] | None:
        """Return metres on the grid of `read_for_grid`, with NaN for nodata, or None if all are.

        With `continued`, the raster's edge is drawn out into the corners that it leaves empty in
        another CRS, which is far quicker than filling them afterwards.
        """
        if (found := self.read_for_grid(crs, within, most_cells)) is None:
            return None
        grid, values_m, placed = found
        self._to_metres(values_m)
        if continued:
            left, top, right, bottom = self._pixels_under(grid.bounds, crs, placed)
            beyond = max(-left, -top, right - values_m.shape[1], bottom - len(values_m), 0)
            rim = min(math.ceil(beyond), min(values_m.shape) // 4)
            values_m = np.pad(values_m, rim, mode="edge")
            placed = rasterio.windows.transform(Window(-rim, -rim, 1, 1), placed)
        elevation_m = np.full(grid.shape, np.nan, dtype=np.float32)
        self.warp(values_m, placed, elevation_m, grid, crs, Resampling.bilinear)
        return (grid, elevation_m) if np.isfinite(elevation_m).any() else None

    def _to_metres(self, values: Floats) -> None:
        values *= self._unit_m
        values[~((values > LOWEST_GROUND_M) & (values < HIGHEST_GROUND_M))] = np.nan

    def sampled(self, dataset: Any, grid: Grid, crs: CRS) -> Floats:
        """Return metres at a small grid's cell centres: NaN for nodata and beyond the raster.

        `dataset` is this file, `opened`. Setting up GDAL's warp would take several times as long.
        """
        mesh_m = _MESH_CELLS * grid.resolution_m
        mesh = Grid.from_bounds(grown(grid.bounds, mesh_m), mesh_m)
        x, y = transform(*mesh.centres(), crs, self.crs)
        pixels = np.reshape(_apply(~self.transform, x.ravel(), y.ravel())[::-1], (2, *mesh.shape))
        # Powers of two, counted from the raster's corner, are the pixels of its overviews.
        per_cell = np.hypot(*(np.diff(pixels, axis=k)[:, 0, 0] for k in (1, 2))) / _MESH_CELLS
        steps = 2 ** np.round(np.log2(per_cell)).clip(0).astype(int)
        size = np.array([self.rows, self.columns])
        steps = np.minimum(steps, size)
        corner = pixels[:, :1, :1]  # Taken out, since the interpolation is in single precision.
        pixels = corner + mesh.interpolated((pixels - corner).astype(np.float32), grid)
        position = pixels / steps[:, None, None] - 0.5
        first = np.floor(position.min(axis=(1, 2))).clip(0, size // steps - 1).astype(int)
        last = np.ceil(position.max(axis=(1, 2))).clip(0, size // steps - 1).astype(int)
        window = Window.from_slices(*np.c_[first * steps, (last + 1) * steps].tolist())
        values_m = _read(dataset, window, tuple(last + 1 - first))
        self._to_metres(values_m)
        elevation_m = bilinear(values_m, position - first[:, None, None]).astype(np.float32)
        # The edge continues for a cell, since a grid's last samples may lie that far outside.
        beyond = abs(pixels - size[:, None, None] / 2) > (size / 2 + per_cell)[:, None, None]
        elevation_m[beyond.any(axis=0)] = np.nan
        return elevation_m


def _apply(affine: Affine, first: Any, second: Any) -> tuple[Floats, Floats]:
    x, y = np.reshape(affine[:6], (2, 3)) @ [first, second, np.ones(len(first))]
    return x, y


def filled(elevation_m: Floats) -> Floats:
    """Interpolate across holes, and give what lies outside the data its nearest value."""
    known = np.isfinite(elevation_m)
    if known.all():
        return elevation_m
    holes = ndimage.binary_fill_holes(known) & ~known
    if holes.any():
        elevation_m = np.where(holes, fillnodata(elevation_m.copy(), known), elevation_m)
    nearest = ndimage.distance_transform_edt(
        np.isnan(elevation_m), return_distances=False, return_indices=True
    )
    return elevation_m[tuple(nearest)]
