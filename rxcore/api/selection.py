"""Selecting a call's transmitters, and the grid of its map."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import shapely

from rxcore.api.scene import SCENE_REACH_M, Scene
from rxcore.geometry.crs import parse_crs
from rxcore.geometry.grid import Bounds, Grid, bounds_of, grown
from rxcore.geometry.readings import Readings
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.errors import InputError
from rxcore.runtime.limits import MAX_DISTANCE_M, check_map
from rxcore.runtime.options import check_options

TxChoice = str | int | Iterable[str | int] | None

# The default bounds. The margin keeps the outermost readings off the map's edge.
READINGS_MARGIN_M = 50.0
# With no readings and no scene, a map covers a square kilometre around a site.
OPEN_GROUND_M = 500.0


def chosen_ids(tx: TxChoice, known: Collection[str]) -> list[str]:
    """Return the identifiers that `tx` names, in the table's order. None names them all."""
    if tx is None:
        return list(known)
    wanted = {str(each) for each in ([tx] if np.isscalar(tx) else tx)}  # type: ignore[union-attr]
    if not wanted or not wanted <= set(known):
        unknown = ", ".join(sorted(wanted - set(known))) or "named"
        choices = ", ".join(list(known)[:20]) + (", ..." if len(known) > 20 else "")
        raise InputError(f"There is no transmitter {unknown}. Choose from: {choices}.")
    return [each for each in known if each in wanted]


def default_bounds(
    scene: Scene, transmitters: Sequence[Transmitter], readings: Sequence[Readings] = ()
) -> Bounds:
    """Cover the readings and transmitters with a margin, or with no readings the scene."""
    x = np.concatenate([[each.x for each in transmitters], *(each.x for each in readings)])
    y = np.concatenate([[each.y for each in transmitters], *(each.y for each in readings)])
    core = bounds_of(x, y)
    if readings:
        return grown(core, READINGS_MARGIN_M)
    if scene.bounds is None:
        return grown(core, OPEN_GROUND_M)
    corners = np.reshape(scene.bounds, (2, 2))
    if np.ptp(corners, axis=0).max() > 2 * SCENE_REACH_M:
        corners = np.clip(corners, *np.reshape(grown(core, SCENE_REACH_M), (2, 2)))
    return bounds_of(*np.r_[corners, np.reshape(grown(core, READINGS_MARGIN_M), (2, 2))].T)


def given_grid(scene: Scene, bounds: Bounds, bounds_crs: Any, resolution_m: float) -> Grid:
    """Return the grid of the user's bounds, if it is within the limits.

    Bounds in the scene's CRS keep their north-west corner. Others grow to whole multiples of the
    resolution, so that maps of one scene line up.
    """
    check_options(resolution_m=resolution_m)
    exact = bounds_crs is None or parse_crs(bounds_crs) == scene.crs
    projected = scene.project_bounds(bounds, None if exact else bounds_crs)
    return _within_limits((Grid.from_bounds if exact else Grid.aligned)(projected, resolution_m))


def map_grid(
    scene: Scene, bounds: Bounds | None, bounds_crs: Any, resolution_m: float, default: Bounds
) -> Grid:
    """Return the grid of the bounds, which must lie near the `default` ones, or else of those."""
    if bounds is None:
        check_options(resolution_m=resolution_m)
        return _within_limits(Grid.aligned(default, resolution_m))
    grid = given_grid(scene, bounds, bounds_crs, resolution_m)
    gap_m = shapely.distance(shapely.box(*grid.bounds), shapely.box(*default))
    if gap_m > MAX_DISTANCE_M:
        raise InputError(
            f"The bounds lie {gap_m / 1000:,.0f} km from the transmitters. "
            "Give west, south, east, north, and their --bounds-crs."
        )
    return grid


def _within_limits(grid: Grid) -> Grid:
    check_map(grid.rows, grid.columns, grid.resolution_m)
    return grid
