"""The kernel of `Servers.add`."""

from __future__ import annotations

import math

from rxcore.geometry.grid import Floats
from rxcore.runtime.kernels import kernel


@kernel
def merge(servers: tuple[Floats, ...], added: tuple[Floats, ...]) -> None:
    """Write as little as will do, since on disk each page that is written costs a fault."""
    best_dbm, best_std_db, best_server, interference_mw, rivals_mw = servers
    server, rx_dbm, std_db, rx_mw, others = added
    for row in range(rx_dbm.shape[0]):
        for column in range(rx_dbm.shape[1]):
            cell = row, column
            if math.isnan(rx_dbm[cell]):
                continue
            loser_mw = rx_mw[cell]
            if not rx_dbm[cell] <= best_dbm[cell]:
                is_rival = math.isnan(interference_mw[cell]) and not math.isnan(best_dbm[cell])
                loser_mw = 10 ** (best_dbm[cell] / 10) if is_rival else 0.0
                best_dbm[cell], best_std_db[cell] = rx_dbm[cell], std_db[cell]
                best_server[cell], interference_mw[cell] = server[cell], math.nan
            so_far_mw = 0.0 if math.isnan(rivals_mw[cell]) else rivals_mw[cell]
            rivals_mw[cell] = so_far_mw + loser_mw + others[cell] * rx_mw[cell]
