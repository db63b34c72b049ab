"""Measurement logs, from any tool, as one table of readings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from rxcore.geometry.grid import Floats
from rxcore.io.aliases import generation, technology_of
from rxcore.io.columns import Column, Table, counted, listed
from rxcore.io.identifiers import DEVICE_CODES, IDENTIFIERS, anonymous, cells_of_log
from rxcore.io.positions import read_positions
from rxcore.io.sources import Source, name_of
from rxcore.io.tables import read_table
from rxcore.io.values import DECIBELS, METRES, Labels, mapped
from rxcore.radio.link_budget import UNSTATED
from rxcore.runtime import limits
from rxcore.runtime.errors import InputError
from rxcore.runtime.events import note, warn

# What a receiver can report, in dBm. RSRP spans the NR reporting range (3GPP TS 38.133, 10.1.6).
QUANTITIES = {"RSRP": (-156, -31), "RSCP": (-121, -25), "RSSI": (-160, -5), UNSTATED: (-160, -5)}
# The quantity that a phone reports as the signal level of each technology.
_LEVELS = {"NR": "RSRP", "LTE": "RSRP", "UMTS": "RSCP", "GSM": "RSSI", "CDMA": "RSSI"}
# Arbitrary strength units: dBm = step * ASU + offset, up to the highest ASU.
_ASU = {"NR": (1, -140, 97), "LTE": (1, -140, 97), "UMTS": (1, -116, 91), "GSM": (2, -113, 31)}
_NO_COVERAGE_DBM = -200  # What some logging apps write when there is no service.
_MAX_ABS_VALUE = 900  # Larger values are sentinels for no data, such as -999 and 2147483647.
_MAX_GPS_ERROR_M = 100  # A worse fix may be a whole block away from the reading.
_OPTIONS = {
    "rx_dbm": "--power-field",
    "lon": "--lon-field",
    "lat": "--lat-field",
    "x": "--lon-field",
    "y": "--lat-field",
    "device": "--device-field",
    **dict.fromkeys((*IDENTIFIERS, "node"), "--id-field"),
}


@dataclass(frozen=True, eq=False)
class MeasurementLog:
    """Readings that have been parsed and checked, as the engine passes them on.

    `rows` has the columns of `read_measurements`, and `name` is what messages call the log.
    """

    name: str
    rows: pd.DataFrame


def parse_log(source: Any, **options: Any) -> MeasurementLog | None:
    """Parse whatever `read_measurements` takes. None and an empty DataFrame give None."""
    if source is None or isinstance(source, MeasurementLog):
        return source
    if isinstance(source, pd.DataFrame) and source.empty:
        return None
    rows = read_measurements(source, **options)
    return MeasurementLog(rows.attrs["source"], rows)


def read_measurements(
    source: Source | Sequence[Source],
    *,
    power_field: str | None = None,
    id_field: str | None = None,
    lon_field: str | None = None,
    lat_field: str | None = None,
    device_field: str | None = None,
    crs: Any = None,
    layer: str | None = None,
    quantity: str | None = None,
) -> pd.DataFrame:
    """Read one log or several: text, Excel, any vector format, or DataFrames.

    The table has `tx_id`, `lon`, `lat`, `rx_dbm` and `quantity` (RSRP, RSCP, RSSI, or dBm where
    the log does not say). Where the log has them it also has `mac`, `cell_id`, `cell_name`, `pci`,
    `channel`, and `device` as an anonymous number. Nothing else of the log is kept. Reading the
    table again changes nothing.

    Columns are found by name; each `*_field` overrules that. `crs` is that of coordinates which
    state none, and `layer` picks a sheet or layer.
    """
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("No measurement log was given.")
    if quantity is not None and not _quantity(quantity):
        raise InputError(
            f"There is no quantity {quantity!r}. Choose from: {listed([*QUANTITIES])}."
        )
    fields = {"rx_dbm": power_field, "tx_id": id_field, "device": device_field}
    logs = [
        read_table(
            each,
            lambda table: _readings(table, crs, _quantity(quantity or "")),
            what="measurements",
            limit=limits.MAX_READINGS,
            fields=fields | {"lon": lon_field, "lat": lat_field},
            option=lambda role: _OPTIONS.get(role, ""),
            layer=layer,
        )
        for each in sources
    ]
    total = sum(map(len, logs))
    limits.check_size("The measurements", total, limits.MAX_READINGS, "rows", "Use fewer logs.")
    blanks = dict.fromkeys(IDENTIFIERS, "") | {"device": 0}
    joined = logs[0] if len(logs) == 1 else _arranged(pd.concat(logs).fillna(blanks))
    names = [name_of(each, "measurements") for each in sources]
    joined.attrs["source"] = listed(names) if len(names) > 1 else names[0]
    return joined


def read_points(source: Source, crs: Any = None) -> pd.DataFrame:
    """Read places to predict at, as `tx_id`, `lon` and `lat`. Every row is kept, in order."""

    def points(table: Table) -> pd.DataFrame:
        if not len(table):
            return pd.DataFrame({"tx_id": [], "lon": [], "lat": []})
        lon, lat = read_positions(table, crs, "measurements")
        if unplaced := sorted([*table.frame.index[np.isnan(lon)], *table.malformed_rows]):
            raise table.error(f"no position in row {listed(unplaced)}. Mend or remove it.")
        return cells_of_log(table, None).assign(lon=lon, lat=lat)

    return read_table(
        source, points, what="points", limit=limits.MAX_READINGS, fields={}, option=lambda _: ""
    )


def _quantity(text: str) -> str:
    return next((name for name in QUANTITIES if name.lower() == text.lower()), "")


def _arranged(readings: pd.DataFrame) -> pd.DataFrame:
    """Give the same readings the same columns and types, however they came."""
    types: dict[str, Any] = {"tx_id": str, "lon": float, "lat": float, "rx_dbm": float}
    types |= {"quantity": str} | ({"device": np.int64} if "device" in readings else {})
    types |= {role: str for role in IDENTIFIERS if role in readings}
    return readings[list(types)].astype(types).reset_index(drop=True)


def _readings(table: Table, crs: Any, quantity: str) -> pd.DataFrame:
    if table.malformed_rows and not len(table):
        raise table.error(
            "the rows have more fields than the header. If commas are both the separator and the "
            "decimal mark, save the file with semicolons."
        )
    technology = _technologies(table)
    power, rx_dbm, quantities = _power(table, technology, quantity)
    lon, lat = read_positions(table, crs, "measurements")
    accuracy = table.find("accuracy_m")
    wifi = technology == "Wi-Fi"
    faults = {
        "not Wi-Fi": wifi.any() & ~wifi,
        "no position": np.isnan(lon),
        "no power": np.isnan(rx_dbm),
        "impossible power": np.isinf(rx_dbm),
        f"GPS accuracy worse than {_MAX_GPS_ERROR_M} m": (
            accuracy is not None and accuracy.numbers(METRES) > _MAX_GPS_ERROR_M
        ),
    }
    kept = np.ones(len(table), dtype=bool)
    dropped = {"wrong number of fields": len(table.malformed_rows)}
    for reason, fault in faults.items():
        dropped[reason] = int(np.sum(kept & fault))
        kept &= np.logical_not(fault)
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in dropped.items() if count)
    if not kept.any():
        raise table.error(f"no usable rows ({reasons}). {table.summary()}")
    readings = cells_of_log(table, power).assign(lon=lon, lat=lat, rx_dbm=rx_dbm)
    readings["quantity"] = quantities
    if (devices := _devices(table)) is not None:
        readings["device"] = devices
    message = f"{table.name}: {counted(kept.sum(), 'reading')}. {table.summary()}"
    if reasons or table.needs_note:
        note(f"{message} Rows dropped: {reasons}." if reasons else message)
    if table.malformed_rows:
        warn(
            f"{table.name}: skipped line {listed(table.malformed_rows)}, whose fields do not line "
            "up with the header."
        )
    return _arranged(readings[kept])


def _devices(table: Table) -> Any:
    """Return an anonymous code for each row's handset, or None."""

    def usable(column: Column) -> Any:
        counts_rows = "device" not in column.words and len(table) > 2 and column.cells.is_unique
        return column.filled.any() and not counts_rows

    column = table.find("device", usable, lambda column, rank: (rank, table.columns.index(column)))
    if column is None:
        return None
    codes = column.numbers({})
    if column.words == {"device"} and np.all(
        (codes >= 0) & (codes < DEVICE_CODES) & (codes % 1 == 0)
    ):
        return codes
    return mapped(column.labels, anonymous)


