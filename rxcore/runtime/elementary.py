"""Logarithms and powers for kernels in double precision, by way of the C library's two fastest.

Its own log10, cbrt and pow take two to three times as long.
"""

from __future__ import annotations

import math

from rxcore.runtime.kernels import inlined

_LN_10 = math.log(10)


@inlined
def log10(x: float) -> float:
    return math.log(x) / _LN_10


@inlined
def exp10(x: float) -> float:
    return math.exp(x * _LN_10)


@inlined
def cube_root(x: float) -> float:
    return math.exp(math.log(x) / 3)
