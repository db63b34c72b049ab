"""Fitting readings, and the model that users hold."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from rxcore.api.coverage import Coverage, make_coverage
from rxcore.api.inputs import Survey, points_of, survey_of, transmitters_of
from rxcore.api.scene import Scene, quietly_read
from rxcore.api.selection import TxChoice, chosen_ids, default_bounds, map_grid
from rxcore.geometry.grid import Bounds
from rxcore.io.model_file import read_model, write_model
from rxcore.io.outputs import MODEL, check_output
from rxcore.io.transmitters import read_transmitters
from rxcore.mapping.mapper import Mapper, Source
from rxcore.mapping.options import MapOptions
from rxcore.mapping.probability import probability_above
from rxcore.methods import evaluation, registry
from rxcore.methods.protocol import Predictor, Task
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio import link_budget
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events
from rxcore.runtime.budgets import cache_folder
from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath, atomic_path
from rxcore.runtime.fingerprints import engine_fingerprint, fingerprint
from rxcore.runtime.options import DEFAULTS, check_options


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A method fitted to the readings of one area. It never changes: `update` returns a new one.

    `predictors` holds one fitted map per `tx_id`. `table` is the whole transmitter table, whose
    identifiers match new readings.
    """

    scene: Scene
    table: pd.DataFrame
    survey: Survey
    method: str
    task: Task
    predictors: dict[str, Predictor]
    _weights: np.ndarray | None = field(init=False)

    def __post_init__(self) -> None:
        """Keep the user's own weights as they were when fitted, whatever becomes of their file."""
        path = self.task.options.get("weights")
        object.__setattr__(self, "_weights", np.fromfile(path, dtype=np.uint8) if path else None)

    def update(self, measurements: Any) -> Model:
        """Return the model fitted to its readings and these together. Simulations are reused."""
        survey = survey_of(self.scene, self.table, measurements, earlier=self.survey)
        return _fitted(self.scene, self.table, survey, self.method, self.task)

    def predict_at(self, points: Any, threshold_dbm: float | None = None) -> pd.DataFrame:
        """Return `rx_dbm` and `std_db` for each row of `tx_id`, `lon` and `lat`, in their order.

        A point inside a building gets the level outside. A threshold adds `probability`.
        """
        tx_ids, x, y = points_of(self.scene, self.table, points)
        rows_of = pd.Series(x).groupby(tx_ids).indices
        values = np.full((2, len(x)), np.nan)
        masts = self.masts(list(rows_of)) if rows_of else []
        quantity = self._quantity(masts)
        for mast in masts:
            rows = rows_of[mast.tx_id]
            values[:, rows] = self.predictors[mast.tx_id].at(x[rows], y[rows])
        columns = {"tx_id": tx_ids, "rx_dbm": values[0], "std_db": values[1]}
        if threshold_dbm is not None:
            columns["probability"] = probability_above(values[0], values[1], threshold_dbm)
        answer = pd.DataFrame(columns, points.index if isinstance(points, pd.DataFrame) else None)
        answer.attrs["quantity"] = quantity
        return answer

    def predict(
        self,
        bounds: Bounds | None = None,
        bounds_crs: Any = None,
        resolution_m: float = DEFAULTS["resolution_m"],
        tx: TxChoice = None,
        **options: Any,
    ) -> Coverage:
        """Map the transmitters that `tx` names, by default all, over their readings.

        `bounds` is west, south, east, north in `bounds_crs`, by default the scene's. `options` are
        the fields of `MapOptions`, such as `indoor` and `threshold_dbm`.
        """
        map_options, task, masts = MapOptions(**options), self.task, self.masts(tx)
        readings = [task.readings[mast.tx_id] for mast in masts if mast.tx_id in task.readings]
        default = default_bounds(self.scene, masts, readings)
        grid = map_grid(self.scene, bounds, bounds_crs, resolution_m, default)
        # A tile's key holds only the transmitters that shape it, so other changes leave it cached.
        measured = _only(task.transmitters, task.readings)
        lessons = {tx.tx_id: fingerprint(tx, task.readings[tx.tx_id]) for tx in measured}
        basis = fingerprint(self.method, replace(task, transmitters=(), readings={}), self._weights)
        sources = []
        for mast in masts:
            predictor = self.predictors[mast.tx_id]
            teachers = lessons if predictor.learns_from is None else predictor.learns_from
            taught = [lessons.get(tx_id) for tx_id in (mast.tx_id, *teachers)]
            sources.append(Source(mast, predictor, fingerprint(basis, mast, taught)))
        scale = quantity = self._quantity(masts)
        levels = np.concatenate([[], *(each.rx_dbm for each in task.readings.values())])
        if len(levels):
            scale = link_budget.measured_scale(quantity, measured[0], levels)
        rx_height_m = task.settings.rx_height_m
        mapper = Mapper(task.environment, sources, grid, scale, rx_height_m, map_options)
        settings = {"quantity": quantity, "readings": len(levels), **self._settings()}
        return make_coverage(self.scene, mapper, settings, readings)

    def held_out(self, tx: TxChoice = None) -> gpd.GeoDataFrame:
        """Return readings as points, each predicted by a fit that did not see its block of ground.

        `residual_db` is measured minus predicted. `evaluation.score` sums the table up.
        """
        masts = tuple(self.masts(tx))
        if not _only(masts, self.task.readings):
            masts = self.task.transmitters
        task = _with_readings(replace(self.task, transmitters=masts), self.survey)
        table = evaluation.held_out(registry.get(self.method), task)
        points = gpd.points_from_xy(table.x, table.y, crs=self.scene.crs)
        table = table[["tx_id", "rx_dbm", "predicted_dbm", "std_db"]]
        residual_db = table.rx_dbm - table.predicted_dbm
        return gpd.GeoDataFrame(table.assign(residual_db=residual_db), geometry=points)

    def calibration(self) -> dict[str, dict[str, float]]:
        """Return what the readings say of each transmitter, such as its offset and azimuth."""
        return {tx_id: predictor.calibration() for tx_id, predictor in self.predictors.items()}

    def save(self, path: StrPath) -> Path:
        """Write one `.rxmodel` file that holds the scene, the readings and the fit."""
        target = check_output(path, MODEL, self.scene.sources)
        contents = self._settings() | {
            "crs": self.scene.crs.to_wkt(),
            "environment": self.task.environment,
            "transmitters": self.task.transmitters,
            "table": self.table.astype(object).where(self.table.notna(), None).to_dict("list"),
            "survey": vars(self.survey),
            "weights": self._weights,
            "engine": engine_fingerprint(),
            "states": {tx_id: predictor.state() for tx_id, predictor in self.predictors.items()},
        }
        write_model(target, contents)
        return target

    def masts(self, tx: TxChoice = None) -> list[Transmitter]:
        """Return the transmitters that `tx` names, by default all that the model predicts."""
        ids = chosen_ids(tx, self.predictors if tx is None else self.table["tx_id"].tolist())
        if missing := [tx_id for tx_id in ids if tx_id not in self.predictors]:
            raise InputError(
                f"This {self.method} model has no fit for transmitter {', '.join(missing)}. "
                f"Choose from {', '.join(self.predictors)}, or fit it with readings of its own."
            )
        return list(_only(self.task.transmitters, set(ids)))

    def _quantity(self, masts: list[Transmitter]) -> str:
        if not self.task.readings:
            return link_budget.simulated_quantity(masts)
        return self.survey.quantity

    def _settings(self) -> dict[str, Any]:
        """Return what was chosen, as JSON values, without the path of the user's weights."""
        return {
            "method": self.method,
            "seed": self.task.seed,
            "augmentation": self.task.augmentation,
            "options": {key: v for key, v in self.task.options.items() if key != "weights"},
            "tracing": asdict(self.task.settings),
        }

    def __repr__(self) -> str:
        readings = sum(map(len, self.task.readings.values()))
        return f"<Model {self.method}: {len(self.predictors)} transmitters, {readings} readings>"


