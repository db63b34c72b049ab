"""Longley-Rice for one given profile, and for points around a mast."""

from __future__ import annotations

from functools import partial

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.propagation.itm.inputs import Link
from rxcore.propagation.itm.irregularity import fill_irregularities, irregularities_around
from rxcore.propagation.itm.loss import fill_losses
from rxcore.propagation.itm.terrain import atmosphere
from rxcore.propagation.profiles.radials import Losses, Receivers, Sector, sweep
from rxcore.radio.transmitter import Mast


def profile_loss_db(link: Link, path: Sector) -> float:
    """Return the basic transmission loss of a `single_path`."""
    middle_m = np.linspace(0.1, 0.9, len(path.distance_m)) * path.distance_m[-1]
    radius_m = atmosphere(link, np.interp(middle_m, path.distance_m, path.ground_m).mean())[1]
    irregularity_m, losses = np.empty(1, np.float32), Losses.empty(1)
    fill_irregularities(link, radius_m, irregularity_m, path)
    fill_losses(link, radius_m, irregularity_m, losses, path)
    return float(losses.total_db[0])


def radius_at_m(environment: Environment, mast: Mast, link: Link) -> float:
    """Return the earth's effective radius at the foot of a mast."""
    return atmosphere(link, float(environment.ground_m([mast.x], [mast.y])[0]))[1]


def losses_around(environment: Environment, mast: Mast, link: Link, receivers: Receivers) -> Losses:
    """Return the losses to points around a mast.

    The earth's radius depends a little on each path's mean height. So that paths can share a hull,
    which samples are their horizons is decided with the radius at the mast's foot.
    """
    radius_m = radius_at_m(environment, mast, link)
    irregularity_m = irregularities_around(environment, mast, link, radius_m, receivers)
    losses = Losses.empty(len(irregularity_m))
    job = partial(fill_losses, link, radius_m, irregularity_m, losses)
    sweep(environment, mast.x, mast.y, receivers, job)
    return losses
