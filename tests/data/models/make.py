"""Add a model of the current format to those that every later release must open.

python -m tests.data.models.make METHOD [TX_ID...]

It also pins the predictions of each stored model that has none for its method's current version.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

import rxcore
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Vegetation
from rxcore.geometry.terrain import Terrain
from rxcore.io.model_file import FORMAT
from rxcore.methods import registry
from tests import town

FOLDER = Path(__file__).parent
PINS = FOLDER / "predictions.json"


def predictions_dbm(model):
    """Return the levels of every fitted transmitter at the same 16 points."""
    points = town.measurements(count=8, seed=1)
    answers = [model.predict_at(points.assign(tx_id=tx_id)) for tx_id in model.predictors]
    return np.concatenate([answer.rx_dbm for answer in answers])


def pin_name(path, model):
    return f"{path.stem} at version {registry.version(model.method)}"


def add_model(method, *tx):
    path = FOLDER / f"format_{FORMAT}_{method}.rxmodel"
    if path.exists():
        print(f"{path.name} exists, and stays as it was written.")
        return
    grid = Grid.from_bounds(town.BOUNDS, 40)
    grove = shapely.box(town.WEST, town.SOUTH + 150, town.WEST + 30, town.SOUTH + 160)
    environment = replace(
        rxcore.Scene.from_files(town.buildings()).environment,
        terrain=Terrain(grid, np.full(grid.shape, 200.0)),
        vegetation=Vegetation(np.array([grove]), np.array([12.0]), np.array([0.2])),
    )
    transmitters = town.transmitters().assign(azimuth_deg=[None, None, 180], pci=[11, 12, 13])
    measurements = town.measurements().rename(columns={"rx_dbm": "rsrp"})
    scene = rxcore.Scene(environment, town.CRS)
    rxcore.fit(scene, transmitters, measurements, method, tx=tx or None).save(path)


def add_pins():
    pins = json.loads(PINS.read_text(encoding="utf-8"))
    models = {path: rxcore.load_model(path) for path in FOLDER.glob("*.rxmodel")}
    models = {pin_name(path, model): model for path, model in models.items()}
    pins = {
        name: pins.get(name) or predictions_dbm(model).round(1).tolist()
        for name, model in models.items()
    }
    lines = ",\n".join(f"  {json.dumps(name)}: {levels}" for name, levels in sorted(pins.items()))
    PINS.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


if __name__ == "__main__":
    add_model(*sys.argv[1:])
    add_pins()
