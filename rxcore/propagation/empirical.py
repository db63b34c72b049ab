"""Empirical models of the median path loss between isotropic antennas.

Each formula takes a link and the kind of area, and returns dB. Each is evaluated as published, also
outside its range of validity, which `PathLossModel.range_warnings` reports. The sources are:

    Hata (1980), Empirical Formula for Propagation Loss in Land Mobile Radio Services.
    COST 231, final report: Digital Mobile Radio Towards Future Generation Systems.
    3GPP TR 38.901, table 7.4.1-1.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy import log10
from numpy.typing import ArrayLike

from rxcore.geometry.grid import Floats
from rxcore.propagation import validity
from rxcore.radio.transmitter import SPEED_OF_LIGHT_M_S
from rxcore.runtime.errors import InputError

AREAS = ("urban", "metropolitan", "suburban", "rural")
URBAN_EXPONENT = 3.0  # Midway between free space (2) and a plane earth (4).
_HATA_LAST_MHZ = 1500.0  # COST 231's extension takes over above this.
# COST 231's advice where the streets are not described: blocks 20 to 50 m apart, streets half
# as wide, and crossed at right angles, for which the orientation loss is 4 - 0.114 (90 - 55).
_BLOCK_SPACING_M, _STREET_WIDTH_M, _ORIENTATION_LOSS_DB = 35.0, 17.5, 0.01
# Midway between TR 38.901's masts for micro cells (10 m) and for macro cells (25 m).
_LOWEST_MACRO_MAST_M = 17.5
_RURAL_ROOF_M, _RURAL_STREET_M = 5.0, 20.0  # Its defaults for RMa.


class Link(NamedTuple):
    """`distance_m` is horizontal. Only some models read the last two, which come from the map."""

    distance_m: Floats
    frequency_mhz: float
    tx_height_m: float
    rx_height_m: float
    line_of_sight: ArrayLike = True
    roof_height_m: ArrayLike = 0.0

    @property
    def slant_m(self) -> Floats:
        return np.hypot(self.distance_m, self.tx_height_m - self.rx_height_m)

    @property
    def distance_km(self) -> Floats:
        """The horizontal distance, but at least the height difference, to bound its logarithm."""
        return np.maximum(self.distance_m, abs(self.tx_height_m - self.rx_height_m)) / 1000


def log_distance_db(link: Link, exponent: float = URBAN_EXPONENT) -> Floats:
    """Return 20 log(4 pi / wavelength) + 10 n log d, which for n = 2 is Friis's free-space loss."""
    first_metre_db = 20 * log10(4e6 * np.pi * link.frequency_mhz / SPEED_OF_LIGHT_M_S)
    return first_metre_db + 10 * exponent * log10(link.slant_m)


def hata_db(link: Link, area: str) -> Floats:
    """Return the loss of Okumura-Hata, or of its COST 231 extension above 1500 MHz.

        L = A + B log f - 13.82 log h_tx - a(h_rx) + (44.9 - 6.55 log h_tx) log d + area term

    f is in MHz, d in km and heights in m. a(h_rx) is the correction for the mobile's height.
    `urban` is Hata's small or medium city, and `metropolitan` his large one. COST 231 treats
    suburbs as medium cities and has no rural case, so Hata's open-area correction is kept.
    """
    mhz, rx_m = link.frequency_mhz, link.rx_height_m
    log_f, log_mast = log10(mhz), log10(link.tx_height_m)
    extended = mhz > _HATA_LAST_MHZ
    if extended or area != "metropolitan":
        mobile_height_db = (1.1 * log_f - 0.7) * rx_m - (1.56 * log_f - 0.8)
    elif mhz < 300:
        mobile_height_db = 8.29 * log10(1.54 * rx_m) ** 2 - 1.1
    else:
        mobile_height_db = 3.2 * log10(11.75 * rx_m) ** 2 - 4.97
    area_db = {
        "urban": 0,
        "metropolitan": 3 if extended else 0,
        "suburban": 0 if extended else -2 * log10(mhz / 28) ** 2 - 5.4,
        "rural": -4.78 * log_f**2 + 18.33 * log_f - 40.94,
    }[area]
    band_db = 46.3 + 33.9 * log_f if extended else 69.55 + 26.16 * log_f
    distance_db = (44.9 - 6.55 * log_mast) * log10(link.distance_km)
    return band_db - 13.82 * log_mast - mobile_height_db + distance_db + area_db


def walfisch_ikegami_db(link: Link, area: str) -> Floats:
    """Return the loss of COST 231 Walfisch-Ikegami, with f in MHz and d in km.

        line of sight:  L = 42.6 + 26 log d + 20 log f
        otherwise:      L = free space + max(roof-to-street diffraction + multiscreen loss, 0)

    Roofs are taken as at least 1 m above the receiver, since that difference enters a logarithm.
    """
    km, mhz = link.distance_km, link.frequency_mhz
    roof_m = np.maximum(link.roof_height_m, link.rx_height_m + 1)
    above_m = np.maximum(link.tx_height_m - roof_m, 0)
    below_m = np.maximum(roof_m - link.tx_height_m, 0)
    roof_to_street_db = (
        -16.9
        + 10 * log10(mhz / _STREET_WIDTH_M)
        + 20 * log10(roof_m - link.rx_height_m)
        + _ORIENTATION_LOSS_DB
    )
    multiscreen_db = (
        -18 * log10(1 + above_m)
        + (54 + 0.8 * below_m * np.minimum(km / 0.5, 1))
        + (18 + 15 * below_m / roof_m) * log10(km)
        + (-4 + (1.5 if area == "metropolitan" else 0.7) * (mhz / 925 - 1)) * log10(mhz)
        - 9 * log10(_BLOCK_SPACING_M)
    )
    nlos_db = 32.4 + 20 * log10(km * mhz) + np.maximum(roof_to_street_db + multiscreen_db, 0)
    return np.where(link.line_of_sight, 42.6 + 26 * log10(km) + 20 * log10(mhz), nlos_db)


