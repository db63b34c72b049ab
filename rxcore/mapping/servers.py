"""Best server and SINR, built up one transmitter at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats, Integers, Slices


class Servers(NamedTuple):
    """What is known of each cell so far, in arrays that start as NaN and change in place.

    Servers are numbered from 1. Add all those of a batch of channels, call `close_channels`, and go
    on to the next, so that memory grows with neither transmitters nor channels. `co_channel_mw` has
    a layer for each channel of the batch, which sums all its servers but the cell's best one;
    `layer_of` gives each server's. `interference_mw` is NaN until the best server's batch ends.

    The methods import their kernels late, since reading a finished map needs no numba.
    """

    rx_dbm: Floats
    std_db: Floats
    best_server: Floats
    interference_mw: Floats
    co_channel_mw: Floats
    layer_of: Integers

    @classmethod
    def empty(cls, shape: tuple[int, int], layer_of: Integers) -> Servers:
        """Return servers in memory."""
        sums = np.full((5 + layer_of.max(), *shape), np.nan, np.float32)
        return cls(sums[0], sums[1], sums[2], sums[3], sums[4:], layer_of)

    def add(self, cells: Slices, server: int, rx_dbm: Floats, std_db: Floats) -> None:
        """Add a transmitter's levels over some cells, which are NaN where it does not count."""
        from rxcore.mapping.merging import merge

        merge(self, _window(cells), np.float32(server), rx_dbm, std_db)

    def close_channels(self, cells: Slices) -> None:
        """Store the interference where the batch's channels serve, and clear their sums."""
        from rxcore.mapping.merging import fill_interference

        fill_interference(self, _window(cells))
        self.co_channel_mw[:, cells[0], cells[1]] = np.nan

    def sinr_db(self, cells: Slices, noise_dbm: Floats) -> Floats:
        """Return the best server's SINR, given the noise of servers 1, 2 and so on."""
        from rxcore.mapping.merging import fill_sinr_db

        sinr_db = np.empty_like(self.rx_dbm[cells], order="C")
        fill_sinr_db(self, _window(cells), noise_dbm.astype(np.float32), sinr_db)
        return sinr_db


def _window(cells: Slices) -> tuple[int, int, int, int]:
    return cells[0].start, cells[0].stop, cells[1].start, cells[1].stop


def warm_up() -> None:
    """Compile the kernels."""
    servers, cells = Servers.empty((2, 2), np.zeros(2, np.int64)), (slice(0, 2), slice(0, 2))
    levels = np.ones((2, 2), np.float32)
    servers.add(cells, 1, levels, levels)
    servers.close_channels(cells)
    servers.sinr_db(cells, np.zeros(1))
