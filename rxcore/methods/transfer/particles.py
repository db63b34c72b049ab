"""The non-linear parameters of the fit: the antenna, the receiver's noise floor and the trust."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from rxcore.geometry.grid import Floats
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.priors import NormalPrior, Priors
from rxcore.radio.antenna import DEFAULT_BEAMWIDTH_DEG, Beam
from rxcore.radio.antenna_loss import antenna_loss_db, softly_limited
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.fastmath import single_exp
from rxcore.runtime.kernels import Single, inlined, kernel

DIMENSIONS = 12  # One for each `next(draws)` that a particle takes.
# The width of the bend at the noise floor. A sum of signal and noise power bends over a few dB.
_KNEE_DB = Single(5)
# The assumed loss of a sector for paths that leave in all directions, over its back loss.
_DIFFUSE_SHARE = Single(0.4)
# An omnidirectional antenna is assumed to have a vertical beam this many times a sector's.
_OMNI_WIDENING = 3.0
# A horizontal cut that varies by no more than this is omnidirectional: no azimuth is reported.
_OMNI_RIPPLE_DB = 6.0
# The three-point Gauss-Hermite rule for N(0, 1), which is exact up to degree 5.
_NODE, _NODE_WEIGHT, _CENTRE_WEIGHT = Single(3**0.5), Single(1 / 6), Single(2 / 3)
_ONE, _HALF = Single(1), Single(0.5)


class Particles:
    """Samples of the non-linear parameters, each a transform of `DIMENSIONS` standard normals.

    The transform carries N(0, I) to the priors, so the sampler needs no other density. Attributes
    have shape (particles, 1), and broadcast against the points of `LinkFeatures`. The latent level
    is what a receiver with no noise floor would read.
    """

    def __init__(
        self, transmitter: Transmitter, priors: Priors, weakest_dbm: float, normals: Floats
    ) -> None:
        self.transmitter, self.priors, self.normals = transmitter, priors, normals
        draws = iter(normals.T[..., None].astype(np.float32))

        def log_normal(prior: NormalPrior) -> Floats:
            return prior.median * np.exp(prior.sigma * next(draws))

        turn, uniform = next(draws), special.ndtr(next(draws))
        # Uniform over four turns, so that the sampler can cross any bearing without meeting an end.
        uniform_deg = 1440 * special.ndtr(turn)
        if transmitter.azimuth_deg is None:
            self.turn_deg, self.is_sector = uniform_deg, uniform < priors.unstated_sector_chance
        else:
            wrong = uniform < priors.wrong_azimuth_chance
            self.turn_deg = np.where(wrong, uniform_deg, priors.azimuth_error_deg * turn)
            self.is_sector = np.ones_like(wrong)
        if transmitter.has_pattern:
            is_aimed = np.ptp(transmitter.antenna.cuts_db[0]) > _OMNI_RIPPLE_DB
            self.is_sector = np.full_like(self.is_sector, is_aimed)
        stated_deg = transmitter.beamwidth_deg or DEFAULT_BEAMWIDTH_DEG
        self.beamwidth_deg = log_normal(NormalPrior(stated_deg, priors.beamwidth_spread))
        self.sector_back_loss_db = log_normal(priors.back_loss_db)
        self.back_loss_db = self.sector_back_loss_db * self.is_sector
        tilt_deg, tilt_spread_deg = transmitter.downtilt_deg, priors.downtilt_deg.sigma
        if tilt_deg is None and not transmitter.has_pattern:
            self.downtilt_deg = (
                priors.downtilt_deg.median * self.is_sector + tilt_spread_deg * next(draws)
            )
        else:  # sinh gives heavy tails: a stated tilt is usually right, but can be far off.
            self.downtilt_deg = (tilt_deg or 0.0) + priors.downtilt_error_deg * np.sinh(next(draws))
        widening = np.where(self.is_sector, 1, _OMNI_WIDENING).astype(np.float32)
        self.vertical_beamwidth_deg = log_normal(priors.vertical_beamwidth_deg) * widening
        self.vertical_loss_db = log_normal(priors.vertical_loss_db)
        self.blur = log_normal(priors.blur)

        is_distrusted, share = _mixture_component(next(draws), priors.doubt_chance)
        self.trust = np.where(is_distrusted, share, 1 + priors.trust_spread * special.ndtri(share))
        floored, share = _mixture_component(next(draws), priors.floor_chance)
        self.floor_slope = np.where(floored, priors.least_slope ** (1 - share), 1)
        self.floor_dbm = float(weakest_dbm) + priors.floor_spread_db * next(draws)
        self.scale = log_normal(priors.scale)

    def antenna_db(self, links: LinkFeatures) -> Floats:
        """Return the gain relative to the antenna's peak, shape (particles, points)."""
        found = np.empty((len(self.normals), len(links)), np.float32)
        paths = np.array(
            [links.departure_deg, links.down_deg, np.log(links.concentration)], np.float32
        )
        _fill_antenna_db(self._beams, self.transmitter.antenna.cuts_db, paths, found)
        return found

    @cached_property
    def _beams(self) -> Floats:
        """The fields of each particle's `Beam`, then the depth of its nulls and its blur."""
        columns = np.broadcast_arrays(
            self.transmitter.boresight_deg + self.turn_deg,
            self.downtilt_deg,
            self.beamwidth_deg,
            self.vertical_beamwidth_deg,
            self.back_loss_db,
            self.vertical_loss_db,
            self.transmitter.beam.max_loss_db,
            self.sector_back_loss_db + self.vertical_loss_db,
            self.blur,
        )
        return np.hstack(columns, dtype=np.float32)

    def mean_db(self, links: LinkFeatures) -> Floats:
        """Return the prior mean, trust * (antenna + free space + excess_trust * excess)."""
        gain_db = links.free_space_db + self.priors.excess_trust * links.excess_db
        level_db = self.antenna_db(links)
        level_db += gain_db
        level_db *= self.trust
        return level_db

    def reading(self, latent_dbm: Floats) -> tuple[Floats, Floats]:
        """Return the receiver's response g at a latent level, and its derivative."""
        above_db, slope = _soft_floor(latent_dbm - self.floor_dbm, self.floor_slope)
        return self.floor_dbm + above_db, slope

    def reading_moments(self, latent_dbm: Floats, deviation_db: Floats) -> Floats:
        """Return a reading's mean and standard deviation, and the mean of trust * g'.

        The latent level is a mixture over particles of N(`latent_dbm`, (scale * `deviation_db`)^2).
        """
        found = np.zeros((3, len(deviation_db)), np.float32)
        columns = [self.floor_dbm, self.floor_slope, self.scale, self.trust]
        receivers = np.hstack(columns, dtype=np.float32)
        # Moments about the first particle's reading are small enough for single precision.
        floor_dbm, floor_slope = receivers[0, :2]
        reference_dbm = floor_dbm + _soft_floor(latent_dbm[0] - floor_dbm, floor_slope)[0]
        _add_moments(receivers, latent_dbm, deviation_db, reference_dbm, found)
        mean_db, square, slope = found / len(receivers)
        return np.array([reference_dbm + mean_db, np.sqrt(square - mean_db**2), slope])

    def latent(self, reading_dbm: Floats) -> Floats:
        """Return the latent level of a reading: the inverse of g, from a quadratic equation."""
        above_db = reading_dbm - self.floor_dbm
        mean_slope, half_bend = (1 + self.floor_slope) / 2, (1 - self.floor_slope) / 2
        root = np.sqrt(above_db**2 + self.floor_slope * _KNEE_DB**2)
        return self.floor_dbm + (mean_slope * above_db - half_bend * root) / self.floor_slope


