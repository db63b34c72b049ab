"""Bullington's construction: all that stands on a path, as one knife edge.

The edge stands where the two antennas' horizon rays cross. On a free path it is the point that
reaches deepest into the Fresnel zones. Equations are those of ITU-R P.1812, section 4.3.1.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from rxcore.propagation.coefficients import CLEAR_NU, knife_edge_gain
from rxcore.propagation.profiles.profile import Path, Profile, interpolated, last_before
from rxcore.propagation.profiles.skyline import (
    Skyline,
    horizons,
    least_clearance,
    receiver_rise_m,
    rise_m,
)
from rxcore.runtime.elementary import log10
from rxcore.runtime.kernels import inlined


class Edge(NamedTuple):
    """The equivalent knife edge of a path.

    `obstruction` is its height above the direct ray over sqrt(x (d - x)), and so is negative on a
    free path. `tx_slope` and `rx_slope` are the angles from the direct ray up to each antenna's
    horizon, and 0 on a free path. `tx_sample` and `rx_sample` are the samples that form the edge.
    """

    obstruction: float
    tx_slope: float
    rx_slope: float
    tx_sample: int
    rx_sample: int


@inlined
def knife_edge_db(nu: float) -> float:
    """Return the loss J(nu) of a knife edge (eq. 12, and ITU-R P.526, eq. 31)."""
    return -10 * log10(knife_edge_gain(nu)) if nu > CLEAR_NU else 0.0


@inlined
def crossing_obstruction(tx_slope: float, rx_slope: float) -> float:
    """Return `Edge.obstruction` where two horizon rays cross: eqs 18 and 19, simplified."""
    return math.sqrt(max(tx_slope * rx_slope, 0.0))


@inlined
def crossing_share(tx_slope: float, rx_slope: float) -> float:
    """Return where two horizon rays cross, as a share of the path's length (eq. 18)."""
    return (rx_slope + 1e-12) / (tx_slope + rx_slope + 2e-12)


@inlined
def fresnel_parameter(obstruction: float, length_m: float, wavelength_m: float) -> float:
    """Return the diffraction parameter nu of an edge (eqs 15 and 19)."""
    return obstruction * math.sqrt(2 * length_m / wavelength_m)


@inlined
def bullington_db(obstruction: float, length_m: float, wavelength_m: float) -> float:
    """Return the knife edge's loss, with the correction for real obstacles (eq. 21)."""
    edge_db = knife_edge_db(fresnel_parameter(obstruction, length_m, wavelength_m))
    if edge_db == 0:
        return 0.0
    return edge_db + (1 - math.exp(-edge_db / 6)) * (10 + 0.02e-3 * length_m)


@inlined
def equivalent_edge(skyline: Skyline, last: int, run: float, rise: float) -> Edge:
    """Return the edge of the samples up to `last`, on the way to a point (eqs 13 to 17)."""
    tx_sample, rx_sample = horizons(skyline, last, run, rise)
    if not tx_sample:
        clearance, sample = least_clearance(skyline, last, run, rise)
        return Edge(-clearance, 0.0, 0.0, sample, sample)
    near, far, slope = skyline.samples[tx_sample], skyline.samples[rx_sample], rise / run
    tx_slope = near.rise / near.run - slope
    rx_slope = (far.rise - slope * far.run) / (run - far.run)
    return Edge(crossing_obstruction(tx_slope, rx_slope), tx_slope, rx_slope, tx_sample, rx_sample)


@inlined
def ground_edge(skyline: Skyline, path: Path) -> Edge:
    """Return the edge of a path over the skyline of bare ground."""
    return equivalent_edge(skyline, path.last, path.length_m, receiver_rise_m(skyline, path))


@inlined
def clutter_edge(skyline: Skyline, profile: Profile, path: Path) -> Edge:
    """Return the edge of a path over a skyline with clutter, or without if the profile has none.

    The rim of the receiver's clearing counts as one more sample. Were the clutter to end at the
    last sample before it, the loss in a forest would rise and fall with each sample.
    """
    if not len(profile.clutter_m):
        return ground_edge(skyline, path)
    run, rise = path.length_m, receiver_rise_m(skyline, path)
    rim_m = run - path.clearing_m
    if rim_m <= 0:
        return Edge(-math.inf, 0.0, 0.0, 0, 0)
    last = last_before(profile, rim_m)
    top_m = interpolated(profile, profile.ground_m, last, rim_m)
    top_m += interpolated(profile, profile.clutter_m, last, rim_m)
    above_m = rise_m(skyline, rim_m, top_m) - rise * rim_m / run
    edge = equivalent_edge(skyline, last, run, rise)
    if above_m <= 0:
        obstruction = max(edge.obstruction, above_m / math.sqrt(rim_m * path.clearing_m))
        return Edge(obstruction, edge.tx_slope, edge.rx_slope, edge.tx_sample, edge.rx_sample)
    tx_slope = max(edge.tx_slope, above_m / rim_m)
    rx_slope = max(edge.rx_slope, above_m / path.clearing_m)
    obstruction = crossing_obstruction(tx_slope, rx_slope)
    return Edge(obstruction, tx_slope, rx_slope, edge.tx_sample, edge.rx_sample)


@inlined
def departure_slope(skyline: Skyline, path: Path, edge: Edge) -> float:
    """Return the tangent of the angle above the horizontal at which the path leaves the mast."""
    return receiver_rise_m(skyline, path) / path.length_m + edge.tx_slope
