"""The migration of a model's manifest from format 1 to format 2. The arrays stay as they are.

Format 1 is a tree in which a node with a `$` key stands for a dictionary, an array, geometries, or
a class of that release by its fields. It stored no `tx` selection, and only the readings of the
transmitters that were fitted.
"""

from __future__ import annotations

from typing import Any

from rxcore.radio.transmitter import DEFAULT_LATITUDE_DEG

_SECTOR_BEAMWIDTH_DEG = 65.0  # That release's default.


def to_format_2(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return the manifest that format 2 has for the same model."""
    old = _untagged(manifest["contents"])
    terrain, sites = old["environment"]["terrain"], old["table"]
    fitted = [each["tx_id"] for each in old["transmitters"]]
    unchanged = ("method", "seed", "augmentation", "options", "tracing", "weights", "crs", "states")
    return {
        **{key: old[key] for key in unchanged},
        **old["environment"],
        **old["survey"],
        "method_version": 1,
        "tx": None if fitted == sites["tx_id"] else fitted,
        "terrain": terrain and terrain["grid"] | {"elevation_m": terrain["elevation_m"]},
        "land_cover": None,
        "sites": sites,
        "patterns": {},
        "transmitters": [_transmitter(each, sites) for each in old["transmitters"]],
    }


def _transmitter(old: dict[str, Any], sites: dict[str, list[Any]]) -> dict[str, Any]:
    """Generic antennas were tabulated like patterns. Of those, only a sector had an azimuth."""
    antenna = old["antenna"] | {"beamwidth_deg": None}
    if not old["has_pattern"]:
        antenna |= {"horizontal_loss_db": None, "vertical_loss_db": None}
        if old["azimuth_deg"] is not None:
            antenna["beamwidth_deg"] = old["beamwidth_deg"] or _SECTOR_BEAMWIDTH_DEG
    kept = {key: value for key, value in old.items() if key != "has_pattern"}
    row = sites["tx_id"].index(old["tx_id"])
    stated = {key for key, cells in sites.items() if cells[row] is not None}
    has_gain = old["has_pattern"] or "gain_dbi" in stated
    return kept | {
        "antenna": antenna,
        "band_mhz": None,
        "latitude_deg": DEFAULT_LATITUDE_DEG,
        "gain_in": "antenna" if has_gain else "power" if "eirp_dbm" in stated else None,
    }


def _untagged(node: Any) -> Any:
    """Return plain JSON values, with each array as the name of its entry."""
    if isinstance(node, list):
        return [_untagged(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node["$"] == "array":
        return node["name"]
    if node["$"] == "geometries":
        return node["wkb"]["name"]
    items = node["items" if node["$"] == "dict" else "fields"]
    return {key: _untagged(item) for key, item in items.items()}