def _technologies(table: Table) -> Labels:
    column = table.find(
        "technology",
        usable=lambda column: mapped(column.labels, technology_of).any(),
        order=lambda column, rank: ("neighbor" in column.words, rank, table.columns.index(column)),
    )
    return mapped(column.labels, technology_of) if column else np.full(len(table), "", dtype=object)


def _power(table: Table, technology: Labels, quantity: str) -> tuple[Column, Floats, Labels]:
    """Choose the power column: serving before neighbour, RSRP before others, new before old."""
    stated = table.find("quantity")
    given = quantity or (mapped(stated.labels, _quantity) if stated else "")

    @cache
    def levels(column: Column) -> tuple[Floats, Labels]:
        return _levels(column, technology, given)

    def usable(column: Column) -> Any:
        present = "neighbor" not in column.words and column.cells.notna().any()
        return present and np.isfinite(levels(column)[0]).any()

    def order(column: Column, rank: int) -> tuple[int, ...]:
        other_radio, lesser = column.technology != "Wi-Fi" and rank > 0, "csi" in column.words
        serving = "serving" in column.words
        return other_radio, lesser, rank, -generation(column.technology), not serving

    best = table.find("rx_dbm", usable, order)
    if best is None:
        raise table.missing("rx_dbm")
    others = [column for column in table.candidates("rx_dbm") if column.name != best.name]
    ours, known = levels(best)[0], np.isfinite(levels(best)[0])
    for other in others:
        # A general level that repeats the chosen column also covers the rows that lack it.
        general = other.words.isdisjoint({"rsrp", "rssi", "rscp"}) and not other.technology
        if general and not known.all() and usable(other):
            theirs, quantities = levels(other)
            if np.isfinite(theirs[~known]).any() and np.all(ours[known] == theirs[known]):
                table.used["rx_dbm"] = other.name
                return other, theirs, np.where(known, levels(best)[1], quantities)
    others = [c for c in others if generation(c.technology) != generation(best.technology)]
    if rest := [column.name for column in others if usable(column)]:
        note(f"{table.name}: took {best.name}, not {listed(rest)}. --power-field takes another.")
    return best, *levels(best)


