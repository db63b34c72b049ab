"""Fitting and restoring a predictor for each transmitter of a task."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
import torch

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.readings import Readings
from rxcore.learning.features import Site
from rxcore.learning.network import load_network
from rxcore.methods.protocol import Predictor, Task
from rxcore.methods.transfer.calibration import check_site_table
from rxcore.methods.transfer.finetuning import DEFAULT_AUGMENTATION, fine_tune
from rxcore.methods.transfer.gaussian_process import prior_stds
from rxcore.methods.transfer.inference import InferredParameters
from rxcore.methods.transfer.planned import PlannedPredictor, nearest
from rxcore.methods.transfer.posterior import Posterior, fit_posterior
from rxcore.methods.transfer.predictors import MeasuredPredictor
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.site_encoder import SiteEncoder
from rxcore.methods.transfer.training_set import TrainingSet
from rxcore.propagation.tracer import simulation
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import disk
from rxcore.runtime.disk import Arrays
from rxcore.runtime.events import note, track
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.threads import single_threaded_libraries

# Bounds the network's work. It still leaves 40 cells for each point of a full training set.
_MAX_CELLS = 100_000
PRIORS = Priors()


def fit(task: Task, priors: Priors = PRIORS) -> dict[str, Predictor]:
    """Fit each measured transmitter alone, with caching. The others use their neighbours' fits."""
    augmentation = task.augmentation or DEFAULT_AUGMENTATION

    def state_of(encoder: SiteEncoder, training: TrainingSet) -> Arrays:
        mast, weights = (
            encoder.site.transmitter,
            [each.numpy() for each in encoder.network.parameters()],
        )
        key = fingerprint(encoder.site, mast, weights, training, priors, augmentation, task.seed)
        state = disk.cached(
            key, partial(_learn, encoder, training, priors, augmentation, task.seed)
        )
        if outliers := len(training) - len(state["rows"]):
            places = f"{outliers} of {len(training)} places"
            note(f"{mast.tx_id}: left out the readings at {places} as outliers.")
        return state

    predictors = _predictors(task, priors, state_of)
    for predictor in predictors.values():
        if isinstance(predictor, MeasuredPredictor):
            check_site_table(predictor.posterior)
    return predictors


def restore(task: Task, states: Mapping[str, Arrays]) -> dict[str, Predictor]:
    """Rebuild the predictors from their `state`."""
    for state in filter(None, states.values()):
        if state["variances"].shape != prior_stds(PRIORS).shape:  # Their kernel checks no index.
            raise ValueError("A state needs one variance for each term of the covariance.")
    return _predictors(task, PRIORS, lambda encoder, _: states[encoder.site.transmitter.tx_id])


def warm_up() -> None:
    """Compile the tracer's kernels and those of the fit, or load them if they are compiled."""
    simulation.warm_up()
    mast, places = Transmitter("", 0.0, 0.0, 5.0, 1000.0), np.array([10.0, 30.0, 50.0])
    readings = {"": Readings.averaged(places, places, -places)}
    fit(Task(Environment(), (mast,), readings))[""].over(Grid(8.0, 56.0, 1.0, 8, 8))


def _learn(
    encoder: SiteEncoder, training: TrainingSet, priors: Priors, augmentation: int, seed: int
) -> Arrays:
    """Return the state: the tuned head, the inferred parameters and the rows of the inliers."""
    rng = np.random.default_rng(seed)
    posterior = fit_posterior(encoder.site.transmitter, priors, training, rng)
    head = fine_tune(encoder, posterior, augmentation, rng).state_dict()
    return {
        **{f"head.{name}": values.numpy() for name, values in head.items()},
        **{name: np.atleast_1d(value) for name, value in posterior.inferred._asdict().items()},
        "rows": posterior.training.rows,
    }


@single_threaded_libraries()
def _predictors(
    task: Task, priors: Priors, state_of: Callable[[SiteEncoder, TrainingSet], Arrays]
) -> dict[str, Predictor]:
    network = load_network(task.weights)
    encoders = {
        tx.tx_id: SiteEncoder(Site(task.environment, tx, task.settings), network, task.device)
        for tx in task.transmitters
    }
    measured = [tx for tx in task.transmitters if tx.tx_id in task.readings]
    predictors: dict[str, Predictor] = {}
    # Planned transmitters use the pre-trained head, so these posteriors are computed with it too.
    neighbour_posteriors: dict[str, Callable[[], Posterior]] = {}
    for mast in track(measured, "Fitting to the readings"):
        encoder = encoders[mast.tx_id]
        training = _training_set(encoder, task.readings[mast.tx_id], task.seed)
        state = state_of(encoder, training)
        inliers, encoder = training[np.isin(training.rows, state["rows"])], _tuned(encoder, state)
        inferred = InferredParameters(
            state["normals"], float(state["weakest_dbm"][0]), state["variances"]
        )
        neighbour_posteriors[mast.tx_id] = cache(
            partial(Posterior, mast, priors, inliers, inferred)
        )
        inliers = replace(inliers, links=encoder.links_at(inliers.links.x, inliers.links.y))
        predictors[mast.tx_id] = MeasuredPredictor(
            encoder, Posterior(mast, priors, inliers, inferred), state
        )
    for mast in task.transmitters:
        if mast.tx_id not in predictors:
            neighbours = [neighbour_posteriors[other.tx_id]() for other in nearest(mast, measured)]
            predictors[mast.tx_id] = PlannedPredictor(encoders[mast.tx_id], priors, neighbours)
    return {tx_id: predictors[tx_id] for tx_id in encoders}


def _tuned(encoder: SiteEncoder, state: Arrays) -> SiteEncoder:
    network = copy.deepcopy(encoder.network)
    names = network.head.state_dict()
    network.head.load_state_dict({name: torch.tensor(state[f"head.{name}"]) for name in names})
    return replace(encoder, network=network)


def _training_set(encoder: SiteEncoder, readings: Readings, seed: int) -> TrainingSet:
    rows = np.sort(np.random.default_rng(seed).permutation(len(readings))[:_MAX_CELLS])
    cells = readings[rows]
    links = encoder.links_at(cells.x, cells.y)
    return TrainingSet(links, cells.rx_dbm, cells.count, cells.device, rows).merged()
