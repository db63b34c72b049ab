"""The fitted Gaussian process of one transmitter, averaged over its hypotheses."""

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

# Hypotheses are inferred from at most so many points, about this far apart.
_MAX_SMC_POINTS, _SMC_SPACING_M = 300, 12.0
# A point is an outlier if the others miss it by this many robust deviations, and by this much.
_OUTLIER_STDS, _OUTLIER_DB = 4.0, 15.0
_OUTLIER_ROUNDS = 3
_PAIRS_PER_CHUNK = 1 << 19


class Posterior:
    """`weights` holds, per hypothesis, the covariance's inverse times the centred residuals."""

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
        """Return a new reading's mean, its deviation, and its slope against the latent level."""
        found = np.empty((3, len(links)), np.float32)
        step = max(_PAIRS_PER_CHUNK // len(self.training), 256)
        for rows, reduction in self.posterior_variance.parts(links):
            for chunk in np.array_split(rows, len(rows) // step + 1):
                part = links if len(chunk) == len(links) else links[chunk]
                cross, latent_dbm = self._latent(part)
                variance = gp.variance(part, self.variances) + gp.OFFSET_STD_DB**2
                variance = np.maximum(variance - reduction(cross), float(self.variances[-1]))
                variance += self.handset_variance
                found[:, chunk] = self.particles.reading_moments(latent_dbm, np.sqrt(variance))
        found[2] *= self.particles.priors.excess_trust
        return found

    def _latent(self, links: LinkFeatures) -> tuple[Floats, Floats]:
        """Return the covariance of the evidence with points, and each hypothesis's level there."""
        cross = gp.covariance(self.training.links, links, self.variances, gp.OFFSET_STD_DB**2)
        latent_dbm = self.particles.mean_db(links)
        latent_dbm += self.offset_db
        latent_dbm += self.weights @ cross
        return cross, latent_dbm

    def covariance(self, links: LinkFeatures) -> Floats:
        """Return the covariance of new readings: the process's, and that between hypotheses."""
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
        """Return which points the others cannot explain."""
        precision = np.square(self.posterior_variance.whiten()).sum(axis=0)
        expected_dbm = self.particles.reading(self.latent_dbm - self.weights / precision)[0]
        error_db = abs(self.training.rx_dbm - expected_dbm.mean(axis=0))
        z_scores = abs(self.weights.mean(axis=0)) / np.sqrt(precision)
        robust_std = max(np.median(z_scores) / special.ndtri(0.75), 0.8)
        # An outlier makes its neighbours look wrong too, so the worst go first.
        limit = max(_OUTLIER_STDS * robust_std, z_scores.max() / 2)
        return (z_scores > limit) & (error_db > _OUTLIER_DB)


def fit_posterior(
    transmitter: Transmitter, priors: Priors, training: TrainingSet, rng: Generator
) -> Posterior:
    """Fit, and fit again without the outliers that the fit shows."""
    for rounds_left in range(_OUTLIER_ROUNDS, -1, -1):
        inferred = infer(
            transmitter, priors, training.thinned(_SMC_SPACING_M, _MAX_SMC_POINTS, rng), rng
        )
        posterior = Posterior(transmitter, priors, training, inferred)
        outliers = posterior.outliers()
        # A few among thousands do not move the hypotheses.
        if outliers.any() and outliers.mean() < 1 / _MAX_SMC_POINTS:
            return Posterior(transmitter, priors, training[~outliers], inferred)
        if not outliers.any() or not rounds_left:
            break
        training = training[~outliers]
    return posterior
