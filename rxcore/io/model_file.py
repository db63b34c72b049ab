"""The `.rxmodel` container: a zip of NumPy arrays and one JSON manifest, with no pickle."""

from __future__ import annotations

import json
import zipfile
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rxcore.io.model_format_1 import to_format_2
from rxcore.io.model_schema import SavedModel, from_manifest, to_manifest
from rxcore.runtime.disk import Arrays
from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath, atomic_path
from rxcore.runtime.version import __version__

FORMAT = 2
# Each turns the manifest of its format into that of the next.
_MIGRATIONS = {1: to_format_2}
# Several times the largest model within `limits`. A zip that claims more is damaged.
MAX_UNPACKED_BYTES = 8e9
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, shapely.errors.ShapelyError, EOFError, LookupError, OSError,
    AttributeError, RuntimeError, TypeError, ValueError,
)  # fmt: skip


def write_model(path: Path, model: SavedModel) -> None:
    """Write a model in the current format."""
    arrays: Arrays = {}
    names: dict[int, str] = {}

    def store(array: Any) -> str | None:
        if array is None:
            return None
        name = names.setdefault(id(array), f"array_{len(names)}")  # Antennas share their cuts.
        arrays[name] = array
        return name

    manifest = {"format": FORMAT, "rxcore": __version__, **to_manifest(model, store)}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        text = np.frombuffer(json.dumps(manifest, default=_plain).encode(), dtype=np.uint8)
        np.savez_compressed(file, manifest=text, **arrays)  # type: ignore[arg-type]


def read_model(path: StrPath) -> SavedModel:
    """Read a model of any format up to the current one. The zip's checksums reveal damage."""
    file = Path(path)
    if not file.is_file():
        raise InputError(f"{path}: there is no such file. Check the name.")
    try:
        with file.open("rb") as stream, np.lib.npyio.NpzFile(stream) as stored:
            archive: Any = stored.zip
            unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
            if unpacked_bytes > MAX_UNPACKED_BYTES or archive.testzip():
                raise zipfile.BadZipFile
            manifest = json.loads(stored["manifest"].tobytes())
            if manifest["format"] <= FORMAT:
                for older in range(manifest["format"], FORMAT):
                    manifest = _MIGRATIONS[older](manifest)
                load = cache(lambda name: None if name is None else stored[name])
                return from_manifest(manifest, load, file.name)
    except _DAMAGE as error:
        raise damage_error(file) from error
    raise InputError(
        f"{file.name}: rxcore {manifest.get('rxcore')} saved this model in format "
        f"{manifest['format']}, and rxcore {__version__} reads up to format {FORMAT}. "
        "Upgrade rxcore."
    )


def damage_error(path: StrPath) -> InputError:
    """Return the error for a file that is unreadable, or whose parts do not agree."""
    return InputError(
        f"{Path(path).name}: the file is damaged, or is not an rxcore model. "
        "Copy it again, or fit the model again."
    )


def _plain(value: Any) -> Any:
    """Return the NumPy numbers that a caller gave as settings in types that JSON has."""
    return value.tolist()
