"""Features of the link from a transmitter to each point, from the map alone.

The paths are the radials of `propagation.profiles`, over the terrain and the buildings. A point's
features do not depend on the other points asked for.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, grown
from rxcore.geometry.prisms import Buildings
from rxcore.methods.protocol import Task
from rxcore.propagation.profiles.bullington import equivalent_edge, fresnel_parameter, knife_edge_db
from rxcore.propagation.profiles.profile import Path, Profile, interpolated, last_before, path_to
from rxcore.propagation.profiles.radials import (
    Sector,
    places_of,
    profile_of,
    receivers_around,
    sweep,
)
from rxcore.propagation.profiles.skyline import (
    STANDARD_RADIUS_M,
    Skyline,
    build_skyline,
    receiver_rise_m,
    rise_m,
    room_for_skylines,
)
from rxcore.radio.transmitter import Mast, Transmitter
from rxcore.runtime import memory
from rxcore.runtime.kernels import Records, inlined, kernel

PROFILE = [f"profile_{part}_m" for part in range(24)]
_PATH = ["line_of_sight", "diffraction_db", "built_share", "roof_height_m", "density"]
_SIGHT, _DIFFRACTION, _BUILT, _ROOF, _DENSITY, _FIRST_PART = range(len(_PATH) + 1)
# The density's cells are 2 m within 500 cells of the mast, and double as the distance does, which
# bounds its rasters' memory.
_FINEST_CELL_M, _REACH_CELLS = 2.0, 500
_DENSITY_WINDOW_M = 50.0
_PROFILE_LIMIT_M = 30.0  # Beyond this clearance or obstruction, more makes little difference.
_MIN_DISTANCE_M = 1.0  # Keeps the logarithm of distance finite.
# Roofs this near an antenna are ignored, since a raster's cell may put one on a wall indoors.
_CLEARING_M = 3.0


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
    - diffraction_db: the loss over Bullington's equivalent knife edge (ITU-R P.526, section 4.5.1),
      without its correction term.
    - built_share, roof_height_m: the share of the path that is built on, and its mean roof height.
    - density: the share of the 50 m square around the point that is built on.
    - `PROFILE`: how far the highest obstacle reaches above the ray, in equal parts of the path.
    """
    table = link_geometry(task, transmitter, x, y)
    mast = transmitter.mast._replace(frequency_mhz=float(transmitter.frequency_mhz))
    radio = mast.height_m, float(task.settings.rx_height_m), mast.wavelength_m
    ground_m = task.environment.ground_m(x, y)
    found = np.empty((len(table), len(_PATH) + len(PROFILE)))

    def fill(sector: Sector) -> None:
        samples = len(sector.distance_m)
        room = room_for_skylines(1, samples), np.empty((4, samples))
        _fill_features(sector, ground_m, *radio, *room, found)

    built = Environment(task.environment.buildings, task.environment.terrain)
    receivers = receivers_around(mast.x, mast.y, x, y)
    sweep(built, mast.x, mast.y, receivers, fill, clearing_m=_CLEARING_M)
    found[:, _DENSITY] = _density(built.buildings, mast, x, y)
    return table.join(pd.DataFrame(found, columns=_PATH + PROFILE))


def _density(buildings: Buildings, mast: Mast, x: Floats, y: Floats) -> Floats:
    reach = np.hypot(x - mast.x, y - mast.y) / (_REACH_CELLS * _FINEST_CELL_M)
    cells_m = _FINEST_CELL_M * 2 ** np.ceil(np.log2(np.maximum(reach, 1)))
    density = np.zeros(len(x))
    for cell_m in np.unique(cells_m).tolist() if len(buildings) else ():
        bounds = grown((mast.x, mast.y, mast.x, mast.y), (_REACH_CELLS + 1) * cell_m)
        grid, rows = Grid.aligned(bounds, cell_m), cells_m == cell_m
        density[rows] = _built_shares(buildings, grid)[grid.cell_of(x[rows], y[rows])]
    return density


def _built_shares(buildings: Buildings, grid: Grid) -> Floats:
    def average() -> Floats:
        window = round(_DENSITY_WINDOW_M / grid.resolution_m) | 1
        return ndimage.uniform_filter((buildings.heights_m(grid) > 0).astype(np.float32), window)

    return memory.cached(("built shares", buildings.fingerprint, grid), average)