def _mixture_component(normal: Floats, probability: float) -> tuple[Floats, Floats]:
    """Split one standard normal into a Bernoulli draw and an independent uniform number.

    The uniform is clipped, so that its inverse normal CDF is finite.
    """
    uniform = special.ndtr(normal)
    selected = uniform < probability
    within = np.where(
        selected,
        uniform / max(probability, 1e-9),
        (uniform - probability) / max(1 - probability, 1e-9),
    )
    return selected, np.clip(within, 1e-6, 1 - 1e-6)


def _soft_floor(above_db: Any, floor_slope: Any) -> tuple[Any, Any]:
    """Return the response g(a) and its derivative, at a dB above the noise floor.

        g(a) = a (1 + s) / 2 + sqrt(a^2 + knee^2) (1 - s) / 2

    This hyperbola has slope 1 far above the floor, and s far below. Unlike a hard floor it can be
    inverted, which the likelihood needs.
    """
    mean_slope, half_bend = (_ONE + floor_slope) * _HALF, (_ONE - floor_slope) * _HALF
    root = np.sqrt(np.square(above_db) + np.square(_KNEE_DB))
    return mean_slope * above_db + half_bend * root, mean_slope + half_bend * above_db / root


_soft_floor_point = inlined(_soft_floor)


@kernel
def _add_moments(
    receivers: Floats, latent_dbm: Floats, deviation_db: Floats, reference_dbm: Floats, out: Floats
) -> None:
    """Sum E[g], E[g^2] and trust * g' over particles, with g taken relative to the reference.

    By Gauss-Hermite quadrature, for x ~ N(m, s^2):

        E[h(x)] = 2/3 h(m) + 1/6 (h(m - sqrt(3) s) + h(m + sqrt(3) s))
    """
    means, squares, slopes = out[0], out[1], out[2]
    for number in range(len(receivers)):
        floor_dbm, floor_slope, scale, trust = receivers[number]
        levels_dbm = latent_dbm[number]
        for point in range(len(levels_dbm)):
            above_db, step_db = levels_dbm[point] - floor_dbm, _NODE * scale * deviation_db[point]
            shift_db = floor_dbm - reference_dbm[point]
            centre, slope = _soft_floor_point(above_db, floor_slope)
            low = _soft_floor_point(above_db - step_db, floor_slope)[0] + shift_db
            high = _soft_floor_point(above_db + step_db, floor_slope)[0] + shift_db
            centre += shift_db
            means[point] += _CENTRE_WEIGHT * centre + _NODE_WEIGHT * (low + high)
            squares[point] += _CENTRE_WEIGHT * centre * centre + _NODE_WEIGHT * (
                low * low + high * high
            )
            slopes[point] += trust * slope


@kernel
def _fill_antenna_db(beams: Floats, cuts_db: Floats, paths: Floats, out: Floats) -> None:
    """Average the antenna function over the spread of departure angles.

    The gain is -(f L + (1 - f) L_diffuse), where L is the loss in the mean direction and
    f = concentration^blur. Scatter near the mast also fills the nulls of a measured pattern.
    """
    departure_deg, down_deg, log_concentration = paths[0], paths[1], paths[2]
    for number in range(len(beams)):
        row, line = beams[number], out[number]
        beam = Beam(row[0], row[1], row[2], row[3], row[4], row[5], row[6])
        null_db, blur = row[7], row[8]
        antenna_loss_db(beam, cuts_db, departure_deg, down_deg, line)
        for point in range(len(line)):
            loss_db = softly_limited(line[point], null_db) if cuts_db.size else line[point]
            direct_share = single_exp(blur * log_concentration[point])
            line[point] = (
                -loss_db * direct_share - (_ONE - direct_share) * _DIFFUSE_SHARE * beam.back_loss_db
            )
