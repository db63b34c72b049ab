"""The map of an area: its layers in one metric CRS."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS

from rxcore.geometry import crs as crs_tools
from rxcore.geometry.crs import WGS84, parse_crs, transform
from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Bounds, Floats, grown
from rxcore.geometry.land_cover import LandCover
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.geometry.terrain import Terrain
from rxcore.io.buildings import read_buildings
from rxcore.io.columns import counted
from rxcore.io.land_cover import LandCoverFile
from rxcore.io.rasters import ElevationFile
from rxcore.io.site_table import SiteTable
from rxcore.io.sources import Source, name_of
from rxcore.io.transmitters import parse_sites
from rxcore.io.vectors import projected, valid_polygons
from rxcore.io.vegetation import read_vegetation
from rxcore.runtime import limits
from rxcore.runtime.errors import InputError
from rxcore.runtime.events import note, warn
from rxcore.runtime.files import StrPath


@dataclass(frozen=True, eq=False)
class Scene:
    """Buildings, terrain, vegetation and land cover in the working CRS. Every layer is optional.

    `crs` is None only in a scene with no layers, until `anchored` takes it from the transmitters.
    `sources` are the files that it was read from.
    """

    environment: Environment = field(default_factory=Environment)
    crs: Any = None
    sources: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        if self.crs is not None:
            object.__setattr__(self, "crs", parse_crs(self.crs))
        elif self.bounds is not None:
            raise InputError("A scene with layers needs the CRS that they are in.")

    @classmethod
    def from_files(
        cls,
        buildings: Source | None = None,
        terrain: StrPath | None = None,
        vegetation: Source | None = None,
        crs: Any = None,
        *,
        land_cover: StrPath | None = None,
        height_field: str | None = None,
        ground_field: str | float | None = None,
        height_unit: str | None = None,
        terrain_unit: str | None = None,
        layers_crs: Any = None,
        layer: str | None = None,
    ) -> Scene:
        """Read the layers, each in any CRS, into the working `crs`.

        By default that is the first layer's own if it is metric and true to scale there, else
        the local UTM zone. `layers_crs` applies to layers that state no CRS. The other options
        are those of `read_buildings`.
        """
        ground = None if terrain is None else ElevationFile(terrain, terrain_unit, layers_crs)
        cover = None if land_cover is None else LandCoverFile(land_cover, layers_crs)
        layers = {}
        if buildings is not None:
            layers["buildings"] = read_buildings(
                buildings,
                height_field,
                ground_field,
                height_unit=height_unit,
                terrain=terrain,
                terrain_unit=terrain_unit,
                crs=layers_crs,
                layer=layer,
            )
        if vegetation is not None:
            layers["vegetation"] = read_vegetation(vegetation, layers_crs)
        if layers:
            first = next(iter(layers.values()))
            centre = middle(*_places(first))
            crs = _working_crs(crs, *centre, first.crs)
        elif raster := ground or cover:
            crs = _working_crs(crs, raster.lon, raster.lat, raster.crs)
        prisms: dict[str, Any] = {}
        for what, source in (("buildings", buildings), ("vegetation", vegetation)):
            if source is not None:
                prisms[what] = _prisms(layers[what], name_of(source, what), crs, centre)
        sources = buildings, terrain, vegetation, land_cover
        files = [source for source in sources if isinstance(source, str | os.PathLike)]
        scene = cls(Environment(**prisms), crs, tuple(Path(file).absolute() for file in files))
        if ground is None:
            note("No terrain was given, so the ground is flat.")
        else:
            scene = _with_layer(scene, terrain=_terrain(ground, scene))
        return _with_layer(scene, land_cover=_land_cover(cover, scene)) if cover else scene

    @cached_property
    def bounds(self) -> Bounds | None:
        """The extent of the buildings, else of the vegetation, the terrain or the land cover."""
        for prisms in (self.environment.buildings, self.environment.vegetation):
            if len(prisms):
                return prisms.bounds
        raster = self.environment.terrain or self.environment.land_cover
        return raster.grid.bounds if raster else None

    def anchored(self, transmitters: Source | SiteTable) -> Scene:
        """Return a scene whose CRS suits the transmitters, if no layer has settled it."""
        if self.bounds is not None:
            return self
        sites = parse_sites(transmitters)
        lon, lat = middle(sites.lon, sites.lat)
        return replace(self, crs=_working_crs(self.crs, lon, lat, None))

    def project_bounds(self, bounds: Bounds, bounds_crs: Any = None) -> Bounds:
        """Return west, south, east and north in the working CRS, which is also their default."""
        source = self.crs if bounds_crs is None else parse_crs(bounds_crs)
        found = crs_tools.checked_bounds(bounds, source, self.crs)
        if self.bounds is not None:
            gap_m = shapely.distance(shapely.box(*found), shapely.box(*self.bounds))
            if gap_m > limits.MAX_DISTANCE_M:
                raise InputError(
                    f"The bounds lie {gap_m / 1000:,.0f} km from the map when read in "
                    f"{source.name}. Give west, south, east, north, and their --bounds-crs."
                )
        return found


def middle(lon: Floats, lat: Floats) -> tuple[float, float]:
    """Return the point nearest the median, which is robust to outliers and the antimeridian."""
    east = (lon - lon[0] + 180) % 360
    nearest = np.argmin(np.hypot(east - np.median(east), lat - np.median(lat)))
    return float(lon[nearest]), float(lat[nearest])


def _places(layer: gpd.GeoDataFrame) -> tuple[Floats, Floats]:
    west, south, _, _ = shapely.bounds(layer.geometry.to_numpy()).T
    lon, lat = transform(west, south, layer.crs, WGS84)
    return lon[np.isfinite(lon)], lat[np.isfinite(lon)]


def _working_crs(asked: Any, lon: float, lat: float, own: CRS | None) -> CRS:
    default = crs_tools.working_crs(lon, lat, own)
    if asked is None:
        return default
    crs = parse_crs(asked)
    if not crs_tools.is_true_to_scale(crs, lon, lat):
        raise InputError(
            f"{crs.name} cannot be the working CRS: it is not in true metres at {lon:.3f}, "
            f"{lat:.3f}. Leave --crs out to work in {default.name}."
        )
    return crs


def _prisms(
    layer: gpd.GeoDataFrame, name: str, crs: CRS, centre: tuple[float, float]
) -> Buildings | Vegetation:
    """Project a layer, without the features that lie beyond any map of this place."""
    shapes = valid_polygons(projected(layer.geometry.to_numpy(), layer.crs, crs))
    x, y = transform(*centre, WGS84, crs)
    west, south, _, _ = shapely.bounds(shapes).T
    near = np.hypot(west - x, south - y) < limits.MAX_MAP_SIDE_M
    if not near.any():
        raise InputError(f"{name}: it lies far from the buildings. Check the CRS of both layers.")
    if not near.all():
        warn(f"{name}: left out {counted(np.sum(~near), 'feature')} far from all the others.")
    height_m = layer["height_m"].to_numpy(float)[near]
    if "material" in layer:
        material = layer["material"].to_numpy(dtype=object)[near].astype(str)
        return Buildings(shapes[near], height_m, material if any(material) else None)
    loss_db_per_m = layer["loss_db_per_m"].to_numpy(float)[near]
    return Vegetation(shapes[near], height_m, loss_db_per_m)


def _with_layer(scene: Scene, **layer: Any) -> Scene:
    return replace(scene, environment=replace(scene.environment, **layer))


def _land_cover(cover: LandCoverFile, scene: Scene) -> LandCover:
    """Keep the land cover over the terrain, or else as far as terrain would be kept."""
    if terrain := scene.environment.terrain:
        return cover.land_cover(scene.crs, terrain.grid.bounds)
    return cover.land_cover(scene.crs, scene.bounds and grown(scene.bounds, limits.MAX_DISTANCE_M))


def _terrain(ground: ElevationFile, scene: Scene) -> Terrain:
    """Read the terrain within `MAX_DISTANCE_M` of the layers, where a transmitter may stand."""
    if scene.bounds is None:
        return ground.terrain(scene.crs)
    terrain = ground.terrain(scene.crs, grown(scene.bounds, limits.MAX_DISTANCE_M))
    area, covered = shapely.box(*scene.bounds), shapely.box(*terrain.grid.bounds)
    share = area.intersection(covered).area / area.area
    if share == 0:
        raise InputError(f"{ground.path}: it does not reach the buildings. Check it and its CRS.")
    if share < 0.9:  # A thin uncovered rim is usual where both were clipped to one extent.
        warn(
            f"{ground.path}: it covers only {share:.0%} of the buildings' extent. "
            "Beyond it, the ground continues at the level of its edge."
        )
    return terrain
