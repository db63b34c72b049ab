"""The fit of a whole network, and the posterior of any transmitter in it, measured or planned."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.methods.transfer import kernel
from rxcore.methods.transfer.antennas import PEAK, Antennas
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.log_model import Limit
from rxcore.methods.transfer.points import Points
from rxcore.methods.transfer.posterior import Posterior
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.receivers import (
    LOST_PACKETS,
    NOISE_FLOOR,
    SERVING_CELL,
    NoiseFloor,
    Sensitivity,
    mixture,
)
from rxcore.radio.transmitter import Transmitter

# Exact inference takes O(n^3) time, and a map O(n) a node. So a transmitter is conditioned on its
# own points and on those of the nearest antennas, merged to fill what is left, or at least so many.
MAX_OWN_POINTS, _MIN_OTHER_POINTS, _NEAREST = 2000, 400, 12
# The terms through which the packets that arrived lift the map around them.
_LOCAL_TERMS = [name.endswith(("_16", "_64")) or name == "fading" for name in kernel.TERMS]
# The quantiles of an exponential distribution, which stand for it.
_EXPONENTIAL = -np.log((np.arange(8) + 0.5) / 8)[:, None]


@dataclass(frozen=True, eq=False)
class AntennaFit:
    """What one transmitter's readings say. The points' residuals are those of the true level."""

    antennas: Antennas
    points: Points
    limit: Limit | None
    is_serving_only: bool
    weakest_dbm: float
    outliers: int
    peak: tuple[float, float] | None

    @property
    def limits(self) -> list[str]:
        """The names of what spoils its log."""
        kinds = {NoiseFloor: [NOISE_FLOOR], Sensitivity: [LOST_PACKETS]}
        return kinds.get(type(self.limit), []) + [SERVING_CELL] * self.is_serving_only


@dataclass(frozen=True, eq=False)
class NetworkFit:
    """`shares` are those of the handsets in the readings."""

    fits: tuple[AntennaFit, ...]
    variances: Floats
    shares: Floats
    priors: Priors

    def nearest(self, transmitter: Transmitter) -> list[int]:
        """Return the numbers of the nearest measured antennas, with the transmitter's own first."""
        masts = [each.antennas.transmitter for each in self.fits]
        apart_m = [
            np.hypot(each.x - transmitter.x, each.y - transmitter.y)
            if each.tx_id != transmitter.tx_id
            else -1
            for each in masts
        ]
        return np.argsort(apart_m, kind="stable")[:_NEAREST].tolist()


