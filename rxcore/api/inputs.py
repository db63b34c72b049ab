"""From the user's tables to transmitters, readings and points in a scene."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from rxcore.api.scene import Scene, middle, quietly_read
from rxcore.geometry.crs import WGS84, distance_m, transform, true_north_deg
from rxcore.geometry.grid import Floats, Integers
from rxcore.geometry.readings import Readings
from rxcore.io.antennas import read_antenna
from rxcore.io.columns import counted, listed
from rxcore.io.identifiers import match_transmitters
from rxcore.io.measurements import read_measurements, read_points
from rxcore.io.sources import Source, name_of
from rxcore.io.transmitters import read_transmitters
from rxcore.propagation.tracer.placement import placed
from rxcore.radio.antenna import DEFAULT_BEAMWIDTH_DEG, Antenna
from rxcore.radio.link_budget import UNSTATED
from rxcore.radio.transmitter import Transmitter, with_shared_bands
from rxcore.runtime import limits
from rxcore.runtime.errors import InputError
from rxcore.runtime.events import note, warn

# With no reading this near a transmitter or a layer, the log is of another place.
_NEAR_M = 10_000.0
# A GPS jump lands on a few spots of this size, at least this far from everything else.
_SPOT_M, _MOST_STRAY_SPOTS, _SHORTEST_JUMP_M = 50.0, 3, 1000.0
_JUMP_IN_SURVEY_SIZES = 3
_MOST_STRAY_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Survey:
    """The readings of each transmitter that has any, all in one quantity.

    `devices` holds the anonymous code of each handset that `Readings.device` counts.
    """

    readings: dict[str, Readings] = field(default_factory=dict)
    quantity: str = UNSTATED
    devices: tuple[int, ...] = ()


def transmitters_of(scene: Scene, transmitters: Source) -> tuple[Transmitter, ...]:
    """Return the table's transmitters in the scene's CRS, standing outside its buildings."""
    table = quietly_read(read_transmitters, transmitters)
    name = name_of(table, "transmitters")
    lon, lat, ids = (table[column].to_numpy() for column in ("lon", "lat", "tx_id"))

    def gap_m(lon: Floats, lat: Floats) -> Floats:
        if scene.bounds is None:
            return distance_m(lon, lat, *middle(table["lon"].to_numpy(), table["lat"].to_numpy()))
        return _gap_to_layers_m(scene, lon, lat)

    gaps_m = gap_m(lon, lat)
    far = gaps_m > (limits.MAX_MAP_SIDE_M if scene.bounds is None else limits.MAX_DISTANCE_M)
    swapped = (gaps_m > _NEAR_M) & (abs(lon) <= 90) & (gap_m(lat, lon) < _NEAR_M)
    if swapped.any():
        raise InputError(
            f"{name}: longitude and latitude seem swapped for {listed(ids[swapped].tolist())}. "
            "Swap them back, unless it is the map that has them swapped."
        )
    if far.all():
        raise _elsewhere(name, "transmitters", "the map", lon, lat, gap_m)
    if far.any():
        warn(f"{name}: left out {listed(ids[far].tolist())}, far from the rest of the map.")
    elif gaps_m.min() > _NEAR_M:
        warn(f"{name}: the nearest is {gaps_m.min() / 1000:.0f} km from the map. Check the CRS.")
    pattern = cache(read_antenna)
    rows = table[~far].to_dict("records")
    standing = [placed(scene.environment, _transmitter(scene, row, pattern)) for row in rows]
    return with_shared_bands(standing)


def _transmitter(scene: Scene, row: dict[str, Any], pattern: Callable[..., Antenna]) -> Transmitter:
    stated = {key: value for key, value in row.items() if pd.notna(value) and value != ""}.get
    azimuth_deg, beamwidth_deg = stated("azimuth_deg"), stated("beamwidth_deg")
    downtilt_deg, gain_dbi = stated("downtilt_deg"), stated("gain_dbi")
    if stated("antenna"):
        antenna = pattern(Path(row["antenna"]), gain_dbi)
    elif azimuth_deg is None or beamwidth_deg == 360:
        antenna, azimuth_deg, beamwidth_deg = Antenna.isotropic(gain_dbi or 0), None, None
    else:
        antenna = Antenna.sector(beamwidth_deg or DEFAULT_BEAMWIDTH_DEG, gain_dbi or 0)
    # A pattern file already holds its electrical tilt.
    if not stated("antenna") and stated("electrical_tilt_deg") is not None:
        downtilt_deg = (downtilt_deg or 0) + row["electrical_tilt_deg"]
    power_dbm = stated("power_dbm")
    knows_gain = gain_dbi is not None or stated("antenna")
    if stated("eirp_dbm") is not None and (power_dbm is None or not knows_gain):
        power_dbm = row["eirp_dbm"] - antenna.peak_dbi
    x, y = transform(row["lon"], row["lat"], WGS84, scene.crs)
    return Transmitter(
        row["tx_id"],
        float(x),
        float(y),
        row["height_m"],
        row["frequency_mhz"],
        power_dbm=power_dbm,
        bandwidth_mhz=stated("bandwidth_mhz"),
        azimuth_deg=None if azimuth_deg is None else azimuth_deg % 360,
        downtilt_deg=downtilt_deg,
        beamwidth_deg=beamwidth_deg,
        antenna=antenna,
        true_north_deg=true_north_deg(scene.crs, row["lon"], row["lat"]),
    )


def survey_of(
    scene: Scene, transmitters: Source, measurements: Any, earlier: Survey | None = None
) -> Survey:
    """Match readings to transmitters, drop stray fixes, and average them per cell.

    The result also holds the readings of `earlier`.
    """
    earlier = earlier or Survey()
    if measurements is None or (isinstance(measurements, pd.DataFrame) and measurements.empty):
        return earlier
    table = quietly_read(read_transmitters, transmitters)
    log = quietly_read(read_measurements, measurements)
    name = name_of(log, "measurements")
    owner = _owners(log, table, name)
    log, owner = log[owner >= 0], owner[owner >= 0]
    lon, lat = log["lon"].to_numpy(), log["lat"].to_numpy()
    sites = table["lon"].to_numpy(), table["lat"].to_numpy()

    def own_gap_m(lon: Floats, lat: Floats) -> Floats:
        return distance_m(lon, lat, sites[0][owner], sites[1][owner])

    def gap_m(lon: Floats, lat: Floats) -> Floats:
        return np.minimum(own_gap_m(lon, lat), _gap_to_layers_m(scene, lon, lat))

    kept = own_gap_m(lon, lat) <= limits.MAX_DISTANCE_M
    if not kept.any():
        transmitters_of(scene, transmitters)  # It raises if they are the ones that are off the map.
        raise _elsewhere(name, "readings", "their transmitters", lon, lat, own_gap_m)
    if own_gap_m(lon, lat).min() > _NEAR_M and gap_m(lon, lat).min() > _NEAR_M:
        raise _elsewhere(name, "readings", "every building and transmitter", lon, lat, gap_m)
    x, y = transform(lon, lat, WGS84, scene.crs)
    heard = np.unique(owner[kept])
    known = [transform(sites[0][heard], sites[1][heard], WGS84, scene.crs)]
    known += [(readings.x, readings.y) for readings in earlier.readings.values()]
    kept[kept] = ~_is_stray(np.c_[x[kept], y[kept]], np.concatenate(known, axis=1).T)
    if not kept.all():
        first = np.argmin(kept)
        swapped = (
            np.any(own_gap_m(lat, lon)[~kept] < _NEAR_M) and own_gap_m(lon, lat)[first] > _NEAR_M
        )
        warn(
            f"{name}: dropped {counted(np.sum(~kept), 'stray reading')} far from the rest, such as "
            f"{lon[first]:.5f}, {lat[first]:.5f}."
            + (" Their longitude and latitude seem swapped." if swapped else "")
        )
    log = log.assign(tx_id=table["tx_id"].to_numpy()[owner], x=x, y=y)[kept]
    return _merged(earlier, log, name)


def _owners(log: pd.DataFrame, table: pd.DataFrame, name: str) -> Integers:
    """Return each reading's row in the transmitter table, or -1, and say what did not match."""
    owner = match_transmitters(log, table, name)
    if np.all(owner >= 0):
        return owner
    others = listed(log["tx_id"][owner < 0].replace("", "(none)").value_counts().index.tolist())
    silent = table["tx_id"][~np.isin(np.arange(len(table)), owner)].tolist()
    if np.all(owner < 0):
        raise InputError(
            f"{name}: unknown tx_id {others}. The transmitters are {listed(silent)}. Give the "
            "transmitter table one of the log's identifiers, or name the log's with --id-field."
        )
    message = f"{name}: left out {counted(np.sum(owner < 0), 'reading')} of other cells ({others})."
    if silent:
        warn(f"{message} There are none of {listed(silent)}: check that the identifiers agree.")
    else:
        note(message)
    return owner


