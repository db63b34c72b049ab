"""Ducting and reflection from layers of air (section 4.5)."""

from __future__ import annotations

import math

from rxcore.propagation.p1812.climate import Zones
from rxcore.propagation.p1812.inputs import Link
from rxcore.propagation.p1812.terrain import Geometry, Terminal
from rxcore.runtime.elementary import exp10, log10
from rxcore.runtime.kernels import inlined


@inlined
def coupling_db(link: Link, geometry: Geometry, zones: Zones) -> float:
    """Return the part of the loss that holds at all times: eq. 47, and eq. 50's first term."""
    tx, rx = geometry.tx, geometry.rx
    loss_db = link.ducting_db + 20 * log10(tx.horizon_km + rx.horizon_km)
    loss_db += _shielding_db(link, tx) + _shielding_db(link, rx)
    if zones.sea_share >= 0.75:
        loss_db += _sea_coupling_db(tx, zones.tx_coast_km) + _sea_coupling_db(rx, zones.rx_coast_km)
    angle_mrad = 1000 * geometry.length_km / link.radius_km  # Eq. 52.
    angle_mrad += min(tx.horizon_mrad, 0.1 * tx.horizon_km)
    angle_mrad += min(rx.horizon_mrad, 0.1 * rx.horizon_km)
    return loss_db + 5e-5 * link.radius_km * link.cube_root_ghz * angle_mrad  # Eq. 51.


@inlined
def _shielding_db(link: Link, terminal: Terminal) -> float:
    """Return the diffraction loss over a terminal's horizon into the duct (eq. 48)."""
    angle_mrad = terminal.horizon_mrad - 0.1 * terminal.horizon_km
    if angle_mrad <= 0:
        return 0.0
    edge = 1 + 0.361 * angle_mrad * math.sqrt(link.frequency_ghz * terminal.horizon_km)
    return 20 * log10(edge) + 0.264 * angle_mrad * link.cube_root_ghz


@inlined
def _sea_coupling_db(terminal: Terminal, coast_km: float) -> float:
    """Return the gain, as a negative loss, of a low terminal near a surface duct (eq. 49)."""
    if coast_km > min(5.0, terminal.horizon_km):
        return 0.0
    return -3 * math.exp(-0.25 * coast_km**2) * (1 + math.tanh(0.07 * (50 - terminal.height_m)))


@inlined
def log_ducting_percent(link: Link, geometry: Geometry, tau: float, log_beta0: float) -> float:
    """Return log10 of beta: beta0, less for a long or rough path (eq. 54)."""
    tx, rx, length_km = geometry.tx, geometry.rx, geometry.length_km
    alpha = max(-0.6 - 3.5e-9 * length_km**3.1 * tau, -3.4)  # Eq. 55a.
    heights = (math.sqrt(tx.ducting_height_m) + math.sqrt(rx.ducting_height_m)) ** 2
    log_mu2 = min(alpha * log10(500 * length_km**2 / (link.radius_km * heights)), 0.0)  # Eq. 55.
    between_km = min(length_km - tx.horizon_km - rx.horizon_km, 40.0)  # Eq. 56a.
    ln_mu3 = -4.6e-5 * max(geometry.roughness_m - 10, 0.0) * (43 + 6 * between_km)  # Eq. 56.
    return log_beta0 + log_mu2 + ln_mu3 / math.log(10)


@inlined
def time_variability_db(link: Link, length_km: float, log_beta: float) -> float:
    """Return A(p), the part of the loss that depends on the percentage of time (eq. 53)."""
    decay = (9.51 - 4.8 * log_beta + 0.198 * log_beta**2) * 1e-6 * length_km**1.13
    gamma = 1.076 * math.exp(-decay - 1.012 * math.log(2.0058 - log_beta))  # Eq. 53a.
    decades = link.time_decades + math.log10(50) - log_beta
    return -12 + (1.2 + 3.7e-3 * length_km) * decades + 12 * exp10(gamma * decades)
