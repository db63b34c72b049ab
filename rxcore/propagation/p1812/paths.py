"""P.1812 for one given profile, and for points around a mast."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.propagation.p1812.inputs import EARTH_RADIUS_KM, Link
from rxcore.propagation.p1812.loss import fill_losses
from rxcore.propagation.profiles.radials import Losses, Receivers, Sector, sweep
from rxcore.radio.transmitter import Mast


def profile_loss_db(link: Link, path: Sector, latitude_deg: float) -> float:
    """Return the basic transmission loss of a `single_path` whose middle lies at a latitude."""
    losses = Losses.empty(1)
    fill_losses(link, np.array([latitude_deg], np.float32), losses, path)
    return float(losses.total_db[0])


def losses_around(
    environment: Environment,
    mast: Mast,
    link: Link,
    receivers: Receivers,
    latitude_deg: float,
    with_clutter: bool = True,
) -> Losses:
    """Return the losses to points around a mast that stands at a latitude."""
    north_m = receivers.range_m.astype(np.float32) * np.cos(np.radians(receivers.bearing_deg))
    middle_deg = north_m * np.float32(math.degrees(0.5e-3 / EARTH_RADIUS_KM))
    middle_deg += latitude_deg
    losses = Losses.empty(len(north_m))
    job = partial(fill_losses, link, middle_deg, losses)
    sweep(environment, mast.x, mast.y, receivers, job, with_clutter)
    return losses
