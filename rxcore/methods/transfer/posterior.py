"""The fitted Gaussian process of one transmitter, averaged over its hypotheses."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer import process
from rxcore.methods.transfer.certainty import Certainty
from rxcore.methods.transfer.evidence import Evidence
from rxcore.methods.transfer.hypotheses import Hypotheses
from rxcore.methods.transfer.inference import Inferred, infer
from rxcore.methods.transfer.links import Links
from rxcore.methods.transfer.priors import Priors
from rxcore.radio.transmitter import Transmitter

# Hypotheses are inferred from at most so many points, about this far apart.
_INFERRED_FROM, _APART_M = 300, 12.0
# A point is an outlier if the others miss it by this many robust deviations, and by this much.
_OUTLIER_DEVIATIONS, _OUTLIER_DB = 4.0, 15.0
_OUTLIER_ROUNDS = 3
_PAIRS_A_CHUNK = 1 << 19


class Posterior:
    """`weights` holds, per hypothesis, the covariance's inverse times the centred residuals."""

    def __init__(
        self, transmitter: Transmitter, priors: Priors, evidence: Evidence, inferred: Inferred
    ) -> None:
        self.evidence, self.inferred, self.variances = evidence, inferred, inferred.variances
        self.hypotheses = Hypotheses(transmitter, priors, inferred.weakest_dbm, inferred.normals)
        self.certainty = Certainty(priors, evidence, self.variances)
        self.latent_dbm = self.hypotheses.latent(evidence.rx_dbm)
        residual = self.latent_dbm - self.hypotheses.mean_db(evidence.links)
        self.offset_db = residual.mean(axis=1, keepdims=True).astype(np.float32)
        self.residual_db = (residual - self.offset_db).astype(np.float32)
        self.weights = self.certainty.solve(self.residual_db)
        handsets = self.certainty.handsets
        handset_db = priors.handset_db**2 * handsets @ (handsets.T @ self.weights.mean(axis=0))
        self.handset_variance = float(handset_db.var())

    def predict(self, links: Links) -> Floats:
        """Return a new reading's mean, its deviation, and its slope against the latent level."""
        found = np.empty((3, len(links)), np.float32)
        step = max(_PAIRS_A_CHUNK // len(self.evidence), 256)
        for rows, explained in self.certainty.parts(links):
            for chunk in np.array_split(rows, len(rows) // step + 1):
                part = links if len(chunk) == len(links) else links[chunk]
                cross, latent_dbm = self._latent(part)
                left = process.variance(part, self.variances) + process.OFFSET_DB**2
                left = np.maximum(left - explained(cross), float(self.variances[-1]))
                left += self.handset_variance
                found[:, chunk] = self.hypotheses.expected_reading(latent_dbm, np.sqrt(left))
        found[2] *= self.hypotheses.priors.excess_trust
        return found

    def _latent(self, links: Links) -> tuple[Floats, Floats]:
        """Return the covariance of the evidence with points, and each hypothesis's level there."""
        cross = process.covariance(self.evidence.links, links, self.variances, process.OFFSET_DB**2)
        latent_dbm = self.hypotheses.mean_db(links)
        latent_dbm += self.offset_db
        latent_dbm += self.weights @ cross
        return cross, latent_dbm

    def covariance(self, links: Links) -> Floats:
        """Return the covariance of new readings: the process's, and that between hypotheses."""
        cross, latent_dbm = self._latent(links)
        reading_dbm, slope = self.hypotheses.reading(latent_dbm)
        known, gain = self.certainty.whiten() @ cross, (slope * self.hypotheses.scale).mean(axis=0)
        left = process.of_readings(links, self.variances) + process.OFFSET_DB**2 - known.T @ known
        return left * gain[:, None] * gain + np.cov(reading_dbm.T)

    def outliers(self) -> NDArray[np.bool_]:
        """Return which points the others cannot explain."""
        precision = np.square(self.certainty.whiten()).sum(axis=0)
        expected_dbm = self.hypotheses.reading(self.latent_dbm - self.weights / precision)[0]
        miss_db = abs(self.evidence.rx_dbm - expected_dbm.mean(axis=0))
        deviations = abs(self.weights.mean(axis=0)) / np.sqrt(precision)
        usual = max(np.median(deviations) / special.ndtri(0.75), 0.8)
        # An outlier makes its neighbours look wrong too, so the worst go first.
        limit = max(_OUTLIER_DEVIATIONS * usual, deviations.max() / 2)
        return (deviations > limit) & (miss_db > _OUTLIER_DB)


def fit_posterior(
    transmitter: Transmitter, priors: Priors, evidence: Evidence, rng: Generator
) -> Posterior:
    """Fit, and fit again without the outliers that the fit shows."""
    for rounds_left in range(_OUTLIER_ROUNDS, -1, -1):
        inferred = infer(transmitter, priors, evidence.thinned(_APART_M, _INFERRED_FROM, rng), rng)
        posterior = Posterior(transmitter, priors, evidence, inferred)
        outliers = posterior.outliers()
        # A few among thousands do not move the hypotheses.
        if outliers.any() and outliers.mean() < 1 / _INFERRED_FROM:
            return Posterior(transmitter, priors, evidence[~outliers], inferred)
        if not outliers.any() or not rounds_left:
            break
        evidence = evidence[~outliers]
    return posterior
