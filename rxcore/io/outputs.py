"""Checking where results will go, before any work is done."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath

GEOTIFF = (".tif", ".tiff")
KMZ = (".kmz",)
LAYER = (".gpkg", ".geojson", ".csv")
MODEL = (".rxmodel",)
PAGE = (".html",)
PICTURE = (".png",)
TABLE = (".csv",)


def check_output(path: StrPath, suffixes: Collection[str], inputs: Iterable[StrPath] = ()) -> Path:
    """Return the absolute path, or refuse one that cannot be written or is an input."""
    target = Path(path).absolute()
    if target.exists() and any(Path(file).exists() and target.samefile(file) for file in inputs):
        raise InputError(f"{target.name} is also an input. Choose another name for the output.")
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file in it.")
    if target.suffix.lower() not in suffixes:
        raise InputError(f"{target.name}: the name must end in {' or '.join(suffixes)}.")
    if not target.parent.is_dir():
        raise InputError(f"{target.name}: there is no folder {target.parent}. Create it first.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"{target.name}: the folder {target.parent} is read-only. Choose another.")
    return target


def remove_sidecars(path: Path, *endings: str) -> None:
    """Remove what other programs kept beside a replaced file, since it describes the old one."""
    for ending in endings:
        path.with_name(path.name + ending).unlink(missing_ok=True)
