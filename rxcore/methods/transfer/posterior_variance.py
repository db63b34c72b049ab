"""The Cholesky factor of the training covariance K, and the variance reduction k' K^-1 k."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.spatial import KDTree

from rxcore.geometry.grid import Floats, Integers
from rxcore.methods.transfer import gaussian_process as gp
from rxcore.methods.transfer.inference import cholesky, fixed_covariance, inverse_of
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.training_set import TrainingSet
from rxcore.propagation.tiled_field import grouped
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint

# Trades the error of the predicted variance against time, which grows with the square of this.
_SAMPLE_SIZE = 256
# Squares are 64 m to 8 km wide. Smaller ones suit their sample better, but each is factorised.
_SMALLEST_SQUARE_M, _DOUBLINGS = 64, 7


class PosteriorVariance:
    """The variance step of GP regression (Rasmussen and Williams, 2006, algorithm 2.1).

    It costs O(n^2) per predicted point. For a large training set, each square of ground therefore
    uses a subsample, dense nearby and sparse far off. Squares are fixed in the CRS, and are smaller
    where the training points are dense. The posterior mean always uses every point.
    """

    def __init__(self, priors: Priors, training: TrainingSet, variances: Floats) -> None:
        self._priors, self._training, self._variances = priors, training, variances
        self._key = fingerprint(priors, training, variances)
        self._positions = np.column_stack([training.links.x, training.links.y])
        self._tree = KDTree(self._positions)
        self.handset_design = training.handset_design()
        self._uniforms = np.random.default_rng(0).random(len(training))

    def whiten(self) -> Floats:
        """Return the inverse Cholesky factor of the whole covariance."""
        return memory.cached(f"{self._key} inverse", lambda: inverse_of(self._full_factor()))

    def solve(self, values: Floats) -> Floats:
        """Multiply rows of values by the covariance's inverse."""
        return linalg.cho_solve((self._full_factor(), True), values.T, check_finite=False).T

    def _full_factor(self) -> Floats:
        return memory.cached(
            self._key, partial(self._factor, slice(None), self._training.relative_noise)
        )

    def parts(self, links: LinkFeatures) -> Iterator[tuple[Integers, Callable[[Floats], Floats]]]:
        """Yield groups of rows of `links`, each with a function from k to k' K^-1 k.

        Subsamples are drawn by priority sampling (Duffield, Lund and Thorup, 2007), with weights of
        1 / distance^3. All squares share the random numbers, so adjacent ones draw similar samples.
        """
        if len(self._training) <= _SAMPLE_SIZE:
            yield np.arange(len(links)), partial(_variance_reduction, slice(None), self.whiten())
            return
        for centre, rows in self._squares(links).items():
            inverse_weight = (np.hypot(*(self._positions - centre).T) + 1) ** 3
            ranks = inverse_weight * self._uniforms
            order = np.argpartition(ranks, _SAMPLE_SIZE)
            sample, threshold = order[:_SAMPLE_SIZE], ranks[order[_SAMPLE_SIZE]]
            # Scale the noise variance by the inclusion probability, to stand for those left out.
            inclusion = np.minimum(threshold / inverse_weight[sample], 1)
            noise = self._training.relative_noise[sample] * inclusion
            make = partial(self._whitener, sample, noise)
            whiten = memory.cached(f"{self._key} {centre}", make)
            yield rows, partial(_variance_reduction, sample, whiten)

    def _factor(self, rows: Integers | slice, noise: Floats) -> Floats:
        """Factorise in float64, since the offset's variance can far exceed the noise's."""
        covariance = gp.noisy_covariance(self._training.links[rows], self._variances, noise)
        covariance += fixed_covariance(self._priors, self.handset_design[rows])
        return cholesky(covariance).astype(np.float32)

    def _whitener(self, rows: Integers, noise: Floats) -> Floats:
        return inverse_of(self._factor(rows, noise))

    def _squares(self, links: LinkFeatures) -> dict[tuple[int, int], Integers]:
        """Return the rows of the points in each square, by its centre."""
        smallest = links.x // _SMALLEST_SQUARE_M + 1j * (links.y // _SMALLEST_SQUARE_M)
        square_of, occupied = pd.factorize(smallest)
        corners = np.column_stack([occupied.real, occupied.imag]) * _SMALLEST_SQUARE_M
        centres = corners + _SMALLEST_SQUARE_M / 2
        for side_m in _SMALLEST_SQUARE_M * 2 ** np.arange(1, _DOUBLINGS + 1):
            wider = (corners // side_m + 0.5) * side_m
            nearby = self._tree.query_ball_point(wider, side_m, return_length=True)
            is_sparse = nearby < _SAMPLE_SIZE / 2
            centres[is_sparse] = wider[is_sparse]
        return grouped(*centres.astype(np.int64)[square_of].T)


def _variance_reduction(sample: Integers | slice, whiten: Floats, cross: Floats) -> Floats:
    whitened = whiten @ cross[sample]
    return np.einsum("ij,ij->j", whitened, whitened)
