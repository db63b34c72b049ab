"""Building footprints with heights above the ground, from layers in many forms."""

from __future__ import annotations

import re
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from rxcore.geometry.crs import parse_crs
from rxcore.geometry.grid import Floats
from rxcore.io import values
from rxcore.io.aliases import match
from rxcore.io.columns import Column, Table, counted, listed
from rxcore.io.heights import STOREY_M, estimated_heights, outlines_of, stated_heights
from rxcore.io.rasters import ElevationFile, is_raster, length_unit
from rxcore.io.sources import Source, name_of
from rxcore.io.surface import footprints_from_surface
from rxcore.io.terrain import TerrainFile
from rxcore.io.vectors import open_layer
from rxcore.runtime.events import note, warn
from rxcore.runtime.files import StrPath

# The tracer's materials, with the words that maps use for them.
MATERIAL_WORDS = {
    "glass": "glass mirror glazed",
    "metal": "metal steel aluminium aluminum tin copper zinc iron",
    "brick": "brick bricks masonry clinker adobe mud clay plaster stucco render",
    "concrete": "concrete cement panel",
    "marble": "marble stone sandstone limestone granite slate",
    "plywood": "plywood",
    "chipboard": "chipboard",
    "plasterboard": "plasterboard",
    "wood": "wood wooden timber log logs bamboo",
}
_OPTIONS = {
    "building_height": "--height-field",
    "roof_elevation": "--height-field",
    "ground": "--ground-field",
    "levels": "levels_field",
    "material": "material_field",
}


def read_buildings(
    source: Source,
    height_field: str | None = None,
    ground_field: str | float | None = None,
    *,
    levels_field: str | None = None,
    material_field: str | None = None,
    height_unit: str | None = None,
    terrain: StrPath | None = None,
    terrain_unit: str | None = None,
    crs: Any = None,
    layer: str | None = None,
) -> gpd.GeoDataFrame:
    """Read footprints from any vector format, CityJSON, a surface-model raster or a GeoDataFrame.

    The result is in the source's CRS and order, with `height_m` above the ground, `material`, and
    `height_estimated` where the height comes from the neighbours. Reading it again changes nothing.

    A height comes from the first of: a height field, the Z range of a solid, a roof's elevation
    less the ground's, and the storeys. `ground_field` names the ground's elevation, and says that
    the heights are elevations; it may also be "terrain", or one elevation for all. `height_unit`
    is "m" or "ft". `crs` applies to a source that states none.
    """
    unit = length_unit(height_unit)
    ground = None if terrain is None else TerrainFile(terrain, terrain_unit, crs)
    if is_raster(source):
        source, unit = footprints_from_surface(ElevationFile(source, height_unit, crs), ground), "m"
    features = _with_tags(open_layer(source, "buildings", "polygons", crs, layer))
    table = Table.from_frame(features, name_of(source, "buildings"))
    table.option = lambda role: _OPTIONS.get(role, "")
    fields = {"levels": levels_field, "material": material_field}
    if height_field is not None:
        elevation = ground_field is not None or match(height_field, "roof_elevation")
        fields["roof_elevation" if elevation else "building_height"] = height_field
    table.fields = {role: name for role, name in fields.items() if name is not None}

    own_crs = parse_crs(features.crs)
    shapes = outlines_of(features.geometry.to_numpy(), features.crs, unit)
    height_m = stated_heights(table, shapes, own_crs, unit, ground_field, ground)
    underground = _is_underground(table, height_m)
    kept = ~shapely.is_missing(shapes.footprints) & ~underground
    if not kept.any():
        raise table.error("it holds no building polygons above the ground.")
    flags, material = table.find("estimated"), table.find("material")
    unknown = np.isnan(height_m[kept])
    buildings = gpd.GeoDataFrame(
        {
            "height_m": estimated_heights(shapes.footprints[kept], own_crs, height_m[kept]),
            "height_estimated": unknown | (_is_any(flags, "true", "1")[kept] if flags else False),
            "material": values.mapped(material.labels, _material)[kept] if material else "",
        },
        geometry=shapes.footprints[kept],
        crs=own_crs,
    )
    _report(table, len(buildings), int(unknown.sum()), int(underground.sum()))
    return buildings.astype({"material": str})


def _report(table: Table, count: int, estimated: int, underground: int) -> None:
    for role in ("estimated", "underground", "layer", "building"):
        table.used.pop(role, None)
    parts = [f"{table.name}: {counted(count, 'building')}.", table.summary()]
    if 0 < estimated < count:
        parts.append(f"The height of {estimated:,} is unknown, and is estimated from neighbours.")
    if underground:
        parts.append(f"Skipped {underground:,} underground or tagged as no building.")
    if shapeless := len(table) - count - underground:
        parts.append(f"Skipped {shapeless:,} with no area.")
    note(" ".join(filter(None, parts)))
    if estimated == count:
        warn(
            f"{table.name}: no building has a height, so they are given {3 * STOREY_M:.0f} m, and "
            f"sheds {STOREY_M:.0f} m. If one of the fields ({listed(table.header) or 'none'}) "
            "holds heights, name it with --height-field."
        )


def _with_tags(features: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """GDAL gives an OpenStreetMap extract as all its areas, with most tags in one field."""
    if "other_tags" not in features or "building" not in features:
        return features
    features = features[features["building"].notna()]
    tags = features["other_tags"].fillna("").astype(str)
    keys = {"height", "building:levels", "building:material", "location", "layer"} - {*features}
    return features.assign(
        **{k: tags.str.extract(f'"{k}"=>"((?:[^"\\\\]|\\\\.)*)"')[0] for k in keys}
    )


def _is_any(column: Column, *texts: str) -> Any:
    return values.mapped(column.labels, lambda text: text.lower() in texts).astype(bool)


def _is_underground(table: Table, height_m: Floats) -> Any:
    found = np.zeros(len(table), dtype=bool)
    for column in table.candidates("underground"):
        flag = ("true", "yes", "1") if "underground" in column.words else ()
        found |= _is_any(column, "underground", *flag)
    for column in table.candidates("layer"):
        found |= (column.numbers({}) < 0) & np.isnan(height_m)
    for column in table.candidates("building"):
        found |= _is_any(column, "no")
    return found


def _material(text: str) -> str:
    """Return the tracer's name for the first material that a tag mentions, or "" for none."""
    for word in re.findall("[a-z]+", text.lower()):
        for name, words in MATERIAL_WORDS.items():
            if word in words.split():
                return name
    return ""