def _levels(column: Column, technology: Labels, given: Any) -> tuple[Floats, Labels]:
    """Return dBm (NaN where missing, infinite where impossible) and each row's quantity."""
    found = column.numbers(DECIBELS)
    found = np.where((abs(found) > _MAX_ABS_VALUE) | (found == _NO_COVERAGE_DBM), np.nan, found)
    if column.technology:
        technology = np.full(len(found), column.technology, dtype=object)
    named = next((name for name in QUANTITIES if name.lower() in column.words), UNSTATED)
    trusted = column.words == {"rx", "dbm"}
    if named == UNSTATED and not trusted:
        quantities = mapped(technology, lambda name: _LEVELS.get(name, UNSTATED))
    else:
        quantities = np.full(len(found), named, dtype=object)
    quantities = np.where(given == "", quantities, given)
    if trusted:
        return found, quantities
    if "asu" in column.words or column.words == {"signal"}:
        for name, (step, offset, highest) in _ASU.items():
            in_asu = (technology == name) & (found >= 0) & (found <= highest)
            found = np.where(in_asu, step * found + offset, found)
    cellular = np.isin(technology, list(_LEVELS))
    possible = np.zeros(len(found), dtype=bool)
    for name, (lowest, highest) in QUANTITIES.items():
        possible |= (quantities == name) & (found >= lowest) & (found <= highest)
    # In a phone's log, a row that names no technology is still a phone's reading.
    if cellular.any() and not np.any(technology == "Wi-Fi") and named != "RSSI":
        possible &= (found >= QUANTITIES["RSRP"][0]) & (found <= QUANTITIES["RSCP"][1])
    return np.where(possible | np.isnan(found), found, np.inf), quantities
