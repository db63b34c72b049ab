"""Gaussian process regression on the points of some antennas."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.methods.transfer import kernel
from rxcore.methods.transfer.cholesky import solved, whitener
from rxcore.methods.transfer.points import Places, Points
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.variances import handset_covariance
from rxcore.propagation.tiled_field import grouped
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint

# Trades the error of the predicted variance against time, which grows with the square of this.
_SAMPLE_SIZE = 192
# Squares are 128 m to 8 km wide. Smaller ones suit their sample better, but each is factorised.
_SMALLEST_SQUARE_M, _DOUBLINGS = 128, 6
# Another antenna's point says as much as one of the antenna's own that is this much farther away.
_OTHERS_FARTHER = 2.0
# What varies slowly is evaluated at one node in so many each way. That holds so many nodes from
# the points and from the mast, and for the standard deviation anywhere on a lattice this fine.
_STRIDE, _NEAR_NODES, _NEAR_MAST_NODES, _FINE_M = 4, 10, 25, 4.0
_PLACES_PER_CHUNK = 2048  # Keeps a cross-covariance in the processor's cache.


class Posterior:
    """Algorithm 2.1 of Rasmussen and Williams (2006), for residuals r with covariance K:

        mean = k' K^-1 r        variance = k(x, x) - k' K^-1 k

    `shares` weighs the handsets. The mean is that of the average one.
    """

    def __init__(self, points: Points, variances: Floats, shares: Floats, priors: Priors) -> None:
        self.points, self.variances, self._handsets = points, variances, (shares, priors)
        self._key = fingerprint(points, variances, shares, priors)
        self.level_db = float(points.residual_db.mean()) * bool(
            variances[kernel.TERMS.index("level")]
        )
        self._noise_db2 = points.noise_db2(variances[kernel.FADING])
        self._tree = KDTree(np.column_stack([points.x, points.y]))
        self.weights = memory.cached(self._key, self._solve)
        per_handset = np.bincount(points.device, self.weights, len(shares))
        offsets_db = priors.handset_db**2 * (per_handset - shares * per_handset.sum())
        spread_db2 = shares @ np.square(offsets_db - shares @ offsets_db)
        # What a new reading has on top of the local mean.
        self.scatter_db2 = float(variances[kernel.FADING] + spread_db2)

    def _noisy_covariance(self, points: Points, noise_db2: Floats) -> Floats:
        covariance = kernel.covariance(points, points, self.variances)
        if len(self._handsets[0]) > 1:
            covariance += handset_covariance(points, *self._handsets)
        covariance[np.diag_indices(len(points))] += noise_db2
        return covariance

    def _solve(self) -> Floats:
        covariance = self._noisy_covariance(self.points, self._noise_db2)
        return solved(covariance, self.points.residual_db - self.level_db)

    def coefficients(self, antenna: int) -> Floats:
        """Return the coefficient of each linear feature, for one antenna."""
        found = kernel.coefficients(self.points, self.weights, antenna, self.variances)
        found[kernel.COLUMN["level"]] += self.level_db
        return found

    def mean_db(self, places: Places, nodes: Grid | None = None) -> Floats:
        """Return the mean residual at one antenna's places, which may be all of some `nodes`.

        The share of distant points then varies slowly, but not near the mast, where bearings turn.
        """

        def share_of(rows: Any, at: Places) -> Floats:
            return kernel.spatial_sum(self.points[rows], self.weights[rows], at, self.variances)

        linear_db = places.features @ self.coefficients(places.antenna[0])
        if not nodes or len(self.points) <= _SAMPLE_SIZE:
            return linear_db + share_of(slice(None), places)
        near = _are_near(nodes, self.points.x, self.points.y, _NEAR_NODES)
        near |= _are_near(nodes, places.mast[0, 0], places.mast[0, 1], _NEAR_MAST_NODES)
        distant_db = _sparsely(partial(share_of, ~near), places, nodes)
        return linear_db + share_of(near, places) + distant_db

    def std_db(self, places: Places, nodes: Grid | None = None) -> Floats:
        """Return the standard deviation of a new reading at the same places.

        It costs O(n^2) a place. With many points each square of ground therefore uses a sample,
        dense nearby and sparse far off.
        """
        if nodes and len(self.points) > _SAMPLE_SIZE:
            is_among_points = _are_near(nodes, self.points.x, self.points.y, _NEAR_NODES).any()
            if nodes.resolution_m <= _FINE_M or not is_among_points:
                return _sparsely(self.std_db, places, nodes)
        variance, antenna = kernel.variance(places, self.variances), int(places.antenna[0])
        for centre, rows in self._squares(places).items():
            make = partial(self._whitener, centre, antenna)
            sample, whiten = memory.cached((self._key, centre, antenna), make)
            points = self.points[sample]
            for chunk in np.array_split(rows, len(rows) // _PLACES_PER_CHUNK + 1):
                whitened = whiten @ kernel.covariance(points, places[chunk], self.variances)
                variance[chunk] -= np.einsum("ij,ij->j", whitened, whitened)
        return np.sqrt(np.maximum(variance, 0) + self.scatter_db2)

    def covariance(self, places: Places) -> Floats:
        """Return the joint covariance of new readings at one antenna's places."""
        whiten = whitener(self._noisy_covariance(self.points, self._noise_db2))
        whitened = whiten @ kernel.covariance(self.points, places, self.variances)
        prior = kernel.covariance(places, places, self.variances)
        return prior - whitened.T @ whitened + self.scatter_db2 * np.eye(len(places))

    def _whitener(self, centre: tuple[int, int], antenna: int) -> tuple[Integers, Floats]:
        """Return a sample of the points, and the inverse of its covariance's Cholesky factor.

        This is priority sampling (Duffield, Lund and Thorup, 2007), with weights of 1 / distance^3.
        All squares share the random numbers, so adjacent ones draw similar samples.
        """
        points, sample, noise_db2 = self.points, np.arange(len(self.points)), self._noise_db2
        if len(points) > _SAMPLE_SIZE:
            apart_m = np.hypot(points.x - centre[0], points.y - centre[1]) + _SMALLEST_SQUARE_M / 2
            inverse_weight = (
                apart_m * np.where(points.antenna == antenna, 1, _OTHERS_FARTHER)
            ) ** 3
            ranks = inverse_weight * np.random.default_rng(0).random(len(points))
            order = np.argpartition(ranks, _SAMPLE_SIZE)
            sample, threshold = np.sort(order[:_SAMPLE_SIZE]), ranks[order[_SAMPLE_SIZE]]
            # Scale the noise variance by the inclusion probability, to stand for those left out.
            inclusion = np.minimum(threshold / inverse_weight[sample], 1)
            noise_db2 = noise_db2[sample] * inclusion
        return sample, whitener(self._noisy_covariance(points[sample], noise_db2))

    def _squares(self, places: Places) -> dict[tuple[int, int], Integers]:
        """Return the rows in each square, by its centre. They are small where points are dense."""
        if len(self.points) <= _SAMPLE_SIZE:
            return {(0, 0): np.arange(len(places))}
        smallest = places.x // _SMALLEST_SQUARE_M + 1j * (places.y // _SMALLEST_SQUARE_M)
        square_of, occupied = pd.factorize(smallest)
        corners = np.column_stack([occupied.real, occupied.imag]) * _SMALLEST_SQUARE_M
        centres = corners + _SMALLEST_SQUARE_M / 2
        for side_m in _SMALLEST_SQUARE_M * 2 ** np.arange(1, _DOUBLINGS + 1):
            wider = (corners // side_m + 0.5) * side_m
            is_sparse = (
                self._tree.query_ball_point(wider, side_m, return_length=True) < _SAMPLE_SIZE
            )
            centres[is_sparse] = wider[is_sparse]
        return grouped(*centres.astype(np.int64)[square_of].T)


def _are_near(nodes: Grid, x: Any, y: Any, margin_nodes: int) -> Any:
    west, south, east, north = nodes.padded(margin_nodes).bounds
    return (west < x) & (x < east) & (south < y) & (y < north)


def _sparsely(function: Callable[[Places], Floats], places: Places, nodes: Grid) -> Floats:
    """Evaluate a smooth function at every few nodes, and interpolate it to all."""
    (rows, down), (columns, across) = map(_every_few, nodes.shape)
    values = function(places[(rows[:, None] * nodes.columns + columns).ravel()])
    return (down @ values.reshape(len(rows), -1) @ across.T).ravel()


@cache
def _every_few(count: int) -> tuple[Integers, Floats]:
    """Return some of `count` nodes, with both ends, and the matrix that interpolates from them."""
    few = np.unique(np.r_[0:count:_STRIDE, count - 1])
    shares = [np.interp(np.arange(count), few, unit) for unit in np.eye(len(few))]
    return few, np.array(shares, np.float32).T
