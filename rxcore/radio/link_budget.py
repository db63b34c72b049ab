"""The scale of a map, and the transmit power and the noise on that scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.errors import InputError
from rxcore.runtime.options import DEFAULTS

CARRIER_POWER = "carrier power"
PATH_GAIN = "path gain"
RSRP = "RSRP"
UNSTATED = "dBm"  # The quantity of a log that does not say what it measures.

THERMAL_NOISE_DBM_PER_HZ = -174.0
SUBCARRIER_HZ = 15e3
# For a table that does not say: an LTE macro cell.
USUAL_POWER_DBM = DEFAULTS["tx_power_dbm"]
USUAL_BANDWIDTH_MHZ = DEFAULTS["bandwidth_mhz"]
# Subcarriers fill this share of an LTE carrier: 1,200 of them in 20 MHz.
_OCCUPIED_SHARE = 0.9
_NARROWEST_LTE_MHZ = 1.4  # 3GPP TS 36.101, table 5.6-1
# UMTS's pilot channel, whose power is the RSCP, usually has a tenth of the carrier's.
_PILOT_DB = 10.0
# The usual power in licence-exempt bands, by their limits in MHz: LoRa and other short-range
# devices at about their legal limit, and then Wi-Fi access points.
_EXEMPT_POWERS_DBM = {
    (433.0, 435.0): 10.0,
    (863.0, 869.6): 14.0,
    (902.0, 925.0): 27.0,
    (2400.0, 2484.0): 20.0,
    (5150.0, 7125.0): 20.0,
}
_LOWEST_CELLULAR_MHZ = 600.0  # Few mobile networks run lower.
# The usual gain of a sector panel, of a macro cell's collinear antenna, and of a whip.
SECTOR_DBI, _COLLINEAR_DBI, _WHIP_DBI = 17.0, 10.0, 3.0


class Equipment(NamedTuple):
    """What stands in for the values that a site table leaves out."""

    power_dbm: float
    gain_dbi: float
    bandwidth_mhz: float


def simulated_quantity(transmitters: Sequence[Transmitter]) -> str:
    """Return the scale of a map that rests on no readings, refusing a mix of two scales."""
    unstated = [each.tx_id for each in transmitters if each.power_dbm is None]
    if 0 < len(unstated) < len(transmitters):
        raise InputError(
            f"Transmitters {', '.join(unstated[:10])} state no power while the others do, so they "
            "cannot be compared. Give each a power_dbm, or map them apart with --tx."
        )
    return PATH_GAIN if unstated else CARRIER_POWER


def measured_scale(quantity: str, transmitter: Transmitter, rx_dbm: Floats) -> str:
    """Return the scale of readings for the purpose of noise: RSRP, or the whole carrier's power.

    A phone measures no whole carrier under its thermal noise, so readings of no stated quantity
    that often lie there are guessed to be per subcarrier. A LoRa receiver does measure there.
    """
    if quantity != UNSTATED:
        return quantity
    if not may_have_rsrp(transmitter):
        return CARRIER_POWER
    too_weak = np.quantile(rx_dbm, 0.1) < noise_dbm(transmitter, CARRIER_POWER, 0)
    return RSRP if too_weak else CARRIER_POWER


def may_have_rsrp(transmitter: Transmitter) -> bool:
    """Return whether the carrier is wide enough to be LTE or NR."""
    return (transmitter.bandwidth_mhz or USUAL_BANDWIDTH_MHZ) >= _NARROWEST_LTE_MHZ


def carrier_over_level_db(transmitter: Transmitter, quantity: str) -> float:
    """Return how far the whole carrier's power lies above a level. RSRP is one subcarrier's."""
    if quantity != RSRP:
        return _PILOT_DB if quantity == "RSCP" else 0.0
    carrier_hz = (transmitter.bandwidth_mhz or USUAL_BANDWIDTH_MHZ) * 1e6
    return 10 * math.log10(max(_OCCUPIED_SHARE * carrier_hz / SUBCARRIER_HZ, 1))


def noise_dbm(transmitter: Transmitter, quantity: str, noise_figure_db: float) -> float:
    """Return the thermal noise on the scale of a map."""
    carrier_hz = (transmitter.bandwidth_mhz or USUAL_BANDWIDTH_MHZ) * 1e6
    bandwidth_hz = SUBCARRIER_HZ if quantity == RSRP else carrier_hz
    noise = THERMAL_NOISE_DBM_PER_HZ + 10 * math.log10(bandwidth_hz) + noise_figure_db
    return noise - USUAL_POWER_DBM if quantity == PATH_GAIN else noise


def nominal_power_dbm(transmitter: Transmitter) -> float:
    """Return the stated power, or else the usual one."""
    return USUAL_POWER_DBM if transmitter.power_dbm is None else transmitter.power_dbm


def assumed_level_dbm(
    transmitters: Sequence[Transmitter], measured: Sequence[Transmitter], scale: str
) -> dict[str, float]:
    """Return what to add to each one's path gain and antenna gain for a level on the `scale`.

    `measured` are the transmitters that have readings, as they stood then. With none, this is the
    stated power, or 0 for path gain. Otherwise what a transmitter does not state is as it was
    surveyed, or else as in `planned_equipment`. So a level depends on no other planned transmitter.

    If no measured gain is known, a fitted offset holds that gain, and a stated one counts by its
    excess over the usual one.
    """
    if not measured:
        return {each.tx_id: each.power_dbm or 0.0 for each in transmitters}
    usual = usual_equipment(measured)
    surveyed = {each.tx_id: _equipment(each, usual) for each in measured}
    planned = planned_equipment(measured)
    in_offset_db = 0.0 if any(each.gain_in for each in measured) else usual.gain_dbi
    levels_dbm = {}
    for each in transmitters:
        unstated = surveyed.get(each.tx_id, planned[each.antenna.is_generic_sector])
        power_dbm, gain_dbi, bandwidth_mhz = _equipment(each, unstated)
        share_db = carrier_over_level_db(replace(each, bandwidth_mhz=bandwidth_mhz), scale)
        missing_gain_db = gain_dbi - each.antenna.peak_dbi - in_offset_db
        levels_dbm[each.tx_id] = power_dbm + missing_gain_db - share_db
    return levels_dbm


def usual_equipment(measured: Sequence[Transmitter]) -> Equipment:
    """Return the median of each value that these state, or else the usual one in their bands."""
    in_band = [_usual_in_band(each, each.antenna.is_generic_sector) for each in measured]
    gains_dbi = [each.antenna.peak_dbi for each in measured if each.gain_in == "antenna"]
    bandwidths_mhz = [each.bandwidth_mhz for each in measured if each.bandwidth_mhz]
    usual = Equipment(
        median(each.power_dbm for each in in_band),
        median(gains_dbi or [each.gain_dbi for each in in_band]),
        median(bandwidths_mhz or [USUAL_BANDWIDTH_MHZ]),
    )
    stated = [_equipment(each, usual) for each in measured if each.power_dbm is not None]
    return usual._replace(power_dbm=median(each.power_dbm for each in stated or [usual]))


def planned_equipment(measured: Sequence[Transmitter]) -> dict[bool, Equipment]:
    """Return what stands in for an unmeasured transmitter's values, by whether it is a sector.

    This is `usual_equipment`, but with the usual gain of its kind if no measured gain is known.
    """
    usual = usual_equipment(measured)
    if any(each.gain_in == "antenna" for each in measured):
        return {False: usual, True: usual}
    return {
        is_sector: usual._replace(
            gain_dbi=median(_usual_in_band(each, is_sector).gain_dbi for each in measured)
        )
        for is_sector in (False, True)
    }


def is_cellular(transmitter: Transmitter) -> bool:
    """Return whether its band is one of those that mobile networks use."""
    mhz = transmitter.frequency_mhz
    is_exempt = any(low_mhz <= mhz <= high_mhz for low_mhz, high_mhz in _EXEMPT_POWERS_DBM)
    return mhz >= _LOWEST_CELLULAR_MHZ and not is_exempt


def _usual_in_band(transmitter: Transmitter, is_sector: bool) -> Equipment:
    """Return a macro cell's equipment, or a gateway's or an access point's in an exempt band."""
    power_dbm, gain_dbi = USUAL_POWER_DBM, _COLLINEAR_DBI
    for (low_mhz, high_mhz), exempt_dbm in _EXEMPT_POWERS_DBM.items():
        if low_mhz <= transmitter.frequency_mhz <= high_mhz:
            power_dbm, gain_dbi = exempt_dbm, _WHIP_DBI
    return Equipment(power_dbm, SECTOR_DBI if is_sector else gain_dbi, USUAL_BANDWIDTH_MHZ)


def _equipment(transmitter: Transmitter, usual: Equipment) -> Equipment:
    """Return what the transmitter states, and the rest as usual. An EIRP is split in two."""
    gain_in, power_dbm = transmitter.gain_in, transmitter.power_dbm
    gain_dbi = transmitter.antenna.peak_dbi if gain_in == "antenna" else usual.gain_dbi
    if power_dbm is None:
        power_dbm = usual.power_dbm
    elif gain_in == "power":
        power_dbm -= gain_dbi
    return Equipment(power_dbm, gain_dbi, transmitter.bandwidth_mhz or usual.bandwidth_mhz)
