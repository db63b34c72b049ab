"""The `.rxmodel` file: a zip of NumPy arrays and one JSON manifest, with no pickle.

The manifest is a tree of JSON values. A node with a `$` key stands for an array, for geometries
as WKB, or for one of the plain data classes below, by its fields.
"""

from __future__ import annotations

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.geometry.readings import Readings
from rxcore.geometry.terrain import Terrain
from rxcore.radio.antenna import DEFAULT_BEAMWIDTH_DEG, Antenna
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.disk import Arrays
from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath, atomic_path
from rxcore.runtime.version import __version__

FORMAT = 1
MAX_UNPACKED_BYTES = 8e9
_CLASSES = {
    kind.__name__: kind
    for kind in (Antenna, Buildings, Environment, Grid, Readings, Terrain, Transmitter, Vegetation)
}
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, shapely.errors.ShapelyError, EOFError, LookupError, OSError,
    RuntimeError, TypeError, ValueError,
)  # fmt: skip


def write_model(path: Path, contents: Mapping[str, Any]) -> None:
    """Write a tree of JSON values, arrays and plain data classes."""
    arrays: Arrays = {}
    manifest = {"format": FORMAT, "rxcore": __version__, "contents": _encode(contents, arrays)}
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        text = np.frombuffer(json.dumps(manifest).encode(), dtype=np.uint8)
        np.savez_compressed(file, manifest=text, **arrays)  # type: ignore[arg-type]


def read_model(path: StrPath) -> dict[str, Any]:
    """Return what was written. The zip's checksums reveal damage."""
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
                return _decode(manifest["contents"], stored)
    except _DAMAGE as error:
        raise InputError(
            f"{file.name}: the file is damaged, or is not an rxcore model. "
            "Copy it again, or fit the model again."
        ) from error
    raise InputError(
        f"{file.name}: rxcore {manifest.get('rxcore')} saved this model in format "
        f"{manifest['format']}, and rxcore {__version__} reads up to format {FORMAT}. "
        "Upgrade rxcore."
    )


def _encode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.ndarray) and value.dtype == object:
        shapes = shapely.to_wkb(shapely.geometrycollections(value)) if len(value) else b""
        return {"$": "geometries", "wkb": _encode(np.frombuffer(shapes, np.uint8), arrays)}
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"$": "array", "name": name}
    if dataclasses.is_dataclass(value):
        fields = {
            f.name: _encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)
        }
        return {"$": type(value).__name__, "fields": fields}
    if isinstance(value, Mapping):
        return {"$": "dict", "items": {key: _encode(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(node: Any, arrays: Mapping[str, Any]) -> Any:
    if isinstance(node, list):
        return [_decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if node["$"] == "array":
        return arrays[node["name"]]
    if node["$"] == "geometries":
        shapes = _decode(node["wkb"], arrays).tobytes()
        return shapely.get_parts(shapely.from_wkb(shapes)) if shapes else np.empty(0, dtype=object)
    if node["$"] == "dict":
        return {key: _decode(item, arrays) for key, item in node["items"].items()}
    fields = {name: _decode(item, arrays) for name, item in node["fields"].items()}
    if fields.pop("has_pattern", True) is False:  # Format 1 tabulates generic antennas too.
        old, width_deg = fields["antenna"], fields["beamwidth_deg"] or DEFAULT_BEAMWIDTH_DEG
        is_sector = old.horizontal_loss_db.any()
        fields["antenna"] = Antenna(old.peak_dbi, beamwidth_deg=width_deg if is_sector else None)
    return _CLASSES[node["$"]](**fields)
