"""The first Fresnel zone along a section, what reaches into it, and the path over the obstacles.

With d1 and d2 the distances to the two ends, d = d1 + d2, and a the earth's effective radius:

    earth's bulge        b = d1 d2 / 2a                   (ITU-R P.1812, eq. 13)
    first zone's radius  F1 = sqrt(wavelength d1 d2 / d)  (ITU-R P.526, eq. 2)

The bulge is added to all that stands on the path, so that rays are straight. Distances are
horizontal and clearances vertical, as is usual for terrestrial paths.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.grid import Floats
from rxcore.propagation.profiles.radials import Sector, profile_of, single_path
from rxcore.propagation.profiles.section import Section
from rxcore.propagation.profiles.skyline import build_skyline, room_for_skylines
from rxcore.runtime.kernels import Records, kernel

# With this share of the first zone's radius free, a knife edge costs nothing: nu = -0.85.
CLEAR_SHARE = 0.6
_LAYERS, _BULGE = ("ground", "building", "trees", "land cover"), "earth's bulge"


class Obstacle(NamedTuple):
    """A stretch of one kind that reaches into 60 % of the first Fresnel zone.

    It lies from `from_m` to `to_m`, and reaches deepest into the zones at `distance_m`. There its
    top is `above_ray_m` above the direct ray, and `intrusion_m` inside the 60 %. `clearance` is the
    room under the ray in radii of the zone. `tx_height_m` and `rx_height_m` are the heights above
    the ground at which either antenna alone would clear all of the stretch.
    """

    kind: str
    distance_m: float
    from_m: float
    to_m: float
    above_ray_m: float
    intrusion_m: float
    clearance: float
    tx_height_m: float
    rx_height_m: float


@dataclass(frozen=True, eq=False)
class Clearance:
    """A section between two antennas, whose heights are above the ground.

    `top_m`, `ray_m` and `path_m` are elevations with the bulge added.
    """

    section: Section
    tx_height_m: float
    rx_height_m: float
    wavelength_m: float
    radius_m: float

    @property
    def length_m(self) -> float:
        return float(self.section.distance_m[-1])

    @cached_property
    def _d1_d2_m2(self) -> Floats:
        return self.section.distance_m * (self.length_m - self.section.distance_m)

    @cached_property
    def bulge_m(self) -> Floats:
        return self._d1_d2_m2 / (2 * self.radius_m)

    @cached_property
    def fresnel_m(self) -> Floats:
        return np.sqrt(self.wavelength_m * self._d1_d2_m2 / self.length_m)

    @cached_property
    def _layers_m(self) -> Floats:
        """The heights above the ground, in the order of `_LAYERS`."""
        cut = self.section
        return np.array([np.zeros_like(cut.ground_m), cut.building_m, cut.trees_m, cut.cover_m])

    @cached_property
    def top_m(self) -> Floats:
        return self.section.ground_m + self.bulge_m + self._layers_m.max(axis=0)

    @cached_property
    def ray_m(self) -> Floats:
        ends_m = self.section.ground_m[[0, -1]] + [self.tx_height_m, self.rx_height_m]
        return np.interp(self.section.distance_m, [0, self.length_m], ends_m)

    @cached_property
    def clearance(self) -> Floats:
        """The room under the ray over F1: negative where the ray is cut, and NaN at the ends."""
        inner = (self.ray_m - self.top_m)[1:-1] / self.fresnel_m[1:-1]
        return np.r_[np.nan, inner, np.nan]

    @property
    def tightest(self) -> int:
        """The sample with the least clearance."""
        return 1 + int(self.clearance[1:-1].argmin())

    @property
    def least(self) -> float:
        return float(self.clearance[self.tightest])

    @cached_property
    def path_m(self) -> Floats:
        """The shortest path that passes over everything: the taut string, or the direct ray."""
        if self.least >= 0:
            return self.ray_m
        distance_m = self.section.distance_m
        heights_m = np.r_[self.ray_m[0], self.top_m[1:-1], self.ray_m[-1]]
        touches = np.zeros(len(distance_m), np.bool_)
        path = single_path(distance_m, heights_m, np.empty(0), np.empty(0, np.uint8))
        _mark_string(path, room_for_skylines(1, len(distance_m)), touches)
        return np.interp(distance_m, distance_m[touches], heights_m[touches])

    @property
    def down_deg(self) -> Floats:
        """The angles below each antenna's own horizon at which the signal leaves it.

        As in P.1812 (eqs 76 to 81), that is towards the other antenna or over the bare ground. The
        path over a tree beside an antenna would leave straight up.
        """
        distance_m = self.section.distance_m
        heights_m = np.r_[
            self.ray_m[0], (self.section.ground_m + self.bulge_m)[1:-1], self.ray_m[-1]
        ]
        slopes = [
            np.max((heights_m[1:] - heights_m[0]) / distance_m[1:]),
            np.max((heights_m[:-1] - heights_m[-1]) / (self.length_m - distance_m[:-1])),
        ]
        return np.degrees(np.arctan(self.length_m / (2 * self.radius_m) - np.array(slopes)))

    def kind_at(self, sample: int) -> str:
        """Name what is highest at a sample.

        The ground is the earth's bulge where it cuts the ray only because of the bulge, and is no
        hill: it rises less than the bulge above the line between the feet of the two masts.
        """
        cut, kind = self.section, _LAYERS[self._layers_m[:, sample].argmax()]
        feet_m = np.interp(cut.distance_m[sample], [0, self.length_m], cut.ground_m[[0, -1]])
        ground_m, bulge_m = cut.ground_m[sample], self.bulge_m[sample]
        is_bulge = (
            ground_m < self.ray_m[sample] < ground_m + bulge_m and bulge_m > ground_m - feet_m
        )
        return _BULGE if kind == _LAYERS[0] and is_bulge else kind

    def obstacles(self) -> list[Obstacle]:
        """Return all that reaches into 60 % of the zone, with the least clearance first."""
        layer = np.where(self.clearance < CLEAR_SHARE, self._layers_m.argmax(axis=0), -1)
        starts = (np.flatnonzero(np.diff(layer)) + 1).tolist()
        found = [self._obstacle(*ends) for ends in pairwise(starts) if layer[ends[0]] >= 0]
        return sorted(found, key=lambda each: each.clearance)

    def _obstacle(self, first: int, end: int) -> Obstacle:
        """Raising one antenna by h lifts the ray by h times the share of the way from the other."""
        distance_m, above_m = self.section.distance_m[first:end], self.top_m - self.ray_m
        intrusion_m = (above_m + CLEAR_SHARE * self.fresnel_m)[first:end]
        worst, share = int(self.clearance[first:end].argmin()), distance_m / self.length_m
        values = (
            *distance_m[[worst, 0, -1]],
            above_m[first + worst],
            intrusion_m[worst],
            self.clearance[first + worst],
            self.tx_height_m + np.max(intrusion_m / (1 - share)),
            self.rx_height_m + np.max(intrusion_m / share),
        )
        return Obstacle(self.kind_at(first + worst), *map(float, values))


@kernel
def _mark_string(path: Sector, room: Records, touches: NDArray[np.bool_]) -> None:
    """Mark the upper hull of a profile that holds its bulge already, and so has a flat earth."""
    samples = build_skyline(profile_of(path, 0), 0.0, np.inf, False, room[0]).samples
    sample = len(samples) - 1
    touches[0] = True
    while sample:
        touches[sample], sample = True, samples[sample].parent
