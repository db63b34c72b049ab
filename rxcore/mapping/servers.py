"""Best server and SINR, built up one transmitter at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats


class Servers(NamedTuple):
    """What is known of each cell so far, in arrays that start as NaN and change in place.

    Add the transmitters of one channel, close it, and go on to the next. One running sum,
    `rivals_mw`, then serves every channel, so memory grows with neither transmitters nor channels.
    `interference_mw` is NaN while the best server's channel is open.
    """

    rx_dbm: Floats
    std_db: Floats
    best_server: Floats
    interference_mw: Floats
    rivals_mw: Floats

    def add(
        self, server: Floats | int, rx_dbm: Floats, std_db: Floats, others: Floats | float = 0.0
    ) -> None:
        """Add a transmitter's map, which is NaN where it does not reach.

        It may be the strongest of several at each cell. `others` is then their share of its power.
        """
        from rxcore.mapping.merging import merge  # It brings numba, which reading a map does not.

        inputs = (server, rx_dbm, std_db, milliwatts(rx_dbm), others)
        merge(
            tuple(self),
            tuple(np.broadcast_to(np.asarray(each, np.float32), rx_dbm.shape) for each in inputs),
        )

    def close_channel(self) -> None:
        """Settle the interference where this channel serves, and clear its sum."""
        np.copyto(self.interference_mw, self.rivals_mw, where=np.isnan(self.interference_mw))
        self.rivals_mw[...] = np.nan

    def sinr_db(self, noise_dbm: Floats) -> Floats:
        """Return the best server's SINR, given the noise of servers 1, 2 and so on."""
        server = np.fmax(self.best_server, 1).astype(np.intp) - 1
        noise_mw = milliwatts(noise_dbm).astype(np.float32)[server]
        return self.rx_dbm - 10 * np.log10(self.interference_mw + noise_mw)


def warm_up() -> None:
    """Compile the kernel for a whole map and for a window, which differ in their strides."""
    for columns in (3, 2):
        sums = np.zeros((len(Servers._fields), 2, 3), np.float32)[..., :columns]
        levels = np.zeros((2, columns), np.float32)
        Servers(*sums).add(1, levels, levels)
        Servers(*sums).add(levels, levels, levels, levels)


def milliwatts(power_dbm: Floats) -> Floats:
    """Convert from dBm."""
    return np.exp(power_dbm * np.float32(np.log(10) / 10))
