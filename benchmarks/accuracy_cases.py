"""The transmitters and splits that the accuracy benchmarks score: real sites and synthetic logs."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely

import rxcore
from rxcore.api import inputs
from rxcore.geometry.environment import Environment
from rxcore.geometry.readings import Readings
from rxcore.io.transmitters import parse_sites
from rxcore.learning.surveys import GroundTruth, SurveyReceiver
from rxcore.learning.towns import KINDS, generate_town
from rxcore.learning.worlds import poorly_mapped, true_world
from rxcore.methods.protocol import Task
from rxcore.propagation.tracer.placement import placed
from rxcore.radio.antenna import Antenna, wrap_deg
from rxcore.radio.transmitter import Transmitter

# The sites of the tables in docs/. The folder holds others, some with no buildings.
SITES = ("dortmund", "duke", "utah")
_HALF_M = 450.0
_CELLS = 1500


@dataclass(frozen=True, eq=False)
class Log:
    """All the readings of one transmitter."""

    site: str
    environment: Environment
    transmitter: Transmitter
    readings: Readings

    def task(self, rows: Any, **settings: Any) -> Task:
        shown = {self.transmitter.tx_id: self.readings[rows]}
        return Task(self.environment, (self.transmitter,), shown, **settings)


@dataclass(frozen=True, eq=False)
class Split:
    """Rows to fit and to test, and the error of the judge's kriging on them."""

    log: Log
    case: str
    train: np.ndarray
    test: np.ndarray
    kriging_db: float


def load_judge(shared: Path) -> Any:
    """Import the judge, so that cells, splits and kriging are exactly its own."""
    sys.path.insert(0, str(shared / "tools"))
    return import_module("judge_accuracy")


def real_logs(judge: Any, site: Path) -> Iterator[Log]:
    """Yield a site's transmitters with the judge's cells."""
    measured = pd.read_csv(site / "measurements.csv", dtype={"tx_id": str})
    table = parse_sites(site / "transmitters.csv")
    terrain = next(site.glob("dem.tif"), None)
    scene = rxcore.Scene.from_files(next(site.glob("buildings.*")), terrain)
    for row, mast in zip(
        table.frame.itertuples(), inputs.transmitters_of(scene, table), strict=True
    ):
        cells = judge.cells_of(measured[measured.tx_id == mast.tx_id], row)
        if len(cells) >= judge.MIN_CELLS:
            _, x, y = inputs.points_of(scene, table, cells[["tx_id", "lon", "lat"]])
            ones = np.ones(len(x), int)
            yield Log(
                site.name,
                scene.environment,
                mast,
                Readings(x, y, cells.rx_dbm.to_numpy(), ones, 0 * ones),
            )


def synthetic_logs(seed: int) -> Iterator[Log]:
    """Yield two logs of a sector in each kind of town: one of every cell, one of the serving cell.

    Stated azimuths are off, some by far, and some are not stated. Half the full logs have a floor.
    """
    for number, kind in enumerate([*KINDS] * 2):
        rng = np.random.default_rng([seed, number, 1])
        town = generate_town(rng, kind, 2.6 * _HALF_M)
        mapped, world, mhz = (
            poorly_mapped(town, rng),
            true_world(town, rng),
            rng.choice([800, 1800, 3500]),
        )
        ring = rng.uniform(250, 450) * np.exp(1j * (rng.random() + np.arange(4) * np.pi / 2))
        own = _on_roof(town, 0j, float(mhz), rng)
        masts = [_sector(own, turn, rng) for turn in (0, 120, 240)]
        masts += [replace(_on_roof(town, spot, float(mhz), rng), power_dbm=-8.0) for spot in ring]
        bounds = (-_HALF_M, -_HALF_M, _HALF_M, _HALF_M)
        truths = [
            GroundTruth.simulate(
                world, placed(world, mast), bounds, np.random.default_rng([seed, number])
            )
            for mast in masts
        ]
        error_deg = rng.normal(0, 60 if number % 5 == 4 else 8)
        stated = replace(
            own, azimuth_deg=None if number % 3 == 2 else masts[0].boresight_deg + error_deg
        )
        receiver = SurveyReceiver(rng.uniform(1, 4.5), rng.uniform(1, 6))
        low_dbm = float(np.nanquantile(truths[0].rx_dbm, rng.uniform(0.1, 0.5)))
        limit = {"noise_floor_dbm" if number % 2 else "weakest_dbm": low_dbm}
        logs = {
            "synthetic, all cells": truths[0].survey(_CELLS, replace(receiver, **limit), rng),
            "synthetic, serving cell": truths[0].serving(*truths[1:]).survey(_CELLS, receiver, rng),
        }
        for site, readings in logs.items():
            if len(readings) >= 300:
                yield Log(
                    site,
                    mapped,
                    replace(placed(mapped, stated), tx_id=f"{kind}-{number}"),
                    readings,
                )


def _on_roof(town: Environment, spot: complex, mhz: float, rng: np.random.Generator) -> Transmitter:
    host = town.buildings.tree.nearest(shapely.Point(spot.real, spot.imag))
    x, y = shapely.get_coordinates(town.buildings.footprints[host].point_on_surface())[0]
    height_m = town.buildings.height_m[host] + rng.uniform(4, 15)
    return Transmitter("mast", x, y, height_m, mhz, azimuth_deg=None)


def _sector(mast: Transmitter, turn_deg: float, rng: np.random.Generator) -> Transmitter:
    angles = wrap_deg(np.arange(360.0))
    horizontal = np.minimum(12 * (angles / rng.uniform(55, 90)) ** 2, rng.uniform(20, 35))
    vertical = np.minimum(12 * ((angles - rng.uniform(1, 10)) / rng.uniform(7, 25)) ** 2, 18)
    return replace(mast, azimuth_deg=turn_deg + 17.0, antenna=Antenna(0.0, horizontal, vertical))


def splits(judge: Any, log: Log, seed: int, draws: int) -> Iterator[Split]:
    """Yield the judge's four cases."""
    mast, readings = log.transmitter, log.readings
    cells = pd.DataFrame(
        {"x": readings.x - mast.x, "y": readings.y - mast.y, "rx_dbm": readings.rx_dbm}
    )
    for number, (kind, count) in enumerate(judge.CASES):
        for draw in range(draws):
            rng = np.random.default_rng([seed, zlib.crc32(mast.tx_id.encode()), number, draw])
            train, test = judge.split(cells, kind, count, rng)
            error_db = rms(judge.baselines(train, test)["kriging"] - test.rx_dbm)
            yield Split(
                log, f"{kind}-{count}", train.index.to_numpy(), test.index.to_numpy(), error_db
            )


def rms(errors: Any) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))
