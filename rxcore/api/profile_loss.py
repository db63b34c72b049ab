"""The loss along one given profile."""

from __future__ import annotations

from typing import Any

import numpy as np

from rxcore.geometry.crs import latitude_towards
from rxcore.io.path_profiles import read_profile
from rxcore.io.sources import Source
from rxcore.propagation.long_range import MODELS
from rxcore.propagation.profiles.profile import ZONES
from rxcore.propagation.profiles.radials import single_path
from rxcore.radio.transmitter import DEFAULT_LATITUDE_DEG, Mast
from rxcore.runtime import events
from rxcore.runtime.errors import InputError
from rxcore.runtime.options import DEFAULTS, OPTIONS, check_options, typed_options

_PLACES = ("tx_lat", "tx_lon", "rx_lat", "rx_lon")


def profile_loss(
    profile: Source,
    model: str = "p1812",
    *,
    frequency_mhz: float | None = None,
    tx_height_m: float | None = None,
    rx_height_m: float = DEFAULTS["rx_height_m"],
    **options: Any,
) -> float:
    """Return the basic transmission loss in dB along a profile, by "p1812" or "itm".

    `profile` is a table or its file, from the transmitter on: `distance_km`, `ground_m` above the
    sea, and optionally `clutter_m` and `zone` (inland, coastal or sea). The frequency and the
    transmitter's height are required. Heights are above the ground. `options` are the model's
    settings, as docs/long-range.md lists them, and `tx_lat`, `tx_lon`, `rx_lat` and `rx_lon`.
    """
    if frequency_mhz is None or tx_height_m is None:
        missing = OPTIONS["frequency_mhz" if frequency_mhz is None else "tx_height_m"]
        raise InputError(f"The {missing.label.lower()} is missing. Give it with {missing.flag}.")
    check_options(path_model=model, frequency_mhz=frequency_mhz)
    check_options(tx_height_m=tx_height_m, path_rx_height_m=rx_height_m)
    keywords, options = MODELS[model].keywords(), typed_options(options)
    for name, value in options.items():
        if value is not None and name not in (*keywords, *_PLACES):
            raise InputError(f"{model} has no setting {name}. It takes {', '.join(keywords)}.")
    points = read_profile(profile, ZONES)
    length_m = points.distance_m[-1]
    mast = Mast(0.0, 0.0, float(tx_height_m), float(frequency_mhz))
    places = {name: options.get(name) for name in _PLACES}
    check_options(**places)
    chosen = MODELS[model](options, mast, float(rx_height_m), _middle_deg(length_m, **places))
    for warning in chosen.range_warnings(np.array(length_m)):
        events.warn(warning)
    return chosen.along(single_path(*points))


def _middle_deg(length_m: float, tx_lat: Any, tx_lon: Any, rx_lat: Any, rx_lon: Any) -> float:
    """Return the latitude of the path's middle, as nearly as the coordinates that are given say."""
    for end, lat, lon in (("tx", tx_lat, tx_lon), ("rx", rx_lat, rx_lon)):
        if lat is None and lon is not None:
            raise InputError(f"{end}_lon alone does not place the path. Give {end}_lat too.")
    if None not in (tx_lat, tx_lon, rx_lat, rx_lon):
        return latitude_towards(tx_lon, tx_lat, rx_lon, rx_lat, length_m / 2)
    return float(
        np.mean([lat for lat in (tx_lat, rx_lat) if lat is not None] or DEFAULT_LATITUDE_DEG)
    )
