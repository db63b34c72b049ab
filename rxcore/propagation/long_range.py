"""The two path-specific models, P.1812 and Longley-Rice, behind one interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, ClassVar

from rxcore.geometry.environment import Environment
from rxcore.propagation import validity
from rxcore.propagation.itm import inputs as itm_inputs
from rxcore.propagation.itm import paths as itm_paths
from rxcore.propagation.p1812 import inputs as p1812_inputs
from rxcore.propagation.p1812 import paths as p1812_paths
from rxcore.propagation.profiles.radials import Losses, Receivers, Sector
from rxcore.radio.transmitter import Mast
from rxcore.runtime.errors import InputError
from rxcore.runtime.options import check_options

# Other modes tie the locations to another percentage, or drop their variability.
_BROADCAST_MDVARS = 3, 23


class PathModel(ABC):
    """A model with its settings, for one mast and one height of receivers."""

    title: ClassVar[str]
    ranges: ClassVar[validity.Ranges]
    Settings: ClassVar[Any]

    def __init__(
        self, options: Mapping[str, Any], mast: Mast, rx_height_m: float, latitude_deg: float
    ) -> None:
        """Take those of the options that are the model's, and not None."""
        own = {name: options[name] for name in self.keywords() if options.get(name) is not None}
        check_options(**own)
        self.settings = self.Settings(**own)
        self.mast, self.rx_height_m, self.latitude_deg = mast, rx_height_m, latitude_deg

    @classmethod
    def keywords(cls) -> list[str]:
        """Return the names of the model's settings."""
        return [field.name for field in fields(cls.Settings)]

    def range_warnings(self, distance_m: Any) -> list[str]:
        """Return a sentence for each input that is outside the model's stated range."""
        values = asdict(self.settings) | {
            "distance_km": distance_m / 1000,
            "frequency_mhz": self.mast.frequency_mhz,
            "tx_height_m": self.mast.height_m,
            "rx_height_m": self.rx_height_m,
            "latitude_deg": self.latitude_deg,
        }
        return validity.range_warnings(self.title, self.ranges, values)

    @abstractmethod
    def along(self, path: Sector) -> float:
        """Return the loss of a `single_path`, whose middle lies at `latitude_deg`."""

    @abstractmethod
    def around(self, environment: Environment, receivers: Receivers) -> Losses:
        """Return the losses to points around the mast, which stands at `latitude_deg`."""


class P1812(PathModel):
    title = "ITU-R P.1812"
    Settings = p1812_inputs.Settings
    ranges: ClassVar[validity.Ranges] = {
        "distance_km": (0.25, 3000),
        "frequency_mhz": (30, 6000),
        "tx_height_m": (1, 3000),
        "rx_height_m": (1, 3000),
        "latitude_deg": (-80, 80),
        "time_percent": (1, 50),
        "location_percent": (1, 99),
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.settings.time_percent > 50:
            raise InputError(
                f"{self.title} holds for 1 to 50 % of the time, and has no equations for "
                f"{self.settings.time_percent:g} %. Lower --time-percent, or choose itm."
            )
        heights_m = self.mast.height_m, self.rx_height_m
        self._link = p1812_inputs.link_for(self.settings, self.mast.frequency_mhz, *heights_m)

    def along(self, path: Sector) -> float:
        return p1812_paths.profile_loss_db(self._link, path, self.latitude_deg)

    def around(self, environment: Environment, receivers: Receivers) -> Losses:
        place = environment, self.mast, self._link, receivers
        return p1812_paths.losses_around(*place, self.latitude_deg)


class LongleyRice(PathModel):
    title = "Longley-Rice"
    Settings = itm_inputs.Settings
    ranges: ClassVar[validity.Ranges] = {
        "distance_km": (1, 2000),
        "frequency_mhz": (20, 20000),
        "tx_height_m": (0.5, 3000),
        "rx_height_m": (0.5, 3000),
        "ns": (250, 400),
        **dict.fromkeys(("time_percent", "location_percent", "situation_percent"), (0.1, 99.9)),
    }

    def __init__(self, options: Mapping[str, Any], *arguments: Any) -> None:
        super().__init__(options, *arguments)
        if options.get("n0") is not None and options.get("ns") is not None:
            raise InputError("n0 and ns both state the refractivity. Give only one of them.")
        if (self.settings.mdvar or 0) % 10 > 3:
            raise InputError(
                f"There is no mdvar {self.settings.mdvar:g}. Choose 0 to 3, plus 10, 20 or 30."
            )
        heights_m = self.mast.height_m, self.rx_height_m
        self._link = itm_inputs.link_for(self.settings, self.mast.frequency_mhz, *heights_m)

    def range_warnings(self, distance_m: Any) -> list[str]:
        found, mdvar = super().range_warnings(distance_m), self.settings.mdvar
        if self.settings.location_percent != 50 and mdvar not in (None, *_BROADCAST_MDVARS):
            found.append(
                f"{self.title} ignores location_percent with mdvar {mdvar:g}. "
                "Leave mdvar out, or choose 3 or 23."
            )
        return found

    def along(self, path: Sector) -> float:
        return itm_paths.profile_loss_db(self._link, path)

    def around(self, environment: Environment, receivers: Receivers) -> Losses:
        return itm_paths.losses_around(environment, self.mast, self._link, receivers)


MODELS: dict[str, type[PathModel]] = {"p1812": P1812, "itm": LongleyRice}
