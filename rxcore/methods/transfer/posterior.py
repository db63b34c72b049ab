"""The posterior predictive distribution of one transmitter: a GP, averaged over particles."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer import gaussian_process as gp
from rxcore.methods.transfer.inference import InferredParameters, infer
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.particles import Particles
from rxcore.methods.transfer.posterior_variance import PosteriorVariance
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.training_set import TrainingSet
from rxcore.radio.transmitter import Transmitter

# SMC evaluates the likelihood thousands of times, at O(n^2) each, so it sees a thinned set. The
# spacing keeps a long stop from outweighing the rest of the route.
_MAX_SMC_POINTS, _SMC_SPACING_M = 300, 12.0
# An outlier's leave-one-out error exceeds both of these. The limit in dB spares ordinary fading in
# a log with very little noise.
_OUTLIER_STDS, _OUTLIER_DB = 4.0, 15.0
_OUTLIER_ROUNDS = 3  # Each round costs a whole fit.
_PAIRS_PER_CHUNK = 1 << 19  # Bounds a cross-covariance to about 2 MB.


class Posterior:
    """GP regression of each particle's residuals r (Rasmussen and Williams, 2006, algorithm 2.1).

        mean = m + offset + k' K^-1 r        variance = scale^2 (k(x, x) - k' K^-1 k)

    K is common to all particles, and `weights` holds K^-1 r for each.
    """

    def __init__(
        self,
        transmitter: Transmitter,
        priors: Priors,
        training: TrainingSet,
        inferred: InferredParameters,
    ) -> None:
        self.training, self.inferred, self.variances = training, inferred, inferred.variances
        self.particles = Particles(transmitter, priors, inferred.weakest_dbm, inferred.normals)
        self.posterior_variance = PosteriorVariance(priors, training, self.variances)
        self.latent_dbm = self.particles.latent(training.rx_dbm)
        residual = self.latent_dbm - self.particles.mean_db(training.links)
        self.offset_db = residual.mean(axis=1, keepdims=True).astype(np.float32)
        self.residual_db = (residual - self.offset_db).astype(np.float32)
        self.weights = self.posterior_variance.solve(self.residual_db)
        handset_design = self.posterior_variance.handset_design
        handset_db = (
            priors.handset_db**2 * handset_design @ (handset_design.T @ self.weights.mean(axis=0))
        )
        self.handset_variance = float(handset_db.var())

    def predict(self, links: LinkFeatures) -> Floats:
        """Return a new reading's mean and standard deviation, and its slope against excess_db."""
        found = np.empty((3, len(links)), np.float32)
        step = max(_PAIRS_PER_CHUNK // len(self.training), 256)
        for rows, reduction in self.posterior_variance.parts(links):
            for chunk in np.array_split(rows, len(rows) // step + 1):
                part = links if len(chunk) == len(links) else links[chunk]
                cross, latent_dbm = self._latent(part)
                variance = gp.variance(part, self.variances) + gp.OFFSET_STD_DB**2
                # Rounding and subsampling must not take the variance below that of fading.
                variance = np.maximum(variance - reduction(cross), float(self.variances[-1]))
                variance += self.handset_variance
                found[:, chunk] = self.particles.reading_moments(latent_dbm, np.sqrt(variance))
        found[2] *= self.particles.priors.excess_trust
        return found

    def _latent(self, links: LinkFeatures) -> tuple[Floats, Floats]:
        """Return the cross-covariance k, and each particle's posterior mean of the latent level."""
        cross = gp.covariance(self.training.links, links, self.variances, gp.OFFSET_STD_DB**2)
        latent_dbm = self.particles.mean_db(links)
        latent_dbm += self.offset_db
        latent_dbm += self.weights @ cross
        return cross, latent_dbm

    def covariance(self, links: LinkFeatures) -> Floats:
        """Return the joint covariance of new readings, by the law of total covariance.

        It is the GP's, carried through the mean slope of g, plus that between the particles' means.
        """
        cross, latent_dbm = self._latent(links)
        reading_dbm, slope = self.particles.reading(latent_dbm)
        whitened, gain = (
            self.posterior_variance.whiten() @ cross,
            (slope * self.particles.scale).mean(axis=0),
        )
        variance = (
            gp.noisy_covariance(links, self.variances) + gp.OFFSET_STD_DB**2 - whitened.T @ whitened
        )
        return variance * gain[:, None] * gain + np.cov(reading_dbm.T)

    def outliers(self) -> NDArray[np.bool_]:
        """Flag points by their leave-one-out errors (Rasmussen and Williams, 2006, equation 5.12).

        error_i = [K^-1 r]_i / [K^-1]_ii        variance_i = 1 / [K^-1]_ii
        """
        precision = np.square(self.posterior_variance.whiten()).sum(axis=0)
        expected_dbm = self.particles.reading(self.latent_dbm - self.weights / precision)[0]
        error_db = abs(self.training.rx_dbm - expected_dbm.mean(axis=0))
        z_scores = abs(self.weights.mean(axis=0)) / np.sqrt(precision)
        # From the median absolute deviation. The lower limit spares ordinary points in a close fit.
        robust_std = max(np.median(z_scores) / special.ndtri(0.75), 0.8)
        # An outlier inflates its neighbours' errors too, so a round removes only the worst.
        limit = max(_OUTLIER_STDS * robust_std, z_scores.max() / 2)
        return (z_scores > limit) & (error_db > _OUTLIER_DB)


def fit_posterior(
    transmitter: Transmitter, priors: Priors, training: TrainingSet, rng: Generator
) -> Posterior:
    """Fit, remove the outliers, and refit."""
    for rounds_left in range(_OUTLIER_ROUNDS, -1, -1):
        inferred = infer(
            transmitter, priors, training.thinned(_SMC_SPACING_M, _MAX_SMC_POINTS, rng), rng
        )
        posterior = Posterior(transmitter, priors, training, inferred)
        outliers = posterior.outliers()
        # Fewer than one is expected in the thinned set, so the particles need no refit.
        if outliers.any() and outliers.mean() < 1 / _MAX_SMC_POINTS:
            return Posterior(transmitter, priors, training[~outliers], inferred)
        if not outliers.any() or not rounds_left:
            break
        training = training[~outliers]
    return posterior
