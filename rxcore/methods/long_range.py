"""`p1812` and `itm`: a path-specific model, the antenna's pattern and a fitted offset."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from typing import Any

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid
from rxcore.methods.offsets import fit_offsets
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.methods.training import without_uncertainty
from rxcore.propagation.long_range import MODELS, PathModel
from rxcore.propagation.profiles.radials import receivers_around
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events, memory
from rxcore.runtime.errors import InputError
from rxcore.runtime.fingerprints import fingerprint

_CLASS_HEIGHTS = "clutter_heights_m"
_MEDIAN = {"time_percent": 50, "location_percent": 50, "situation_percent": 50}


@dataclass(frozen=True)
class PathPredictor(Predictor):
    """Path gain, with the antenna's. `warned` holds the warnings already given for this fit."""

    environment: Environment
    transmitter: Transmitter
    model: PathModel
    warned: set[str]

    def at(self, x: Floats, y: Floats) -> Estimate:
        return without_uncertainty(self._gain_db(fingerprint(x, y), lambda: (x, y)).astype(float))

    def over(self, grid: Grid) -> Estimate:
        return without_uncertainty(self._gain_db(grid, grid.centres).reshape(grid.shape))

    def _gain_db(self, where: Hashable, points: Callable[[], tuple[Floats, Floats]]) -> Floats:
        """The paths are cached, and so shared by all antennas and carriers of the mast."""
        model, mast = self.model, self.model.mast

        def compute() -> tuple[Floats, ...]:
            receivers = receivers_around(mast.x, mast.y, *map(np.ravel, points()))
            losses, range_m = model.around(self.environment, receivers), receivers.range_m
            extremes_m = np.array([range_m.min(), range_m.max()] if len(range_m) else [])
            return losses.total_db, receivers.bearing_deg, losses.down_deg, extremes_m

        key = model.settings, mast, model.rx_height_m, model.latitude_deg, where
        loss_db, bearing_deg, down_deg, extremes_m = memory.cached(
            ("path losses", self.environment.fingerprint, *key), compute
        )
        events.warn_once(self.warned, model.range_warnings(extremes_m))
        antenna_dbi = self.transmitter.gain_dbi(bearing_deg, down_deg)
        return antenna_dbi - loss_db + self.transmitter.carrier_offset_db


def fit(name: str, task: Task) -> dict[str, Predictor]:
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
    fitted = fit_offsets(task, partial(path_gain, {**task.options, **_MEDIAN}))
    return {tx_id: replace(each, model=asked[tx_id]) for tx_id, each in fitted.items()}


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
