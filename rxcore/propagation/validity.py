"""Saying when a propagation model is used outside the range that it was made for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

Ranges = Mapping[str, tuple[float, float]]

_QUANTITIES = {
    "distance_m": "distances of {} to {} m",
    "distance_km": "distances of {} to {} km",
    "frequency_mhz": "frequencies of {} to {} MHz",
    "tx_height_m": "masts of {} to {} m",
    "rx_height_m": "receivers {} to {} m high",
    "latitude_deg": "latitudes of {} to {} degrees",
    "ns": "refractivities of {} to {} N-units at the path's height",
    "time_percent": "{} to {} % of the time",
    "location_percent": "{} to {} % of locations",
    "situation_percent": "{} to {} % of situations",
}


def range_warnings(title: str, ranges: Ranges, values: Mapping[str, Any]) -> list[str]:
    """Return a sentence for each of the values, numbers or arrays, that is outside its range."""
    return [
        f"{title} holds for {_QUANTITIES[name].format(f'{low:g}', f'{high:g}')}, "
        "and is used outside that range here."
        for name, (low, high) in ranges.items()
        if values.get(name) is not None and np.any((values[name] < low) | (values[name] > high))
    ]
