"""What P.1812 takes besides the profile, and the constants that follow from that alone."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from rxcore.propagation.normal import normal_deviate
from rxcore.propagation.profiles.skyline import EARTH_RADIUS_M

EARTH_RADIUS_KM = EARTH_RADIUS_M / 1000
# The effective earth radius that is exceeded for beta0 % of the time (eq. 7b).
ANOMALOUS_RADIUS_KM = 3 * EARTH_RADIUS_KM
# Relative permittivity, and conductivity in S/m (section 4.3.3).
_LAND, _SEA = (22.0, 0.003), (80.0, 5.0)
# The side of the square over which locations vary.
_LOCATION_AREA_M = 100.0


@dataclass(frozen=True)
class Settings:
    """The loss is that not exceeded for `time_percent` of the time at `location_percent` of places.

    `delta_n` is the lapse rate of refractivity in N-units/km, and `n0` its value at sea level.
    With None, the spread over locations follows the frequency and the receiver's height above its
    clutter, and the distances to the coast follow the profile's zones.
    """

    time_percent: float = 50.0
    location_percent: float = 50.0
    polarisation: str = "vertical"
    delta_n: float = 45.0
    n0: float = 325.0
    location_sigma_db: float | None = None
    tx_coast_km: float | None = None
    rx_coast_km: float | None = None

    @property
    def radius_km(self) -> float:
        """The median effective earth radius (eqs 6 and 7a)."""
        return EARTH_RADIUS_KM * 157 / (157 - self.delta_n)


class Link(NamedTuple):
    """What all paths from a mast share. NaN stands for None."""

    frequency_ghz: float
    cube_root_ghz: float
    wavelength_m: float
    tx_height_m: float
    rx_height_m: float
    radius_km: float
    time_percent: float
    time_decades: float  # log10(p / 50)
    time_deviate: float
    location_deviate: float
    location_sigma_db: float
    sigma_follows_clutter: bool
    tx_coast_km: float
    rx_coast_km: float
    land_admittance: float
    sea_admittance: float
    free_space_db: float  # These three are the terms that do not depend on the path.
    troposcatter_db: float
    ducting_db: float


def link_for(
    settings: Settings, frequency_mhz: float, tx_height_m: float, rx_height_m: float
) -> Link:
    """Work out the terms that are the same for every path."""
    ghz, sigma_db = frequency_mhz / 1000, settings.location_sigma_db
    time_decades = math.log10(settings.time_percent / 50)
    is_vertical = settings.polarisation == "vertical"
    usual_sigma_db = (0.024 * ghz + 0.52) * _LOCATION_AREA_M**0.28  # Section 4.7.
    scatter_db = 25 * math.log10(ghz) - 2.5 * math.log10(ghz / 2) ** 2  # Eq. 45.
    long_wave_db = 45.375 - 137 * ghz + 92.5 * ghz**2 if ghz < 0.5 else 0.0  # Eq. 47a.
    return Link(
        frequency_ghz=ghz,
        cube_root_ghz=ghz ** (1 / 3),
        wavelength_m=0.2998 / ghz,
        tx_height_m=float(tx_height_m),
        rx_height_m=float(rx_height_m),
        radius_km=settings.radius_km,
        time_percent=float(settings.time_percent),
        time_decades=time_decades,
        time_deviate=normal_deviate(settings.time_percent / 100),
        location_deviate=normal_deviate(settings.location_percent / 100),
        location_sigma_db=usual_sigma_db if sigma_db is None else float(sigma_db),
        sigma_follows_clutter=sigma_db is None,
        tx_coast_km=math.nan if settings.tx_coast_km is None else float(settings.tx_coast_km),
        rx_coast_km=math.nan if settings.rx_coast_km is None else float(settings.rx_coast_km),
        land_admittance=_admittance(*_LAND, ghz, is_vertical),
        sea_admittance=_admittance(*_SEA, ghz, is_vertical),
        free_space_db=92.4 + 20 * math.log10(ghz),  # Eq. 8.
        troposcatter_db=(  # Eq. 44.
            190.1 + scatter_db - 0.15 * settings.n0 - 10.125 * abs(time_decades) ** 0.7
        ),
        ducting_db=102.45 + 20 * math.log10(ghz) + long_wave_db,  # Eq. 47.
    )


def _admittance(permittivity: float, conductivity_s_m: float, ghz: float, vertical: bool) -> float:
    """Return the normalised surface admittance K of an earth with a radius of 1 km (eq. 29)."""
    conduction = 18 * conductivity_s_m / ghz
    horizontal = 0.036 * ghz ** (-1 / 3) / math.sqrt(math.hypot(permittivity - 1, conduction))
    return horizontal * math.hypot(permittivity, conduction) if vertical else horizontal
