"""Reflection and diffraction coefficients."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from rxcore.geometry.grid import Floats
from rxcore.runtime.kernels import inlined, kernel

TE, TM = 0, 1  # The electric field lies along the surface, or in the plane of incidence.
_STEPS = 256
# Below this Fresnel parameter an edge costs nothing (ITU-R P.526).
CLEAR_NU = -0.78


def fresnel_table(permittivity: complex) -> Floats:
    """Return a half-space's amplitude coefficients, shape (TE and TM, cosine of incidence).

    R = (c - q) / (c + q) for TE and (e c - q) / (e c + q) for TM, with the cosine c, the relative
    permittivity e and q = sqrt(e - 1 + c^2): Fresnel's equations, as in ITU-R P.2040.

    Powers are summed, so a coefficient is kept as its magnitude with the sign of its real part.
    """
    cosine = np.linspace(0, 1, _STEPS + 1)
    root = np.sqrt(permittivity - 1 + cosine**2)
    facing = np.stack([cosine + 0j, permittivity * cosine])
    coefficient = (facing - root) / (facing + root)
    return np.copysign(abs(coefficient), coefficient.real)


@inlined
def reflection(table: Floats, polarisation: int, cosine: float) -> float:
    """Look up an amplitude coefficient in a `fresnel_table`."""
    position = min(abs(cosine), 0.999999) * _STEPS
    low = int(position)
    below, above = table[polarisation, low], table[polarisation, low + 1]
    return below + (above - below) * (position - low)


@inlined
def knife_edge_gain(nu: float) -> float:
    """Return the power behind a knife edge as a share of free space.

    Its loss is J = 6.9 + 20 log10(sqrt((nu - 0.1)^2 + 1) + nu - 0.1) dB (ITU-R P.526, equation 31).
    """
    if nu <= CLEAR_NU:
        return 1.0
    return 10**-0.69 / (math.sqrt((nu - 0.1) ** 2 + 1) + nu - 0.1) ** 2


@inlined
def further_edge_gain(nu: float) -> float:
    """Return the gain of a path's second or third edge, 1 / (1 + 2 pi^2 nu^2).

    That is the knife edge's asymptote in deep shadow. It is 1 at grazing, so that a map has no step
    where an edge joins the path.
    """
    return 1 / (1 + 2 * math.pi**2 * nu**2)


@inlined
def fresnel_nu(
    run_in: float, rise_in: float, run_out: float, rise_out: float, wavelength_m: float
) -> float:
    """Return nu = 2 sqrt(excess length / wavelength) of two legs: negative if the edge is clear."""
    # The excess is a small difference of long lengths, which single precision would lose.
    run_in, rise_in = np.float64(run_in), np.float64(rise_in)
    run_out, rise_out = np.float64(run_out), np.float64(rise_out)
    legs = math.sqrt(run_in**2 + rise_in**2) + math.sqrt(run_out**2 + rise_out**2)
    excess_m = legs - math.sqrt((run_in + run_out) ** 2 + (rise_in + rise_out) ** 2)
    nu = 2 * math.sqrt(max(excess_m, 0.0) / wavelength_m)
    return nu if rise_in * run_out > rise_out * run_in else -nu


def _transition_table() -> np.ndarray:
    """Tabulate the UTD transition function F(x) / sqrt(x) (1 + sqrt(x)), smooth from 0 to 1."""
    share = np.linspace(0, 1 - 1e-4, _STEPS + 1)
    root = share / (1 - share)
    return 2j * np.exp(1j * root**2) * special.modfresnelm(root)[0] * (1 + root)


_TRANSITION = _transition_table()


@inlined
def _wedge_term(angle: float, n: float, root_2kl: float) -> complex:
    """Return cot(angle / 2n) F(kL a), which stays finite on the shadow boundary."""
    offset = angle - 2 * math.pi * n * round(angle / (2 * math.pi * n))
    offset = math.copysign(max(abs(offset), 1e-7), offset)
    root = root_2kl * abs(math.sin(offset / 2))
    share = root / (1 + root)
    return _TRANSITION[int(share * _STEPS + 0.5)] * (share / math.tan(offset / (2 * n)))


@kernel
def wedge_gain_m(
    incoming: float,
    outgoing: float,
    n: float,
    reduced_m: float,
    wavelength_m: float,
    table: Floats,
    polarisation: int,
) -> float:
    """Return |D|^2 of a lossy wedge at right angles to the ray (UTD, as in ITU-R P.526).

    D is the sum of four terms cot F over 2 n sqrt(2 pi k) (Kouyoumjian and Pathak, 1974). The two
    terms of the faces' reflections are weighted by their Fresnel coefficients (Luebbers, 1984).

    The open angle of the wedge is n pi. Both directions point away from the edge, in radians from
    one face. `reduced_m` is s s' / (s + s') of the legs.
    """
    wavenumber = 2 * math.pi / wavelength_m
    root_2kl = math.sqrt(2 * wavenumber * reduced_m)
    near = reflection(table, polarisation, math.sin(min(incoming, outgoing)))
    far = reflection(table, polarisation, math.sin(n * math.pi - max(incoming, outgoing)))
    total = (
        _wedge_term(math.pi + (outgoing - incoming), n, root_2kl)
        + _wedge_term(math.pi - (outgoing - incoming), n, root_2kl)
        + near * _wedge_term(math.pi - (outgoing + incoming), n, root_2kl)
        + far * _wedge_term(math.pi + (outgoing + incoming), n, root_2kl)
    )
    return (total.real**2 + total.imag**2) / (8 * math.pi * wavenumber * n**2)