@dataclass(frozen=True, eq=False)
class Field:
    """The true level of one transmitter. `level_dbm` is its power on the readings' scale."""

    network: NetworkFit
    transmitter: Transmitter
    level_dbm: float

    @cached_property
    def _nearest(self) -> list[int]:
        return self.network.nearest(self.transmitter)

    @cached_property
    def number(self) -> int:
        """Its place among the measured antennas, or -1."""
        ids = [each.antennas.transmitter.tx_id for each in self.network.fits]
        return ids.index(self.transmitter.tx_id) if self.transmitter.tx_id in ids else -1

    @property
    def own(self) -> AntennaFit | None:
        return self.network.fits[self.number] if self.number >= 0 else None

    @cached_property
    def antennas(self) -> Antennas:
        if self.own:
            return self.own.antennas.changed_to(self.transmitter, self.network.priors)
        return Antennas.as_stated(self.transmitter, self.network.priors)

    @cached_property
    def posterior(self) -> Posterior | None:
        if not self._nearest:
            return None
        parts = {number: self.network.fits[number].points for number in self._nearest}
        others = sorted(
            parts.keys() - {self.number}, key=lambda number: (len(parts[number]), number)
        )
        left = max(MAX_OWN_POINTS - len(parts.get(self.number, ())), _MIN_OTHER_POINTS)
        for place, number in enumerate(others):
            if len(parts[number]) > (quota := left // (len(others) - place)):
                parts[number] = parts[number].merged(quota)
            left -= len(parts[number])
        return self._regression(
            Points.joined([parts[n] for n in sorted(parts)]), self.network.variances
        )

    @cached_property
    def _lift(self) -> Posterior | None:
        """Where packets arrived, the level is above the trend. Elsewhere nothing says so."""
        if not self.own or not isinstance(self.own.limit, Sensitivity):
            return None
        points = replace(self.own.points, residual_db=self.own.points.lift_db)
        return self._regression(points, self.network.variances * _LOCAL_TERMS)

    def solve(self) -> None:
        """Solve now and on all cores, and not in the first of many jobs while the others wait."""
        _ = self.posterior, self._lift

    def _regression(self, points: Points, variances: Floats) -> Posterior:
        return Posterior(points, variances, self.network.shares, self.network.priors)

    def at(self, links: LinkFeatures, nodes: Grid | None = None) -> tuple[Floats, Floats]:
        """Return the level and its standard deviation with fading. A map names its `nodes`."""
        rx_dbm, places = kernel.prior_at(links, self.antennas, self.number)
        rx_dbm += self.level_dbm + self.transmitter.antenna.peak_dbi
        if self.posterior is None:
            variances = self.network.variances
            return rx_dbm, np.sqrt(
                kernel.variance(places, variances) + float(variances[kernel.FADING])
            )
        if self._lift:
            rx_dbm += self._lift.mean_db(places)
        residual_db, std_db = self.posterior.at(places, nodes)
        return rx_dbm + residual_db, std_db

    def covariance(self, links: LinkFeatures) -> Floats:
        """Return the joint covariance of new readings."""
        places, variances = (
            kernel.prior_at(links, self.antennas, self.number)[1],
            self.network.variances,
        )
        if self.posterior:
            return self.posterior.covariance(places)
        fading_db2 = variances[kernel.FADING] * np.eye(len(places))
        return kernel.covariance(places, places, variances) + fading_db2

    @cached_property
    def clutter_weight(self) -> float:
        """The fitted factor on the network's loss in clutter, which its detail takes too."""
        if self.posterior is None:
            return 1.0
        columns = [kernel.COLUMN["town_clutter"], kernel.COLUMN["clutter"]]
        change_db = self.posterior.coefficients(self.number)[columns].sum()
        return float(np.clip(1 + change_db / kernel.CLUTTER_DB, 0, 1.5))

    def calibration(self) -> dict[str, float]:
        """Return the fitted values. A planned mast has only the median offset of its neighbours."""
        fits = [self.own] if self.own else [self.network.fits[n] for n in self._nearest]
        if not fits:
            return {}
        offset_db = float(np.median([np.median(each.points.residual_db) for each in fits]))
        offset_db += float(self.antennas.particles[:, PEAK].mean()) * self.antennas.is_sector
        found = {"offset_db": offset_db + self.level_dbm - (self.transmitter.power_dbm or 0.0)}
        if self.own and (limit := self.own.limit):
            name = "noise_floor_dbm" if isinstance(limit, NoiseFloor) else "sensitivity_dbm"
            found[name] = limit.level_dbm
        return found | (self.antennas.summary() if self.own else {})

    def rivals(self, x: Floats, y: Floats) -> Iterator[tuple[int, Integers]]:
        """Yield the cells that this one had to beat to be logged, with the places in their reach."""
        if self.own and self.own.is_serving_only:
            for number in self._nearest[1:]:
                mast, points = (
                    self.network.fits[number].antennas.transmitter,
                    self.network.fits[number].points,
                )
                reach_m = np.hypot(points.x - mast.x, points.y - mast.y).max()
                rows = np.flatnonzero(np.hypot(x - mast.x, y - mast.y) <= reach_m)
                if len(rows) and mast.frequency_mhz == self.own.antennas.transmitter.frequency_mhz:
                    yield number, rows

    def logged(self, mean_dbm: Floats, std_db: Floats) -> tuple[Floats, Floats]:
        """Return what the receiver of its survey, or of the nearest one, logs of a level.

        Every receiver has a limit. One that the readings do not show lies somewhere below them.
        """
        if not self._nearest:
            return mean_dbm, std_db
        fit = self.network.fits[self._nearest[0]]
        if fit.limit:
            return fit.limit.logged(mean_dbm, std_db)
        weakest_dbm = min(self.network.fits[number].weakest_dbm for number in self._nearest)
        limits_dbm = weakest_dbm - self.network.priors.unseen_limit_db * _EXPONENTIAL
        return mixture(*Sensitivity(limits_dbm, 1.0).logged(mean_dbm, std_db))
