"""Model files that are sound zips, but whose parts do not agree."""

import json
from dataclasses import replace

import numpy as np
import pytest

import rxcore
from rxcore.geometry.grid import Grid
from rxcore.geometry.land_cover import LandCover
from rxcore.io.model_file import read_model, write_model
from rxcore.methods import registry
from tests.data.models.make import FOLDER
from tests.files import messages
from tests.terrains import nested, rough_m


def contents(path):
    with np.load(path) as stored:
        arrays = dict(stored)
    return json.loads(arrays.pop("manifest").tobytes()), arrays


def is_refused(path, manifest, arrays):
    with path.open("wb") as file:
        np.savez(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    try:
        rxcore.load_model(path)
    except rxcore.InputError as error:
        return "the file is damaged" in str(error)
    return False


def test_every_array_of_the_inputs_is_checked(tmp_path):
    saved = read_model(FOLDER / "format_1_antennas.rxmodel")
    cover = LandCover(Grid(0.0, 0.0, 10.0, 3, 3), np.zeros((3, 3), np.uint16))
    environment = replace(saved.environment, terrain=nested(rough_m, 0, 0), land_cover=cover)
    simpler = {"states": {tx_id: {} for tx_id in saved.states}, "method": "free_space"}
    write_model(tmp_path / "m", replace(saved, environment=environment, **simpler))
    manifest, arrays = contents(tmp_path / "m")
    manifest["method_version"] = registry.version("free_space")
    assert not is_refused(tmp_path / "m", manifest, arrays)
    grids = manifest["terrain"]["elevation_m"], manifest["land_cover"]["classes"]
    for name, values in arrays.items():
        if values.size:
            wrong = values.ravel() if name in grids else values[:-1]
            assert is_refused(tmp_path / "m", manifest, arrays | {name: wrong}), name
    keys = manifest["terrain"]["tiles"]["keys"]
    assert is_refused(tmp_path / "m", manifest, arrays | {keys: arrays[keys] * [1, 100, 1]})


@pytest.mark.parametrize("method", ["transfer", "paper"])
def test_a_state_that_is_missing_or_short_is_refused(tmp_path, method):
    with messages():  # A fit of an older version is made again.
        current = rxcore.load_model(FOLDER / f"format_2_{method}.rxmodel")
    manifest, arrays = contents(current.save(tmp_path / "current.rxmodel"))
    state = manifest["states"]["a"]
    for key in {
        "x",
        "count",
        "features",
        "particles",
        "variances",
        "joint.0.weight",
    } & state.keys():
        short = {state[key]: arrays[state[key]][..., :-1]}
        assert is_refused(tmp_path / "m", manifest, arrays | short), key
    state.popitem()
    assert is_refused(tmp_path / "m", manifest, arrays)
    del manifest["states"]["a"]
    assert is_refused(tmp_path / "m", manifest, arrays)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["tracing"].update(foo=1),
        lambda manifest: manifest["tracing"].update(reflections=99),
        lambda manifest: manifest.update(seed="x"),
        lambda manifest: manifest.update(crs="x"),
        lambda manifest: manifest.update(method=None),
        lambda manifest: manifest.update(options=[]),
        lambda manifest: manifest.update(tx=["z"]),
        lambda manifest: manifest.update(devices=[]),
        lambda manifest: manifest.update(transmitters=[]),
        lambda manifest: manifest.pop("land_cover"),
        lambda manifest: manifest["terrain"].update(resolution_m=0),
        lambda manifest: manifest["sites"]["lon"].pop(),
        lambda manifest: manifest["sites"].pop("height_m"),
        lambda manifest: manifest["transmitters"][0].update(x=None),
        lambda manifest: manifest["transmitters"][0].update(power_dbm="20"),
        lambda manifest: manifest["transmitters"][0].pop("latitude_deg"),
    ],
)
def test_a_manifest_that_makes_no_sense_is_refused(tmp_path, edit):
    manifest, arrays = contents(FOLDER / "format_2_log_distance.rxmodel")
    edit(manifest)
    assert is_refused(tmp_path / "m", manifest, arrays)
