"""Several methods cross-validated on one task: scores, learning curves and a verdict."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rxcore.methods import registry
from rxcore.methods.evaluation import SPLITS, Split, cross_validate, score
from rxcore.methods.protocol import Task
from rxcore.methods.stated_error import FEWEST_PLACES, TOO_FEW, count_places
from rxcore.runtime.errors import InputError

MIN_TRAINING_READINGS = 5  # Where the learning curve starts.
FEW_READINGS = 30  # With fewer, an RMSE has a standard error above 13 %: 1 / sqrt(2 n).
_CURVE_POINTS = 5  # Each costs a cross-validation of every method.
# A 90 % interval counts as calibrated if it holds this share of the readings.
_CALIBRATED_COVERAGE = 0.85, 0.95


@dataclass(frozen=True, eq=False)
class Comparison:
    """`predictions` holds the table of `cross_validate` for each method and split.

    The task's `transmitters` are scored. A joint method also learns from its `surveyed` ones.
    """

    task: Task
    folds: int
    predictions: Mapping[tuple[str, Split], pd.DataFrame]

    @classmethod
    def run(cls, task: Task, names: Iterable[str], folds: int) -> Comparison:
        """Cross-validate each method by blocks and at random."""
        predictions = {
            (name, split): _validated(name, task, split, folds, None, f"{split} folds")
            for name in names
            for split in SPLITS
        }
        if any(table.predicted_dbm.isna().all() for table in predictions.values()):
            raise InputError(
                "No reading can be held out and predicted. Give a transmitter's readings at two "
                "places or more; a fair comparison takes a few dozen."
            )
        return cls(task, folds, predictions)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row of scores per split and method: the blocked ones first, and the best first."""
        rows = [
            {"method": name, "split": split, **score(predictions)}
            for (name, split), predictions in self.predictions.items()
        ]
        table = pd.DataFrame(rows).astype({"correlation": float, "coverage_90": float})
        return table.sort_values(["split", "rmse_db"], ignore_index=True)

    @property
    def ranking(self) -> list[str]:
        """The methods, from the lowest error on held-out blocks to the highest."""
        return self.table.method[self.table.split == "blocked"].tolist()

    def rmse_by(self, column: str) -> pd.DataFrame:
        """Return each method's error on held-out blocks, per `tx_id` or per `fold`."""
        errors = {}
        for name in self.ranking:
            table = self.predictions[name, "blocked"]
            errors[name] = ((table.predicted_dbm - table.rx_dbm) ** 2).groupby(table[column]).mean()
        return pd.DataFrame(errors) ** 0.5

    @cached_property
    def curve(self) -> pd.DataFrame:
        """The learning curve: blocked RMSE against the training readings per transmitter."""
        most = int(self.predictions[self.ranking[0], "blocked"].shown.max())
        counts = (
            np.geomspace(min(MIN_TRAINING_READINGS, most), most, _CURVE_POINTS).round().astype(int)
        )
        rows = []
        for name in self.ranking:
            tables = [
                _validated(name, self.task, "blocked", self.folds, count, f"{count} readings")
                for count in np.unique(counts)[:-1]
            ]
            for table in [*tables, self.predictions[name, "blocked"]]:
                rows.append((name, table.shown.mean(), score(table)["rmse_db"]))
        return pd.DataFrame(rows, columns=["method", "readings", "rmse_db"])

    @property
    def verdict(self) -> str:
        """Which method to trust and how far, in plain words."""
        best, sentences = self.table.iloc[0], []
        if len(self.ranking) == 1:
            sentences.append(f"On unseen ground {best.method} is off by {best.rmse_db:.1f} dB RMS.")
        else:
            second, by_fold = self.table.iloc[1], self.rmse_by("fold")
            wins = (by_fold[best.method] < by_fold[second.method]).sum()
            sentences.append(
                f"On unseen ground {best.method} does best: it is off by {best.rmse_db:.1f} dB "
                f"RMS, against {second.rmse_db:.1f} dB for {second.method}."
            )
            doubt = "" if wins == len(by_fold) else ", so the lead may be chance"
            sentences.append(f"It is ahead in {wins} of {len(by_fold)} folds{doubt}.")
        if np.isnan(best.coverage_90):
            sentences.append("It states no uncertainty.")
        else:
            low, high = _CALIBRATED_COVERAGE
            fault = ", so it is too sure of itself" if best.coverage_90 < low else ""
            fault = ", so it is cautious" if best.coverage_90 > high else fault
            sentences.append(
                f"Its 90 % interval held {100 * best.coverage_90:.0f} % of the readings{fault}."
            )
        if best.readings < FEW_READINGS:
            sentences.append(f"With only {best.readings} readings, these figures are rough.")
        if count_places(self.predictions[best.method, "blocked"]) < FEWEST_PLACES:
            sentences.append(TOO_FEW)
        return " ".join(sentences)


def _validated(
    name: str, task: Task, split: Split, folds: int, max_training: int | None, stage: str
) -> pd.DataFrame:
    method, scored = registry.get(name), [each.tx_id for each in task.transmitters]
    return cross_validate(method, task, split, folds, max_training, f"{name}: {stage}", scored)