def fit(
    scene: Scene,
    transmitters: Any,
    measurements: Any = None,
    method: str = registry.DEFAULT,
    rx_height_m: float = TraceSettings.rx_height_m,
    seed: int = Task.seed,
    *,
    tx: TxChoice = None,
    device: str = Task.device,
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
    settings = TraceSettings(rx_height_m, **tracing)
    own = _checked_options(options or {})
    check_options(seed=seed, device=device, augmentation=augmentation)
    table = quietly_read(read_transmitters, transmitters)
    ids = set(chosen_ids(tx, table["tx_id"].tolist()))
    scene = scene.anchored(table)
    survey = survey_of(scene, table, measurements)
    if not ids <= survey.readings.keys():
        ids |= survey.readings.keys()
    masts = transmitters_of(scene, table[table["tx_id"].isin(ids)])
    task = Task(scene.environment, masts, {}, settings, int(seed), device, augmentation, own)
    return _fitted(scene, table, survey, method, task)


def load_model(path: StrPath, device: str = Task.device) -> Model:
    """Read a model that `Model.save` wrote, in this release or an earlier one.

    A fit means something only to the engine that made it, so another engine fits the stored
    readings again.
    """
    stored = read_model(path)
    options = stored["options"]
    if stored["weights"] is not None:
        options["weights"] = str(_weights_file(stored["weights"]))
    scene = Scene(stored["environment"], stored["crs"])
    table = quietly_read(read_transmitters, pd.DataFrame(stored["table"]).dropna(axis=1, how="all"))
    survey = Survey(**stored["survey"] | {"devices": tuple(stored["survey"]["devices"])})
    masts, settings = tuple(stored["transmitters"]), TraceSettings(**stored["tracing"])
    choices = (stored["seed"], device, stored["augmentation"], options)
    task = Task(scene.environment, masts, survey.readings, settings, *choices)
    restore = registry.get(stored["method"]).restore
    if stored["engine"] != engine_fingerprint():
        events.note(f"{Path(path).name} was saved by another version, so it is fitted again.")
    elif restore:
        return Model(scene, table, survey, stored["method"], task, restore(task, stored["states"]))
    return _fitted(scene, table, survey, stored["method"], task)


def _fitted(scene: Scene, table: pd.DataFrame, survey: Survey, method: str, task: Task) -> Model:
    task = _with_readings(task, survey)
    predictors = registry.get(method).fit(task)
    if not predictors:
        raise InputError(f"{method} can predict none of these transmitters. Give their readings.")
    return Model(
        scene, table, replace(survey, readings=dict(task.readings)), method, task, predictors
    )


def _with_readings(task: Task, survey: Survey) -> Task:
    measured = _only(task.transmitters, survey.readings)
    return replace(task, readings={mast.tx_id: survey.readings[mast.tx_id] for mast in measured})


def _only(masts: tuple[Transmitter, ...], ids: Collection[str]) -> tuple[Transmitter, ...]:
    return tuple(mast for mast in masts if mast.tx_id in ids)


def _checked_options(options: Mapping[str, Any]) -> dict[str, Any]:
    if not (weights := options.get("weights")):
        return {key: value for key, value in options.items() if key != "weights"}
    if not Path(weights).is_file():
        raise InputError(f"{weights}: there is no such file. Check the name of the weights.")
    return {**options, "weights": str(Path(weights).absolute())}


def _weights_file(content: np.ndarray) -> Path:
    """Methods read weights from a path, so those in a model are unpacked into the cache."""
    path = cache_folder() / "weights" / f"{fingerprint(content)}.safetensors"
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.tobytes())
    return path
