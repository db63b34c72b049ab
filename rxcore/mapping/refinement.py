"""Which transmitters need finer cells in a block, judged by their levels at its nodes."""

from __future__ import annotations

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.mapping.blocks import Mask

# Between the nodes a transmitter may be stronger, and the best server weaker. With this margin,
# about one cell in 10,000 of a town has a server that no node shows.
_SERVER_MARGIN_DB = 10.0
# An interferer under this share of the interference and noise moves SINR by under 0.5 dB.
_INTERFERER_SHARE = 0.1
# It may be over that at so many of the nodes, since they also show most of its power.
_TOLERATED_NODES = 0.02
# Nodes indoors stand in only where they outnumber those in the open nine to one.
_LEAST_OUTDOORS = 0.1


def needs_detail(level_mw: Floats, channels: Integers, noise_mw: Floats, outdoors: Mask) -> Mask:
    """Say of each transmitter whether it may serve in a block, or shapes the SINR there.

    `level_mw` has the shape (transmitters, nodes), and is zero where no path arrives.
    """
    if outdoors.mean() >= _LEAST_OUTDOORS:
        level_mw = level_mw[:, outdoors]
    best, best_mw = level_mw.argmax(axis=0), level_mw.max(axis=0)
    may_serve = (level_mw > best_mw * 10 ** (-_SERVER_MARGIN_DB / 10)).any(axis=1)
    rival_mw = level_mw * (channels[:, None] == channels[best])
    rival_mw[best, np.arange(len(best))] = 0
    is_felt = rival_mw > _INTERFERER_SHARE * (rival_mw.sum(axis=0) + noise_mw[best])
    return may_serve | (is_felt.mean(axis=1) > _TOLERATED_NODES)
