"""Absorption by the gases of the air."""

from __future__ import annotations

# The water vapour of the reference atmosphere at sea level (ITU-R P.835), in g/m^3.
_VAPOUR = 7.5


def air_db_per_m(frequency_mhz: float) -> float:
    """Return the specific attenuation by oxygen and water vapour at sea level and 15 degrees C.

    These are the approximations of CCIR Report 719, which became ITU-R P.676, for below 57 GHz.
    """
    f = frequency_mhz / 1000
    oxygen = 1e-3 * (7.19e-3 + 6.09 / (f**2 + 0.227) + 4.81 / ((f - 57) ** 2 + 1.5))
    lines = 3.6 / ((f - 22.2) ** 2 + 8.5) + 10.6 / ((f - 183.3) ** 2 + 9)
    lines += 8.9 / ((f - 325.4) ** 2 + 26.3)
    water = 1e-4 * _VAPOUR * (0.05 + 0.0021 * _VAPOUR + lines)
    return (oxygen + water) * f**2 / 1000
