"""Finding the hypotheses, and the weights of the process's terms, that readings support.

Hypotheses are sampled by annealing from the prior (sequential Monte Carlo), which keeps rival
explanations alive while few readings cannot tell them apart. The weights are then set to their
most probable values given the sample, and the sample is moved again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import linalg, optimize

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer import process
from rxcore.methods.transfer.evidence import Evidence
from rxcore.methods.transfer.hypotheses import DIMENSIONS, Hypotheses
from rxcore.methods.transfer.priors import Priors
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.threads import single_threaded_libraries

LogLikelihood = Callable[[Floats], Floats]

_PARTICLES, _KEPT = 256, 32
_MOVES = 5
_ROUNDS = 2


class Inferred(NamedTuple):
    """A sample of hypotheses, the level that their floors refer to, and the terms' variances."""

    normals: Floats
    weakest_dbm: float
    variances: Floats


@single_threaded_libraries()
def infer(transmitter: Transmitter, priors: Priors, evidence: Evidence, rng: Generator) -> Inferred:
    """Return what a few hundred points, at most, say."""
    weakest_dbm = float(np.quantile(evidence.rx_dbm, 0.01, method="lower"))
    rx_dbm = evidence.rx_dbm.astype(np.float32)
    terms = np.array([*process.terms(evidence.links), np.diag(evidence.noise)], dtype=float)
    fixed = fixed_covariance(priors, evidence.handsets())

    def residuals(normals: Floats) -> tuple[Floats, Floats]:
        """Return each hypothesis's residuals over its scale, and the log of that map's Jacobian."""
        hypotheses = Hypotheses(transmitter, priors, weakest_dbm, normals)
        latent_dbm = hypotheses.latent(rx_dbm)
        residual = latent_dbm - hypotheses.mean_db(evidence.links)
        residual -= residual.mean(axis=1, keepdims=True)
        stretch = np.log(hypotheses.reading(latent_dbm)[1]).sum(axis=1)
        return residual / hypotheses.scale, -stretch - (len(rx_dbm) - 1) * np.log(
            hypotheses.scale[:, 0]
        )

    def likelihood(variances: Floats) -> LogLikelihood:
        whiten = whitener(np.tensordot(variances, terms, 1) + fixed).T.astype(np.float32)

        def log_likelihood(normals: Floats) -> Floats:
            residual, log_jacobian = residuals(normals)
            return log_jacobian - ((residual @ whiten) ** 2).sum(axis=1) / 2

        return log_likelihood

    variances = process.prior_amplitudes(priors) ** 2
    normals = _anneal(likelihood(variances), rng)
    for _ in range(_ROUNDS):
        variances = _best_variances(priors, terms, fixed, residuals(normals)[0], variances)
        log_likelihood = likelihood(variances)
        normals, _ = _move(log_likelihood, normals, log_likelihood(normals), 1.0, 2 * _MOVES, rng)
    return Inferred(normals[:: _PARTICLES // _KEPT].copy(), weakest_dbm, variances)


def fixed_covariance(priors: Priors, handsets: Floats) -> Floats:
    """Return the covariance of the offset and of the handsets, whose sizes are not inferred."""
    columns = np.column_stack(
        [np.full(len(handsets), process.OFFSET_DB), priors.handset_db * handsets]
    )
    return columns @ columns.T


def cholesky(covariance: Floats) -> Floats:
    """Return the lower factor, in the covariance's own memory."""
    return linalg.cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)


def inverse_of(factor: Floats) -> Floats:
    """Invert a lower factor, in its own precision."""
    return linalg.get_lapack_funcs("trtri", [factor])(factor, lower=1)[0]


def whitener(covariance: Floats) -> Floats:
    """Return the inverse of the lower Cholesky factor."""
    return inverse_of(cholesky(covariance))


def _anneal(log_likelihood: LogLikelihood, rng: Generator) -> Floats:
    normals: Floats = rng.normal(size=(4 * _PARTICLES, DIMENSIONS))
    fit, heat = log_likelihood(normals), 0.0
    while heat < 1:
        # Take the largest step that leaves half of the particles effective.
        steps = (1 - heat) * 0.7 ** np.arange(60)
        weights = np.exp(steps[:, None] * (fit - fit.max()))
        effective = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
        choice = int(np.argmax(effective > _PARTICLES / 2))
        heat = heat + steps[choice] if choice else 1.0
        cumulative = np.cumsum(weights[choice]) / weights[choice].sum()
        rows = np.searchsorted(cumulative[:-1], (np.arange(_PARTICLES) + rng.random()) / _PARTICLES)
        normals, fit = _move(log_likelihood, normals[rows], fit[rows], heat, _MOVES, rng)
    return normals


def _move(
    log_likelihood: LogLikelihood,
    normals: Floats,
    fit: Floats,
    heat: float,
    moves: int,
    rng: Generator,
) -> tuple[Floats, Floats]:
    """Take Metropolis steps along differences between particles, in a few dimensions at a time."""
    for _ in range(moves):
        first, second = rng.integers(len(normals), size=(2, len(normals)))
        step = (normals[first] - normals[second]) * rng.uniform(0, 0.9, (len(normals), 1))
        step += 0.05 * rng.normal(size=normals.shape)
        proposed = normals + step * (rng.random(normals.shape) < 0.3)
        proposed_fit = log_likelihood(proposed)
        gain = (
            heat * (proposed_fit - fit) - ((proposed**2).sum(axis=1) - (normals**2).sum(axis=1)) / 2
        )
        taken = -rng.exponential(size=len(normals)) < gain
        normals, fit = (
            np.where(taken[:, None], proposed, normals),
            np.where(taken, proposed_fit, fit),
        )
    return normals, fit


def _best_variances(
    priors: Priors, terms: Floats, fixed: Floats, residuals: Floats, start: Floats
) -> Floats:
    scatter = residuals.T.astype(float) @ residuals / len(residuals)
    expected = np.log(process.prior_amplitudes(priors))

    def cost(logs: Floats) -> tuple[float, Floats]:
        variances, surprise = np.exp(2 * logs), (logs - expected) / priors.term_spread
        whiten = whitener(np.tensordot(variances, terms, 1) + fixed)
        precision = whiten.T @ whiten
        explained = precision @ scatter
        value = (np.trace(explained) + surprise @ surprise) / 2 - np.log(whiten.diagonal()).sum()
        slope = variances * np.tensordot(terms, precision - explained @ precision, 2)
        return value, slope + surprise / priors.term_spread

    limits = optimize.Bounds(expected - 3, expected + 3)
    best = optimize.minimize(
        cost, np.log(start) / 2, jac=True, bounds=limits, options={"maxiter": 8}
    )
    # A variance that the readings hardly pin down is on average above its most probable value.
    # Laplace's approximation gives that mean, and so a wider interval far from any reading.
    variances = np.exp(2 * best.x)
    whiten = whitener(np.tensordot(variances, terms, 1) + fixed)
    information = 2 * variances**2 * np.square(whiten @ terms @ whiten.T).sum(axis=(1, 2))
    return variances * np.exp(2 / (information + priors.term_spread**-2))
