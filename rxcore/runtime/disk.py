"""The disk cache: results and compiled kernels, in a folder that several processes may share."""

from __future__ import annotations

import contextlib
import io
import math
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rxcore.runtime.budgets import cache_folder, disk_budget_bytes
from rxcore.runtime.errors import RxcoreError
from rxcore.runtime.files import atomic_path
from rxcore.runtime.fingerprints import engine_fingerprint, fingerprint

Arrays = dict[str, NDArray[Any]]

# Listing a full folder takes a tenth of a second or more, so it is trimmed only once all processes
# together have written this share of its budget. They count in one file, a byte for each block.
_TRIM_EVERY = 0.05
_TALLY, _BLOCK_BYTES = "written", 4096


class Store:
    """Byte strings by name, in a subfolder of the cache. The least recently used go first.

    Entries are written atomically and carry checksums. A damaged entry, a read-only folder or a
    full disk costs time and nothing else.
    """

    def __init__(self, subfolder: str, budget_bytes: Callable[[], float]) -> None:
        self._subfolder, self.budget_bytes = subfolder, budget_bytes

    @property
    def folder(self) -> Path:
        return cache_folder() / self._subfolder

    def read(self, name: str) -> bytes | None:
        """Return an entry, or None if it is absent or damaged."""
        path, stored = self.folder / name, b""
        with contextlib.suppress(OSError):
            stored = path.read_bytes()
            os.utime(path)
        checksum, payload = stored[:4], stored[4:]
        return payload if payload and checksum == _crc(payload) else None

    def write(self, name: str, payload: bytes) -> bool:
        """Keep an entry, and say whether that succeeded."""
        folder, budget_bytes = self.folder, self.budget_bytes()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_path(folder / name) as scratch, scratch.open("wb") as file:
                file.writelines([_crc(payload), payload])
            with (folder / _TALLY).open("ab") as tally:
                tally.write(bytes(math.ceil(len(payload) / _BLOCK_BYTES)))
                written_bytes = tally.tell() * _BLOCK_BYTES
            if written_bytes > _TRIM_EVERY * budget_bytes:
                (folder / _TALLY).write_bytes(b"")
                _trim(folder, (1 - _TRIM_EVERY) * budget_bytes)
        except (OSError, RxcoreError):
            return False
        return True


_results = Store("arrays", disk_budget_bytes)


def cached(key: str, compute: Callable[[], Arrays]) -> Arrays:
    """Return the arrays under `key`, computing and storing them if they are not there."""
    arrays = load(key)
    if arrays is None:
        arrays = compute()
        store(key, arrays)
    return arrays


def load(key: str) -> Arrays | None:
    """Return the arrays that this engine stored under `key`, or None."""
    payload = _results.read(_name(key)) if disk_budget_bytes() else None
    return None if payload is None else dict(np.load(io.BytesIO(payload)))


def store(key: str, arrays: Arrays) -> None:
    """Keep the arrays under `key`, unless the cache is turned off."""
    if disk_budget_bytes():
        payload = io.BytesIO()
        np.savez(payload, **arrays)  # type: ignore[arg-type]
        _results.write(_name(key), payload.getvalue())


def _name(key: str) -> str:
    return fingerprint(engine_fingerprint(), key)


def _crc(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4, "big")


def _trim(folder: Path, keep_bytes: float) -> None:
    entries = []
    with os.scandir(folder) as listing:
        for entry in listing:
            with contextlib.suppress(FileNotFoundError):  # Another process is trimming too.
                entries.append((entry.stat().st_mtime, entry.stat().st_size, entry.name))
    total_bytes = 0
    for _, size_bytes, name in sorted(entries, reverse=True):
        total_bytes += size_bytes
        if total_bytes > keep_bytes:
            with contextlib.suppress(OSError):  # It is gone, or Windows has it open.
                (folder / name).unlink()
