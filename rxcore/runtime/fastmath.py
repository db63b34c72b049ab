"""Single-precision functions for kernels, as polynomials that the compiler can vectorise.

The C library's versions take 5 to 20 times as long in a loop over cells.
"""

from __future__ import annotations

import math

import numpy as np

from rxcore.runtime.kernels import Single, inlined

_ZERO, _ONE, _TWO, _TINY = Single(0), Single(1), Single(2), Single(1e-30)
_QUARTER_DEG, _HALF_DEG, _CIRCLE_DEG = Single(90), Single(180), Single(360)
_LOG2_E, _LEAST_EXPONENT = Single(math.log2(math.e)), Single(-60)
_NEPERS_PER_DB, _DB_PER_DOUBLING = Single(math.log(10) / 10), Single(10 * math.log10(2))
_ROOT_HALF_BITS = int(Single(math.sqrt(0.5)).view(np.int32))

# Coefficients from the highest power down. All but the last are Taylor series.
_EXP2 = tuple(Single(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))
_ATANH_DB = tuple(Single(20 / math.log(10) / n) for n in (7, 5, 3, 1))
_SIN_DEG = tuple(
    Single((-1) ** (n // 2) * math.radians(90) ** n / math.factorial(n)) for n in range(11, 0, -2)
)
_ATAN_DEG = tuple(
    np.polynomial.Chebyshev.interpolate(lambda t: np.degrees(np.arctan(t**0.5)) / t**0.5, 7, [0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
    .astype(Single)
)


@inlined
def _polynomial(coefficients: tuple[Single, ...], x: Single) -> Single:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


@inlined
def single_exp(x: Single) -> Single:
    """Return e to the x, for x up to 80, with a relative error under 1e-6.

    It stops at 1e-18, far from the subnormal numbers that are slow to multiply.
    """
    exponent = max(x * _LOG2_E, _LEAST_EXPONENT)
    whole = np.rint(exponent)
    power_of_two = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return _polynomial(_EXP2, exponent - whole) * power_of_two


@inlined
def from_db(level_db: Single) -> Single:
    """Return a power ratio, for levels from -180 to 340 dB."""
    return single_exp(level_db * _NEPERS_PER_DB)


@inlined
def to_db(ratio: Single) -> Single:
    """Return 10 log10 of a positive ratio, as ln m = 2 atanh((m - 1) / (m + 1)) of its mantissa."""
    bits = Single(ratio).view(np.int32)
    exponent = np.int32((bits - _ROOT_HALF_BITS) >> 23)
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    x = (mantissa - _ONE) / (mantissa + _ONE)
    return Single(exponent) * _DB_PER_DOUBLING + x * _polynomial(_ATANH_DB, x * x)


@inlined
def wrapped_deg(angle_deg: Single) -> Single:
    """Return the same angle between -180 and 180 degrees."""
    return angle_deg - _CIRCLE_DEG * np.rint(angle_deg / _CIRCLE_DEG)


@inlined
def sin_cos(angle_deg: Single) -> tuple[Single, Single]:
    """Return the sine and the cosine of an angle in degrees, to 1e-6."""
    turned = wrapped_deg(angle_deg) / _QUARTER_DEG
    x, complement = max(min(turned, _TWO - turned), -_TWO - turned), _ONE - abs(turned)
    return (
        x * _polynomial(_SIN_DEG, x * x),
        complement * _polynomial(_SIN_DEG, complement * complement),
    )


@inlined
def atan2_deg(y: Single, x: Single) -> Single:
    """Return atan2(y, x) in degrees, to 1e-4."""
    ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), _TINY)
    angle_deg = ratio * _polynomial(_ATAN_DEG, ratio * ratio)
    angle_deg = _QUARTER_DEG - angle_deg if abs(y) > abs(x) else angle_deg
    angle_deg = _HALF_DEG - angle_deg if x < _ZERO else angle_deg
    return -angle_deg if y < _ZERO else angle_deg


@inlined
def asin_deg(sine: Single) -> Single:
    """Return the arc sine in degrees. A sine beyond 1 counts as 1."""
    return atan2_deg(sine, np.sqrt(max(_ONE - sine * sine, _ZERO)))