@kernel
def _fill_features(
    sector: Sector,
    ground_m: Floats,
    tx_height_m: float,
    rx_height_m: float,
    wavelength_m: float,
    room: Records,
    scratch: Floats,
    out: Floats,
) -> None:
    """Fill a row of `out` for each receiver of a sector with the path features of `link_table`.

    The loss is J(nu) of one knife edge (ITU-R P.526, section 4.1) at Bullington's equivalent edge
    (section 4.5.1), where the steepest rays over the obstacles from both ends meet.
    """
    built_m, roofs_m2, rises_m, runs_m = scratch[0], scratch[1], scratch[2], scratch[3]
    for radial in range(len(sector.starts) - 1):
        profile = profile_of(sector, radial)
        skyline = build_skyline(profile, tx_height_m, STANDARD_RADIUS_M, True, room[0])
        _integrate_roofs(profile, built_m, roofs_m2)
        for i in range(len(skyline.samples)):  # Plain arrays let the search of each part vectorise.
            runs_m[i], rises_m[i] = skyline.samples[i].run, skyline.samples[i].rise
        for place in places_of(sector, radial):
            receiver = sector.receivers[place]
            length_m, row = sector.range_m[receiver], out[receiver]
            path = path_to(profile, length_m, tx_height_m, rx_height_m, 0.0)
            # A summit between two samples is higher than the line through them.
            rx_m = max(path.rx_m, ground_m[receiver] + rx_height_m)
            path = Path(length_m, path.last, path.rx_ground_m, path.tx_m, rx_m, 0.0)
            last = _last_outdoors(profile, path)
            edge = equivalent_edge(skyline, last, length_m, receiver_rise_m(skyline, path))
            nu = fresnel_parameter(edge.obstruction, length_m, wavelength_m)
            row[_SIGHT], row[_DIFFRACTION] = edge.obstruction <= 0, knife_edge_db(nu)
            row[_BUILT] = built_m[last] / length_m
            row[_ROOF] = roofs_m2[last] / built_m[last] if built_m[last] else 0.0
            _fill_parts(profile, skyline, path, runs_m[: last + 1], rises_m, row[_FIRST_PART:])


@inlined
def _integrate_roofs(profile: Profile, built_m: Floats, roofs_m2: Floats) -> None:
    """Fill the built length, and the integral of the roofs' height, up to each sample."""
    built_m[0] = roofs_m2[0] = 0.0
    for i in range(1, len(profile.distance_m)):
        roof_m = profile.clutter_m[i] if len(profile.clutter_m) else 0.0
        step_m = profile.distance_m[i] - profile.distance_m[i - 1]
        built_m[i] = built_m[i - 1] + step_m * (roof_m > 0)
        roofs_m2[i] = roofs_m2[i - 1] + step_m * roof_m


@inlined
def _last_outdoors(profile: Profile, path: Path) -> int:
    """Return the last sample before any roof over the receiver, where GPS error may have put it."""
    last = path.last
    if len(profile.clutter_m):
        before_m, after_m = profile.distance_m[last], profile.distance_m[last + 1]
        last += path.length_m > (before_m + after_m) / 2
        while last and profile.clutter_m[last] > 0:
            last -= 1
    return min(last, last_before(profile, max(path.length_m - _FINEST_CELL_M / 2, 0.0)))


@inlined
def _fill_parts(
    profile: Profile, skyline: Skyline, path: Path, runs_m: Floats, rises_m: Floats, out: Floats
) -> None:
    """Fill `PROFILE` from the samples at `runs_m`. A part with none takes its middle's height."""
    slope, part_m = receiver_rise_m(skyline, path) / path.length_m, path.length_m / len(out)
    start = 1
    for part in range(len(out)):
        end = last_before(profile, min((part + 1) * part_m, path.length_m)) + 1
        above_m = -_PROFILE_LIMIT_M
        for i in range(np.uint32(start), np.uint32(min(end, len(runs_m)))):
            above_m = max(above_m, rises_m[i] - slope * runs_m[i])
        if min(end, len(runs_m)) <= start:
            middle_m = (part + 0.5) * part_m
            sample = start - 1 if end == start else last_before(profile, middle_m)
            top_m = interpolated(profile, profile.ground_m, sample, middle_m)
            if len(profile.clutter_m) and sample < len(runs_m):
                top_m += profile.clutter_m[sample]
            above_m = max(above_m, rise_m(skyline, middle_m, top_m) - slope * middle_m)
        out[part], start = min(above_m, _PROFILE_LIMIT_M), end
