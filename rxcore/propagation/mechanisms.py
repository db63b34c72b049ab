"""Which mechanisms carry a signal to one point, as far as each model tells them apart."""

from __future__ import annotations

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.propagation.itm import inputs as itm_inputs
from rxcore.propagation.itm.mode import mode_of
from rxcore.propagation.long_range import P1812, PathModel
from rxcore.propagation.p1812 import inputs as p1812_inputs
from rxcore.propagation.p1812.paths import losses_around
from rxcore.propagation.profiles.radials import receivers_around
from rxcore.propagation.tracer import clusters
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.simulation import channels_over
from rxcore.radio.transmitter import Transmitter

Shares = dict[str, float]

_TRACED = {
    clusters.DIRECT: "Line of sight, with the ground's reflection",
    clusters.REFLECTED: "Reflection by walls",
    clusters.OVER_ROOF: "Diffraction over roofs and hills",
    clusters.DIFFRACTED: "Diffraction round corners",
    clusters.SCATTERED: "Scattering by walls",
}
_TROPOSCATTER = "Troposcatter"
_CUT_OFF_DB = 1000.0  # A loss at which a mechanism carries nothing.
_NO_DIFFRACTION_DB = 0.05  # It rounds to nothing in a budget.


def traced_shares(
    environment: Environment, transmitter: Transmitter, settings: TraceSettings, x: float, y: float
) -> Shares:
    """Return each mechanism's share of the power in the 1 m cell of a point, if any arrives.

    The path over hills has P.1812's loss, and so that model's share of troposcatter.
    """
    cell = Grid(float(np.floor(x)), float(np.ceil(y)), 1.0, 1, 1)
    gains = channels_over(environment, transmitter, settings, cell)[0, 0, : clusters.MECHANISMS]
    if not (total := gains.sum(dtype=float)) > 0:
        return {}
    shares = {name: float(gains[index] / total) for index, name in _TRACED.items()}
    model = P1812({}, transmitter.mast, settings.rx_height_m, transmitter.latitude_deg)
    bare = path_shares(model, Environment(terrain=environment.terrain), x, y)
    shares[_TROPOSCATTER] = bare[_TROPOSCATTER] * shares[_TRACED[clusters.OVER_ROOF]]
    shares[_TRACED[clusters.OVER_ROOF]] -= shares[_TROPOSCATTER]
    return shares


def path_shares(model: PathModel, environment: Environment, x: float, y: float) -> Shares:
    """Return the weights in P.1812's blend, or the one mode that Longley-Rice chooses.

    P.1812 sums 10^(-0.2 L) over its mechanisms (eq. 63). A mechanism's share is the part of that
    sum which goes when it is cut off.
    """
    mast = model.mast
    radio = model.settings, mast.frequency_mhz, mast.height_m, model.rx_height_m
    point = receivers_around(mast.x, mast.y, np.array([x]), np.array([y]))
    if not isinstance(model, P1812):
        return {mode_of(environment, mast, itm_inputs.link_for(*radio), point): 1.0}
    whole = p1812_inputs.link_for(*radio)
    unscattered = whole._replace(troposcatter_db=_CUT_OFF_DB)
    excess_db = np.array(
        [
            losses_around(environment, mast, link, point, model.latitude_deg).excess_db[0]
            for link in (whole, unscattered, unscattered._replace(ducting_db=_CUT_OFF_DB))
        ],
        float,
    )
    _, with_ducts, alone = np.minimum.accumulate(10 ** (-0.2 * (excess_db - excess_db[0]))).tolist()
    return {
        "Diffraction" if excess_db[2] > _NO_DIFFRACTION_DB else "Line of sight": alone,
        "Ducting and layer reflection": with_ducts - alone,
        _TROPOSCATTER: 1 - with_ducts,
    }
