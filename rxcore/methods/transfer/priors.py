"""Prior distributions of the antenna, the receiver and the kernel variances."""

from __future__ import annotations

from typing import NamedTuple

from rxcore.radio import antenna


class NormalPrior(NamedTuple):
    """A normal prior or, for a positive quantity, a log-normal one: median * exp(sigma * z)."""

    median: float
    sigma: float


class Priors(NamedTuple):
    """A `_chance` is a probability, and a `_spread` or `_error` a standard deviation.

    docs/accuracy.md names the values that are chosen on measured sites. The rest are assumptions.
    """

    # The antenna. A wrong azimuth is uniform, and a mast with no stated azimuth may be a sector.
    azimuth_error_deg: float = 10.0
    wrong_azimuth_chance: float = 0.1
    unstated_sector_chance: float = 0.5
    beamwidth_spread: float = 0.3
    back_loss_db: NormalPrior = NormalPrior(antenna.BACK_LOSS_DB, 0.3)
    downtilt_deg: NormalPrior = NormalPrior(antenna.DEFAULT_DOWNTILT_DEG, 4.0)
    downtilt_error_deg: float = 2.0
    vertical_beamwidth_deg: NormalPrior = NormalPrior(antenna.VERTICAL_BEAMWIDTH_DEG, 0.7)
    vertical_loss_db: NormalPrior = NormalPrior(antenna.SIDE_LOBE_LOSS_DB, 0.6)
    # The exponent on `LinkFeatures.concentration`: the larger, the more multipath flattens the
    # pattern.
    blur: NormalPrior = NormalPrior(0.5, 0.7)

    # `trust` multiplies the prior mean. It is normal about 1 or, with `doubt_chance`, uniform from
    # 0 to 1, as in a log of the serving cell alone, where power hardly falls with distance.
    trust_spread: float = 0.1
    doubt_chance: float = 0.2
    # A fixed factor on the network's gain over free space. Below 1 it makes shadows shallower.
    excess_trust: float = 0.7

    # The noise floor is normal about the weakest readings. Below it, readings follow power at a
    # slope that is log-uniform from `least_slope` to 1.
    floor_chance: float = 0.6
    floor_spread_db: float = 6.0
    least_slope: float = 0.05

    # The median standard deviations of the terms of `gaussian_process`. Each is log-normal with
    # sigma `term_spread`, and `scale` multiplies them all.
    near_db: float = 2.0
    middle_db: float = 2.5
    far_db: float = 2.5
    ray_db: float = 2.0
    sector_db: float = 2.0
    modes: float = 0.7
    excess: float = 0.17
    decade_db: float = 3.5
    fading_db: float = 2.8
    term_spread: float = 0.5
    scale: NormalPrior = NormalPrior(1.0, 0.6)
    handset_db: float = 4.0
