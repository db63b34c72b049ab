"""`linear` and `kriging`: the readings alone, with no map."""

from __future__ import annotations

import contextlib

import numpy as np
from pykrige.ok import OrdinaryKriging
from scipy.interpolate import LinearNDInterpolator, NearestNDInterpolator
from scipy.spatial import QhullError

from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import Readings
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.methods.training import (
    ConstantPredictor,
    in_chunks,
    require_readings,
    thinned,
    training_readings,
    without_uncertainty,
)

# PyKrige holds a matrix of all pairs of readings, and its global solve costs O(n^2) per cell.
_MAX_READINGS = 3000
_MAX_FOR_GLOBAL_SOLVE = 500
_NEIGHBOURS = 32
_PAIRS_PER_CHUNK = 4_000_000
# Over a wide log, PyKrige's six default lags miss the short range, and it fits a pure nugget.
_MAX_FOR_DEFAULT_LAGS = 200
_FINE_LAGS = {"nlags": 40, "weight": True}


class Linear(Predictor):
    """Linear within the Delaunay triangles of the readings, and the nearest reading outside."""

    learns_from = ()

    def __init__(self, readings: Readings) -> None:
        self._origin = np.array([readings.x[0], readings.y[0]])  # Qhull needs small coordinates.
        known = np.column_stack([readings.x, readings.y]) - self._origin
        self._nearest = self._inside = NearestNDInterpolator(known, readings.rx_dbm)
        with contextlib.suppress(QhullError):  # Readings on one line span no triangle.
            self._inside = LinearNDInterpolator(known, readings.rx_dbm)

    def at(self, x: Floats, y: Floats) -> Estimate:
        wanted = np.column_stack([x, y]) - self._origin
        rx_dbm = self._inside(wanted)
        outside = np.isnan(rx_dbm)
        rx_dbm[outside] = self._nearest(wanted[outside])
        return without_uncertainty(rx_dbm)


class Kriging(Predictor):
    """PyKrige's ordinary kriging with a fitted exponential variogram.

    Large logs are averaged over squares, and each cell is kriged from its nearest readings.
    """

    learns_from = ()

    def __init__(self, readings: Readings) -> None:
        readings, self._within_square_db2 = thinned(readings, _MAX_READINGS)
        lags = _FINE_LAGS if len(readings) > _MAX_FOR_DEFAULT_LAGS else {}
        self._model = OrdinaryKriging(
            readings.x, readings.y, readings.rx_dbm, "exponential", exact_values=False, **lags
        )
        local = len(readings) > _MAX_FOR_GLOBAL_SOLVE
        self._solver = {"backend": "C", "n_closest_points": _NEIGHBOURS} if local else {}
        self._chunk = _PAIRS_PER_CHUNK // (_NEIGHBOURS if local else len(readings))

    def at(self, x: Floats, y: Floats) -> Estimate:
        return in_chunks(self._krige, x, y, self._chunk)

    def _krige(self, x: Floats, y: Floats) -> Estimate:
        rx_dbm, variance = map(np.asarray, self._model.execute("points", x, y, **self._solver))
        return Estimate(rx_dbm, np.sqrt(variance.clip(0) + self._within_square_db2))


def fit(name: str, task: Task) -> dict[str, Predictor]:
    """Interpolate each transmitter's readings."""
    require_readings(name, task)
    interpolator = {"linear": Linear, "kriging": Kriging}[name]
    return {
        transmitter.tx_id: (
            ConstantPredictor if ConstantPredictor.is_needed_for(readings) else interpolator
        )(readings)
        for transmitter, readings in training_readings(task)
    }
