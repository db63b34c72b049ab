"""Antenna patterns, as a horizontal and a vertical cut."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rxcore.geometry.grid import Floats

DEFAULT_BEAMWIDTH_DEG = 65.0
# The element of 3GPP TR 38.901, table 7.3-1: 65 degrees in both planes, and a 30 dB floor.
_VERTICAL_BEAMWIDTH_DEG = 65.0
_FLOOR_DB = 30.0
_DEGREES = np.arange(360.0)


def wrap_deg(angle_deg: ArrayLike) -> Floats:
    """Return the same angle between -180 and 180 degrees."""
    return (np.asarray(angle_deg) + 180.0) % 360.0 - 180.0


def lobe_loss_db(off_axis_deg: Any, beamwidth_deg: Any) -> Any:
    """Return the loss of a parabolic main lobe, which is 3 dB at half the beamwidth."""
    return np.float32(12) * np.square(off_axis_deg / beamwidth_deg)


@dataclass(frozen=True, eq=False)
class Antenna:
    """Gain is the peak less the loss of both cuts, but never below the weaker cut's minimum.

    Each cut holds 360 losses in dB, one per degree. `horizontal_loss_db` runs clockwise from
    boresight. `vertical_loss_db` starts at the horizon ahead, and 90 is straight down.
    """

    peak_dbi: float
    horizontal_loss_db: Floats
    vertical_loss_db: Floats

    @classmethod
    def isotropic(cls, gain_dbi: float = 0.0) -> Antenna:
        """Return an antenna with the same gain in every direction."""
        return cls(float(gain_dbi), np.zeros(360), np.zeros(360))

    @classmethod
    def sector(cls, beamwidth_deg: float = DEFAULT_BEAMWIDTH_DEG, gain_dbi: float = 0.0) -> Antenna:
        """Return a generic sector. Its vertical beam is wide, since the real one is unknown."""
        angles = wrap_deg(_DEGREES)
        horizontal = np.minimum(lobe_loss_db(angles, beamwidth_deg), _FLOOR_DB)
        vertical = np.minimum(lobe_loss_db(angles, _VERTICAL_BEAMWIDTH_DEG), _FLOOR_DB)
        return cls(float(gain_dbi), horizontal, vertical)

    def gain_dbi(self, right_deg: ArrayLike, down_deg: ArrayLike) -> Floats:
        """Return the gain at angles clockwise from boresight and below the antenna's horizon."""
        horizontal = np.interp(right_deg, _DEGREES, self.horizontal_loss_db, period=360)  # type: ignore[arg-type]
        vertical = np.interp(down_deg, _DEGREES, self.vertical_loss_db, period=360)  # type: ignore[arg-type]
        floor_db = max(self.horizontal_loss_db.max(), self.vertical_loss_db.max())
        return self.peak_dbi - np.minimum(horizontal + vertical, floor_db)