def _merged(earlier: Survey, log: pd.DataFrame, name: str) -> Survey:
    quantities = sorted({earlier.quantity, *log["quantity"].unique()} - {UNSTATED})
    if len(quantities) > 1:
        raise InputError(
            f"{name}: the readings mix {' and '.join(quantities)}, which are on different scales. "
            "Fit each on its own."
        )
    codes = log["device"].to_numpy() if "device" in log else np.zeros(len(log), dtype=np.int64)
    devices = (*earlier.devices, *np.setdiff1d(codes, earlier.devices).tolist())
    log = log.assign(count=1, device=pd.Index(devices).get_indexer(codes))
    readings = dict(earlier.readings)
    for tx_id, rows in log.groupby("tx_id"):
        columns = {column.name: rows[column.name].to_numpy() for column in fields(Readings)}
        if tx_id in readings:
            columns = {k: np.r_[getattr(readings[tx_id], k), new] for k, new in columns.items()}
        readings[tx_id] = Readings.averaged(**columns)
    return Survey(readings, quantities[0] if quantities else UNSTATED, devices)


def _is_stray(points: Floats, known: Floats) -> Any:
    """Find the few fixes that no chain of short steps links to the rest, or to a known place."""
    spots, spot_of = _cells(points, _SPOT_M)
    radii_m = np.hypot(*(spots - np.median(spots, axis=0)).T)
    ranges_m = KDTree(known).query(spots)[0]
    size_m = np.quantile([radii_m, ranges_m], 0.75, axis=1, method="lower").max()
    jump_m = max(_SHORTEST_JUMP_M, _JUMP_IN_SURVEY_SIZES * size_m)
    nodes, node_of = _cells(np.r_[spots, known], jump_m / 4)
    tree = KDTree(nodes)
    links = tree.sparse_distance_matrix(tree, jump_m, output_type="coo_matrix")
    group = connected_components(links, directed=False)[1][node_of]
    of_spots, of_known = group[: len(spots)], group[len(spots) :]
    sizes = np.bincount(of_spots)[of_spots]
    stray = (sizes <= _MOST_STRAY_SPOTS) & ~np.isin(of_spots, of_known)
    # Where many readings stand alone, the survey is simply sparse.
    few = stray.sum() <= max(1, _MOST_STRAY_SHARE * len(spots)) and not stray.all()
    return (stray & few)[spot_of]


