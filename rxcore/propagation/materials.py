"""Electrical properties of walls and ground."""

from __future__ import annotations

from typing import NamedTuple

from rxcore.runtime.errors import InputError


class Material(NamedTuple):
    """Permittivity is a f^b and conductivity c f^d S/m, with f in GHz (ITU-R P.2040-3)."""

    a: float
    b: float
    c: float
    d: float


MATERIALS = {
    # The concrete and the asphalt of Iwasaki et al. (2020).
    "default_wall": Material(6.0, 0, 0.02, 0),
    "asphalt": Material(10.0, 0, 0.01, 0),
    # ITU-R P.2040-3, table 3.
    "concrete": Material(5.24, 0, 0.0462, 0.7822),
    "brick": Material(3.91, 0, 0.0238, 0.16),
    "plasterboard": Material(2.73, 0, 0.0085, 0.9395),
    "wood": Material(1.99, 0, 0.0047, 1.0718),
    "glass": Material(6.31, 0, 0.0036, 1.3394),
    "chipboard": Material(2.58, 0, 0.0217, 0.78),
    "plywood": Material(2.71, 0, 0.33, 0),
    "marble": Material(7.074, 0, 0.0055, 0.9262),
    "metal": Material(1.0, 0, 1e7, 0),
    "very_dry_ground": Material(3.0, 0, 0.00015, 2.52),
    "medium_dry_ground": Material(15.0, -0.1, 0.035, 1.63),
    "wet_ground": Material(30.0, -0.4, 0.15, 1.30),
}


def check_material(name: str) -> None:
    """Refuse a name that is not in the table."""
    if name not in MATERIALS:
        raise InputError(f"There is no material {name!r}. Choose from: {', '.join(MATERIALS)}.")


def permittivity(name: str, frequency_mhz: float) -> complex:
    """Return the complex relative permittivity, eps - j sigma / (2 pi f eps_0).

    With f in GHz, the imaginary part is -17.98 sigma / f.
    """
    check_material(name)
    a, b, c, d = MATERIALS[name]
    ghz = frequency_mhz / 1000
    return complex(a * ghz**b, -17.98 * c * ghz**d / ghz)
