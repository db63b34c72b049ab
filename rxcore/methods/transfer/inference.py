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
from rxcore.methods.transfer import gaussian_process as gp
from rxcore.methods.transfer.particles import DIMENSIONS, Particles
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.training_set import TrainingSet
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.threads import single_threaded_libraries

LogLikelihood = Callable[[Floats], Floats]

_PARTICLES, _KEPT = 256, 32
_MOVES = 5
_ROUNDS = 2


class InferredParameters(NamedTuple):
    """A sample of hypotheses, the level that their floors refer to, and the terms' variances."""

    normals: Floats
    weakest_dbm: float
    variances: Floats


@single_threaded_libraries()
def infer(
    transmitter: Transmitter, priors: Priors, training: TrainingSet, rng: Generator
) -> InferredParameters:
    """Return what a few hundred points, at most, say."""
    weakest_dbm = float(np.quantile(training.rx_dbm, 0.01, method="lower"))
    rx_dbm = training.rx_dbm.astype(np.float32)
    terms = np.array([*gp.terms(training.links), np.diag(training.relative_noise)], dtype=float)
    fixed = fixed_covariance(priors, training.handset_design())

    def residuals(normals: Floats) -> tuple[Floats, Floats]:
        """Return each hypothesis's residuals over its scale, and the log of that map's Jacobian."""
        particles = Particles(transmitter, priors, weakest_dbm, normals)
        latent_dbm = particles.latent(rx_dbm)
        residual = latent_dbm - particles.mean_db(training.links)
        residual -= residual.mean(axis=1, keepdims=True)
        log_slopes = np.log(particles.reading(latent_dbm)[1]).sum(axis=1)
        return residual / particles.scale, -log_slopes - (len(rx_dbm) - 1) * np.log(
            particles.scale[:, 0]
        )

    def likelihood(variances: Floats) -> LogLikelihood:
        whiten = whitener(np.tensordot(variances, terms, 1) + fixed).T.astype(np.float32)

        def log_likelihood(normals: Floats) -> Floats:
            residual, log_jacobian = residuals(normals)
            return log_jacobian - ((residual @ whiten) ** 2).sum(axis=1) / 2

        return log_likelihood

    variances = gp.prior_stds(priors) ** 2
    normals = _tempered_smc(likelihood(variances), rng)
    for _ in range(_ROUNDS):
        variances = _fit_variances(priors, terms, fixed, residuals(normals)[0], variances)
        log_likelihood = likelihood(variances)
        normals, _ = _metropolis_moves(
            log_likelihood, normals, log_likelihood(normals), 1.0, 2 * _MOVES, rng
        )
    return InferredParameters(normals[:: _PARTICLES // _KEPT].copy(), weakest_dbm, variances)


def fixed_covariance(priors: Priors, handset_design: Floats) -> Floats:
    """Return the covariance of the offset and of the handsets, whose sizes are not inferred."""
    columns = np.column_stack(
        [np.full(len(handset_design), gp.OFFSET_STD_DB), priors.handset_db * handset_design]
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


def _tempered_smc(log_likelihood: LogLikelihood, rng: Generator) -> Floats:
    normals: Floats = rng.normal(size=(4 * _PARTICLES, DIMENSIONS))
    log_l, inverse_temperature = log_likelihood(normals), 0.0
    while inverse_temperature < 1:
        # Take the largest step that leaves half of the particles effective.
        steps = (1 - inverse_temperature) * 0.7 ** np.arange(60)
        weights = np.exp(steps[:, None] * (log_l - log_l.max()))
        effective_size = weights.sum(axis=1) ** 2 / (weights**2).sum(axis=1)
        choice = int(np.argmax(effective_size > _PARTICLES / 2))
        inverse_temperature = inverse_temperature + steps[choice] if choice else 1.0
        cumulative = np.cumsum(weights[choice]) / weights[choice].sum()
        rows = np.searchsorted(cumulative[:-1], (np.arange(_PARTICLES) + rng.random()) / _PARTICLES)
        normals, log_l = _metropolis_moves(
            log_likelihood, normals[rows], log_l[rows], inverse_temperature, _MOVES, rng
        )
    return normals


def _metropolis_moves(
    log_likelihood: LogLikelihood,
    normals: Floats,
    log_l: Floats,
    inverse_temperature: float,
    moves: int,
    rng: Generator,
) -> tuple[Floats, Floats]:
    """Take Metropolis steps along differences between particles, in a few dimensions at a time."""
    for _ in range(moves):
        first, second = rng.integers(len(normals), size=(2, len(normals)))
        step = (normals[first] - normals[second]) * rng.uniform(0, 0.9, (len(normals), 1))
        step += 0.05 * rng.normal(size=normals.shape)
        proposed = normals + step * (rng.random(normals.shape) < 0.3)
        proposed_log_l = log_likelihood(proposed)
        log_ratio = (
            inverse_temperature * (proposed_log_l - log_l)
            - ((proposed**2).sum(axis=1) - (normals**2).sum(axis=1)) / 2
        )
        accepted = -rng.exponential(size=len(normals)) < log_ratio
        normals, log_l = (
            np.where(accepted[:, None], proposed, normals),
            np.where(accepted, proposed_log_l, log_l),
        )
    return normals, log_l


def _fit_variances(
    priors: Priors, terms: Floats, fixed: Floats, residuals: Floats, start: Floats
) -> Floats:
    scatter = residuals.T.astype(float) @ residuals / len(residuals)
    prior_logs = np.log(gp.prior_stds(priors))

    def negative_log_posterior(logs: Floats) -> tuple[float, Floats]:
        variances, z_scores = np.exp(2 * logs), (logs - prior_logs) / priors.term_spread
        whiten = whitener(np.tensordot(variances, terms, 1) + fixed)
        precision = whiten.T @ whiten
        explained = precision @ scatter
        value = (np.trace(explained) + z_scores @ z_scores) / 2 - np.log(whiten.diagonal()).sum()
        gradient = variances * np.tensordot(terms, precision - explained @ precision, 2)
        return value, gradient + z_scores / priors.term_spread

    limits = optimize.Bounds(prior_logs - 3, prior_logs + 3)
    best = optimize.minimize(
        negative_log_posterior, np.log(start) / 2, jac=True, bounds=limits, options={"maxiter": 8}
    )
    # A variance that the readings hardly pin down is on average above its most probable value.
    # Laplace's approximation gives that mean, and so a wider interval far from any reading.
    variances = np.exp(2 * best.x)
    whiten = whitener(np.tensordot(variances, terms, 1) + fixed)
    information = 2 * variances**2 * np.square(whiten @ terms @ whiten.T).sum(axis=(1, 2))
    return variances * np.exp(2 / (information + priors.term_spread**-2))
