"""Hashes of values and of source code, which are the keys of every cache."""

from __future__ import annotations

import dataclasses
import hashlib
import re
import time
import uuid
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from rxcore.runtime.version import IMPORTED_AT

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from (rxcore[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def fingerprint(*parts: object) -> str:
    """Return a hash of arrays, dataclasses, containers and plain values.

    An object with a `fingerprint` attribute is represented by that attribute.
    """
    digest = hashlib.sha256()
    for part in parts:
        if hasattr(part, "fingerprint"):
            digest.update(part.fingerprint.encode())
        elif isinstance(part, np.ndarray) and part.dtype != object:
            digest.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        elif dataclasses.is_dataclass(part):
            values = [getattr(part, field.name) for field in dataclasses.fields(part)]
            digest.update(fingerprint(*values).encode())
        elif isinstance(part, dict):
            digest.update(fingerprint(*sorted(part.items())).encode())
        elif isinstance(part, tuple | list | np.ndarray):
            digest.update(fingerprint(*part).encode())
        else:
            digest.update(repr(part.item() if isinstance(part, np.generic) else part).encode())
        digest.update(b"\0")
    return digest.hexdigest()[:32]


@cache
def engine_fingerprint() -> str:
    """Return a hash of the engine's source and weights, so that an upgrade reuses no result."""
    return _hash_files(
        path for suffix in ("py", "json", "safetensors") for path in _PACKAGE.rglob(f"*.{suffix}")
    )


def source_fingerprint(file: Path) -> str:
    """Return a hash of a source file, and of each engine module that it imports, at any depth."""
    found, pending = {file}, [file]
    while pending:
        new = _imports(pending.pop()) - found
        found |= new
        pending += new
    return _hash_files(found)


@cache
def _imports(file: Path) -> set[Path]:
    """Return the files behind a module's top-level `from rxcore... import` statements."""
    stems = []
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        stem = _PACKAGE.parent.joinpath(*module.split("."))
        inside = ["__init__", *re.findall(r"\w+", names)]
        stems += [stem / name for name in inside] if stem.is_dir() else [stem]
    return {path for stem in stems if (path := stem.with_suffix(".py")).is_file()}


def _hash_files(files: Iterable[Path]) -> str:
    return fingerprint(*sorted(map(_hash_file, files)))


@cache
def _hash_file(file: Path) -> str:
    """Line ends are ignored, since a checkout on Windows may have converted them.

    A file that was replaced under the running process may not be the code that runs. It gets a
    random hash, so that this process shares no results with any other.
    """
    if IMPORTED_AT < file.stat().st_ctime <= time.time():
        return uuid.uuid4().hex
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
