"""A network's fit as arrays, one set for each measured transmitter, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from rxcore.methods.transfer import kernel
from rxcore.methods.transfer.antennas import COLUMNS, KEPT, Antennas
from rxcore.methods.transfer.network_fit import AntennaFit, NetworkFit
from rxcore.methods.transfer.points import Points
from rxcore.methods.transfer.priors import Priors
from rxcore.methods.transfer.receivers import Clipping, Limit, NoiseFloor, Sensitivity
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.disk import Arrays

_COLUMNS = "x", "y", "residual_db", "count", "doubt_db2", "lift_db", "device"
_LIMITS: dict[str, type[Limit]] = {
    "noise_floor": NoiseFloor,
    "clipping": Clipping,
    "sensitivity": Sensitivity,
}


def states_of(network: NetworkFit) -> dict[str, Arrays]:
    """Return the states by `tx_id`. Each repeats what the network shares, which is little."""
    states = {}
    for fit in network.fits:
        state = {name: getattr(fit.points, name) for name in (*_COLUMNS, "features")}
        state |= {name: fit.limit for name, kind in _LIMITS.items() if isinstance(fit.limit, kind)}
        state |= {
            "particles": fit.antennas.particles,
            "log": [fit.is_serving_only, fit.weakest_dbm, fit.outliers, fit.stray_db],
            "peak": fit.peak or (),
            "variances": network.variances,
            "shares": network.shares,
        }
        states[fit.transmitter.tx_id] = {k: np.asarray(v) for k, v in state.items()}
    return states


def network_of(
    measured: Sequence[Transmitter], states: Mapping[str, Arrays], priors: Priors
) -> NetworkFit:
    """Invert `states_of`. Raise ValueError if a shape is wrong, since kernels check no index."""
    fits = []
    for number, mast in enumerate(measured):
        state = states[mast.tx_id]
        variances, shares, count = state["variances"], state["shares"], len(state["x"])
        shapes = dict.fromkeys(_COLUMNS, (max(count, 1),)) | {
            "features": (count, len(kernel.TERM_OF_COLUMN)),
            "particles": (KEPT, COLUMNS),
            "variances": (len(kernel.TERMS),),
        }
        if any(state[name].shape != shape for name, shape in shapes.items()) or (
            state["device"].max() >= len(shares)
        ):
            raise ValueError("The arrays of a state do not agree.")
        points = Points(
            antenna=np.full(count, number),
            mast=np.tile(mast.mast[:3], (count, 1)),
            **{name: state[name] for name in (*_COLUMNS, "features")},
        )
        limits = [kind(*state[name].tolist()) for name, kind in _LIMITS.items() if name in state]
        is_serving_only, weakest_dbm, outliers, stray_db = state["log"].tolist()
        found = bool(is_serving_only), weakest_dbm, int(outliers), tuple(state["peak"]) or None
        antennas = Antennas(mast, state["particles"])
        fits.append(AntennaFit(antennas, points, limits[0] if limits else None, *found, stray_db))
    return NetworkFit(tuple(fits), variances, shares, priors)
