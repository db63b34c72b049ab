"""Models that releases saved. They are never made again: tests/data/models/make.py adds more."""

import json

import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore.learning.network import SHIPPED_WEIGHTS
from rxcore.methods import paper, registry, transfer
from rxcore.methods.transfer import learning, variances
from rxcore.runtime import events
from rxcore.runtime.options import METHODS
from tests import town
from tests.data.models import make
from tests.files import messages

POINTS = town.measurements(count=8, seed=1)
AREA = {"bounds": town.BOUNDS, "resolution_m": 4}


def load(name):
    """Return a stored model, and the notes and warnings of loading it."""
    with messages() as said:
        model = rxcore.load_model(make.FOLDER / f"{name}.rxmodel")
    return model, [line for line in said if not line.startswith("progress")]


@pytest.mark.parametrize("method", ["log_distance", "transfer"])
@pytest.mark.parametrize("file_format", [1, 2])
def test_every_release_opens_every_format(file_format, method):
    with events.listening(lambda _: None):
        model = rxcore.load_model(make.FOLDER / f"format_{file_format}_{method}.rxmodel")
    assert model.method == method and model.survey.quantity == "RSRP"
    assert (model.predict_at(POINTS).rx_dbm - POINTS.rx_dbm).abs().mean() < 4
    environment, masts = model.task.environment, model.task.transmitters
    assert (len(environment.buildings), len(environment.vegetation)) == (12, 1)
    assert environment.terrain.at(town.WEST, town.SOUTH) == 200
    assert masts[2].azimuth_deg == 180 and masts[2].gain_dbi(0, 0) < masts[2].gain_dbi(180, 0) - 20
    assert np.isfinite(model.predict(**AREA).sinr_db).any()


@pytest.mark.parametrize("path", sorted(make.FOLDER.glob("*.rxmodel")), ids=lambda path: path.stem)
def test_predictions_change_only_with_the_methods_version(path):
    """If this fails, raise the method's version in options.json, and run make.py."""
    model, _ = load(path.stem)
    pinned_dbm = json.loads(make.PINS.read_text(encoding="utf-8"))[make.pin_name(path, model)]
    assert np.sqrt(np.mean((make.predictions_dbm(model) - pinned_dbm) ** 2)) < 0.5


@pytest.mark.parametrize("name", ["format_2_transfer", "format_2_paper"])
def test_a_fit_of_the_same_version_is_restored_with_no_training(monkeypatch, tmp_path, name):
    path = load(name)[0].save(tmp_path / "site.rxmodel")
    monkeypatch.setattr(transfer, "METHOD", transfer.METHOD._replace(fit=pytest.fail))
    monkeypatch.setattr(paper, "fit", pytest.fail)
    with messages() as said:
        model = rxcore.load_model(path)
    assert model.predictors["a"].state() and all(line.startswith("progress") for line in said)


def test_a_new_version_of_the_method_fits_again_and_says_so(monkeypatch):
    fitted, method = [], transfer.METHOD
    counting = method._replace(fit=lambda task: fitted.append(task) or method.fit(task))
    monkeypatch.setattr(transfer, "METHOD", counting)
    _, said = load("format_1_transfer")
    assert "version 1 of transfer, which is now at version" in said[0] and "fitted again" in said[0]
    assert [list(task.readings) for task in fitted] == [["a", "b"]]


def test_a_hybrids_version_rises_with_either_part(monkeypatch):
    versions = [registry.version("hybrid")]
    for part in registry.HYBRID.split("+"):
        monkeypatch.setitem(METHODS[part], "version", METHODS[part]["version"] + 1)
        versions.append(registry.version("hybrid"))
    assert np.diff(versions).tolist() == [1, 1]


def test_format_1_keeps_patterns_sectors_tilts_materials_and_handsets():
    model, _ = load("format_1_antennas")
    pattern, wide, usual = model.task.transmitters
    assert [each.antenna.beamwidth_deg for each in (pattern, wide, usual)] == [None, 90, 65]
    assert [each.has_pattern for each in (pattern, wide, usual)] == [True, False, False]
    assert [each.downtilt_deg for each in (pattern, wide, usual)] == [2, 4, 3]
    real = rxcore.read_antenna(make.FOLDER.parent / "samples" / "sector.msi")
    np.testing.assert_array_equal(pattern.antenna.cuts_db, real.cuts_db)
    assert (pattern.antenna.peak_dbi, wide.antenna.peak_dbi) == (real.peak_dbi, 12)
    assert model.task.environment.buildings.material[:3].tolist() == ["brick", "", "glass"]
    assert model.task.environment.terrain.elevation_m[3, 4] == 204.75
    assert len(model.survey.devices) == 2 and set(model.task.readings["a"].device) == {0, 1}
    assert model.tx is None and model.sites.frame.pci.tolist() == ["11", "12", "13"]


def test_format_1_keeps_its_settings_weights_and_selection(tmp_path):
    model, _ = load("format_1_settings")
    for each in (model, rxcore.load_model(model.save(tmp_path / "site.rxmodel"))):
        task = each.task
        assert (task.settings.rx_height_m, task.settings.wall_material) == (2, "wood")
        assert (task.seed, task.augmentation, task.options) == (3, 3, {"area": "urban"})
        assert task.weights == b"the weights"
        with pytest.warns(rxcore.RxcoreWarning, match="readings of c are kept but not fitted"):
            assert list(each.update(POINTS.assign(tx_id="c")).predictors) == ["a", "b"]


def test_a_restored_fit_and_a_new_one_share_no_cached_tiles(monkeypatch, tmp_path):
    with monkeypatch.context() as elsewhere:  # Another machine's fit differs a little.
        elsewhere.setenv("RXCORE_CACHE_MB", "0")
        elsewhere.setattr(learning, "_USUAL_OFFSET_STDS", 0)
        elsewhere.setattr(variances, "_ITERATIONS", 1)
        path = load("format_1_antennas")[0].save(tmp_path / "site.rxmodel")
    restored = rxcore.load_model(path)
    with messages():
        refitted = restored.refitted()
    point = pd.DataFrame({"tx_id": "a", **town.lon_lat([100.5], [99.5])})
    for model in (restored, refitted):
        mapped_dbm = model.predict(town.BOUNDS, tx="a").rx_dbm[60, 100]
        assert mapped_dbm == pytest.approx(model.predict_at(point).rx_dbm[0], abs=0.01)


def test_own_weights_load_with_no_writable_cache(tmp_path, monkeypatch):
    inputs = rxcore.Scene(), town.transmitters().head(1), town.measurements().head(30)
    with messages():
        model = rxcore.fit(*inputs, options={"weights": SHIPPED_WEIGHTS})
        path = model.save(tmp_path / "site.rxmodel")
        monkeypatch.setenv("RXCORE_CACHE_DIR", str(path / "not a folder"))
        loaded = rxcore.load_model(path)
    assert loaded.task.weights == SHIPPED_WEIGHTS.read_bytes()
    pd.testing.assert_frame_equal(*(each.predict_at(POINTS.head(8)) for each in (loaded, model)))
