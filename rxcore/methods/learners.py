"""The regressors most used for path loss, on scikit-learn, over one table of link features.

Each transmitter has its own regressor. The hyperparameters are fixed, and tuned on no site.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, RidgeCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import Readings
from rxcore.methods.links import PROFILE, link_table
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.methods.training import (
    CHUNK,
    ConstantPredictor,
    in_chunks,
    require_readings,
    thinned,
    training_readings,
    without_uncertainty,
)
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.quiet import ignoring

_MAX_READINGS = 2000  # Bounds the training time.
_COMPONENTS = 4  # Of the path profile. More keep more of its shape, but invite overfitting.
_RBF_WIDTH = 3.0  # In standard deviations of the features.
_VOTERS = "knn", "svr", "random_forest", "adaboost", "gradient_boosting"


def _gaussian(distance: Floats) -> Floats:
    return np.exp(-0.5 * (distance / _RBF_WIDTH) ** 2)


def regressor(name: str, count: int, seed: int) -> Any:
    """Return an unfitted regressor for `count` standardised rows and a standardised target."""
    return {
        "mlp": lambda: MLPRegressor(
            hidden_layer_sizes=(32, 16), alpha=3.0, solver="lbfgs", random_state=seed
        ),
        "rbf": lambda: make_pipeline(
            KMeans(min(count // 2 + 1, 100), n_init=1, random_state=seed),
            FunctionTransformer(_gaussian),
            RidgeCV(np.logspace(-2, 2, 9)),
        ),
        "svr": SVR,
        "knn": lambda: KNeighborsRegressor(min(count, 5), weights="distance"),
        "random_forest": lambda: ensemble.RandomForestRegressor(
            min_samples_leaf=2, max_features=1 / 3, random_state=seed
        ),
        "adaboost": lambda: ensemble.AdaBoostRegressor(
            DecisionTreeRegressor(max_depth=4), random_state=seed
        ),
        "gradient_boosting": lambda: ensemble.GradientBoostingRegressor(
            learning_rate=0.05, subsample=0.7, random_state=seed
        ),
        "lasso": lambda: Lasso(0.4 / np.sqrt(count)),
        "voting": lambda: ensemble.VotingRegressor(
            [(voter, regressor(voter, count, seed)) for voter in _VOTERS]
        ),
    }[name]()


class Learner(Predictor):
    """A pipeline of PCA on the path profile, standardisation and a regressor.

    Features are clipped to the range of the training set, since these regressors do not extrapolate
    reliably.
    """

    learns_from = ()

    def __init__(self, name: str, task: Task, transmitter: Transmitter, readings: Readings) -> None:
        self._task, self._transmitter = task, transmitter
        readings, _ = thinned(readings, _MAX_READINGS)
        profile = PCA(min(_COMPONENTS, len(readings) - 1), svd_solver="full")
        pipeline = make_pipeline(
            make_column_transformer((profile, PROFILE), remainder="passthrough"),
            MinMaxScaler(clip=True),
            StandardScaler(),
            regressor(name, len(readings), task.seed % 2**32),
        )
        self._model = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
        features = self._features(readings.x, readings.y)
        # The iteration limit is intended. Identical profiles give PCA 0 / 0 in an unused ratio.
        with ignoring(ConvergenceWarning), np.errstate(invalid="ignore"):
            self._model.fit(features, readings.rx_dbm)

    def _features(self, x: Floats, y: Floats) -> pd.DataFrame:
        table = link_table(self._task, self._transmitter, x, y).drop(columns="rise_m")
        bearing, distance_m = np.radians(table.pop("bearing_deg")), table.pop("distance_m")
        table = table.assign(
            log_distance=np.log10(distance_m), east=np.sin(bearing), north=np.cos(bearing)
        )
        return table.round(6)  # Scaling would amplify the rounding error of a constant column.

    def at(self, x: Floats, y: Floats) -> Estimate:
        return in_chunks(self._predict, x, y, CHUNK)

    def _predict(self, x: Floats, y: Floats) -> Estimate:
        return without_uncertainty(self._model.predict(self._features(x, y)))


def fit(name: str, task: Task) -> dict[str, Predictor]:
    """Train a learner on each transmitter's readings."""
    require_readings(name, task)
    return {
        tx.tx_id: ConstantPredictor(rows)
        if ConstantPredictor.is_needed_for(rows)
        else Learner(name, task, tx, rows)
        for tx, rows in training_readings(task)
    }