def tr38901_db(link: Link, area: str) -> Floats:
    """Return the loss of 3GPP TR 38.901, table 7.4.1-1: RMa if rural, else UMa or UMi by mast."""
    los_db, nlos_db = _rural_macro_db(link) if area == "rural" else _urban_cell_db(link)
    return np.where(link.line_of_sight, los_db, np.maximum(los_db, nlos_db))


def _urban_cell_db(link: Link) -> tuple[Floats, Floats]:
    """Return the line-of-sight (LOS) and NLOS loss of UMa, or of UMi street canyon."""
    log_d, log_f = log10(link.slant_m), log10(link.frequency_mhz / 1000)
    raised_m = link.rx_height_m - 1.5
    if link.tx_height_m >= _LOWEST_MACRO_MAST_M:
        first_metre_db, slope_db = 28.0, 22.0
        nlos_db = 13.54 + 39.08 * log_d + 20 * log_f - 0.6 * raised_m
    else:
        first_metre_db, slope_db = 32.4, 21.0
        nlos_db = 22.4 + 35.3 * log_d + 21.3 * log_f - 0.3 * raised_m
    # The breakpoint is 4 h_tx h_rx / wavelength, with heights above an effective environment height
    # of 1 m. The lower limit keeps it positive. Beyond it the slope is 40 dB per decade.
    tx_m, rx_m = max(link.tx_height_m - 1, 0.5), max(link.rx_height_m - 1, 0.5)
    breakpoint_m = 4e6 * tx_m * rx_m * link.frequency_mhz / SPEED_OF_LIGHT_M_S
    beyond = np.maximum(log_d - log10(link._replace(distance_m=np.array(breakpoint_m)).slant_m), 0)
    return first_metre_db + slope_db * log_d + 20 * log_f + (40 - slope_db) * beyond, nlos_db


def _rural_macro_db(link: Link) -> tuple[Floats, Floats]:
    """Return the LOS and NLOS loss of RMa, whose breakpoint is 2 pi h_tx h_rx / wavelength."""
    ghz, mast_m, roof_m = link.frequency_mhz / 1000, link.tx_height_m, _RURAL_ROOF_M
    breakpoint_m = 2e9 * np.pi * mast_m * link.rx_height_m * ghz / SPEED_OF_LIGHT_M_S
    near_m = np.minimum(link.slant_m, breakpoint_m)
    los_db = (
        20 * log10(40 * np.pi * near_m * ghz / 3)
        + 0.03 * roof_m**1.72 * log10(near_m)
        - 0.044 * roof_m**1.72
        + 0.002 * log10(roof_m) * near_m
        + 40 * log10(link.slant_m / near_m)
    )
    nlos_db = (
        161.04
        - 7.1 * log10(_RURAL_STREET_M)
        + 7.5 * log10(roof_m)
        - (24.37 - 3.7 * (roof_m / mast_m) ** 2) * log10(mast_m)
        + (43.42 - 3.1 * log10(mast_m)) * (log10(link.slant_m) - 3)
        + 20 * log10(ghz)
        - (3.2 * log10(11.75 * link.rx_height_m) ** 2 - 4.97)
    )
    return los_db, nlos_db


class PathLossModel(NamedTuple):
    """`ranges` holds the lowest and highest valid value of fields of the link."""

    title: str
    loss_db: Callable[[Link, str], Floats]
    ranges: validity.Ranges
    reads_map: bool = False

    def range_warnings(self, link: Link) -> list[str]:
        """Return a sentence for each way in which the link is outside the model's range."""
        return validity.range_warnings(self.title, self.ranges, link._asdict())


_QUANTITIES = "distance_m", "frequency_mhz", "tx_height_m", "rx_height_m"


def _ranges(*limits: tuple[float, float]) -> dict[str, tuple[float, float]]:
    return dict(zip(_QUANTITIES, limits, strict=True))


MODELS = {
    "free_space": PathLossModel("Free space", lambda link, _: log_distance_db(link, 2), {}),
    "log_distance": PathLossModel(
        "The log-distance model", lambda link, _: log_distance_db(link), {}
    ),
    "hata": PathLossModel(
        "Okumura-Hata", hata_db, _ranges((1e3, 20e3), (150, 2000), (30, 200), (1, 10))
    ),
    "walfisch_ikegami": PathLossModel(
        "COST 231 Walfisch-Ikegami",
        walfisch_ikegami_db,
        _ranges((20, 5e3), (800, 2000), (4, 50), (1, 3)),
        reads_map=True,
    ),
    "tr38901": PathLossModel(
        "3GPP TR 38.901",
        tr38901_db,
        _ranges((10, 5e3), (500, 100e3), (10, 25), (1.5, 22.5)),
        reads_map=True,
    ),
}
_RURAL_RANGES = _ranges((10, 5e3), (500, 30e3), (10, 150), (1, 10))


def model_for(name: str, area: str) -> PathLossModel:
    """Return a model with the ranges that hold in this kind of area."""
    if area not in AREAS:
        raise InputError(f"There is no area {area!r}. Choose from: {', '.join(AREAS)}.")
    rural_cell = (name, area) == ("tr38901", "rural")
    return MODELS[name]._replace(ranges=_RURAL_RANGES) if rural_cell else MODELS[name]
