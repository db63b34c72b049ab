"""Cholesky factors in single precision, by torch, which lets other threads run meanwhile."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from rxcore.geometry.grid import Floats

# Added to the diagonal, as a share of it. It is well above the rounding errors, and far below any
# real fading.
_JITTER = 1e-4


def solved(covariance: Floats, values: Floats) -> Floats:
    """Return the covariance's inverse times a vector."""
    column = torch.tensor(values[:, None], dtype=torch.float32)
    return torch.cholesky_solve(column, _factor(covariance))[:, 0].numpy()


def whitener(covariance: Floats) -> Floats:
    """Return the inverse W of the lower factor, so that W' W is the covariance's inverse."""
    identity = torch.eye(len(covariance))
    return torch.linalg.solve_triangular(_factor(covariance), identity, upper=False).numpy()


def _factor(covariance: Floats) -> Tensor:
    """It may change the covariance."""
    matrix = torch.from_numpy(covariance.astype(np.float32, copy=False))
    matrix.diagonal().mul_(1 + _JITTER)
    return torch.linalg.cholesky(matrix.T)
