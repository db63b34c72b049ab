"""The mechanisms of P.1812, blended into the loss of each path of a sector."""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.propagation.normal import normal_deviate
from rxcore.propagation.p1812 import climate, ducting
from rxcore.propagation.p1812.climate import Zones
from rxcore.propagation.p1812.diffraction import diffraction_db
from rxcore.propagation.p1812.inputs import ANOMALOUS_RADIUS_KM, Link
from rxcore.propagation.p1812.terrain import Geometry, analyse
from rxcore.propagation.profiles.bullington import clutter_edge, departure_slope, ground_edge
from rxcore.propagation.profiles.profile import (
    Path,
    Profile,
    accumulate_moments,
    interpolated,
    path_to,
)
from rxcore.propagation.profiles.radials import Losses, Sector, places_of, profile_of, store
from rxcore.propagation.profiles.skyline import build_skyline, room_for_skylines
from rxcore.runtime.elementary import exp10, log10
from rxcore.runtime.kernels import Records, inlined, kernel


def fill_losses(link: Link, latitude_deg: Floats, out: Losses, sector: Sector) -> None:
    """Compute the losses of a sector's receivers, given the latitude of each path's middle."""
    samples = len(sector.distance_m)
    room = room_for_skylines(3, samples), np.empty((samples, 2)), np.empty(samples, np.int32)
    _fill_losses(link, latitude_deg, sector, *room, out)


@kernel
def _fill_losses(
    link: Link,
    latitude_deg: Floats,
    sector: Sector,
    room: Records,
    moments: Floats,
    zone_starts: Integers,
    out: Losses,
) -> None:
    has_clutter, is_median = len(sector.clutter_m) > 0, link.time_percent == 50
    height_m, median_m = link.tx_height_m, 1000 * link.radius_km
    for radial in range(len(sector.starts) - 1):
        profile = profile_of(sector, radial)
        accumulate_moments(profile, moments)
        climate.find_zone_starts(profile, zone_starts)
        ground = surface = anomalous = build_skyline(profile, height_m, median_m, False, room[0])
        if has_clutter:
            surface = build_skyline(profile, height_m, median_m, True, room[1])
        if not is_median:
            anomalous = build_skyline(profile, height_m, 1000 * ANOMALOUS_RADIUS_KM, True, room[2])
        for place in places_of(sector, radial):
            receiver = sector.receivers[place]
            length_m = sector.range_m[receiver]
            path = path_to(profile, length_m, height_m, link.rx_height_m, sector.clearing_m)
            zones = climate.zones_of(link, profile, zone_starts, path)
            edge = ground_edge(ground, path)
            geometry = analyse(profile, moments, ground, path, edge)
            if has_clutter:
                edge = clutter_edge(surface, profile, path)
            median_db = anomalous_db = diffraction_db(
                link, profile, path, geometry, edge.obstruction, link.radius_km, zones.sea_share
            )
            if not is_median:
                obstruction = clutter_edge(anomalous, profile, path).obstruction
                anomalous_db = diffraction_db(
                    link, profile, path, geometry, obstruction, ANOMALOUS_RADIUS_KM, zones.sea_share
                )
            free_db = link.free_space_db + 10 * log10(  # Eq. 8.
                geometry.length_km**2 + ((path.tx_m - path.rx_m) / 1000) ** 2
            )
            in_sight_db, blended_db = _blend(
                link, geometry, zones, latitude_deg[receiver], free_db, median_db, anomalous_db
            )
            spread_db = 0.0 if zones.ends_at_sea else _location_sigma_db(link, profile, path)
            loss_db = max(in_sight_db, blended_db - link.location_deviate * spread_db)  # Eq. 69.
            store(out, receiver, free_db, loss_db - free_db, departure_slope(ground, path, edge))


@inlined
def _blend(
    link: Link,
    geometry: Geometry,
    zones: Zones,
    latitude_deg: float,
    free_db: float,
    median_db: float,
    anomalous_db: float,
) -> tuple[float, float]:
    """Return the loss in line of sight, and that of all mechanisms together (section 4.6).

    `median_db` and `anomalous_db` are the diffraction losses for 50 % and beta0 % of the time.
    """
    tau = climate.inland_factor(zones)
    log_beta0 = climate.log_anomalous_percent(zones, tau, latitude_deg)
    in_sight_db, diffracted_db = free_db, free_db + median_db
    least_db = diffracted_db
    if link.time_percent < 50:
        horizons_km = geometry.tx.horizon_km + geometry.rx.horizon_km
        focusing_db = 2.6 * (1 - math.exp(-0.1 * horizons_km))  # Eq. 9, per decade of time.
        in_sight_db += focusing_db * link.time_decades  # Eq. 10.
        beta0 = exp10(log_beta0)
        is_rare = link.time_percent < beta0
        share = 1.0 if is_rare else link.time_deviate / normal_deviate(beta0 / 100)  # Eq. 40.
        timely_db = median_db + share * (anomalous_db - median_db)  # Eq. 41.
        diffracted_db = in_sight_db + timely_db  # Eq. 43.
        focused_db = free_db + focusing_db * min(link.time_decades, log_beta0 - math.log10(50))
        least_db += share * (focused_db + (1 - zones.sea_share) * timely_db - least_db)  # Eq. 59.
    log_beta = ducting.log_ducting_percent(link, geometry, tau, log_beta0)
    ducted_db = ducting.coupling_db(link, geometry, zones)  # Eq. 46.
    ducted_db += ducting.time_variability_db(link, geometry.length_km, log_beta)
    if ducted_db < diffracted_db:
        ducted_db = min(_smooth_maximum(ducted_db, in_sight_db, 2.5), diffracted_db)  # Eq. 60.
        short = _step_down(geometry.length_km, 20.0, 0.5)  # Eq. 58.
        diffracted_db = ducted_db + short * (diffracted_db - ducted_db)  # Eq. 61.
    if least_db != diffracted_db:
        grazing = _step_down(geometry.angle_mrad, 0.3, 0.8)  # Eq. 57.
        diffracted_db += grazing * (least_db - diffracted_db)  # Eq. 62.
    scattered_db = (  # Eq. 44.
        link.troposcatter_db + 20 * log10(geometry.length_km) + 0.573 * geometry.angle_mrad
    )
    return in_sight_db, -_smooth_maximum(-scattered_db, -diffracted_db, 5 / math.log(10))  # Eq. 63.


@inlined
def _smooth_maximum(a: float, b: float, width: float) -> float:
    """Return width ln(exp(a / width) + exp(b / width)), in a form that cannot overflow."""
    gap = abs(a - b) / width
    return max(a, b) + (width * math.log(1 + math.exp(-gap)) if gap < 20 else 0.0)


@inlined
def _step_down(x: float, middle: float, sharpness: float) -> float:
    """Return 1 - (1 + tanh(3 sharpness (x - middle) / middle)) / 2."""
    return 1 / (1 + math.exp(min(6 * sharpness * (x - middle) / middle, 50.0)))


@inlined
def _location_sigma_db(link: Link, profile: Profile, path: Path) -> float:
    """Return the spread over locations, which vanishes 10 m above the clutter (section 4.7)."""
    if not link.sigma_follows_clutter:
        return link.location_sigma_db
    above_m = link.rx_height_m
    if len(profile.clutter_m):
        above_m -= interpolated(profile, profile.clutter_m, path.last, path.length_m)
    return link.location_sigma_db * min(max(1 - above_m / 10, 0.0), 1.0)
