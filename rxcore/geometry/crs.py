"""Coordinate reference systems: choosing the working one, and moving points between them."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyproj
from numpy.typing import ArrayLike
from pyproj import CRS

from rxcore.geometry.grid import Bounds, Floats
from rxcore.runtime import memory
from rxcore.runtime.errors import InputError

WGS84 = CRS.from_epsg(4326)
# National grids stay within 0.3 % of true scale. Half a percent of distance is 0.04 dB.
_SCALE_TOLERANCE = 0.005
_ELLIPSOID = pyproj.Geod(ellps="WGS84")
_STEP_M = 10.0  # Of the finite difference that measures a projection's scale and rotation.
_SPHERE = pyproj.Geod(a=6_371_008.8, f=0)


def parse_crs(crs: Any) -> CRS:
    """Return the horizontal part of any CRS that pyproj accepts."""
    try:
        parsed = CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError:
        raise InputError(f"{crs!r} is not a known CRS. Write it like EPSG:32633.") from None
    return parsed.to_2d() if len(parsed.axis_info) > 2 else parsed


def is_on_earth(crs: CRS) -> bool:
    """Tell a real CRS from the placeholders that files carry when they have none."""
    return (crs.is_projected or crs.is_geographic) and not crs.name.startswith("Undefined")


def _transformer(source: str, target: str) -> pyproj.Transformer:
    create = partial(pyproj.Transformer.from_crs, source, target, always_xy=True)
    return memory.cached(("transformer", source, target), create)


def transform(x: ArrayLike, y: ArrayLike, source: CRS, target: CRS) -> tuple[Floats, Floats]:
    """Return the points in `target`, east before north. Those it cannot hold are infinite."""
    points = np.array(np.broadcast_arrays(x, y), dtype=float)
    flat = points.reshape(2, -1)
    # A list keeps pyproj from treating an array of one element as a scalar.
    moved = _transformer(source.srs, target.srs).transform(
        *(flat if flat.shape[1] > 1 else flat.tolist())
    )
    east, north = np.reshape(moved, points.shape)
    return east, north


def transform_bounds(bounds: Bounds, source: CRS, target: CRS) -> Bounds:
    """Return the smallest bounds in `target` that hold all of `bounds`."""
    return _transformer(source.srs, target.srs).transform_bounds(*bounds)


def checked_bounds(bounds: Any, source: CRS, target: CRS) -> Bounds:
    """Return the user's west, south, east and north in `target`."""
    try:
        west, south, east, north = map(float, bounds)
    except (TypeError, ValueError):
        raise InputError("The bounds must be four numbers: west, south, east, north.") from None
    stated = f"The bounds {west:.10g}, {south:.10g}, {east:.10g}, {north:.10g}"
    if not (west < east and south < north):
        raise InputError(f"{stated} are empty. Give them as west, south, east, north.")
    found = west, south, east, north
    if source != target:
        found = transform_bounds(found, source, target)
    if not np.isfinite(found).all() or (source.is_geographic and max(-south, north) > 90):
        raise InputError(f"{stated} do not fit {source.name}. State their CRS with --bounds-crs.")
    return found


def distance_m(lon: ArrayLike, lat: ArrayLike, to_lon: ArrayLike, to_lat: ArrayLike) -> Floats:
    """Return great-circle distances by the haversine formula, within 0.6 % of the ellipsoid's."""
    lon, lat, to_lon, to_lat = (np.radians(value) for value in (lon, lat, to_lon, to_lat))
    across = np.cos(lat) * np.cos(to_lat) * np.sin((to_lon - lon) / 2) ** 2
    haversine = np.clip(np.sin((to_lat - lat) / 2) ** 2 + across, 0, 1)
    return 2 * _SPHERE.a * np.arcsin(np.sqrt(haversine))


def latitude_towards(lon: float, lat: float, to_lon: float, to_lat: float, away_m: float) -> float:
    """Return the latitude at some distance along the great circle from one place to another."""
    azimuth_deg = _SPHERE.inv(lon, lat, to_lon, to_lat)[0]
    return _SPHERE.fwd(lon, lat, azimuth_deg, away_m)[1]


def utm_crs(lon: float, lat: float) -> CRS:
    """Return the UTM zone of a place."""
    return CRS.from_epsg((32601 if lat >= 0 else 32701) + int((lon + 180) % 360 // 6))


def _step(crs: CRS, lon: float, lat: float, azimuth_deg: float) -> complex:
    """Return the CRS's displacement for one metre along an azimuth, as x + iy."""
    to_lon, to_lat, _ = _ELLIPSOID.fwd(lon, lat, azimuth_deg, _STEP_M)
    x, y = (axis.tolist() for axis in transform([lon, to_lon], [lat, to_lat], WGS84, crs))
    return complex(x[1] - x[0], y[1] - y[0]) / _STEP_M


def true_north_deg(crs: CRS, lon: float, lat: float) -> float:
    """Return the bearing of true north, clockwise from the CRS's y axis."""
    north = _step(crs, lon, lat, 0)
    return float(np.degrees(np.arctan2(north.real, north.imag)))


def is_true_to_scale(crs: CRS, lon: float, lat: float) -> bool:
    """Tell whether metres, right angles and handedness on the ground are kept at a place."""
    if not crs.is_projected or "Pseudo Mercator" in crs.to_wkt():
        return False
    north, east = _step(crs, lon, lat, 0), _step(crs, lon, lat, 90)
    return abs(abs(north) - 1) < _SCALE_TOLERANCE and abs(north - 1j * east) < _SCALE_TOLERANCE


def working_crs(lon: float, lat: float, own: CRS | None = None) -> CRS:
    """Return a layer's own CRS if it is metric and true to scale there, else the UTM zone."""
    return own if own is not None and is_true_to_scale(own, lon, lat) else utm_crs(lon, lat)
