"""The covariance of the evidence, and how much of a point's variance the evidence explains."""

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

_SAMPLE_SIZE = 256
_SMALLEST_SQUARE_M, _DOUBLINGS = 64, 7


class PosteriorVariance:
    """The explained variance costs the square of the number of points, for every node of a map.

    So each square of ground takes it from a sample: all the points nearby, and ever fewer of those
    far off. Squares are fixed, and smaller where points are dense. Means always use every point.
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
        """Yield rows of points, and what takes their covariance with the evidence to the answer."""
        if len(self._training) <= _SAMPLE_SIZE:
            yield np.arange(len(links)), partial(_variance_reduction, slice(None), self.whiten())
            return
        for centre, rows in self._squares(links).items():
            # A point's chance to be drawn falls with the cube of its distance.
            inverse_weight = (np.hypot(*(self._positions - centre).T) + 1) ** 3
            by_priority = np.argpartition(inverse_weight * self._uniforms, _SAMPLE_SIZE)
            sample, threshold = (
                by_priority[:_SAMPLE_SIZE],
                (inverse_weight * self._uniforms)[by_priority[_SAMPLE_SIZE]],
            )
            # One that stands for several is as much less noisy.
            noise = self._training.relative_noise[sample] * np.minimum(
                threshold / inverse_weight[sample], 1
            )
            make = partial(self._whitener, sample, noise)
            whiten = memory.cached(f"{self._key} {centre}", make)
            yield rows, partial(_variance_reduction, sample, whiten)

    def _factor(self, rows: Integers | slice, noise: Floats) -> Floats:
        """Factorise in double precision, since the offset dwarfs the fading of a steady log."""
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
            is_sparse = (
                self._tree.query_ball_point(wider, side_m, return_length=True) < _SAMPLE_SIZE / 2
            )
            centres[is_sparse] = wider[is_sparse]
        return grouped(*centres.astype(np.int64)[square_of].T)


def _variance_reduction(sample: Integers | slice, whiten: Floats, cross: Floats) -> Floats:
    whitened = whiten @ cross[sample]
    return np.einsum("ij,ij->j", whitened, whitened)
