"""`Model`: a fitted method, with prediction, updating, cross-validation and saving."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from rxcore.api.coverage import Coverage, make_coverage
from rxcore.api.inputs import Survey, check_land_cover, points_of, survey_of, transmitters_of
from rxcore.api.scene import Scene
from rxcore.api.selection import TxChoice, chosen_ids, map_grid
from rxcore.geometry.grid import Bounds, Grid
from rxcore.geometry.readings import Readings
from rxcore.io.columns import listed
from rxcore.io.measurements import parse_log
from rxcore.io.model_file import write_model
from rxcore.io.model_schema import SavedModel
from rxcore.io.outputs import MODEL, check_output
from rxcore.io.site_table import SiteTable
from rxcore.mapping.mapper import Mapper
from rxcore.mapping.options import MapOptions
from rxcore.mapping.probability import probability_above
from rxcore.mapping.sources import Source
from rxcore.methods import evaluation, registry
from rxcore.methods.outdoors import outdoor_points
from rxcore.methods.protocol import Predictor, Task
from rxcore.radio import link_budget
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events
from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.options import METHODS, check_options, typed_options


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A method fitted to the readings of one area. It is immutable: `update` returns a new one.

    `sites` is the whole site table and `survey` every reading, whatever `tx` selects from them.
    `task` holds the transmitters and readings that were fitted, and `predictors` one fitted map per
    `tx_id`.
    """

    scene: Scene
    sites: SiteTable
    tx: tuple[str, ...] | None
    survey: Survey
    method: str
    task: Task
    predictors: dict[str, Predictor]

    def update(self, measurements: Any) -> Model:
        """Return the model that `fit` gives for its readings and these, with the same `tx`."""
        survey = survey_of(self.scene, self.sites, parse_log(measurements), self.survey)
        model, old = replace(self, survey=survey).refitted(), self.survey.readings
        new = [tx_id for tx_id, each in survey.readings.items() if each is not old.get(tx_id)]
        if unused := [tx_id for tx_id in new if tx_id not in model.task.readings]:
            events.warn(
                f"The new readings of {listed(unused)} are kept but not fitted, because this model "
                f"fits only {listed(list(model.predictors))}. To map them, fit without --tx."
            )
        if dropped := [tx_id for tx_id in self.predictors if tx_id not in model.predictors]:
            events.note(f"The model no longer fits {listed(dropped)}, which --tx did not select.")
        return model

    def refitted(self) -> Model:
        """Return the model fitted to `survey`. Cached simulations are reused.

        A selected transmitter with no readings is calibrated by the measured ones, so then those
        are fitted too.
        """
        ids = set(self.tx or self.sites.ids)
        if not ids <= self.survey.readings.keys():
            ids |= self.survey.readings.keys()
        masts = transmitters_of(self.scene, self.sites, ids, known=self.task.transmitters)
        environment = self.scene.refined_for_readings(self.survey.readings.values()).environment
        task = replace(self.task, environment=environment, transmitters=masts)
        task = with_readings(task, self.survey)
        predictors = registry.get(self.method).fit(task)
        if not predictors:
            raise InputError(
                f"{self.method} can predict none of these transmitters. Give their readings."
            )
        return replace(self, task=task, predictors=predictors)

    def refined_for_map(self, grid: Grid) -> Model:
        """Return the same fit with fine ground under a map: this model, if it has that."""
        scene = replace(self.scene, environment=self.task.environment)
        if (refined := scene.refined_for_map(grid)) is scene:
            return self
        task = replace(self.task, environment=refined.environment)
        states = {tx_id: predictor.state() for tx_id, predictor in self.predictors.items()}
        return replace(self, task=task, predictors=registry.get(self.method).restored(task, states))

    def predict_at(self, points: Any, threshold_dbm: float | None = None) -> pd.DataFrame:
        """Return `rx_dbm` and `std_db` for each row of `tx_id`, `lon` and `lat`, in their order.

        A point inside a building gets the level outside its nearest wall. A threshold adds
        `probability`.
        """
        check_options(threshold_dbm=threshold_dbm)
        tx_ids, x, y = points_of(self.scene, self.sites, points)
        x, y = outdoor_points(self.method, self.task, x, y)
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
        resolution_m: float | None = None,
        tx: TxChoice = None,
        **options: Any,
    ) -> Coverage:
        """Map the transmitters that `tx` names, by default all, over their readings.

        `bounds` is west, south, east, north in `bounds_crs`, by default the scene's. `options` are
        the fields of `MapOptions`, such as `indoor` and `threshold_dbm`.
        """
        map_options, task, masts = MapOptions(**typed_options(options)), self.task, self.masts(tx)
        readings = [task.readings[mast.tx_id] for mast in masts if mast.tx_id in task.readings]
        grid = map_grid(self.scene, bounds, bounds_crs, resolution_m, masts, self.survey.readings)
        check_land_cover(self.scene, [self.method], events.warn)
        model = self if bounds is None else self.refined_for_map(grid)
        return model._mapped(masts, readings, grid, map_options)

    def _mapped(
        self,
        masts: list[Transmitter],
        readings: list[Readings],
        grid: Grid,
        map_options: MapOptions,
    ) -> Coverage:
        task, baseline = self.task, registry.parts(self.method)[0]
        if METHODS[baseline]["module"] == "long_range":
            from rxcore.methods.long_range import report_short_paths  # Late: it imports numba.

            report_short_paths(baseline, masts, grid)
        # A tile's key holds only the transmitters that shape it, so other changes leave it cached.
        measured = _only(task.transmitters, task.readings)
        # It holds their states too, since a restored fit may differ from a new one.
        states = {tx_id: predictor.state() for tx_id, predictor in self.predictors.items()}
        fit_keys = {
            tx.tx_id: fingerprint(tx, task.readings[tx.tx_id], states.get(tx.tx_id))
            for tx in measured
        }
        basis = fingerprint(self.method, replace(task, transmitters=(), readings={}))
        sources = []
        for mast in masts:
            predictor = self.predictors[mast.tx_id]
            neighbours = fit_keys if predictor.learns_from is None else predictor.learns_from
            inputs = [fit_keys.get(tx_id) for tx_id in (mast.tx_id, *neighbours)]
            sources.append(
                Source(mast, predictor, fingerprint(basis, mast, states[mast.tx_id], inputs))
            )
        quantity, scale = self.scales(masts)
        rx_height_m = task.settings.rx_height_m
        mapper = Mapper(task.environment, sources, grid, scale, rx_height_m, map_options)
        count = sum(map(len, task.readings.values()))
        settings = {"quantity": quantity, "readings": count, **self._settings()}
        return make_coverage(self.scene, mapper, settings, readings)

    def held_out(self, tx: TxChoice = None) -> gpd.GeoDataFrame:
        """Return the readings as points, with predictions from spatial block cross-validation.

        `residual_db` is measured minus predicted. `evaluation.score` sums the table up.
        """
        masts = tuple(self.masts(tx))
        if not _only(masts, self.task.readings):
            masts = self.task.transmitters
        task = with_readings(replace(self.task, transmitters=masts), self.survey)
        table = evaluation.held_out(registry.get(self.method), task)
        points = gpd.points_from_xy(table.x, table.y, crs=self.scene.crs)
        table = table[["tx_id", "rx_dbm", "predicted_dbm", "std_db"]]
        residual_db = table.rx_dbm - table.predicted_dbm
        return gpd.GeoDataFrame(table.assign(residual_db=residual_db), geometry=points)

    def calibration(self) -> dict[str, dict[str, float]]:
        """Return each transmitter's fitted parameters, such as its offset and azimuth."""
        return {tx_id: predictor.calibration() for tx_id, predictor in self.predictors.items()}

    def save(self, path: StrPath) -> Path:
        """Write one `.rxmodel` file that holds the scene, the readings and the fit."""
        target = check_output(path, MODEL, self.scene.sources)
        saved = SavedModel(
            **self._settings(),
            method_version=registry.version(self.method),
            weights=self.task.weights,
            crs_wkt=self.scene.crs.to_wkt(),
            environment=self.task.environment,
            sites=self.sites.self_contained(self.task.transmitters),
            tx=self.tx,
            transmitters=self.task.transmitters,
            readings=self.survey.readings,
            quantity=self.survey.quantity,
            devices=self.survey.devices,
            states={tx_id: predictor.state() for tx_id, predictor in self.predictors.items()},
        )
        write_model(target, saved)
        return target

    def masts(self, tx: TxChoice = None) -> list[Transmitter]:
        """Return the transmitters that `tx` names, by default all that the model predicts."""
        ids = chosen_ids(tx, self.predictors if tx is None else self.sites.ids)
        if missing := [tx_id for tx_id in ids if tx_id not in self.predictors]:
            raise InputError(
                f"This {self.method} model has no fit for transmitter {', '.join(missing)}. "
                f"Choose from {', '.join(self.predictors)}, or fit again with it and its readings."
            )
        return list(_only(self.task.transmitters, set(ids)))

    def scales(self, masts: list[Transmitter]) -> tuple[str, str]:
        """Return the quantity of these transmitters' levels, and the one that sets their noise."""
        quantity, readings = self._quantity(masts), self.task.readings
        if not readings:
            return quantity, quantity
        levels = np.concatenate([each.rx_dbm for each in readings.values()])
        first = _only(self.task.transmitters, readings)[0]
        return quantity, link_budget.measured_scale(quantity, first, levels)

    def _quantity(self, masts: list[Transmitter]) -> str:
        if not self.task.readings:
            return link_budget.simulated_quantity(masts)
        return self.survey.quantity

    def _settings(self) -> dict[str, Any]:
        """Return the arguments of `fit` that maps and model files record, as JSON values."""
        return {
            "method": self.method,
            "seed": self.task.seed,
            "augmentation": self.task.augmentation,
            "options": dict(self.task.options),
            "tracing": asdict(self.task.settings),
        }

    def __repr__(self) -> str:
        readings = sum(map(len, self.task.readings.values()))
        return f"<Model {self.method}: {len(self.predictors)} transmitters, {readings} readings>"


def with_readings(task: Task, survey: Survey) -> Task:
    """Return the task with the survey's readings of its transmitters."""
    measured = _only(task.transmitters, survey.readings)
    return replace(task, readings={mast.tx_id: survey.readings[mast.tx_id] for mast in measured})


def _only(masts: tuple[Transmitter, ...], ids: Collection[str]) -> tuple[Transmitter, ...]:
    return tuple(mast for mast in masts if mast.tx_id in ids)
