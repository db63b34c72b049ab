"""What a link budget needs and a site table does not state."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

from rxcore.radio.link_budget import CARRIER_POWER, noise_dbm
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.errors import InputError
from rxcore.runtime.options import DEFAULTS, check_options


@dataclass(frozen=True)
class Assumptions:
    """Those of every link, as in `options.json`. The site table's own power and bandwidth win."""

    tx_power_dbm: float = DEFAULTS["tx_power_dbm"]
    bandwidth_mhz: float = DEFAULTS["bandwidth_mhz"]
    noise_figure_db: float = DEFAULTS["noise_figure_db"]
    required_snr_db: float = DEFAULTS["required_snr_db"]
    sensitivity_dbm: float | None = None
    k_factor: float = DEFAULTS["k_factor"]

    def __post_init__(self) -> None:
        check_options(**vars(self))

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def of(cls, options: dict[str, Any]) -> Any:
        """Take a caller's keyword arguments, and refuse any that is not one of these."""
        if unknown := [name for name in options if name not in cls.names()]:
            raise InputError(
                f"There is no option {unknown[0]}. Choose from: {', '.join(cls.names())}."
            )
        return cls(**options)

    def completed(self, transmitter: Transmitter) -> Transmitter:
        """Return the transmitter with a power and a bandwidth."""
        stated_dbm = transmitter.power_dbm
        return replace(
            transmitter,
            power_dbm=self.tx_power_dbm if stated_dbm is None else stated_dbm,
            bandwidth_mhz=transmitter.bandwidth_mhz or self.bandwidth_mhz,
        )

    def power_dbm(self, transmitter: Transmitter) -> float:
        return self.completed(transmitter).power_dbm or 0.0

    def noise_dbm(self, transmitter: Transmitter) -> float:
        """Return the receiver's noise in the transmitter's bandwidth: kTB and the noise figure."""
        return noise_dbm(self.completed(transmitter), CARRIER_POWER, self.noise_figure_db)

    def needed_dbm(self, transmitter: Transmitter) -> float:
        """Return the sensitivity to a transmitter: as given, or the noise plus the required SNR."""
        if self.sensitivity_dbm is not None:
            return self.sensitivity_dbm
        return self.noise_dbm(transmitter) + self.required_snr_db


@dataclass(frozen=True)
class TerminalAssumptions(Assumptions):
    """Those of a link between a mast and a terminal, which is the receiver of `Assumptions`."""

    terminal_power_dbm: float = DEFAULTS["terminal_power_dbm"]
    terminal_gain_dbi: float = DEFAULTS["terminal_gain_dbi"]
    uplink_bandwidth_mhz: float | None = None
    mast_noise_figure_db: float = DEFAULTS["mast_noise_figure_db"]
    mast_sensitivity_dbm: float | None = None

    def uplink(self, mast: Transmitter) -> tuple[Assumptions, Transmitter]:
        """Return the same link with the mast as its receiver, and the terminal's carrier."""
        bandwidth_mhz = self.uplink_bandwidth_mhz or self.completed(mast).bandwidth_mhz
        receiver = replace(
            self,
            noise_figure_db=self.mast_noise_figure_db,
            sensitivity_dbm=self.mast_sensitivity_dbm,
        )
        return receiver, replace(
            mast, power_dbm=self.terminal_power_dbm, bandwidth_mhz=bandwidth_mhz
        )
