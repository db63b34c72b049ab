"""From a task to a predictor for each of its transmitters."""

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
from rxcore.learning.network import SHIPPED_WEIGHTS, load_network
from rxcore.methods.protocol import Predictor, Task
from rxcore.methods.transfer.calibration import question_site_table
from rxcore.methods.transfer.evidence import Evidence
from rxcore.methods.transfer.finetuning import DEFAULT_AUGMENTATION, fine_tune
from rxcore.methods.transfer.inference import Inferred
from rxcore.methods.transfer.planned import Planned, nearest
from rxcore.methods.transfer.posterior import Posterior, fit_posterior
from rxcore.methods.transfer.predictors import Measured
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.view import View
from rxcore.propagation.tracer import simulation
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import disk
from rxcore.runtime.disk import Arrays
from rxcore.runtime.events import note, track
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.threads import single_threaded_libraries

# More cells than this add nothing once they are merged into the points of the process.
_MOST_CELLS = 100_000
PRIORS = Priors()


def fit(task: Task, priors: Priors = PRIORS) -> dict[str, Predictor]:
    """Fit each measured transmitter alone, and cache that fit. The others learn from those."""
    augmentation = task.augmentation or DEFAULT_AUGMENTATION

    def state_of(view: View, evidence: Evidence) -> Arrays:
        mast, weights = view.site.transmitter, [each.numpy() for each in view.network.parameters()]
        key = fingerprint(view.site, mast, weights, evidence, priors, augmentation, task.seed)
        state = disk.cached(key, partial(_learn, view, evidence, priors, augmentation, task.seed))
        if outliers := len(evidence) - len(state["rows"]):
            places = f"{outliers} of {len(evidence)} places"
            note(f"{mast.tx_id}: left out the readings at {places} as outliers.")
        return state

    predictors = _predictors(task, priors, state_of)
    for predictor in predictors.values():
        if isinstance(predictor, Measured):
            question_site_table(predictor.posterior)
    return predictors


def restore(task: Task, states: Mapping[str, Arrays]) -> dict[str, Predictor]:
    """Rebuild the predictors from their `state`."""
    return _predictors(task, PRIORS, lambda view, _: states[view.site.transmitter.tx_id])


def warm_up() -> None:
    """Compile the tracer's kernels and those of the fit, or load them if they are compiled."""
    simulation.warm_up()
    mast, places = Transmitter("", 0.0, 0.0, 5.0, 1000.0), np.array([10.0, 30.0, 50.0])
    readings = {"": Readings.averaged(places, places, -places)}
    fit(Task(Environment(), (mast,), readings))[""].over(Grid(8.0, 56.0, 1.0, 8, 8))


def _learn(view: View, evidence: Evidence, priors: Priors, augmentation: int, seed: int) -> Arrays:
    """Return the tuned head, what was inferred, and the rows of the points that are no outliers."""
    rng = np.random.default_rng(seed)
    posterior = fit_posterior(view.site.transmitter, priors, evidence, rng)
    head = fine_tune(view, posterior, augmentation, rng).state_dict()
    return {
        **{f"head.{name}": values.numpy() for name, values in head.items()},
        **{name: np.atleast_1d(value) for name, value in posterior.inferred._asdict().items()},
        "rows": posterior.evidence.rows,
    }


@single_threaded_libraries()
def _predictors(
    task: Task, priors: Priors, state_of: Callable[[View, Evidence], Arrays]
) -> dict[str, Predictor]:
    network = load_network(task.options.get("weights", SHIPPED_WEIGHTS))
    views = {
        tx.tx_id: View(Site(task.environment, tx, task.settings), network, task.device)
        for tx in task.transmitters
    }
    measured = [tx for tx in task.transmitters if tx.tx_id in task.readings]
    predictors: dict[str, Predictor] = {}
    # What each transmitter teaches is its posterior through the pre-trained network.
    lessons: dict[str, Callable[[], Posterior]] = {}
    for mast in track(measured, "Fitting to the readings"):
        view = views[mast.tx_id]
        evidence = _evidence(view, task.readings[mast.tx_id], task.seed)
        state = state_of(view, evidence)
        kept, view = evidence[np.isin(evidence.rows, state["rows"])], _tuned(view, state)
        inferred = Inferred(state["normals"], float(state["weakest_dbm"][0]), state["variances"])
        lessons[mast.tx_id] = cache(partial(Posterior, mast, priors, kept, inferred))
        kept = replace(kept, links=view.links_at(kept.links.x, kept.links.y))
        predictors[mast.tx_id] = Measured(view, Posterior(mast, priors, kept, inferred), state)
    for mast in task.transmitters:
        if mast.tx_id not in predictors:
            taught = [lessons[other.tx_id]() for other in nearest(mast, measured)]
            predictors[mast.tx_id] = Planned(views[mast.tx_id], priors, taught)
    return {tx_id: predictors[tx_id] for tx_id in views}


def _tuned(view: View, state: Arrays) -> View:
    network = copy.deepcopy(view.network)
    names = network.head.state_dict()
    network.head.load_state_dict({name: torch.tensor(state[f"head.{name}"]) for name in names})
    return replace(view, network=network)


def _evidence(view: View, readings: Readings, seed: int) -> Evidence:
    rows = np.sort(np.random.default_rng(seed).permutation(len(readings))[:_MOST_CELLS])
    cells = readings[rows]
    links = view.links_at(cells.x, cells.y)
    return Evidence(links, cells.rx_dbm, cells.count, cells.device, rows).merged()
