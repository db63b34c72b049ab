"""The map of a transmitter that has no readings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer import gaussian_process as gp
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.particles import DIMENSIONS, Particles
from rxcore.methods.transfer.posterior import Posterior
from rxcore.methods.transfer.predictors import NetworkPredictor
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.site_encoder import SiteEncoder
from rxcore.radio.transmitter import Transmitter

# Antennas closer than this are taken to share a mast, and so their shadows. It allows for errors in
# the site table's positions.
_SAME_MAST_M = 15.0
# The assumed correlation of each kind of kernel term with a neighbour's: on another mast, and on
# the same one. A bearing from one mast says nothing of a bearing from another.
_SHARED_VARIANCE = [
    (gp.GROUND_TERMS, 0.2, 0.8),
    (gp.BEARING_TERMS, 0.0, 0.8),
    (gp.LINEAR_TERMS, 0.5, 0.5),
]
_NEIGHBOURS = 4  # Each costs a cross-covariance at every node of the map.
# The assumed error of the level that the stated power and the neighbours imply.
_LEVEL_STD_DB = 5.0
_POINTS_PER_CHUNK = 512  # Bounds the memory of a cross-covariance.


def nearest(transmitter: Transmitter, measured: Sequence[Transmitter]) -> list[Transmitter]:
    """Return the measured transmitters whose residuals a planned one uses."""
    return sorted(measured, key=lambda other: _apart_m(transmitter, other))[:_NEIGHBOURS]


def _apart_m(first: Transmitter, second: Transmitter) -> float:
    return float(np.hypot(first.x - second.x, first.y - second.y))


class NeighbourResidual(NamedTuple):
    """The part of a neighbour's residual r from the network that applies to another antenna.

    It is the GP mean k' K^-1 r, with each term of k scaled by its `_SHARED_VARIANCE`.
    """

    training_links: LinkFeatures
    variances: Floats
    weights: Floats

    @classmethod
    def of(cls, posterior: Posterior, apart_m: float) -> NeighbourResidual:
        variances, training_links = posterior.variances.copy(), posterior.training.links
        for kind, other_mast, same_mast in _SHARED_VARIANCE:
            variances[kind] *= same_mast if apart_m < _SAME_MAST_M else other_mast
        antenna_db = posterior.particles.antenna_db(training_links)
        residual_db = (posterior.latent_dbm - antenna_db).mean(axis=0) - training_links.gain_db
        centred_db = (residual_db - residual_db.mean()).astype(np.float32)
        return cls(training_links, variances, posterior.posterior_variance.solve(centred_db))

    def at(self, links: LinkFeatures) -> Floats:
        chunks = [links[n : n + _POINTS_PER_CHUNK] for n in range(0, len(links), _POINTS_PER_CHUNK)]
        return np.concatenate(
            [
                self.weights @ gp.covariance(self.training_links, part, self.variances)
                for part in chunks
            ]
        )


class PlannedPredictor(NetworkPredictor):
    """The pre-trained map, plus a weighted mean of the `nearest` neighbours' levels and residuals.

    `neighbours` holds their posteriors under the pre-trained network. The variance is the prior's.
    """

    def __init__(
        self, encoder: SiteEncoder, priors: Priors, neighbours: Sequence[Posterior]
    ) -> None:
        super().__init__(encoder)
        self.priors, self.transmitter = priors, encoder.site.transmitter
        self.variances = (priors.scale.median * gp.prior_stds(priors)) ** 2
        others = [posterior.particles.transmitter for posterior in neighbours]
        self.learns_from = tuple(other.tx_id for other in others)
        apart_m = np.array([_apart_m(self.transmitter, other) for other in others])
        self.residuals = list(map(NeighbourResidual.of, neighbours, apart_m))
        # A heuristic that favours near and well-measured neighbours. The limits of 100 points and
        # 100 m keep any one from taking all the weight.
        weights = np.sqrt([min(len(each.training), 100) for each in neighbours]) / (apart_m + 100)
        self.neighbour_weights = weights / weights.sum()
        self.level_db = self.transmitter.power_dbm or 0.0
        if neighbours:
            self.level_db = float(
                self.neighbour_weights @ list(map(self._level_db, neighbours, self.residuals))
            )

    def _expected_db(self, transmitter: Transmitter, links: LinkFeatures) -> Floats:
        """Return the path gain with the antenna as the site table states it."""
        prior_median = Particles(transmitter, self.priors, 0.0, np.zeros((1, DIMENSIONS)))
        stated = transmitter.azimuth_deg is not None or transmitter.has_pattern
        antenna_db = prior_median.antenna_db(links)[0] if stated else 0.0
        return links.gain_db + antenna_db + transmitter.antenna.peak_dbi

    def _level_db(self, posterior: Posterior, residual: NeighbourResidual) -> float:
        """Return this transmitter's level on the readings' scale, as one neighbour implies it.

        Where either power is unknown, the two are taken to radiate the same.
        """
        other, links = posterior.particles.transmitter, posterior.training.links
        expected_db = self._expected_db(other, links) + residual.at(links)
        level_db = float(np.median(posterior.training.rx_dbm - expected_db))
        if other.power_dbm is None or self.transmitter.power_dbm is None:
            return level_db + other.antenna.peak_dbi - self.transmitter.antenna.peak_dbi
        return level_db + self.transmitter.power_dbm - other.power_dbm

    def smooth(self, links: LinkFeatures) -> Floats:
        rx_dbm = self._expected_db(self.transmitter, links) + self.level_db
        for weight, residual in zip(self.neighbour_weights, self.residuals, strict=True):
            rx_dbm += weight * residual.at(links)
        std_db = np.sqrt(gp.variance(links, self.variances) + _LEVEL_STD_DB**2)
        return np.array([rx_dbm, std_db, np.full(len(links), self.priors.excess_trust)], np.float32)

    def covariance(self, x: Floats, y: Floats) -> Floats:
        return gp.noisy_covariance(self.encoder.links_at(x, y), self.variances) + _LEVEL_STD_DB**2
