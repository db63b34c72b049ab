"""The kernels of `Servers`. They write as little as they can, since each page may be on disk."""

from __future__ import annotations

import math

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.mapping.servers import Servers
from rxcore.runtime.fastmath import from_db, to_db
from rxcore.runtime.kernels import Single, inlined, kernel

Window = tuple[int, int, int, int]  # Its first row, the row after it, and the same for columns.


@kernel
def merge(servers: Servers, window: Window, server: Single, rx_dbm: Floats, std_db: Floats) -> None:
    """Keep the stronger of the best server and the added one. The other is an interferer."""
    best_dbm, best_std_db, best_server, interference_mw, _, _ = servers
    top, bottom, left, right = window
    for row in range(top, bottom):
        for column in range(left, right):
            cell, own = (row, column), (row - top, column - left)
            if math.isnan(rx_dbm[own]):
                continue
            is_weaker = Single(rx_dbm[own] <= best_dbm[cell])
            _add_interferer(servers, server, cell, is_weaker * _milliwatts(rx_dbm[own]))
            if not rx_dbm[own] <= best_dbm[cell]:
                if math.isnan(interference_mw[cell]) and not math.isnan(best_dbm[cell]):
                    displaced_mw = _milliwatts(best_dbm[cell])
                    _add_interferer(servers, best_server[cell], cell, displaced_mw)
                best_dbm[cell], best_std_db[cell] = rx_dbm[own], std_db[own]
                best_server[cell], interference_mw[cell] = server, math.nan


@inlined
def _milliwatts(power_dbm: Single) -> Single:
    """The square keeps levels down to -360 dBm within the range of `from_db`."""
    return np.square(from_db(power_dbm * Single(0.5)))


@inlined
def _add_interferer(
    servers: Servers, server: Single, cell: tuple[int, int], power_mw: Single
) -> None:
    place = servers.layer_of[int(server)], cell[0], cell[1]
    so_far_mw = servers.co_channel_mw[place]
    servers.co_channel_mw[place] = power_mw if math.isnan(so_far_mw) else so_far_mw + power_mw


@kernel
def fill_interference(servers: Servers, window: Window) -> None:
    """Take each cell's interference from its best server's channel, if that is in the batch."""
    top, bottom, left, right = window
    for row in range(top, bottom):
        for column in range(left, right):
            server = servers.best_server[row, column]
            if math.isnan(servers.interference_mw[row, column]) and not math.isnan(server):
                layer = servers.layer_of[int(server)]
                servers.interference_mw[row, column] = servers.co_channel_mw[layer, row, column]


@kernel
def fill_sinr_db(servers: Servers, window: Window, noise_dbm: Floats, out: Floats) -> None:
    """Fill `out` with S / (I + N) in dB, or NaN where there is no server."""
    top, bottom, left, right = window
    for row in range(top, bottom):
        for column in range(left, right):
            server, sinr_db = servers.best_server[row, column], Single(math.nan)
            if not math.isnan(server):
                noise_mw = _milliwatts(noise_dbm[int(server) - 1])
                unwanted_dbm = to_db(servers.interference_mw[row, column] + noise_mw)
                sinr_db = servers.rx_dbm[row, column] - unwanted_dbm
            out[row - top, column - left] = sinr_db
