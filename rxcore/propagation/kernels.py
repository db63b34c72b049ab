"""How kernels are compiled, and how they are run on all cores."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Item = TypeVar("Item")
Result = TypeVar("Result")
Record = Any  # One element of a structured array. Kernels read its fields as attributes.
Records = NDArray[Any]
Single = np.float32  # Constants of this type keep a kernel in single precision.

_CONFIG: Any = numba.config
# Numba notices a change only in a kernel's own file, not in the kernels that it calls nor in
# NUMBA_BOUNDSCHECK, so the compiled code lives in a folder named after all of those.
_SOURCE = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_SOURCE += b"checked" if _CONFIG.BOUNDSCHECK else b""
_FOLDER = (
    platformdirs.user_cache_path("rxcore") / "kernels" / hashlib.sha256(_SOURCE).hexdigest()[:12]
)
# Every fast-math liberty but those that assume away NaN and infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
_LOG2_E, _LEAST_TWOS = Single(math.log2(math.e)), Single(-60)
_EXP2_SERIES = tuple(Single(math.log(2) ** n / math.factorial(n)) for n in range(6, -1, -1))


def _compile(function: Function, **options: Any) -> Function:
    users_folder, _CONFIG.CACHE_DIR = _CONFIG.CACHE_DIR, str(_FOLDER)
    try:
        options.update(nogil=True, fastmath=_FAST_MATH, error_model="numpy", _nrt=False)
        return cast(Function, numba.njit(**options)(function))
    finally:
        _CONFIG.CACHE_DIR = users_folder


def kernel(function: Function) -> Function:
    """Compile a function that fills arrays which its caller allocated.

    It runs without the GIL, and without reference counts, on which threads would contend.
    """
    return _compile(function, cache=True)


def inlined(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return _compile(function, forceinline=True)


@inlined
def single_exp(x: Single) -> Single:
    """Return e to the x, for x up to 80, in a form that lets the compiler vectorise its loop.

    It is good to 1e-6. It stops at 1e-18, far from the subnormal numbers that are slow to multiply.
    """
    twos = max(x * _LOG2_E, _LEAST_TWOS)
    whole = np.rint(twos)
    fraction, power = twos - whole, _EXP2_SERIES[0]
    for coefficient in _EXP2_SERIES[1:]:
        power = power * fraction + coefficient
    return power * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


def record(floats: str, integers: str = "") -> np.dtype[Any]:
    """Return a structured type from the names of its fields."""
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields, align=True)


def joined(parts: Iterable[Records]) -> Records:
    """Concatenate records as bytes, which is several times faster than field by field."""
    first, *others = parts
    return np.concatenate([part.view(np.uint8) for part in (first, *others)]).view(first.dtype)


def on_all_cores(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Run kernels in as many threads as `NUMBA_NUM_THREADS` allows, keeping their order."""
    with ThreadPoolExecutor(_CONFIG.NUMBA_NUM_THREADS) as pool:
        return list(pool.map(job, items))


def side_by_side(*jobs: Callable[[], Any]) -> list[Any]:
    """Run unlike jobs at once, and return their results."""
    return on_all_cores(lambda job: job(), jobs)
