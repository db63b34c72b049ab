"""A table of one path's profile: distance_km and ground_m, with clutter_m and zone if known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.io.columns import Column, Table, listed, same_name
from rxcore.io.rasters import HIGHEST_GROUND_M, LOWEST_GROUND_M
from rxcore.io.sources import Source
from rxcore.io.tables import read_table

_MOST_POINTS = 1_000_000
_RANGES = {
    "distance_km": (0.0, 20_000.0),
    "ground_m": (LOWEST_GROUND_M, HIGHEST_GROUND_M),
    "clutter_m": (0.0, 1000.0),
}
_COLUMNS = *_RANGES, "zone"
_SHORTEST_STEP_KM = 1e-5


class PathProfile(NamedTuple):
    """Points from the transmitter on. `zone` counts in the names that the reader was given."""

    distance_m: Floats
    ground_m: Floats
    clutter_m: Floats
    zone: Integers


def read_profile(source: Source, zones: Sequence[str]) -> PathProfile:
    """Read and check a profile. An empty cell is no clutter, or the first of the `zones`."""
    return read_table(
        source,
        lambda table: _parse(table, zones),
        what="profile",
        limit=_MOST_POINTS,
        fields={name: name for name in _COLUMNS},
        option=lambda role: "",
    )


def _parse(table: Table, zones: Sequence[str]) -> PathProfile:
    found = {
        name: each for name in _COLUMNS for each in table.columns if same_name(each.name, name)
    }
    for name in ("distance_km", "ground_m"):
        if name not in found:
            raise table.error(f"no column {name} among {listed(table.header)}. Rename or add it.")
    if len(table) < 2:
        raise table.error("it has fewer than two points. Give one for each end, and those between.")
    distance_km = _numbers(table, found["distance_km"], "distance_km")
    _require(table, found["distance_km"], distance_km[:1] == 0, "The transmitter must be at 0.")
    rises = np.r_[True, np.diff(distance_km) >= _SHORTEST_STEP_KM]
    _require(table, found["distance_km"], rises, "Each point must lie 1 cm or more past the last.")
    clutter_m: Floats = np.zeros(len(table))
    zone = np.zeros(len(table), int)
    if "clutter_m" in found:
        clutter_m = _numbers(table, found["clutter_m"], "clutter_m", blank=0.0)
    if "zone" in found:
        numbers = {name: number for number, name in enumerate(zones)}
        names = found["zone"].cells.astype(str).str.strip().str.lower()
        zone = np.where(found["zone"].filled, [numbers.get(name, -1) for name in names], 0)
        _require(table, found["zone"], zone >= 0, f"It must be one of {', '.join(zones)}.")
    ground_m = _numbers(table, found["ground_m"], "ground_m")
    return PathProfile(1000 * distance_km, ground_m, clutter_m, zone)


def _numbers(table: Table, column: Column, name: str, blank: float = np.nan) -> Floats:
    values, (low, high) = np.where(column.filled, column.numbers({}), blank), _RANGES[name]
    is_valid = (values >= low) & (values <= high)
    _require(table, column, is_valid, f"It must be a number from {low:g} to {high:g}.")
    return values


def _require(table: Table, column: Column, is_valid: Any, remedy: str) -> None:
    if not is_valid.all():
        row = np.argmin(is_valid)
        cell = column.cells.iloc[row] if column.filled[row] else "empty"
        raise table.error(f"{column.name} is {cell} in row {table.frame.index[row]}. {remedy}")
