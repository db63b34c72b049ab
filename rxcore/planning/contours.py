"""Where a map reaches chosen thresholds: as polygons, and as the share of each zone."""

from __future__ import annotations

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio.features import geometry_mask, shapes

from rxcore.geometry.grid import Floats, Integers
from rxcore.io.geotiff import Raster
from rxcore.mapping.mapper import UNREACHED
from rxcore.runtime import events

_WINDOW_CELLS = 2048  # Bounds the memory of a zone's mask.


def shares(raster: Raster, band: str, thresholds: Sequence[float]) -> pd.DataFrame:
    """Return, per threshold, the area at or above it and that area's share of the mapped cells."""
    counts = _count(raster, band, thresholds, shapely.box(*raster.grid.bounds))
    areas = {"area_km2": _km2(raster, counts[1:]), "share": counts[1:] / (counts[0] or np.nan)}
    return pd.DataFrame({"threshold": thresholds, **areas})


def contours(raster: Raster, band: str, thresholds: Sequence[float]) -> gpd.GeoDataFrame:
    """Return `shares` with the outline of the cells at or above each threshold."""
    outlines = [_outline(raster, band, each) for each in events.track(thresholds, "Contouring")]
    return gpd.GeoDataFrame(shares(raster, band, thresholds), geometry=outlines, crs=raster.crs)


def zone_shares(
    raster: Raster, band: str, thresholds: Sequence[float], zones: gpd.GeoDataFrame
) -> gpd.GeoDataFrame:
    """Return the zones, given in the map's CRS, with the covered share of their mapped cells."""
    each_zone = events.track(zones.geometry, "Measuring zones")
    counts = np.array([_count(raster, band, thresholds, zone) for zone in each_zone])
    mapped, *covered = counts.reshape(len(zones), len(thresholds) + 1).T
    if outside := int((~zones.covered_by(shapely.box(*raster.grid.bounds))).sum()):
        events.warn(
            f"{outside} of {len(zones)} zones reach beyond the map. "
            "Their shares describe only the part on it, whose area is mapped_km2."
        )
    fields = {
        share_field(threshold): cells / np.where(mapped, mapped, np.nan)
        for threshold, cells in zip(thresholds, covered, strict=True)
    }
    return zones.assign(mapped_km2=_km2(raster, mapped), indoors=indoors(raster), **fields)


def indoors(raster: Raster) -> str:
    """Say whether building interiors are part of the areas and shares."""
    return "counted" if raster.metadata["indoor"] else "left out"


def share_field(threshold: float) -> str:
    """Return a field name that needs no quoting: `share_ge_m92p5` for -92.5."""
    return "share_ge_" + f"{threshold:.10g}".replace("-", "m").replace(".", "p")


def _km2(raster: Raster, cells: Integers) -> Floats:
    return cells * raster.grid.resolution_m**2 / 1e6


def _count(
    raster: Raster, band: str, thresholds: Sequence[float], zone: shapely.Geometry | None
) -> Integers:
    """Count the mapped cells whose centres are in a zone, then those at or above each threshold."""
    counts = np.zeros(len(thresholds) + 1, dtype=np.int64)
    around = None if zone is None or zone.is_empty else raster.grid.within(zone.bounds)
    for part in around.tiles(_WINDOW_CELLS) if around else ():
        cells = raster.grid.slices(part)
        inside = geometry_mask([zone], part.shape, part.transform, invert=True)
        mapped = raster.band(UNREACHED if UNREACHED in raster.bands else raster.bands[0])[cells]
        values = raster.band(band)[cells][inside]
        counts[0] += np.count_nonzero(~np.isnan(mapped) & inside)
        counts[1:] += [np.count_nonzero(values >= threshold) for threshold in thresholds]
    return counts


def _outline(raster: Raster, band: str, threshold: float) -> shapely.MultiPolygon:
    covered = np.empty(raster.grid.shape, dtype=np.uint8)
    for part, values in raster.windows(band):
        covered[raster.grid.slices(part)] = values >= threshold
    found = shapes(covered, mask=covered.view(bool), transform=raster.grid.transform)
    # Shapely converts arrays in bulk, but lists point by point.
    rings = ([np.array(ring) for ring in polygon["coordinates"]] for polygon, _ in found)
    return shapely.MultiPolygon([shapely.Polygon(shell, holes) for shell, *holes in rings])
