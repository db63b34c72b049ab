"""The covariance function (kernel) of the residual from the prior mean.

The kernel is a sum of fixed terms, each times a fitted variance. For two points d metres apart:

    near, middle   s s' exp(-d / length)
    far            exp(-d / length)
    ray            s s' exp(-sqrt((b / length_b)^2 + (r / length_r)^2))
    sector         exp(-sqrt((b / length_b)^2 + (r / length_r)^2))
    modes, excess, decade   u . u'  (linear kernels)
    fading         white noise

s is `LinkFeatures.std_scale`, b the difference of bearing from the mast, r that of log10 range, and
u the network's modes, its gain over free space, or log10 range. The exponential is the usual
correlation of shadow fading (3GPP TR 38.901, equation 7.4-5). The terms in bearing model an
obstacle or an antenna lobe, which affects every point behind it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.priors import Priors
from rxcore.runtime.fastmath import single_exp
from rxcore.runtime.kernels import Single, inlined, kernel

TERMS = (
    "near_db",
    "middle_db",
    "far_db",
    "ray_db",
    "sector_db",
    "modes",
    "excess",
    "decade_db",
    "fading_db",
)
GROUND_TERMS, BEARING_TERMS, LINEAR_TERMS = slice(0, 3), slice(3, 5), slice(5, 8)
MODES_TERM = TERMS.index("modes")
# The constant term. Residuals are centred first, so this prior on the offset is nearly flat.
OFFSET_STD_DB = 15.0

# Fixed length scales, about a factor of four apart. Fitting only their variances keeps the
# covariance linear in its parameters, so each term is computed once per fit.
_NEAR_M, _MIDDLE_M, _FAR_M = Single(15), Single(60), Single(250)
# Length scales in degrees of bearing, and in decades of range.
_RAY, _SECTOR = (Single(5), Single(0.5)), (Single(30), Single(1))
# These centre the linear features, which keeps them from duplicating the offset.
_TYPICAL_EXCESS_DB, _TYPICAL_RANGE_M = -20.0, 200.0
_RANGE_OFFSET_M = 15.0  # Keeps log10 range finite at the mast.


def prior_stds(priors: Priors) -> Floats:
    """Return the prior median of each term's standard deviation."""
    return np.array([getattr(priors, name) for name in TERMS])


def covariance(
    first: LinkFeatures, second: LinkFeatures, variances: Floats, constant: float = 0
) -> Floats:
    """Return the kernel plus `constant`, without fading, shape (first, second).

    It is fastest when `second` is the longer.
    """
    origin = first.x[0], first.y[0]
    weights = np.repeat(variances[LINEAR_TERMS], [first.modes_db.shape[1], 1, 1])
    total = (
        _linear_features(first).T * np.append(weights, constant).astype(np.float32)
    ) @ _linear_features(second)
    _add_exponential_terms(
        _kernel_inputs(first, origin),
        _kernel_inputs(second, origin),
        variances.astype(np.float32),
        total,
    )
    return total


def terms(links: LinkFeatures) -> list[Floats]:
    """Return the Gram matrix of each term but fading, at unit variance."""
    return [covariance(links, links, unit) for unit in np.eye(len(TERMS))[:-1]]


def noisy_covariance(links: LinkFeatures, variances: Floats, noise: Floats | float = 1.0) -> Floats:
    """Return the covariance of readings at points, with fading but without the offset."""
    total = covariance(links, links, variances).astype(float)
    total[np.diag_indices(len(links))] += variances[-1] * noise
    return total


def variance(links: LinkFeatures, variances: Floats) -> Floats:
    """Return the prior variance of a new reading, without the offset."""
    near, middle, far, ray, sector, modes, excess, decade, fading = variances.tolist()
    *mode_squares, excess_squares, decade_squares, _ = np.square(_linear_features(links))
    linear = modes * sum(mode_squares) + excess * excess_squares + decade * decade_squares
    return (near + middle + ray) * links.std_scale**2 + linear + (far + sector + fading)


class _KernelInputs(NamedTuple):
    """`east` and `north` lie on a circle on which a degree of bearing has length one."""

    x: Floats
    y: Floats
    east: Floats
    north: Floats
    decades: Floats
    std_scale: Floats


def _kernel_inputs(links: LinkFeatures, origin: tuple[float, float]) -> _KernelInputs:
    x, y = (links.x - origin[0]).astype(np.float32), (links.y - origin[1]).astype(np.float32)
    bearing, radius = np.radians(links.bearing_deg), np.float32(180 / np.pi)
    east, north = radius * np.sin(bearing), radius * np.cos(bearing)
    return _KernelInputs(x, y, east, north, _decades(links), np.ascontiguousarray(links.std_scale))


@kernel
def _add_exponential_terms(
    first: _KernelInputs, second: _KernelInputs, variances: Floats, total: Floats
) -> None:
    """Add the five exponential terms of the module's docstring to `total`."""
    near, middle, far, ray, sector = variances[:5]
    for row in range(len(first.x)):
        x, y, east, north = first.x[row], first.y[row], first.east[row], first.north[row]
        decades, std_scale, line = first.decades[row], first.std_scale[row], total[row]
        for column in range(len(line)):
            apart_m = np.sqrt(np.square(second.x[column] - x) + np.square(second.y[column] - y))
            # The chord, unlike the arc, keeps the kernel positive definite on a circle.
            across = np.square(second.east[column] - east) + np.square(second.north[column] - north)
            along = np.square(second.decades[column] - decades)
            local = near * single_exp(-apart_m / _NEAR_M) + middle * single_exp(
                -apart_m / _MIDDLE_M
            )
            local += ray * _bearing_kernel(across, along, _RAY)
            wide = far * single_exp(-apart_m / _FAR_M) + sector * _bearing_kernel(
                across, along, _SECTOR
            )
            line[column] += std_scale * second.std_scale[column] * local + wide


@inlined
def _bearing_kernel(across: Single, along: Single, lengths: tuple[Single, Single]) -> Single:
    return single_exp(-np.sqrt(across / np.square(lengths[0]) + along / np.square(lengths[1])))


def _decades(links: LinkFeatures) -> Floats:
    return np.log10((links.range_m + _RANGE_OFFSET_M) / _TYPICAL_RANGE_M)


def _linear_features(links: LinkFeatures) -> Floats:
    """Return a row for each mode, the excess, the range and a constant."""
    rest = [links.excess_db - _TYPICAL_EXCESS_DB, _decades(links), np.ones(len(links), np.float32)]
    return np.vstack([links.modes_db.T, *rest])
