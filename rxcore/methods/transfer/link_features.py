"""Per-point features of the links from one mast: geometry and the network's outputs."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.learning import calibration
from rxcore.learning import network as outputs
from rxcore.learning.features import SCALE_DB, Site


@dataclass(frozen=True, eq=False)
class LinkFeatures:
    """One row per point. Bearings are clockwise from the y axis.

    `excess_db` is the path gain over free space: `ground_db`, which is the physics', plus the
    network's calibrated output. `modes_db` are its basis functions for the error of that gain.
    Paths leave the antenna about the bearing `departure_deg`. `concentration` is the mean resultant
    length of their directions: 1 for a single direction, and near 0 for diffuse scatter.
    """

    x: Floats
    y: Floats
    range_m: Floats
    bearing_deg: Floats
    down_deg: Floats
    free_space_db: Floats
    ground_db: Floats
    excess_db: Floats
    modes_db: Floats
    departure_deg: Floats
    concentration: Floats

    @classmethod
    def from_outputs(cls, site: Site, x: Floats, y: Floats, found: Floats) -> LinkFeatures:
        """Decode the head's outputs, shape (outputs, points), as `learning.network` defines them.

        The limits guard against extrapolation. They keep the departure within 90 degrees of the
        bearing, and the logarithm of `concentration` finite.
        """
        east, north = site.offset_m(x, y)
        range_m, bearing = np.sqrt(east**2 + north**2), np.arctan2(east, north)
        along, right, down = found[outputs.DEPARTURE]
        down = np.sinh(2 * np.clip(down, -2, 2)) / 20
        ground_db, network_db = found[-1], SCALE_DB * found[outputs.MEAN]
        columns = (
            range_m,
            np.degrees(bearing),
            np.degrees(np.arctan2(site.drop_m(x, y), range_m, dtype=np.float32)),
            site.free_space_db(x, y) + site.transmitter.carrier_offset_db,
            ground_db,
            ground_db + calibration.COEFFICIENTS.gain_db(site, range_m, ground_db, network_db),
            SCALE_DB * found[outputs.MODES].T,
            np.degrees(bearing + np.arctan2(right, np.maximum(along, 0.3))),
            np.clip(np.sqrt(along**2 + right**2 + down**2), 0.05, 1),
        )
        return cls(x, y, *(np.asarray(column, dtype=np.float32) for column in columns))

    @property
    def gain_db(self) -> Floats:
        """The path gain of an isotropic antenna."""
        return self.free_space_db + self.excess_db

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Any) -> LinkFeatures:
        return LinkFeatures(*(getattr(self, field.name)[rows] for field in fields(self)))
