"""The mode of propagation that the model takes for a path."""

from __future__ import annotations

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.itm.diffraction import at_db, both_horizons, diffraction_line
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.irregularity import irregularities_around
from rxcore.propagation.itm.paths import radius_at_m
from rxcore.propagation.itm.terrain import analyse, horizons_of
from rxcore.propagation.itm.troposcatter import beyond_horizon_db
from rxcore.propagation.profiles.profile import accumulate_moments, path_to
from rxcore.propagation.profiles.radials import Receivers, Sector, profile_of, sweep
from rxcore.propagation.profiles.skyline import build_skyline, room_for_skylines
from rxcore.radio.transmitter import Mast
from rxcore.runtime.kernels import Records, kernel

_MODES = (
    "Line of sight",
    "Diffraction over a single horizon",
    "Diffraction over two horizons",
    "Troposcatter",
)
_IN_SIGHT, _ONE_HORIZON, _TWO_HORIZONS, _SCATTER = range(len(_MODES))
_ROUNDING_DB = 1e-3


def mode_of(environment: Environment, mast: Mast, link: Link, point: Receivers) -> str:
    """Name the mode of the path to one point, over the bare ground."""
    radius_m, mode = radius_at_m(environment, mast, link), np.zeros(1, np.int64)
    irregularity_m = float(irregularities_around(environment, mast, link, radius_m, point)[0])

    def find(sector: Sector) -> None:
        samples = len(sector.distance_m)
        room = room_for_skylines(1, samples), np.empty((samples, 2))
        _find_mode(link, radius_m, irregularity_m, sector, *room, mode)

    sweep(environment, mast.x, mast.y, point, find)
    return _MODES[mode[0]]


@kernel
def _find_mode(
    link: Link,
    radius_m: float,
    irregularity_m: float,
    sector: Sector,
    room: Records,
    moments: Floats,
    out: Integers,
) -> None:
    profile, length_m = profile_of(sector, 0), sector.range_m[0]
    accumulate_moments(profile, moments)
    ground = build_skyline(profile, link.tx_height_m, radius_m, False, room[0])
    path = path_to(profile, length_m, link.tx_height_m, link.rx_height_m, 0.0)
    tx_sample, rx_sample = horizons_of(ground, path)
    geometry = analyse(link, profile, moments, path, tx_sample, rx_sample, irregularity_m)
    horizons = both_horizons(link, geometry)
    line = diffraction_line(link, geometry, horizons)
    if beyond_horizon_db(link, geometry, horizons, line) < at_db(line, length_m) - _ROUNDING_DB:
        out[0] = _SCATTER
    elif tx_sample:
        out[0] = _ONE_HORIZON if tx_sample == rx_sample else _TWO_HORIZONS
    else:
        out[0] = _IN_SIGHT