def _cells(points: Floats, size_m: float) -> tuple[Floats, Integers]:
    """Return the centres of the occupied cells, and the cell of each point."""
    codes, cells = pd.factorize((points // size_m) @ [1, 1j])
    return (np.c_[cells.real, cells.imag] + 0.5) * size_m, codes


def points_of(scene: Scene, transmitters: Source, points: Source) -> tuple[Any, Floats, Floats]:
    """Return the `tx_id`, x and y of every row of a table of points, in order."""
    table, name = quietly_read(read_transmitters, transmitters), name_of(points, "points")
    rows = read_points(points)
    if rows.empty:
        return np.empty(0, dtype=object), np.empty(0), np.empty(0)
    owner = match_transmitters(rows, table, name)
    if np.any(owner < 0):
        unknown = listed(rows["tx_id"][owner < 0].replace("", "(none)").unique().tolist())
        known = listed(table["tx_id"].tolist())
        raise InputError(f"{name}: unknown tx_id {unknown}. The transmitters are {known}.")
    lon, lat = rows["lon"].to_numpy(), rows["lat"].to_numpy()
    sites = table["lon"].to_numpy()[owner], table["lat"].to_numpy()[owner]
    far = distance_m(lon, lat, *sites) > limits.MAX_MAP_SIDE_M
    if far.any():

        def gap_m(lon: Floats, lat: Floats) -> Floats:
            return distance_m(lon, lat, sites[0][far], sites[1][far])

        raise _elsewhere(name, "points", "their transmitters", lon[far], lat[far], gap_m)
    return table["tx_id"].to_numpy(dtype=object)[owner], *transform(lon, lat, WGS84, scene.crs)


def _gap_to_layers_m(scene: Scene, lon: Floats, lat: Floats) -> Floats:
    """Return about how far places lie outside the extent of the scene's layers."""
    if scene.bounds is None:
        return np.full(len(lon), np.inf)
    terrain = scene.environment.terrain
    boxes = [
        shapely.box(*bounds) for bounds in (scene.bounds, terrain and terrain.grid.bounds) if bounds
    ]
    west, south, east, north = shapely.total_bounds(boxes)
    x, y = np.nan_to_num(transform(lon, lat, WGS84, scene.crs))
    nearest = transform(x.clip(west, east), y.clip(south, north), scene.crs, WGS84)
    return distance_m(lon, lat, *nearest)


def _elsewhere(
    name: str, what: str, target: str, lon: Floats, lat: Floats, gap_m: Callable[..., Floats]
) -> InputError:
    """Return the error for places that are far from where they belong, with the likely cause."""
    slips = {
        "Longitude and latitude seem swapped in one of the two.": (lat, lon),
        "The longitudes seem to have the wrong sign.": (-lon, lat),
        "The latitudes seem to have the wrong sign.": (lon, -lat),
    }
    causes = (cause for cause, place in slips.items() if np.median(gap_m(*place)) < _NEAR_M)
    cause = next(causes, "Either they are of another area, or one file's CRS is wrong.")
    return InputError(
        f"{name}: {what} such as {lon[0]:.5f}, {lat[0]:.5f} (longitude, latitude) are far from "
        f"{target}: {gap_m(lon, lat).min() / 1000:,.0f} km or more. {cause}"
    )
