"""The scale of a map, and the noise on that scale."""

from __future__ import annotations

import math
from collections.abc import Sequence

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
