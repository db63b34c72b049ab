"""A profile of sharp edges, such as the tops of walls, and diffraction over several of them.

Like a `Skyline`'s samples, each edge is linked to the one before it on the taut string from the
antenna, so a receiver's string is a short walk along those links. Unlike the ground, walls may be
close and steep, so Fresnel parameters come from the exact excess length.
"""

from __future__ import annotations

import math

import numpy as np

from rxcore.propagation.coefficients import fresnel_nu, further_edge_gain, knife_edge_gain
from rxcore.propagation.profiles.bullington import crossing_share
from rxcore.propagation.profiles.skyline import last_on_string
from rxcore.runtime.kernels import Records, inlined

# An edge stands `run` from the antenna and `rise` above it. Edge 0 is the antenna. `parent` is the
# edge before it on the string, and `first` the string's first. `nu_1` and `nu_2` are the Fresnel
# parameters of the two sharpest bends before it. `indoors` counts back to the last edge outdoors if
# a roof follows this one, and is 0 otherwise. `wall` is its number among the scene's walls.
EDGE = np.dtype(
    [(name, "f4") for name in ("run", "rise", "nu_1", "nu_2")]
    + [(name, "i4") for name in ("parent", "first", "indoors", "wall")]
)
# An edge that bends the string by less than this does not count. Level roofs would otherwise each
# touch it through the earth's bulge, and cut a long leg, which loses much, into short ones.
_SLACK_M = 0.05


@inlined
def link_edge(edges: Records, number: int, wavelength_m: float) -> None:
    """Link an edge, whose `run` and `rise` are set, to those before it."""
    edge = edges[number]
    last = last_on_string(edges, number - 1, edge.run, edge.rise, _SLACK_M)
    edge.parent, edge.first, edge.nu_1, edge.nu_2 = last, number, 0.0, 0.0
    if last:
        parent, nu = edges[last], _bend(edges, last, edge.run, edge.rise, wavelength_m)
        edge.first = parent.first
        edge.nu_1, edge.nu_2 = max(nu, parent.nu_1), max(min(nu, parent.nu_1), parent.nu_2)


@inlined
def _bend(edges: Records, number: int, run: float, rise: float, wavelength_m: float) -> float:
    """Return the Fresnel parameter of an edge between its parent and a point."""
    edge, parent = edges[number], edges[edges[number].parent]
    run_in, rise_in = edge.run - parent.run, edge.rise - parent.rise
    return fresnel_nu(run_in, rise_in, run - edge.run, rise - edge.rise, wavelength_m)


@inlined
def horizon_slopes(edges: Records, last: int, run: float, rise: float) -> tuple[float, float]:
    """Return the slopes from the direct ray up to the horizons of the antenna and of a point.

    `last` is the last edge on the point's string. Both are 0 if the path is free.
    """
    if not last:
        return 0.0, 0.0
    near, far, slope = edges[edges[last].first], edges[last], rise / run
    return near.rise / near.run - slope, (far.rise - slope * far.run) / max(run - far.run, 1e-3)


@inlined
def crossing_point(run: float, rise: float, slopes: tuple[float, float]) -> tuple[float, float]:
    """Return the run and rise of Bullington's edge, where two horizon rays cross."""
    share = crossing_share(slopes[0], slopes[1])
    return share * run, share * (rise + slopes[0] * run)


@inlined
def crossing_gain(
    run: float, rise: float, slopes: tuple[float, float], wavelength_m: float
) -> float:
    """Return the gain of a knife edge at the `crossing_point`."""
    edge_run, edge_rise = crossing_point(run, rise, slopes)
    nu = fresnel_nu(edge_run, edge_rise, run - edge_run, rise - edge_rise, wavelength_m)
    return knife_edge_gain(abs(nu))


@inlined
def diffraction_gain(
    edges: Records, before: int, run: float, rise: float, wavelength_m: float
) -> tuple[float, int]:
    """Return the share of free-space power that passes the edges up to `before`, and the last met.

    The loss is the greater of two estimates, since each is too low where the other holds: the
    three sharpest bends in a row (Epstein and Peterson, 1953) for edges far apart, and one edge
    where the two horizons cross (Bullington, 1947) for edges close together. A free path meets
    edge 0 last, and loses only to an edge inside its first Fresnel zone.
    """
    last = last_on_string(edges, before, run, rise, 0.0)
    if not last:
        nu = -math.inf
        while before:
            near = edges[before]
            legs = near.run, near.rise, run - near.run, rise - near.rise
            nu, before = max(nu, fresnel_nu(*legs, wavelength_m)), near.parent
        return knife_edge_gain(nu), last
    edge, nu = edges[last], _bend(edges, last, run, rise, wavelength_m)
    gain = knife_edge_gain(max(nu, edge.nu_1))
    if edge.parent:
        gain *= further_edge_gain(min(nu, edge.nu_1)) * further_edge_gain(edge.nu_2)
        slopes = horizon_slopes(edges, last, run, rise)
        gain = min(gain, crossing_gain(run, rise, slopes, wavelength_m))
    return gain, last
