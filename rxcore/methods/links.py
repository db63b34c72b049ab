"""Features of the link from a transmitter to each point, from the map alone.

Profiles are read from a raster centred on the transmitter. Its cells are 2 m for links up to
1 km, and double as the link does, so that memory and time per link are bounded and a point's
features do not depend on the other points asked for.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.methods.protocol import Task
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.kernels import inlined, kernel
from rxcore.runtime.threads import on_all_cores

PROFILE = [f"profile_{part}_m" for part in range(24)]
_PATH = ["line_of_sight", "diffraction_db", "built_share", "roof_height_m", "density"]
_FINEST_CELL_M = 2.0
_REACH_CELLS = 500
_DENSITY_WINDOW_M = 50.0
_PROFILE_LIMIT_M = 30.0  # Beyond this clearance or obstruction, more makes little difference.
_MIN_DISTANCE_M = 1.0  # Keeps the logarithm of distance finite.
_JOBS = 16
_PATH_COLUMNS = len(_PATH)


class _HeightRasters(NamedTuple):
    """Square rasters whose middle is the transmitter."""

    cell_m: float
    ground_m: Floats
    roof_m: Floats
    density: Floats


def link_geometry(task: Task, transmitter: Transmitter, x: Floats, y: Floats) -> pd.DataFrame:
    """Return distance_m (horizontal), rise_m, bearing_deg, down_deg and antenna_dbi per point."""
    east, north = x - transmitter.x, y - transmitter.y
    distance_m = np.maximum(np.hypot(east, north), _MIN_DISTANCE_M)
    ground_m = task.environment.ground_m
    mast_m = ground_m([transmitter.x], [transmitter.y]) + transmitter.height_m
    rise_m = ground_m(x, y) + task.settings.rx_height_m - mast_m
    bearing_deg = np.degrees(np.arctan2(east, north))
    down_deg = np.degrees(np.arctan2(-rise_m, distance_m))
    return pd.DataFrame(
        {
            "distance_m": distance_m,
            "rise_m": rise_m,
            "bearing_deg": bearing_deg,
            "down_deg": down_deg,
            "antenna_dbi": transmitter.gain_dbi(bearing_deg, down_deg),
        }
    )


def link_table(task: Task, transmitter: Transmitter, x: Floats, y: Floats) -> pd.DataFrame:
    """Return `link_geometry`, and what stands on and around each path.

    - line_of_sight: 1 if no roof or hill cuts the direct ray, else 0.
    - diffraction_db: the loss over Bullington's equivalent knife edge.
    - built_share, roof_height_m: the share of the path that is built on, and its mean roof height.
    - density: the share of the 50 m square around the point that is built on.
    - `PROFILE`: how far the highest obstacle reaches above the ray, in equal parts of the path.
    """
    table = link_geometry(task, transmitter, x, y)
    links = np.column_stack([x - transmitter.x, y - transmitter.y, table.distance_m, table.rise_m])
    mast_m = task.environment.ground_m([transmitter.x], [transmitter.y])[0] + transmitter.height_m
    level = np.ceil(np.log2(links[:, 2] / (_REACH_CELLS * _FINEST_CELL_M))).clip(0)
    found = np.full((len(table), len(_PATH) + len(PROFILE)), -_PROFILE_LIMIT_M)
    for doublings in np.unique(level):
        rasters = _height_rasters(task, transmitter, _FINEST_CELL_M * 2**doublings)
        fill = partial(_fill_path_features, rasters, links, mast_m, transmitter.wavelength_m, found)
        on_all_cores(fill, np.array_split(np.flatnonzero(level == doublings), _JOBS))
    return table.join(pd.DataFrame(found, columns=_PATH + PROFILE))


def _height_rasters(task: Task, transmitter: Transmitter, cell_m: float) -> _HeightRasters:
    def rasterize() -> _HeightRasters:
        grid = Grid(transmitter.x, transmitter.y, cell_m, 0, 0).padded(_REACH_CELLS + 1)
        roof_m = task.environment.buildings.heights_m(grid)
        window = round(_DENSITY_WINDOW_M / cell_m) | 1
        density = ndimage.uniform_filter((roof_m > 0).astype(np.float32), window)
        ground_m = task.environment.ground_m(*grid.centres()).astype(np.float32)
        return _HeightRasters(cell_m, ground_m, roof_m, density)

    key = fingerprint(task.environment, transmitter.x, transmitter.y, cell_m)
    return memory.cached(("height rasters", key), rasterize)


@kernel
def _fill_path_features(
    rasters: _HeightRasters,
    links: Floats,
    mast_m: float,
    wavelength_m: float,
    out: Floats,
    rows: Integers,
) -> None:
    for row in rows:
        _path_features(rasters, links[row], mast_m, wavelength_m, out[row])


@inlined
def _path_features(
    rasters: _HeightRasters, link: Floats, mast_m: float, wavelength_m: float, out: Floats
) -> None:
    """Fill one row of features, sampling the path from the receiver to the transmitter.

    Diffraction follows Bullington's construction (ITU-R P.526, section 4.5.1), without its
    correction term or the earth's curvature. With h an obstacle's height above the direct ray, d1
    and d2 its distances from the ends, and d = d1 + d2:

        nu = sqrt(max(h / d1) max(h / d2)) sqrt(2 d / wavelength)    if the ray is blocked
        nu = max(h / sqrt(d1 d2)) sqrt(2 d / wavelength)             in line of sight
    """
    east, north, distance_m, rise_m = link
    profile = out[_PATH_COLUMNS:]
    middle = len(rasters.roof_m) / 2
    steps = max(len(profile), math.ceil(distance_m / rasters.cell_m))
    from_tx = from_rx = clearance = -np.inf
    built, roofs_m, indoors = 0, 0.0, True
    for step in range(steps):
        share = 1 - (step + 0.5) / steps
        row = int(middle - share * north / rasters.cell_m)
        column = int(middle + share * east / rasters.cell_m)
        before_m, after_m = share * distance_m, (1 - share) * distance_m
        roof_m = float(rasters.roof_m[row, column])
        # Ignore the roof over either end: GPS error puts receivers inside buildings, and coarse
        # cells do the same to antennas on walls.
        indoors = indoors and roof_m > 0
        if indoors or before_m < 1.5 * rasters.cell_m:
            roof_m = 0.0
        built += roof_m > 0
        roofs_m += roof_m
        above_m = rasters.ground_m[row, column] + roof_m - (mast_m + share * rise_m)
        part = int(share * len(profile))
        profile[part] = max(profile[part], min(above_m, _PROFILE_LIMIT_M))
        if min(before_m, after_m) > rasters.cell_m:
            from_tx, from_rx = max(from_tx, above_m / before_m), max(from_rx, above_m / after_m)
            clearance = max(clearance, above_m / math.sqrt(before_m * after_m))
    edge = math.sqrt(from_tx * from_rx) if from_tx > 0 else clearance
    out[0] = from_tx <= 0
    out[1] = _knife_edge_db(edge * math.sqrt(2 * distance_m / wavelength_m))
    out[2] = built / steps
    out[3] = roofs_m / max(built, 1)
    out[4] = rasters.density[
        int(middle - north / rasters.cell_m), int(middle + east / rasters.cell_m)
    ]


@inlined
def _knife_edge_db(nu: float) -> float:
    """Return the knife-edge loss J(nu) of ITU-R P.526, equation 31. It is 0 at nu = -0.78."""
    return 6.9 + 20 * math.log10(math.hypot(nu - 0.1, 1) + nu - 0.1) if nu > -0.78 else 0.0
