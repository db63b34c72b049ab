"""What Longley-Rice takes besides the profile, and the constants that follow from that alone."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

from rxcore.propagation.itm.variability import Variability, variability_for


@dataclass(frozen=True)
class Settings:
    """The loss is that not exceeded for the three percentages, as `mdvar` combines them.

    `n0` is the refractivity at sea level. `ns`, if given, is that at the path's own height.
    `climate` and `mdvar` are the model's codes. `mdvar` is by default 12, the usual one from point
    to point. That ignores `location_percent`, so with one other than 50 it is 3.
    """

    time_percent: float = 50.0
    location_percent: float = 50.0
    situation_percent: float = 50.0
    polarisation: str = "vertical"
    permittivity: float = 15.0
    conductivity_s_m: float = 0.005
    n0: float = 301.0
    ns: float | None = None
    climate: int = 5
    mdvar: int | None = None


class Link(NamedTuple):
    """What all paths from a mast share. Refractivity falls by e over each `scale_height_m`."""

    frequency_mhz: float
    cube_root_mhz: float
    log_mhz: float
    wavenumber: float
    tx_height_m: float
    rx_height_m: float
    impedance: complex
    admittance: float
    refractivity: float
    scale_height_m: float
    variability: Variability


def link_for(
    settings: Settings, frequency_mhz: float, tx_height_m: float, rx_height_m: float
) -> Link:
    """Work out the terms that are the same for every path."""
    wavenumber, cube_root_mhz = frequency_mhz / 47.7, frequency_mhz ** (1 / 3)
    impedance = _surface_impedance(settings, frequency_mhz)
    percents = settings.time_percent, settings.location_percent, settings.situation_percent
    usual_mdvar = 12 if settings.location_percent == 50 else 3
    mdvar = usual_mdvar if settings.mdvar is None else settings.mdvar
    return Link(
        frequency_mhz=float(frequency_mhz),
        cube_root_mhz=cube_root_mhz,
        log_mhz=math.log(frequency_mhz),
        wavenumber=wavenumber,
        tx_height_m=float(tx_height_m),
        rx_height_m=float(rx_height_m),
        impedance=impedance,
        admittance=0.017778 / (cube_root_mhz * abs(impedance)),  # Vogler, eqs 6a and 7a.
        refractivity=float(settings.n0 if settings.ns is None else settings.ns),
        scale_height_m=9460.0 if settings.ns is None else math.inf,  # TN 101, eq. 4.3.
        variability=variability_for(settings.climate, mdvar, *percents, wavenumber),
    )


def _surface_impedance(settings: Settings, frequency_mhz: float) -> complex:
    """Return the ground's surface transfer impedance, relative to that of free space."""
    permittivity = complex(settings.permittivity, 18000 * settings.conductivity_s_m / frequency_mhz)
    impedance = cmath.sqrt(permittivity - 1)
    return impedance / permittivity if settings.polarisation == "vertical" else impedance
