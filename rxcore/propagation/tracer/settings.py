"""The ray tracer's settings: the receiver's height, the kinds of path, and the materials."""

from __future__ import annotations

from dataclasses import dataclass

from rxcore.propagation.materials import check_material
from rxcore.runtime.options import DEFAULTS, check_options


@dataclass(frozen=True)
class TraceSettings:
    """The defaults are those of Iwasaki et al. (2020), table II, plus diffuse scattering.

    A bounce off the ground counts as a reflection. With `mixed` off, no path both reflects and
    diffracts. `wall_material` applies to buildings that name none.
    """

    rx_height_m: float = DEFAULTS["rx_height_m"]
    reflections: int = DEFAULTS["reflections"]
    diffractions: int = DEFAULTS["diffractions"]
    mixed: bool = DEFAULTS["mixed"]
    scattering: bool = DEFAULTS["scattering"]
    wall_material: str = DEFAULTS["wall_material"]
    ground_material: str = DEFAULTS["ground_material"]

    def __post_init__(self) -> None:
        check_options(**vars(self))
        check_material(self.wall_material)
        check_material(self.ground_material)
