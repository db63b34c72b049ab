"""Opening the user's files, with errors that name them."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import charset_normalizer
import pandas as pd
import pyogrio

from rxcore.io.columns import listed, same_name
from rxcore.runtime import limits
from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath
from rxcore.runtime.quiet import ignoring

Source: TypeAlias = StrPath | pd.DataFrame

GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)
# The first that decodes the whole file is taken. Judging by the text instead turns good UTF-8
# into another script, since a table of numbers holds too few words to judge by.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
SPLIT = "Split the file, or clip it to the area."


def name_of(source: Source, what: str) -> str:
    """Return what messages call a source. A table that was read from a file keeps its name."""
    if isinstance(source, pd.DataFrame):
        return source.attrs.get("source", f"The {what}")
    return str(source)


def existing(source: StrPath) -> Path:
    """Return the path of a local file."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a file name or a table, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110  Path.exists raises for a name that is too long.
        raise InputError(f"{path}: there is no such file. Check the name and the folder.")
    return path


@contextmanager
def reading(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's failure to read a file into an error for the user."""
    failures: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except failures as error:
        cause = str(getattr(error, "strerror", None) or error).split(";")[0].strip().rstrip(".")
        raise InputError(f"{path}: it cannot be read as {kind} ({cause}).") from error


def read_text(path: Path) -> str:
    """Return the text of a file, which may be gzipped."""
    limit = limits.MAX_TEXT_BYTES
    with reading(path, "text", EOFError, zlib.error):
        limits.check_size(str(path), path.stat().st_size, limit, "bytes", SPLIT)
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as file:
                size = file.seek(limit + 1)
            limits.check_size(str(path), size, limit, "bytes or more unpacked", SPLIT)
            data = gzip.decompress(path.read_bytes())
        else:
            data = path.read_bytes()
    return str(
        charset_normalizer.from_bytes(
            data,
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            cp_isolation=_ENCODINGS,
            preemptive_behaviour=False,
        ).best()
    )


def read_features(path: Path, layer: str, limit: int, **options: Any) -> pd.DataFrame:
    """Return one layer of a file that GDAL reads."""
    # GDAL reports each harmless thing that it converts.
    with reading(path, "a vector layer", *GDAL_ERRORS), ignoring():
        count = pyogrio.read_info(path, layer=layer)["features"]
        limits.check_size(str(path), count, limit, "features", SPLIT)
        return pyogrio.read_dataframe(path, layer=layer, on_invalid="fix", **options)


def named_layer(path: Path, layers: Sequence[str], layer: str | None) -> Sequence[str]:
    """Return the layer or sheet that the user named, or else all of them."""
    found = [name for name in layers if layer is None or same_name(name, layer)]
    if layer is not None and not found:
        raise InputError(f"{path}: there is no layer or sheet {layer!r} among {listed(layers)}.")
    return found
