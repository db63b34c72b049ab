"""Delimited text and workbooks, with detection of the delimiter and the header row."""

from __future__ import annotations

import csv
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rxcore.io.aliases import ALIASES, UNIT_WORDS, match, words_of
from rxcore.io.columns import Table, same_name
from rxcore.io.sources import (
    SPLIT,
    named_layer,
    read_text,
    reading,
)
from rxcore.io.values import parse_number
from rxcore.runtime import limits
from rxcore.runtime.errors import InputError
from rxcore.runtime.quiet import ignoring

_TOTAL = re.compile(r"(grand |sub)?(totals?|sum|summe|gesamt|average|mean):?", re.IGNORECASE)
_DELIMITERS = ",;\t| "
_HEAD_LINES = 100  # Rows tried as the header. Titles and comments above it are far shorter.


def _is_wanted(name: str, named: list[str]) -> bool:
    """Tell whether to load a column. Most of a log's hundreds are about neighbour cells."""
    if any(same_name(name, each) for each in named):
        return True
    # Rows of numbers are tried as the header too, and would each be matched against every alias.
    known = any(map(str.isalpha, name)) and any(match(name, role) for role in ALIASES)
    return known and (bool(named) or "neighbor" not in words_of(name))


def _header_score(rows: Sequence[Sequence[str]], place: int, named: list[str]) -> tuple[int, ...]:
    """Rank a row as the header: by known names, numbers below it, its place and its width."""
    below = itertools.chain(*rows[place + 1 : place + 4])
    has_numbers = any(pd.notna(parse_number(cell)[0]) for cell in below)
    cells = [cell for cell in rows[place] if cell.strip()]
    return sum(_is_wanted(cell, named) for cell in set(cells)), has_numbers, -place, len(cells)


def _trimmed(table: Table) -> Table:
    """Move a row of units under the header into the names, and drop a row of totals."""
    if not len(table):
        return table
    first = table.frame.iloc[0].dropna().astype(str)
    if any(map(words_of, first)) and all(words_of(cell) <= UNIT_WORDS for cell in first):
        table.header = [f"{name} {first.get(i, '')}".strip() for i, name in enumerate(table.header)]
        table.frame = table.frame.iloc[1:]
    if len(table) > 1 and _TOTAL.fullmatch(str(table.frame.iloc[-1].dropna().iloc[0]).strip()):
        table.frame = table.frame.iloc[:-1]
    return table


def read_sheets(path: Path, named: list[str], layer: str | None) -> Iterator[Table]:
    """Yield each sheet of a workbook. `named` holds the columns that the user asked for."""
    damage = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, SyntaxError)
    # openpyxl reports styles that it does not know.
    with reading(path, "an Excel workbook", *damage), ignoring():
        with zipfile.ZipFile(path) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
        limits.check_size(str(path), size, limits.MAX_TEXT_BYTES, "bytes unpacked", SPLIT)
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, keep_default_na=False, na_values=[""]
        )
    for name in named_layer(path, list(sheets), layer):
        if rows := sheets[name].head(_HEAD_LINES).fillna("").astype(str).to_numpy().tolist():
            place = max(range(len(rows)), key=lambda place: _header_score(rows, place, named))
            frame = sheets[name].iloc[place + 1 :].dropna(how="all")
            label = f"{path} ({name})" if len(sheets) > 1 else str(path)
            yield _trimmed(Table(label, rows[place], frame.set_axis(frame.index + 1), layer=name))


def read_delimited(path: Path, named: list[str], limit: int) -> Table:
    """Read text of at most `limit` rows, keeping the columns that are known or `named`."""
    text = read_text(path).replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if (lines := text.count("\n")) > limit + _HEAD_LINES:
        limits.check_size(str(path), lines, limit, "rows", SPLIT)
    if not text.strip():
        raise InputError(f"{path}: it is empty.")
    if text.count("\0", 0, 200) > 1:
        raise InputError(f"{path}: it is not a table that can be read. Save it as CSV or .xlsx.")
    text = text.replace("\0", "")  # A logger that loses power leaves these behind.
    with reading(path, "a table", csv.Error, pd.errors.ParserError):
        delimiter, header, header_lines = _header(text[:1_000_000], named)
        *_, body = text.split("\n", header_lines) if text.count("\n") >= header_lines else [""]
        # Two spare columns catch rows whose fields have shifted. Those cannot be trusted.
        spare = [len(header), len(header) + 1]
        wanted = [place for place, name in enumerate(header) if _is_wanted(name, named)]
        frame = pd.read_csv(
            io.BytesIO(f"{delimiter.join(['_'] * (len(header) + 2))}\n{body}".encode()),
            sep=delimiter,
            header=0,
            names=range(len(header) + 2),
            usecols=sorted({0, *wanted, *spare}),
            index_col=False,
            dtype=object,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
        )
        last_row: list[str] = next(_rows([body[body.rfind("\n") + 1 :]], delimiter), [])
    frame.index += header_lines + 1
    malformed = frame[spare].notna().any(axis=1)
    # A logger that was cut off leaves a last line whose last number may have lost digits.
    if len(last_row) - 1 in wanted and 1 < len(last_row) < len(header) and last_row[-1]:
        malformed.iloc[-1] |= _is_short(last_row, body, delimiter)
    rows = frame.loc[~malformed].drop(columns=spare).dropna(how="all")
    table = Table(str(path), header, rows, malformed_rows=frame.index[malformed].tolist())
    return _trimmed(table)


def _is_short(last_row: list[str], body: str, delimiter: str) -> bool:
    """Tell whether the last row has fewer fields than every row just before it."""
    earlier = [len(row) for row in _rows(body[-20_000:].split("\n")[1:-1], delimiter) if row]
    return len(last_row) < min(earlier, default=0)


def _rows(lines: Any, delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _header(head: str, named: list[str]) -> tuple[str, list[str], int]:
    """Return the delimiter, the column names, and the line on which they end."""
    lines = [f"{line[:50_000]}\n" for line in head.split("\n")[:_HEAD_LINES]]
    options = []
    for delimiter in _DELIMITERS:
        reader = _rows(lines, delimiter)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        for place, row in enumerate(rows):
            # Names hold spaces too, so spaces separate only where nothing else does.
            if delimiter != " " or not set("".join(row)) & set(_DELIMITERS[:-1]):
                below = next((len(other) for other in rows[place + 1 :] if len(other) > 1), 0)
                fits = len(row) > 1 and (delimiter != " " or below == len(row))
                score = _header_score(rows, place, named)
                options.append(((fits, *score), delimiter, row, ends[place]))
    _, delimiter, row, end = max(options, key=lambda option: option[0])
    return delimiter, [name.strip() for name in row], end
