"""The radio climate of a path: its zones, and how often the air bends rays anomalously."""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.geometry.grid import Integers
from rxcore.propagation.p1812.inputs import Link
from rxcore.propagation.profiles.profile import INLAND, SEA, Path, Profile
from rxcore.runtime.elementary import exp10, log10
from rxcore.runtime.kernels import inlined


class Zones(NamedTuple):
    """The share of a path over sea, its longest stretches of land and of inland, and its coasts."""

    sea_share: float
    land_km: float
    inland_km: float
    tx_coast_km: float
    rx_coast_km: float
    ends_at_sea: bool


@inlined
def find_zone_starts(profile: Profile, zone_starts: Integers) -> None:
    """Give each sample the first sample of its stretch of one zone."""
    for i in range(len(profile.zone)):
        continues = i > 0 and profile.zone[i] == profile.zone[i - 1]
        zone_starts[i] = zone_starts[i - 1] if continues else i


@inlined
def zones_of(link: Link, profile: Profile, zone_starts: Integers, path: Path) -> Zones:
    """Measure a path's zones, which change midway between samples (sections 3.3 to 3.6)."""
    length_km, x = path.length_m / 1000, profile.distance_m
    if not len(profile.zone):
        return Zones(0.0, length_km, length_km, math.inf, math.inf, False)
    sample = path.last + (2 * path.length_m > x[path.last] + x[path.last + 1])
    ends_at_sea, end_km = profile.zone[sample] == SEA, length_km
    sea_km = land_km = longest_land_km = inland_km = 0.0
    tx_coast_km = rx_coast_km = math.inf
    while sample >= 0:
        start = zone_starts[sample]
        start_km = (x[start - 1] + x[start]) / 2000 if start else 0.0
        if profile.zone[start] == SEA:
            sea_km, land_km = sea_km + end_km - start_km, 0.0
            tx_coast_km, rx_coast_km = start_km, min(rx_coast_km, length_km - end_km)
        else:
            land_km += end_km - start_km
            longest_land_km = max(longest_land_km, land_km)
        if profile.zone[start] == INLAND:
            inland_km = max(inland_km, end_km - start_km)
        sample, end_km = start - 1, start_km
    # A stated distance holds, unless the antenna stands at sea.
    if tx_coast_km > 0 and not math.isnan(link.tx_coast_km):
        tx_coast_km = link.tx_coast_km
    if rx_coast_km > 0 and not math.isnan(link.rx_coast_km):
        rx_coast_km = link.rx_coast_km
    return Zones(
        sea_km / length_km, longest_land_km, inland_km, tx_coast_km, rx_coast_km, ends_at_sea
    )


@inlined
def inland_factor(zones: Zones) -> float:
    """Return tau, which rises from 0 to 1 with the longest inland stretch (eq. 3)."""
    return 1 - math.exp(-4.12e-4 * zones.inland_km**2.41)


@inlined
def log_anomalous_percent(zones: Zones, tau: float, latitude_deg: float) -> float:
    """Return log10 of beta0, the percentage of time with a lapse rate over 100 N-units/km."""
    over_land = exp10(-zones.land_km / (16 - 6.6 * tau)) + exp10(-5 * (0.496 + 0.354 * tau))
    log_mu1 = min(0.2 * log10(over_land), 0.0)  # Eq. 2.
    latitude_deg = abs(latitude_deg)
    if latitude_deg > 70:  # Eqs 4 and 5.
        return math.log10(4.17) + 1.3 * log_mu1
    return 1.67 - 0.015 * latitude_deg + (0.065 + 0.0176 * latitude_deg) * log_mu1
