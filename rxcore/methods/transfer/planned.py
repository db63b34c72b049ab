"""The map of a transmitter that has no readings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer import process
from rxcore.methods.transfer.hypotheses import DIMENSIONS, Hypotheses
from rxcore.methods.transfer.links import Links
from rxcore.methods.transfer.posterior import Posterior
from rxcore.methods.transfer.predictors import NetworkPredictor
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.view import View
from rxcore.radio.transmitter import Transmitter

# Antennas closer than this share a mast, and so share their shadows.
_SAME_MAST_M = 15.0
# The share of each kind of term that carries over to another mast, and to another antenna of one.
_SHARED = [
    (process.GROUND_TERMS, 0.2, 0.8),
    (process.BEARING_TERMS, 0.0, 0.8),
    (process.LINEAR_TERMS, 0.5, 0.5),
]
_NEIGHBOURS = 4
# How far a transmitter's level may be from the one that its power and its neighbours imply.
_LEVEL_DB = 5.0
_POINTS_A_CHUNK = 512


def nearest(transmitter: Transmitter, measured: Sequence[Transmitter]) -> list[Transmitter]:
    """Return the measured transmitters that a planned one learns from."""
    return sorted(measured, key=lambda other: _apart_m(transmitter, other))[:_NEIGHBOURS]


def _apart_m(first: Transmitter, second: Transmitter) -> float:
    return float(np.hypot(first.x - second.x, first.y - second.y))


class _Loan(NamedTuple):
    """The part of a neighbour's departure from the network that holds for another mast too."""

    known: Links
    variances: Floats
    weights: Floats

    @classmethod
    def of(cls, posterior: Posterior, apart_m: float) -> _Loan:
        variances, known = posterior.variances.copy(), posterior.evidence.links
        for kind, elsewhere, here in _SHARED:
            variances[kind] *= here if apart_m < _SAME_MAST_M else elsewhere
        antenna_db = posterior.hypotheses.antenna_db(known)
        surprise_db = (posterior.latent_dbm - antenna_db).mean(axis=0) - known.gain_db
        centred_db = (surprise_db - surprise_db.mean()).astype(np.float32)
        return cls(known, variances, posterior.certainty.solve(centred_db))

    def at(self, links: Links) -> Floats:
        chunks = [links[n : n + _POINTS_A_CHUNK] for n in range(0, len(links), _POINTS_A_CHUNK)]
        return np.concatenate(
            [self.weights @ process.covariance(self.known, part, self.variances) for part in chunks]
        )


class Planned(NetworkPredictor):
    """The pre-trained map, and what the `nearest` neighbours' readings teach.

    `taught` holds their posteriors, fitted through the pre-trained network.
    """

    def __init__(self, view: View, priors: Priors, taught: Sequence[Posterior]) -> None:
        super().__init__(view)
        self.priors, self.transmitter = priors, view.site.transmitter
        self.variances = (priors.scale.middle * process.prior_amplitudes(priors)) ** 2
        others = [posterior.hypotheses.transmitter for posterior in taught]
        self.learns_from = tuple(other.tx_id for other in others)
        apart_m = np.array([_apart_m(self.transmitter, other) for other in others])
        self.loans = list(map(_Loan.of, taught, apart_m))
        weights = np.sqrt([min(len(each.evidence), 100) for each in taught]) / (apart_m + 100)
        self.shares = weights / weights.sum()
        self.level_db = self.transmitter.power_dbm or 0.0
        if taught:
            self.level_db = float(self.shares @ list(map(self._level_db, taught, self.loans)))

    def _expected_db(self, transmitter: Transmitter, links: Links) -> Floats:
        """Return the path gain with the antenna as the site table states it."""
        middling = Hypotheses(transmitter, self.priors, 0.0, np.zeros((1, DIMENSIONS)))
        stated = transmitter.azimuth_deg is not None or transmitter.has_pattern
        antenna_db = middling.antenna_db(links)[0] if stated else 0.0
        return links.gain_db + antenna_db + transmitter.antenna.peak_dbi

    def _level_db(self, posterior: Posterior, loan: _Loan) -> float:
        """Return this transmitter's level on the readings' scale, as one neighbour implies it.

        Where either power is unknown, the two are taken to radiate the same.
        """
        other, links = posterior.hypotheses.transmitter, posterior.evidence.links
        expected_db = self._expected_db(other, links) + loan.at(links)
        level_db = float(np.median(posterior.evidence.rx_dbm - expected_db))
        if other.power_dbm is None or self.transmitter.power_dbm is None:
            return level_db + other.antenna.peak_dbi - self.transmitter.antenna.peak_dbi
        return level_db + self.transmitter.power_dbm - other.power_dbm

    def smooth(self, links: Links) -> Floats:
        rx_dbm = self._expected_db(self.transmitter, links) + self.level_db
        for share, loan in zip(self.shares, self.loans, strict=True):
            rx_dbm += share * loan.at(links)
        std_db = np.sqrt(process.variance(links, self.variances) + _LEVEL_DB**2)
        return np.array([rx_dbm, std_db, np.full(len(links), self.priors.excess_trust)], np.float32)

    def covariance(self, x: Floats, y: Floats) -> Floats:
        return process.of_readings(self.view.links_at(x, y), self.variances) + _LEVEL_DB**2
