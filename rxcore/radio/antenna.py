"""Antennas: a measured pattern, a generic sector, or the same gain all round."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rxcore.geometry.grid import Floats

# The generic sector, which stands in where the site table names no pattern. Its horizontal
# beamwidth and its tilt are those of a usual panel. The other three were chosen on the surveys of
# Duke and Utah, where scatter near the mast fills the nulls of the vertical pattern.
DEFAULT_BEAMWIDTH_DEG = 65.0
VERTICAL_BEAMWIDTH_DEG = 15.0
BACK_LOSS_DB = 36.0
SIDE_LOBE_LOSS_DB = 10.0
DEFAULT_DOWNTILT_DEG = 4.0


def wrap_deg(angle_deg: ArrayLike) -> Floats:
    """Return the same angle between -180 and 180 degrees."""
    return (np.asarray(angle_deg) + 180.0) % 360.0 - 180.0


class Beam(NamedTuple):
    """Where an antenna points and, unless it has a pattern, its shape. Kernels take float32.

    `boresight_deg` is clockwise from the y axis. `max_loss_db` limits the sum of a pattern's cuts.
    At a `knee` of 0 a lobe bends softly into its limit, and at 1 with the corner that 3GPP's has.
    """

    boresight_deg: np.float32
    downtilt_deg: np.float32
    beamwidth_deg: np.float32
    vertical_beamwidth_deg: np.float32
    back_loss_db: np.float32
    side_lobe_loss_db: np.float32
    max_loss_db: np.float32
    knee: np.float32


@dataclass(frozen=True, eq=False)
class Antenna:
    """A pattern has two cuts, a generic sector has a beamwidth, and an isotropic one neither.

    Each cut holds 360 losses in dB, one per degree. `horizontal_loss_db` runs clockwise from
    boresight. `vertical_loss_db` starts at the horizon ahead, and 90 is straight down.
    """

    peak_dbi: float
    horizontal_loss_db: Floats | None = None
    vertical_loss_db: Floats | None = None
    beamwidth_deg: float | None = None

    @classmethod
    def isotropic(cls, gain_dbi: float = 0.0) -> Antenna:
        """Return an antenna with the same gain in every direction."""
        return cls(float(gain_dbi))

    @classmethod
    def sector(cls, beamwidth_deg: float = DEFAULT_BEAMWIDTH_DEG, gain_dbi: float = 0.0) -> Antenna:
        """Return a generic sector with a horizontal half-power beamwidth."""
        return cls(float(gain_dbi), beamwidth_deg=float(beamwidth_deg))

    @property
    def has_pattern(self) -> bool:
        return self.horizontal_loss_db is not None

    @property
    def is_generic_sector(self) -> bool:
        return self.beamwidth_deg is not None

    @property
    def cuts_db(self) -> Floats:
        """The pattern as kernels read it: shape (2, 362), wrapped round, or (2, 0) with none."""
        if self.horizontal_loss_db is None or self.vertical_loss_db is None:
            return np.empty((2, 0), np.float32)
        cuts = np.array([self.horizontal_loss_db, self.vertical_loss_db], np.float32)
        return np.hstack([cuts, cuts[:, :2]])

    def beam(self, boresight_deg: float = 0.0, downtilt_deg: float = 0.0) -> Beam:
        """Return the antenna's parameters when it is aimed."""
        limits_db = np.array([BACK_LOSS_DB, SIDE_LOBE_LOSS_DB]) * self.is_generic_sector
        widths_deg = self.beamwidth_deg or DEFAULT_BEAMWIDTH_DEG, VERTICAL_BEAMWIDTH_DEG
        values = boresight_deg, downtilt_deg, *widths_deg, *limits_db, self.cuts_db.max(initial=0)
        return Beam(*map(np.float32, (*values, 0)))

    def gain_dbi(
        self, right_deg: ArrayLike, down_deg: ArrayLike, beam: Beam | None = None
    ) -> Floats:
        """Return the gain at angles clockwise from boresight and below the antenna's horizon.

        With a `beam`, the angles are a bearing from the y axis and one below the true horizon.
        """
        from rxcore.radio.antenna_loss import antenna_loss_db  # Reading a table needs no numba.

        angles_deg = np.array(np.broadcast_arrays(right_deg, down_deg), np.float32)
        bearings_deg, downs_deg = angles_deg.reshape(2, -1)
        loss_db = np.empty_like(bearings_deg)
        antenna_loss_db(beam or self.beam(), self.cuts_db, bearings_deg, downs_deg, loss_db)
        return self.peak_dbi - loss_db.reshape(angles_deg.shape[1:]).astype(float)
