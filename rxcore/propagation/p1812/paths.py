"""P.1812 for one given profile, and for points around a mast."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats
from rxcore.propagation.p1812.inputs import EARTH_RADIUS_KM, Link, Settings, link_for
from rxcore.propagation.p1812.loss import fill_losses
from rxcore.propagation.profiles.radials import Losses, Receivers, Sector, receivers_around, sweep
from rxcore.radio.transmitter import DEFAULT_LATITUDE_DEG, Mast
from rxcore.runtime import memory

# Over flat ground the loss is tabulated at ranges that are 1 % apart, from 0.5 m to 1,000 km.
_TABLE_RANGES_M = np.geomspace(0.5, 1e6, 1459)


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


def median_excess_db(
    environment: Environment,
    mast: Mast,
    rx_height_m: float,
    x: Floats,
    y: Floats,
    latitude_deg: float = DEFAULT_LATITUDE_DEG,
) -> Floats:
    """Return the median loss over bare ground in excess of free space, in the shape of x and y.

    It is never negative, and falls to 0 at the mast. Above 6 GHz the equations are extrapolated,
    and absorption by air is left to the caller.
    """
    receivers = receivers_around(mast.x, mast.y, np.ravel(x), np.ravel(y))
    if environment.terrain is None:
        excess_db = flat_excess_db(mast, rx_height_m, receivers.range_m, latitude_deg)
    else:
        link = link_for(Settings(), mast.frequency_mhz, mast.height_m, rx_height_m)
        excess_db = losses_around(environment, mast, link, receivers, latitude_deg, False).excess_db
    return excess_db.reshape(np.shape(x))


def flat_excess_db(
    mast: Mast, rx_height_m: float, range_m: Floats, latitude_deg: float = DEFAULT_LATITUDE_DEG
) -> Floats:
    """Return `median_excess_db` over a smooth earth, where it depends on the range alone."""
    link = link_for(Settings(), mast.frequency_mhz, mast.height_m, rx_height_m)

    def tabulate() -> Floats:
        due_east = Receivers(np.full(len(_TABLE_RANGES_M), 90, np.float32), _TABLE_RANGES_M)
        return losses_around(Environment(), mast, link, due_east, latitude_deg).excess_db

    key = "flat P.1812", mast.frequency_mhz, mast.height_m, rx_height_m, latitude_deg
    return np.interp(range_m, _TABLE_RANGES_M, memory.cached(key, tabulate)).astype(np.float32)
