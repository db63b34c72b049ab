"""Compiling kernels with numba, and keeping the machine code in the disk cache."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numpy.typing import NDArray

from rxcore.runtime import events
from rxcore.runtime.disk import Store
from rxcore.runtime.fingerprints import fingerprint, source_fingerprint

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any  # One element of a structured array. Kernels read its fields as attributes.
Records = NDArray[Any]
Single = np.float32  # Constants of this type keep a kernel in single precision.

# Every fast-math flag of LLVM but those that assume away NaN and infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}
# Room for the kernels of some ten releases.
_machine_code = Store("compiled", lambda: 1e8)


class _KernelCache(caching.NullCache):
    """Replaces numba's own cache, which fails on a damaged file or a folder that it cannot write.

    That one also watches only the kernel's own file, and not the functions and constants that are
    compiled into the kernel from others.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        source = source_fingerprint(Path(inspect.getfile(function)))
        self._identity = function.__module__, function.__qualname__, source

    def _name(self, signature: Any, context: Any) -> str:
        config: Any = numba.config
        toolchain = sys.version, numba.__version__, np.__version__, config.BOUNDSCHECK
        processor = context.codegen().magic_tuple()
        return fingerprint(self._identity, str(signature), toolchain, processor)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        payload = _machine_code.read(self._name(sig, target_context))
        return payload and compiler.CompileResult._rebuild(
            target_context, *serialize.loads(payload)
        )

    def save_overload(self, sig: Any, cres: Any) -> None:
        name = self._name(sig, cres.target_context)
        if not _machine_code.write(name, serialize.dumps(cres._reduce())):
            _say_once_that_unwritable(_machine_code.folder)


@cache
def _say_once_that_unwritable(folder: Path) -> None:
    events.warn(
        f"{folder} cannot be written, so each run compiles its kernels again, which is slow. "
        "Free some space, or set RXCORE_CACHE_DIR to another folder."
    )


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    options.update(nogil=True, fastmath=_FAST_MATH, error_model="numpy", _nrt=False)
    return numba.njit(**options)(function)


def kernel(function: Function) -> Function:
    """Compile a function that fills arrays which its caller allocated.

    It runs without the GIL, and without reference counts, on which threads would contend.
    """
    dispatcher = _compile(function)
    dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return cast(Function, _compile(function, forceinline=True))


def record(floats: str, integers: str = "") -> np.dtype[Any]:
    """Return a structured type from the names of its fields."""
    fields = [(name, "f8") for name in floats.split()] + [(name, "i4") for name in integers.split()]
    return np.dtype(fields, align=True)


def joined(parts: Iterable[Records]) -> Records:
    """Concatenate records as bytes, which is several times faster than field by field."""
    first, *others = parts
    return np.concatenate([part.view(np.uint8) for part in (first, *others)]).view(first.dtype)
