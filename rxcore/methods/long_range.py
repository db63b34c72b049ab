"""`p1812` and `itm`: a path-specific model, the antenna's pattern and a fitted offset."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid
from rxcore.geometry.terrain import Terrain
from rxcore.methods.offsets import fit_offsets
from rxcore.methods.protocol import Estimate, Predictor, States, Task
from rxcore.methods.training import without_uncertainty
from rxcore.propagation import validity
from rxcore.propagation.long_range import MODELS, PathModel
from rxcore.propagation.profiles.radials import receivers_around, single_path
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events, memory
from rxcore.runtime.errors import InputError
from rxcore.runtime.fingerprints import fingerprint

_CLASS_HEIGHTS = "clutter_heights_m"
_MEDIAN = {"time_percent": 50, "location_percent": 50, "situation_percent": 50}
_SAMPLES_A_SIDE = 40  # Enough to tell whether most of a map is near a mast.


@dataclass(frozen=True)
class PathPredictor(Predictor):
    """Path gain, with the antenna's. `warned` holds the warnings already given for this fit."""

    environment: Environment
    transmitter: Transmitter
    model: PathModel
    warned: set[str]

    def at(self, x: Floats, y: Floats) -> Estimate:
        mast = self.model.mast
        events.warn_once(self.warned, self.model.range_warnings(np.hypot(x - mast.x, y - mast.y)))
        return without_uncertainty(self._gain_db(fingerprint(x, y), lambda: (x, y)).astype(float))

    def over(self, grid: Grid) -> Estimate:
        """A grid may be one tile of a map, so its distances are left to `report_short_paths`."""
        events.warn_once(self.warned, self.model.range_warnings(np.empty(0)))
        return without_uncertainty(self._gain_db(grid, grid.centres).reshape(grid.shape))

    def _gain_db(self, where: Hashable, points: Callable[[], tuple[Floats, Floats]]) -> Floats:
        """The paths are cached, and so shared by all antennas and carriers of the mast."""
        model, mast = self.model, self.model.mast

        def compute() -> tuple[Floats, ...]:
            receivers = receivers_around(mast.x, mast.y, *map(np.ravel, points()))
            losses = model.around(self.environment, receivers)
            return losses.total_db, receivers.bearing_deg, losses.down_deg

        key = model.settings, mast, model.rx_height_m, model.latitude_deg, where
        loss_db, bearing_deg, down_deg = memory.cached(
            ("path losses", self.environment.fingerprint, *key), compute
        )
        antenna_dbi = self.transmitter.gain_dbi(bearing_deg, down_deg)
        return antenna_dbi - loss_db + self.transmitter.carrier_offset_db


def fit(name: str, task: Task, states: States | None = None) -> dict[str, Predictor]:
    """Shift a model's median to the readings, and predict at the percentages that are asked for.

    An offset fitted at those percentages would take back the margin that they stand for.
    """
    _refuse_misspelt(task.options)
    environment = environment_of(task)
    warned: set[str] = set()

    def path_gain(options: Mapping[str, Any], transmitter: Transmitter) -> PathPredictor:
        place = transmitter.mast, task.settings.rx_height_m, transmitter.latitude_deg
        return PathPredictor(environment, transmitter, MODELS[name](options, *place), warned)

    asked = {each.tx_id: path_gain(task.options, each) for each in task.transmitters}
    fitted = fit_offsets(task, partial(path_gain, {**task.options, **_MEDIAN}), states=states)
    return {tx_id: replace(each, model=asked[tx_id]) for tx_id, each in fitted.items()}


def report_short_paths(name: str, transmitters: Sequence[Transmitter], grid: Grid) -> None:
    """Note a map's cells that are too near a mast for the model, or warn if most of them are."""
    title, ranges = MODELS[name].title, MODELS[name].ranges
    shortest_m = 1000 * ranges["distance_km"][0]
    masts = shapely.STRtree(shapely.points([(each.x, each.y) for each in transmitters]))
    shares = (np.arange(_SAMPLES_A_SIDE) + 0.5) / _SAMPLES_A_SIDE
    west, south, east, north = grid.bounds
    x, y = np.meshgrid(west + shares * (east - west), south + shares * (north - south))
    near = masts.query(shapely.points(x.ravel(), y.ravel()), "dwithin", shortest_m)[0]
    if len(np.unique(near)) > x.size / 2:
        events.warn(*validity.range_warnings(title, ranges, {"distance_km": 0}))
    elif len(masts.query(shapely.box(*grid.bounds), "dwithin", shortest_m)):
        events.note(f"{title} is extrapolated within {shortest_m:g} m of a mast.")


def warm_up() -> None:
    """Compile the kernels of both models, for maps and profiles, or load them if they are."""
    grid, mast = Grid(1000.0, 1000.0, 500.0, 4, 4), Transmitter("", 0.0, 0.0, 20.0, 1000.0)
    task = Task(Environment(terrain=Terrain(grid, np.zeros(grid.shape))), (mast,), {})
    distance_m, level = np.linspace(0, 2000, 21), np.zeros(21)
    for name, model in MODELS.items():
        fit(name, task)[""].over(grid)
        path = single_path(distance_m, level, level, level.astype(int))
        model({}, mast.mast, task.settings.rx_height_m, mast.latitude_deg).along(path)


def _refuse_misspelt(options: Mapping[str, Any]) -> None:
    """Other options may be meant for another method of the same comparison."""
    known = [_CLASS_HEIGHTS, *(name for model in MODELS.values() for name in model.keywords())]
    for name in options:
        if name not in known and (meant := get_close_matches(name, known, 1)):
            raise InputError(f"There is no method option {name!r}. Is it {meant[0]}?")


def environment_of(task: Task) -> Environment:
    """Return the task's scene, with the heights that its options give the land cover's classes."""
    environment, heights_m = task.environment, task.options.get(_CLASS_HEIGHTS)
    cover = environment.land_cover
    if heights_m is None:
        if cover and not cover.is_worldcover:
            events.warn(
                "The land cover has classes that are not ESA WorldCover's, and those count as open "
                f"ground. Give each class its height with the method option {_CLASS_HEIGHTS}."
            )
        return environment
    if cover is None:
        raise InputError(f"{_CLASS_HEIGHTS} needs a land cover. Name one with --land-cover.")
    return replace(environment, land_cover=cover.with_heights(heights_m))
