"""The few coefficients that adjust the pre-trained network's map to real towns.

benchmarks/calibration.py fits them, and docs/method.md gives their evidence.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.learning.clutter import added_to_ground_db, clutter_loss_db
from rxcore.learning.features import Site

# The level and the slope fade out for paths that lose less than about this, so that a clear path
# keeps its free space.
_CLUTTERED_DB = 12.0
# The slope is adjusted between these ranges, where most readings lie. Hata's own holds beyond.
_NEAREST_M, _FARTHEST_M = 100.0, 1000.0


class MapCalibration(NamedTuple):
    """The defaults change nothing.

    `level_db` is added to the gain, and `decade_db` to its slope with range within 1 km. `shadow`
    multiplies the loss beyond that of ordinary clutter, and `detail` the local branch's output.
    """

    level_db: float = 0.0
    decade_db: float = 0.0
    shadow: float = 1.0
    detail: float = 1.0

    def gain_db(self, site: Site, range_m: Floats, ground_db: Floats, network_db: Floats) -> Floats:
        """Return the network's gain over its baseline, calibrated."""
        mast = site.mast
        flat_db = clutter_loss_db(
            mast.frequency_mhz, range_m, mast.height_m, site.settings.rx_height_m
        )
        shadow_db = np.minimum(network_db + added_to_ground_db(flat_db, -ground_db), 0)
        decades = np.log10(np.clip(range_m, _NEAREST_M, _FARTHEST_M) / _FARTHEST_M)
        cluttered = np.tanh(np.maximum(-network_db, 0) / _CLUTTERED_DB)
        trend_db = cluttered * (self.level_db + self.decade_db * decades)
        return network_db + trend_db + (self.shadow - 1) * shadow_db


# It is looked up at each use, so that a benchmark can put other values in its place.
COEFFICIENTS = MapCalibration(level_db=1.43, decade_db=-2.38, shadow=0.98, detail=1.08)
