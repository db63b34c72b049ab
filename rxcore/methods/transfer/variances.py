"""The variances of the kernel's terms, fitted to the whole network by marginal likelihood."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer import kernel
from rxcore.methods.transfer.cholesky import whitener
from rxcore.methods.transfer.points import Points, thinned
from rxcore.methods.transfer.priors import Priors
from rxcore.runtime.threads import on_all_cores_with_torch

# Readings may be on any scale. Their residuals are centred, so this prior is nearly flat.
_FREE_LEVEL_DB = 20.0
# The likelihood costs O(n^3), so it is a product over a few blocks of neighbouring antennas.
_BLOCKS, _BLOCK_ANTENNAS, _BLOCK_POINTS = 4, 6, 480
# Newton's steps in log std shrink as they go on, which ends any oscillation. The limits keep the
# covariance well conditioned.
_ITERATIONS, _LONGEST_STEP, _TOLERANCE, _LOG_LIMITS = 10, 0.7, 0.05, (-3, 2)
# For a normal t this is 2. Here it is less, since the readings fix the sum of the terms far better
# than each, which a normal distribution of their logarithms cannot express.
_MEAN_OVER_MODE = 1


def prior_variances(priors: Priors) -> Floats:
    """Return the prior median of each of `kernel.TERMS`."""
    return np.square([*priors.terms, _FREE_LEVEL_DB, 1.0])


def unmeasured_variances(priors: Priors, has_buildings: bool) -> Floats:
    """Return those of the pre-trained map's error. Its level rests on the stated power."""
    factor = priors.with_buildings if has_buildings else priors.without_buildings
    terms = np.multiply(priors.terms._replace(offset=0), factor)
    return np.square([*terms, priors.level_db, 1.0])


def handset_covariance(points: Points, shares: Floats, priors: Priors) -> Floats:
    """Return the covariance of handsets' offsets from their mean, which is weighted by `shares`."""
    own = shares[points.device].astype(np.float32)
    same = points.device[:, None] == points.device
    return priors.handset_db**2 * (same - own[:, None] - own + np.float32(shares @ shares))


def fit_variances(antennas: Sequence[Points], shares: Floats, priors: Priors) -> Floats:
    """Return the variances' posterior means, in Laplace's approximation for t = log std.

    Newton's method finds the mode of the marginal likelihood times a normal prior on t. With C
    the inverse Hessian there, a variance is taken as exp(2 t + C_ii). The mode alone would
    understate those that the readings hardly determine, and narrow the bands far from them.
    """
    variances, fitted = prior_variances(priors), len(priors.terms)
    blocks = on_all_cores_with_torch(lambda one: _Block(one, shares, priors), _blocks(antennas))
    lengths = np.array([re.sub(r"\w+_(\d+)", r"\1", name) for name in priors.terms._fields])
    shared = priors.common_spread**2 + priors.length_spread**2 * (lengths[:, None] == lengths)
    own = np.where(lengths == "offset", priors.offset_spread, priors.term_spread)
    precision = np.linalg.inv(shared + np.diag(own**2))
    logs = np.zeros(fitted)
    for number in range(_ITERATIONS):
        derivatives = partial(_Block.derivatives, variances=variances[:fitted] * np.exp(2 * logs))
        gradient, hessian = map(
            sum, zip(*on_all_cores_with_torch(derivatives, blocks), strict=True)
        )
        covariance = np.linalg.inv(hessian + precision)
        step = covariance @ (gradient + precision @ logs)
        logs -= step / max(1, abs(step).max() / _LONGEST_STEP) / (1 + number / _ITERATIONS)
        logs = logs.clip(*_LOG_LIMITS)
        if abs(step).max() < _TOLERANCE:
            break
    variances[:fitted] *= np.exp(2 * logs + _MEAN_OVER_MODE * covariance.diagonal())
    return variances


def _blocks(antennas: Sequence[Points]) -> list[Points]:
    """Thin and join neighbouring antennas. Each block starts as far as it can from the others."""
    masts = np.array([points.mast[0] for points in antennas])
    size = math.ceil(len(masts) / math.ceil(len(masts) / _BLOCK_ANTENNAS))
    blocks: list[Points] = []
    waiting, nearest_m = np.arange(len(masts)), np.linalg.norm(masts - masts.mean(axis=0), axis=1)
    while len(waiting) and len(blocks) < _BLOCKS:
        apart_m = np.linalg.norm(masts - masts[waiting[nearest_m[waiting].argmax()]], axis=1)
        nearest_m = np.minimum(nearest_m, apart_m) if blocks else apart_m
        members, waiting = np.split(waiting[np.argsort(apart_m[waiting], kind="stable")], [size])
        parts = [antennas[member] for member in members]
        quota = _BLOCK_POINTS // len(parts)
        blocks.append(Points.joined([part[thinned(part.x, part.y, quota)] for part in parts]))
    return blocks


class _Block:
    """Some points, with the Gram matrix of each fitted term at unit variance."""

    def __init__(self, points: Points, shares: Floats, priors: Priors) -> None:
        self.residual_db = (points.residual_db - points.residual_db.mean()).astype(np.float32)
        units, fixed = np.eye(len(kernel.TERMS)), prior_variances(priors)
        fixed[: len(priors.terms)] = 0
        fading = np.diag(points.noise_db2(1) - points.doubt_db2)
        terms = [kernel.covariance(points, points, unit) for unit in units[: kernel.FADING]]
        self.terms = np.array([*terms, fading], np.float32)
        self.fixed = kernel.covariance(points, points, fixed)
        self.fixed += np.diag(points.doubt_db2) + handset_covariance(points, shares, priors)

    def derivatives(self, variances: Floats) -> tuple[Floats, Floats]:
        """Return the gradient and Hessian by t of the negative log marginal likelihood.

        With w = K^-1 r and D_i = dK/dt_i, the gradient is equation 5.9 of Rasmussen and Williams
        (2006), and the Hessian is taken as the average information (Gilmour et al., 1995):

            g_i = (tr(K^-1 D_i) - w' D_i w) / 2        H_ij = (D_i w)' K^-1 (D_j w) / 2
        """
        variances = variances.astype(np.float32)
        whiten = whitener(self.fixed + np.tensordot(variances, self.terms, 1))
        precision = whiten.T @ whiten
        weights = precision @ self.residual_db
        moved = 2 * variances[:, None] * (self.terms @ weights)
        traces = 2 * variances * np.tensordot(self.terms, precision, 2)
        whitened = (whiten @ moved.T).astype(float)
        return (traces - moved @ weights) / 2, whitened.T @ whitened / 2
