"""Antenna pattern files: MSI/Planet and Radio Mobile."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.io.sources import existing, read_text
from rxcore.io.values import DIPOLE_DBI, parse_number
from rxcore.radio.antenna import Antenna
from rxcore.runtime.errors import InputError
from rxcore.runtime.events import warn
from rxcore.runtime.files import StrPath

PATTERN_SUFFIXES = (".msi", ".pln", ".ant")
_DEGREES = np.arange(360.0)


def read_antenna(path: StrPath, gain_dbi: float | None = None) -> Antenna:
    """Read an MSI/Planet or a Radio Mobile pattern.

    `gain_dbi` overrules the file's peak gain. Where neither gives one, the pattern's directivity
    stands in.
    """
    file = existing(path)
    lines = [
        re.split(r"[\s;]+|(?<=[a-z\d]),(?=.*\.)|(?<=[a-z])[,:=]+", line.strip(' \t;,"\x1a'))
        for line in read_text(file).lower().splitlines()
    ]
    lines = [fields for line in lines if (fields := [field for field in line if field])]
    if any(line[0] == "horizontal" for line in lines):
        horizontal, vertical, stated_dbi = _planet(file, lines)
    else:
        horizontal, vertical, stated_dbi = *_radio_mobile(file, lines), None
    # Each cut is taken relative to its own best, or a tilted beam's loss would count twice.
    antenna = Antenna(0.0, horizontal - horizontal.min(), vertical - vertical.min())
    peak_dbi = stated_dbi if gain_dbi is None else gain_dbi
    if peak_dbi is None:
        peak_dbi = _directivity_dbi(antenna)
        warn(f"{file} states no gain. Its shape implies {peak_dbi:.1f} dBi; set gain_dbi if known.")
    return replace(antenna, peak_dbi=float(peak_dbi))


def _planet(file: Path, lines: list[list[str]]) -> tuple[Floats, Floats, float | None]:
    cuts: dict[str, list[list[float]]] = {"horizontal": [], "vertical": []}
    counts: dict[str, float] = {}
    gain_dbi, section = None, None
    for key, *rest in lines:
        numbers = [parse_number(field)[0] for field in (key, *rest, "")]
        if key in cuts:
            section, counts[key] = key, numbers[1]
        elif key == "gain":
            value, unit = parse_number(" ".join(rest))
            if np.isnan(value):
                raise InputError(f"{file}: the gain is not a number. Write it like GAIN 17.1 dBi.")
            gain_dbi = value if unit == "dbi" else value + DIPOLE_DBI
        elif section and np.isfinite(numbers[:2]).all():
            cuts[section].append(numbers[:2])
    for name, cut in cuts.items():
        if not cut or len(cut) < counts[name]:
            raise InputError(
                f"{file}: the {name} cut is incomplete, with {len(cut)} angles. "
                "Get the whole file again."
            )
    # Some makers write gains below the peak as negative numbers.
    horizontal, vertical = (
        np.interp(_DEGREES, angles, -loss if np.median(loss) < 0 else loss, period=360)
        for angles, loss in (np.transpose(cut) for cut in cuts.values())
    )
    return horizontal, vertical, gain_dbi


def _radio_mobile(file: Path, lines: list[list[str]]) -> tuple[Floats, Floats]:
    """Read 360 gains round the horizon, then up to 360 that start at the zenith."""
    loss_db = -np.array([parse_number(line[0])[0] for line in lines if len(line) == 1])
    loss_db = loss_db[np.isfinite(loss_db)]
    if len(loss_db) not in (360, 541, 720):
        raise InputError(
            f"{file}: it is not an antenna pattern. An MSI/Planet file has HORIZONTAL and VERTICAL "
            f"sections, and a Radio Mobile file has 360 or 720 values, not {len(loss_db)}."
        )
    vertical = loss_db[360:] if len(loss_db) > 360 else np.zeros(1)
    down_deg = np.arange(len(vertical)) - 90
    return loss_db[:360], np.interp(_DEGREES, down_deg, vertical, period=360)


def _directivity_dbi(antenna: Antenna) -> float:
    """Return the peak gain of a lossless antenna of this shape."""
    right_deg, down_deg = np.meshgrid(_DEGREES, np.arange(-90, 91))
    relative = 10 ** (antenna.gain_dbi(right_deg, down_deg) / 10)
    return float(-10 * np.log10(np.average(relative, weights=np.cos(np.radians(down_deg)))))
