"""A synthetic example: a town, its masts, and readings from a world that differs from the map."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from rxcore.api.fitting import fit
from rxcore.api.scene import Scene
from rxcore.geometry.crs import WGS84, parse_crs, transform
from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats
from rxcore.io.layer_writer import write_csv, write_layer
from rxcore.learning.surveys import GroundTruth, SurveyReceiver
from rxcore.learning.towns import generate_town
from rxcore.learning.worlds import true_world
from rxcore.propagation.tracer.placement import placed
from rxcore.radio.antenna import Antenna
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.events import listening, track
from rxcore.runtime.files import StrPath
from rxcore.runtime.options import DEFAULTS, check_options

# Open sea, so that nobody takes the town for a real one.
_CRS, _CENTRE = "EPSG:32628", np.array([500_000.0, 4_000_000.0])
_SIZE_M = 640.0
_SHOWN, _HELD_OUT = 40, 400
# Each mast stands on the building nearest to a spot, and points at a stated azimuth.
_MASTS = {"West": (-150, -70, 65.0), "East": (170, 110, 230.0)}


def write_example(
    folder: StrPath, seed: int = DEFAULTS["seed"]
) -> tuple[dict[str, Path], pd.DataFrame]:
    """Write the three input files. Return their paths, and more readings to test on."""
    check_options(seed=seed)
    seed = int(seed)
    rng = np.random.default_rng(seed)
    town = generate_town(rng, "blocks", _SIZE_M)
    world, sites, logs = true_world(town, rng), [], []
    for tx_id in track(list(_MASTS), "Making a synthetic town and its readings"):
        mast = _mast(town, tx_id)
        real = replace(mast, azimuth_deg=mast.boresight_deg + rng.normal(0, 8), downtilt_deg=4.0)
        with listening(lambda _: None):
            real = placed(world, real)
        truth = GroundTruth.simulate(world, real, (-_SIZE_M / 2,) * 2 + (_SIZE_M / 2,) * 2, rng)
        readings = truth.survey(_SHOWN + _HELD_OUT, SurveyReceiver(), rng)
        radio = {
            name: getattr(mast, name)
            for name in ("height_m", "frequency_mhz", "power_dbm", "azimuth_deg")
        }
        sites.append(
            {"tx_id": tx_id, **_lon_lat(mast.x, mast.y), **radio, "gain_dbi": mast.antenna.peak_dbi}
        )
        logs.append(
            pd.DataFrame(
                {
                    "tx_id": tx_id,
                    **_lon_lat(readings.x, readings.y),
                    "rx_dbm": readings.rx_dbm.round(1),
                }
            )
        )

    target = Path(folder)
    target.mkdir(parents=True, exist_ok=True)
    names = {"buildings": "gpkg", "transmitters": "csv", "measurements": "csv"}
    paths = {name: target / f"synthetic-{name}.{suffix}" for name, suffix in names.items()}
    footprints = shapely.transform(town.buildings.footprints, lambda points: points + _CENTRE)
    heights = {"height_m": town.buildings.height_m.round(1)}
    write_layer(paths["buildings"], gpd.GeoDataFrame(heights, geometry=footprints, crs=_CRS))
    write_csv(paths["transmitters"], pd.DataFrame(sites))
    write_csv(paths["measurements"], pd.concat([log[:_SHOWN] for log in logs]))
    return paths, pd.concat([log[_SHOWN:] for log in logs], ignore_index=True)


def demo(
    folder: StrPath, seed: int = DEFAULTS["seed"], device: str = DEFAULTS["device"]
) -> dict[str, Any]:
    """Write the example, map it, and score it and kriging on readings that neither saw."""
    paths, unseen = write_example(folder, seed)
    scene = Scene.from_files(buildings=paths["buildings"])
    inputs = scene, paths["transmitters"], paths["measurements"]
    model = fit(*inputs, seed=seed, device=device)
    coverage = model.predict(bounds=scene.bounds)
    for name, suffix in (("coverage", "tif"), ("picture", "png")):
        paths[name] = Path(folder) / f"synthetic-coverage.{suffix}"
        coverage.save(paths[name])
    with listening(lambda _: None):
        models = {"transfer": model, "kriging": fit(*inputs, method="kriging")}
    rmse_db = {
        name: float(np.sqrt(np.mean((each.predict_at(unseen).rx_dbm - unseen.rx_dbm) ** 2)))
        for name, each in models.items()
    }
    counts = {"readings": _SHOWN * len(_MASTS), "held_out_readings": len(unseen)}
    return {"outputs": paths, "map": coverage.describe(), "rmse_db": rmse_db, **counts}


def _mast(town: Environment, tx_id: str) -> Transmitter:
    *spot, azimuth_deg = _MASTS[tx_id]
    buildings = town.buildings
    near = buildings.tree.query(shapely.Point(spot), predicate="dwithin", distance=120)
    host = (
        near[np.argmax(buildings.height_m[near])]
        if len(near)
        else buildings.tree.nearest(shapely.Point(spot))
    )
    x, y = shapely.get_coordinates(buildings.footprints[host].point_on_surface())[0]
    height_m = round(float(buildings.height_m[host]) + 8)
    antenna = Antenna.sector(gain_dbi=14.0)
    return Transmitter(
        tx_id, x, y, height_m, 2600.0, power_dbm=10.0, azimuth_deg=azimuth_deg, antenna=antenna
    )


def _lon_lat(x: Floats | float, y: Floats | float) -> dict[str, Any]:
    lon, lat = transform(x + _CENTRE[0], y + _CENTRE[1], parse_crs(_CRS), WGS84)
    return {"lon": np.round(lon, 7), "lat": np.round(lat, 7)}
