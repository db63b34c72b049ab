"""Bayesian inference of the particles and of the kernel variances.

The posterior of the particles can have several modes, such as a turned antenna or a shadow, so it
is sampled by tempered sequential Monte Carlo (SMC). The variances are then fitted to the sample,
and the sample is moved under the new variances, as in Monte Carlo expectation-maximisation.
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

# These trade Monte Carlo error against time. The fit's time grows with the particles, the moves per
# temperature and the rounds of fitting the variances, and a map's with the particles kept.
_PARTICLES, _KEPT = 256, 32
_MOVES = 5
_ROUNDS = 2


class InferredParameters(NamedTuple):
    """The kept particles as standard normals, the floor's prior median, and the variances."""

    normals: Floats
    weakest_dbm: float
    variances: Floats


@single_threaded_libraries()
def infer(
    transmitter: Transmitter, priors: Priors, training: TrainingSet, rng: Generator
) -> InferredParameters:
    """Sample antenna and receiver parameters by tempered SMC, and fit the kernel variances.

    The marginal likelihood of a particle is that of a warped GP (Snelson et al., 2004). With
    z = g^-1(y), r the centred z - m, and K the covariance, it is, up to a constant:

        log L = -r' K^-1 r / (2 scale^2) - (n - 1) log scale - sum(log dg/dz)

    Centring takes one of the n degrees of freedom.
    """
    # A low quantile, not the minimum, so that a stray reading does not place the floor.
    weakest_dbm = float(np.quantile(training.rx_dbm, 0.01, method="lower"))
    rx_dbm = training.rx_dbm.astype(np.float32)
    terms = np.array([*gp.terms(training.links), np.diag(training.relative_noise)], dtype=float)
    fixed = fixed_covariance(priors, training.handset_design())

    def residuals(normals: Floats) -> tuple[Floats, Floats]:
        """Return each particle's r / scale, and the log Jacobian of that transform of y."""
        particles = Particles(transmitter, priors, weakest_dbm, normals)
        latent_dbm = particles.latent(rx_dbm)
        residual = latent_dbm - particles.mean_db(training.links)
        residual -= residual.mean(axis=1, keepdims=True)
        log_slopes = np.log(particles.reading(latent_dbm)[1]).sum(axis=1)
        log_jacobian = -log_slopes - (len(rx_dbm) - 1) * np.log(particles.scale[:, 0])
        return residual / particles.scale, log_jacobian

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
    """Return the covariance of the offset and the handsets, whose variances are not fitted."""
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
    """Sample prior * L^beta, as the inverse temperature beta rises from 0 to 1.

    This is the SMC sampler of Del Moral, Doucet and Jasra (2006). Each stage weights the particles
    by w = L^step, resamples them systematically, and moves them. The first stage draws four times
    as many, to cover the prior better.
    """
    normals: Floats = rng.normal(size=(4 * _PARTICLES, DIMENSIONS))
    log_l, inverse_temperature = log_likelihood(normals), 0.0
    while inverse_temperature < 1:
        # Take the largest step that keeps the effective sample size above half the particles.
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
    """Take differential-evolution Metropolis steps (ter Braak, 2006) on prior * L^beta.

    The proposal is x + gamma (x_a - x_b) + jitter, for two random particles a and b, so its size
    follows the population's. The jitter separates the copies that resampling makes. Each coordinate
    moves with probability 0.3: fewer at a time are accepted more often, but travel less far.
    """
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
    """Return the kernel variances, from the maximum a posteriori (MAP) of t = log std.

    With S the particles' mean of r r', the objective is the negative log marginal likelihood plus a
    normal prior on t. Its gradient follows Rasmussen and Williams (2006), equation 5.9:

        J = tr(K^-1 S) / 2 + log|K| / 2 + sum((t - t_prior)^2) / (2 term_spread^2)
        dJ/dt_i = exp(2 t_i) tr((K^-1 - K^-1 S K^-1) K_i) + (t_i - t_prior_i) / term_spread^2
    """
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

    # A factor of 20 either way keeps K well conditioned. Few iterations are run, since each round
    # starts from the last.
    limits = optimize.Bounds(prior_logs - 3, prior_logs + 3)
    best = optimize.minimize(
        negative_log_posterior, np.log(start) / 2, jac=True, bounds=limits, options={"maxiter": 8}
    )
    # The mode understates a poorly determined variance, which narrows intervals far from readings.
    # In Laplace's approximation t is normal, with precision p = Fisher information + prior
    # precision, so the mean variance is exp(2 t + 2 / p). Terms are taken as independent.
    variances = np.exp(2 * best.x)
    whiten = whitener(np.tensordot(variances, terms, 1) + fixed)
    information = 2 * variances**2 * np.square(whiten @ terms @ whiten.T).sum(axis=(1, 2))
    return variances * np.exp(2 / (information + priors.term_spread**-2))
