"""The loss of each path of a sector: free space, the reference attenuation and its variability."""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.propagation.itm.diffraction import both_horizons, diffraction_line
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.line_of_sight import line_of_sight_db
from rxcore.propagation.itm.terrain import Geometry, analyse, horizons_of
from rxcore.propagation.itm.troposcatter import beyond_horizon_db
from rxcore.propagation.itm.variability import quantile_db
from rxcore.propagation.profiles.bullington import (
    bullington_db,
    clutter_edge,
    departure_slope,
    ground_edge,
)
from rxcore.propagation.profiles.profile import accumulate_moments, path_to
from rxcore.propagation.profiles.radials import Losses, Sector, places_of, profile_of, store
from rxcore.propagation.profiles.skyline import build_skyline, receiver_rise_m, room_for_skylines
from rxcore.runtime.elementary import log10
from rxcore.runtime.kernels import Records, inlined, kernel


def fill_losses(
    link: Link, radius_m: float, irregularity_m: Floats, out: Losses, sector: Sector
) -> None:
    """Compute the losses of a sector's receivers, with horizons on an earth of some radius.

    The model knows no clutter, and gives hundreds of dB if a house is made its horizon. So it runs
    on the bare ground, and clutter adds what it adds to Bullington's loss, as it does in P.1812.
    """
    samples = len(sector.distance_m)
    room = room_for_skylines(2, samples), np.empty((samples, 2))
    _fill_losses(link, radius_m, irregularity_m, sector, *room, out)


@kernel
def _fill_losses(
    link: Link,
    radius_m: float,
    irregularity_m: Floats,
    sector: Sector,
    room: Records,
    moments: Floats,
    out: Losses,
) -> None:
    has_clutter, height_m = len(sector.clutter_m) > 0, link.tx_height_m
    wavelength_m = 2 * math.pi / link.wavenumber
    for radial in range(len(sector.starts) - 1):
        profile = profile_of(sector, radial)
        accumulate_moments(profile, moments)
        ground = surface = build_skyline(profile, height_m, radius_m, False, room[0])
        if has_clutter:
            surface = build_skyline(profile, height_m, radius_m, True, room[1])
        for place in places_of(sector, radial):
            receiver = sector.receivers[place]
            length_m, delta_h_m = sector.range_m[receiver], irregularity_m[receiver]
            path = path_to(profile, length_m, height_m, link.rx_height_m, sector.clearing_m)
            tx_sample, rx_sample = horizons_of(ground, path)
            geometry = analyse(link, profile, moments, path, tx_sample, rx_sample, delta_h_m)
            excess_db = _attenuation_db(link, geometry)
            slope = (
                geometry.tx.horizon_rad if tx_sample else receiver_rise_m(ground, path) / length_m
            )
            if has_clutter:
                edge, bare = clutter_edge(surface, profile, path), ground_edge(ground, path)
                if edge.obstruction > bare.obstruction:
                    excess_db += bullington_db(edge.obstruction, length_m, wavelength_m)
                    excess_db -= bullington_db(bare.obstruction, length_m, wavelength_m)
                    slope = departure_slope(surface, path, edge)
            # The model takes the horizontal distance, which would be none at the foot of the mast.
            free_m = max(length_m, abs(path.tx_m - path.rx_m))
            free_db = 32.45 + 20 * log10(link.frequency_mhz * free_m / 1000)
            store(out, receiver, free_db, excess_db, slope)


@inlined
def _attenuation_db(link: Link, geometry: Geometry) -> float:
    horizons = both_horizons(link, geometry)
    line = diffraction_line(link, geometry, horizons)
    if geometry.length_m < horizons.smooth_m:
        reference_db = line_of_sight_db(link, geometry, horizons, line)
    else:
        reference_db = beyond_horizon_db(link, geometry, horizons, line)
    return quantile_db(
        link.variability,
        max(reference_db, 0.0),
        geometry.length_m,
        geometry.tx.effective_m,
        geometry.rx.effective_m,
        geometry.irregularity_m,
    )
