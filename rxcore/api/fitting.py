"""The two sources of a model: `fit`, and `load_model`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rxcore.api.inputs import Survey, survey_of
from rxcore.api.model import Model, with_readings
from rxcore.api.scene import Scene
from rxcore.api.selection import TxChoice, chosen_ids
from rxcore.io.columns import listed
from rxcore.io.measurements import parse_log
from rxcore.io.model_file import read_model
from rxcore.io.sources import existing, reading
from rxcore.io.transmitters import parse_sites
from rxcore.methods import registry
from rxcore.methods.protocol import Task
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.runtime import events
from rxcore.runtime.files import StrPath
from rxcore.runtime.options import DEFAULTS, check_options, typed_options


def fit(
    scene: Scene,
    transmitters: Any,
    measurements: Any = None,
    method: str = registry.DEFAULT,
    rx_height_m: float = DEFAULTS["rx_height_m"],
    seed: int = DEFAULTS["seed"],
    *,
    tx: TxChoice = None,
    device: str = DEFAULTS["device"],
    augmentation: int | None = None,
    options: Mapping[str, Any] | None = None,
    **tracing: Any,
) -> Model:
    """Fit a method to readings. With none, the model gives the pre-trained prediction.

    `tx` fits only some transmitters, and the measured ones too if one of them has no readings.
    `augmentation` is the N of the N x N augmentation. `options` are settings of the method, such as
    `weights`, the path of your own pre-trained network. `tracing` are fields of `TraceSettings`.
    """
    registry.check(method)
    check_options(seed=seed, device=device, augmentation=augmentation)
    settings = TraceSettings(rx_height_m, **typed_options(tracing))
    options = typed_options(options or {})
    registry.warn_of_unknown(options)
    weights = _read_weights(path) if (path := options.pop("weights", None)) else None
    if method not in ("p1812", "itm") and {"time_percent", "location_percent"} & options.keys():
        events.warn(f"{method} maps the median. Only p1812 and itm keep to other percentages.")
    sites = parse_sites(transmitters)
    selection = None if tx is None else tuple(chosen_ids(tx, sites.ids))
    scene = scene.anchored(sites)
    survey = survey_of(scene, sites, parse_log(measurements))
    choices = (int(seed), device, augmentation and int(augmentation), options, weights)
    task = Task(scene.environment, (), {}, settings, *choices)
    model = Model(scene, sites, selection, survey, method, task, {}).refitted()
    if unused := [tx_id for tx_id in survey.readings if tx_id not in model.task.readings]:
        events.note(f"The readings of {listed(unused)} are kept in the model, but not fitted.")
    return model


def load_model(path: StrPath, device: str = DEFAULTS["device"]) -> Model:
    """Read a model that `Model.save` wrote, in this release or an earlier one.

    The stored fit is restored unless its method's version has changed. Then the stored readings
    are fitted again, with a note.
    """
    check_options(device=device)
    saved = read_model(path)
    scene = Scene(saved.environment, saved.crs_wkt)
    survey = Survey(saved.readings, saved.quantity, saved.devices)
    choices = (saved.seed, device, saved.augmentation, saved.options, saved.weights)
    task = Task(saved.environment, saved.transmitters, {}, TraceSettings(**saved.tracing), *choices)
    task = with_readings(task, survey)
    model = Model(scene, saved.sites, saved.tx, survey, saved.method, task, {})
    if saved.method_version != (version := registry.version(saved.method)):
        events.note(
            f"{Path(path).name} holds a fit by version {saved.method_version} of {saved.method}, "
            f"which is now at version {version}. It is fitted again, so its map may differ."
        )
        return model.refitted()
    return replace(model, predictors=registry.get(saved.method).restored(task, saved.states))


def _read_weights(path: StrPath) -> bytes:
    file = existing(path)
    with reading(file, "network weights"):
        return file.read_bytes()
