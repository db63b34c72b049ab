"""What the ray tracer is asked to follow."""

from __future__ import annotations

from dataclasses import dataclass

from rxcore.propagation.materials import check_material
from rxcore.runtime.errors import InputError

MAX_REFLECTIONS = 6
MAX_DIFFRACTIONS = 3
MAX_RX_HEIGHT_M = 300.0


@dataclass(frozen=True)
class TraceSettings:
    """The defaults are those of Iwasaki et al. (2020), table II, plus diffuse scattering.

    A bounce off the ground counts as a reflection. With `mixed` off, no path both reflects and
    diffracts. `wall_material` applies to buildings that name none.
    """

    rx_height_m: float = 1.5
    reflections: int = 2
    diffractions: int = 3
    mixed: bool = True
    scattering: bool = True
    wall_material: str = "default_wall"
    ground_material: str = "asphalt"

    def __post_init__(self) -> None:
        for name, most in (("reflections", MAX_REFLECTIONS), ("diffractions", MAX_DIFFRACTIONS)):
            if getattr(self, name) not in range(most + 1):
                raise InputError(f"{name} is {getattr(self, name)}. Choose from 0 to {most}.")
        if not 0 < self.rx_height_m <= MAX_RX_HEIGHT_M:
            raise InputError(
                f"The receiver height is {self.rx_height_m} m. "
                f"It must be above 0 and at most {MAX_RX_HEIGHT_M:.0f} m."
            )
        check_material(self.wall_material)
        check_material(self.ground_material)
