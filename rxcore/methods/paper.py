"""`paper`: the method of Iwasaki et al. (2020) as published. `scratch` skips its pre-training.

The paper assumes a known transmit power and readings of carrier power. Here neither need hold, so
readings are first converted to path gain by the least-squares offset of `simulation`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file

from rxcore.geometry.grid import Floats, Grid, bounds_of, grown
from rxcore.geometry.readings import Readings
from rxcore.learning.devices import torch_device
from rxcore.learning.paper_data import (
    AREA_M,
    BASE_WEIGHTS,
    SimulatedArea,
    generated_area,
    pretraining_set,
)
from rxcore.learning.paper_network import PaperNetwork, Patches
from rxcore.methods.offsets import OffsetPredictor, fit_offsets
from rxcore.methods.protocol import Estimate, Predictor, Task
from rxcore.methods.simulation import Traced
from rxcore.methods.training import (
    ConstantPredictor,
    in_chunks,
    require_readings,
    thinned,
    training_readings,
    without_uncertainty,
)
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import disk, events
from rxcore.runtime.disk import Arrays
from rxcore.runtime.errors import InputError
from rxcore.runtime.fingerprints import fingerprint

AUGMENTATION = 3  # The paper's figure 4.
EPOCHS = 300  # Its section III-A.
_MAX_PATCHES = 20_000  # Each takes 8 kB.
_CHUNK = 8192


class Schedule(NamedTuple):
    """How long to train. With no `other_areas`, pre-training starts from the base weights.

    Fine-tuning ends after `EPOCHS`, or sooner once it has gone through `max_patches_seen`.
    """

    other_areas: int
    samples: int
    pretraining_epochs: int
    max_patches_seen: float


SCHEDULES = {
    "quick": Schedule(0, 3000, 8, 50_000),
    # The paper trains on 60 % of its 107,132 samples.
    "published": Schedule(4, 64_280, EPOCHS, np.inf),
}


@dataclass(frozen=True)
class PaperPredictor(Predictor):
    """The network's path gain, at one pass per point."""

    network: PaperNetwork
    area: SimulatedArea

    def at(self, x: Floats, y: Floats) -> Estimate:
        return in_chunks(self._predict, x, y, _CHUNK)

    def _predict(self, x: Floats, y: Floats) -> Estimate:
        return without_uncertainty(self.network.predict(self.area.patches(x, y)).numpy())

    def state(self) -> Arrays:
        return _arrays(self.network)


def service_area(task: Task, transmitter: Transmitter) -> SimulatedArea:
    """Cover the mast and its readings in whole squares, so that similar fits share a cache key."""
    x, y = np.array([transmitter.x]), np.array([transmitter.y])
    if readings := task.readings.get(transmitter.tx_id):
        bounds = bounds_of(np.append(x, readings.x), np.append(y, readings.y))
    else:
        bounds = grown(bounds_of(x, y), AREA_M)
    return SimulatedArea(
        task.environment, transmitter, task.settings, Grid.aligned(bounds, AREA_M).bounds
    )


def pretrained(area: SimulatedArea, schedule: Schedule, seed: int, device: str) -> PaperNetwork:
    """Return the network pre-trained on simulations that include the service area's."""

    def pretrain() -> Arrays:
        rng, mast = np.random.default_rng(seed), area.transmitter
        others = [
            generated_area(rng, area.settings, mast.frequency_mhz, mast.height_m)
            for _ in range(schedule.other_areas)
        ]
        network = PaperNetwork.untrained(seed).to(torch_device(device))
        if not others:
            network.load_state_dict(load_file(BASE_WEIGHTS))
        patches = pretraining_set([area, *others], schedule.samples, rng)
        for epoch in network.epochs(patches, patches.centre_db, schedule.pretraining_epochs, seed):
            events.progress("Pre-training", epoch, schedule.pretraining_epochs)
        return _arrays(network)

    key = fingerprint("paper", area, schedule, seed, torch_device(device).type)
    return _network(disk.cached(key, pretrain), device)


def examples(
    area: SimulatedArea, readings: Readings, offset_db: float
) -> tuple[Patches, torch.Tensor]:
    """Return the readings' patches, and the path gain that each reading implies."""
    return area.patches(readings.x, readings.y), torch.tensor(readings.rx_dbm - offset_db).float()


def fit(name: str, task: Task) -> dict[str, Predictor]:
    """Pre-train, unless `name` is scratch, and then train on the augmented readings."""
    choice, fine_tune = task.options.get("schedule", "quick"), name == "paper"
    if choice not in list(SCHEDULES):
        raise InputError(f"There is no schedule {choice!r}. Choose {' or '.join(SCHEDULES)}.")
    if not fine_tune:
        require_readings(name, task)
    schedule, size = SCHEDULES[choice], task.augmentation or AUGMENTATION
    fewer = {key: thinned(r, _MAX_PATCHES // size**2)[0] for key, r in task.readings.items()}
    augmented = {tx.tx_id: r for tx, r in training_readings(replace(task, readings=fewer), size)}
    fitted: dict[str, Predictor] = {}
    for area, shifted in _areas(task):
        tx_id = area.transmitter.tx_id
        if fine_tune:
            network = pretrained(area, schedule, task.seed, task.device)
        elif tx_id in augmented and not ConstantPredictor.is_needed_for(task.readings[tx_id]):
            network = PaperNetwork.untrained(task.seed).to(torch_device(task.device))
        else:
            continue
        if readings := augmented.get(tx_id):
            count = int(np.clip(schedule.max_patches_seen / len(readings), 1, EPOCHS))
            data = examples(area, readings, shifted.offset_db)
            for epoch in network.epochs(*data, count, task.seed, fine_tune):
                events.progress("Training", epoch, count)
        fitted[tx_id] = replace(shifted, model=PaperPredictor(network, area))
    return _constant_predictors(task) | fitted


def restore(task: Task, states: Mapping[str, Arrays]) -> dict[str, Predictor]:
    """Rebuild the predictors from stored networks. The offsets are fitted again."""
    return _constant_predictors(task) | {
        area.transmitter.tx_id: replace(
            shifted, model=PaperPredictor(_network(state, task.device), area)
        )
        for area, shifted in _areas(task)
        if (state := states.get(area.transmitter.tx_id))
    }


def _areas(task: Task) -> Iterator[tuple[SimulatedArea, OffsetPredictor]]:
    offsets = fit_offsets(replace(task, augmentation=1), partial(Traced, task))
    for transmitter in task.transmitters:
        shifted = replace(offsets[transmitter.tx_id], std_db=np.nan, own_state={})
        yield service_area(task, transmitter), shifted


def _constant_predictors(task: Task) -> dict[str, Predictor]:
    """Return the fallback for transmitters with too few readings to train a network."""
    return {tx_id: ConstantPredictor(readings) for tx_id, readings in task.readings.items()}


def _arrays(network: PaperNetwork) -> Arrays:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


def _network(arrays: Arrays, device: str) -> PaperNetwork:
    network = PaperNetwork.untrained(0)
    network.load_state_dict({name: torch.tensor(values) for name, values in arrays.items()})
    return network.to(torch_device(device))
