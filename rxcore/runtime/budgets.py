"""The environment variables that set how much memory, disk and CPU the engine takes."""

from __future__ import annotations

import math
import os
from pathlib import Path

import platformdirs

from rxcore.runtime.errors import InputError


def cache_folder() -> Path:
    """Return `RXCORE_CACHE_DIR`, or the user's cache folder."""
    folder = os.environ.get("RXCORE_CACHE_DIR") or platformdirs.user_cache_dir("rxcore")
    return Path(folder).expanduser()


def disk_budget_bytes() -> float:
    """Return the size of the disk cache of results. Zero turns it off."""
    return 1e6 * _amount("RXCORE_CACHE_MB", 4000, "megabytes")


def memory_budget_bytes() -> float:
    """Return the size of the memory cache."""
    return 1e6 * _amount("RXCORE_MEMORY_MB", 1000, "megabytes")


def thread_budget() -> int:
    """Return how many threads compute at once: by default one for each usable core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(_amount("NUMBA_NUM_THREADS", cores or 1, "threads")))


def _amount(variable: str, default: float, unit: str) -> float:
    text = os.environ.get(variable) or default
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise InputError(f"{variable} is {text!r}. Set it to a number of {unit}.")
