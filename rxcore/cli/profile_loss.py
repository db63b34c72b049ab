"""`rxcore profile-loss`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import rxcore
from rxcore.cli.groups import Group, Result
from rxcore.cli.options import Values

_Settings = Annotated[
    Values,
    Group(
        *("frequency_mhz", "tx_height_m", "time_percent", "location_percent", "polarisation", "n0"),
        *("delta_n", "location_sigma_db", "tx_coast_km", "rx_coast_km"),
        *("tx_lat", "tx_lon", "rx_lat", "rx_lon"),
        *("situation_percent", "permittivity", "conductivity_s_m", "ns", "climate", "mdvar"),
    ),
]
_PROFILE = "From the transmitter on: distance_km, ground_m, and optionally clutter_m and zone."


def profile_loss(
    profile: Annotated[Path, typer.Argument(metavar="PROFILE.csv", help=_PROFILE)],
    path_model: str,
    path_rx_height_m: float,
    settings: _Settings,
) -> Result:
    """Compute the loss along one profile, by ITU-R P.1812 or Longley-Rice."""
    loss_db = rxcore.profile_loss(profile, path_model, rx_height_m=path_rx_height_m, **settings)
    return {
        "summary": f"The basic transmission loss is {loss_db:.2f} dB by {path_model}.",
        "loss_db": round(loss_db, 3),
    }
