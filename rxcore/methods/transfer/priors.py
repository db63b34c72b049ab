"""What is believed of a transmitter and its log before any reading is seen."""

from __future__ import annotations

from typing import NamedTuple

from rxcore.radio import antenna


class NormalPrior(NamedTuple):
    """A middle value and a standard deviation. For a positive value that is of its logarithm."""

    median: float
    sigma: float


class Priors(NamedTuple):
    """Chances are between 0 and 1. docs/accuracy.md says where the values come from."""

    # The antenna. A mast with no stated azimuth may be a sector all the same.
    azimuth_error_deg: float = 10.0
    wrong_azimuth_chance: float = 0.1
    unstated_sector_chance: float = 0.5
    beamwidth_spread: float = 0.3
    back_loss_db: NormalPrior = NormalPrior(antenna.BACK_LOSS_DB, 0.3)
    downtilt_deg: NormalPrior = NormalPrior(antenna.DEFAULT_DOWNTILT_DEG, 4.0)
    downtilt_error_deg: float = 2.0
    vertical_beamwidth_deg: NormalPrior = NormalPrior(antenna.VERTICAL_BEAMWIDTH_DEG, 0.7)
    vertical_loss_db: NormalPrior = NormalPrior(antenna.SIDE_LOBE_LOSS_DB, 0.6)
    # How strongly multipath flattens the pattern.
    blur: NormalPrior = NormalPrior(0.5, 0.7)

    # How far the physics is followed. With `doubt_chance` it is anywhere from not at all to fully,
    # as in a log of the serving cell alone, where power hardly falls with distance.
    trust_spread: float = 0.1
    doubt_chance: float = 0.2
    excess_trust: float = 0.7

    # A noise floor: below a level near the weakest reading, readings follow power at a low slope.
    floor_chance: float = 0.6
    floor_spread_db: float = 6.0
    least_slope: float = 0.05

    # The standard deviations of the terms of `gp`. Each is known to `term_spread` in its
    # logarithm, and `scale` multiplies them all.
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
