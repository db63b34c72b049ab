"""Best server and SINR, built up one transmitter at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rxcore.geometry.grid import Floats


class Servers(NamedTuple):
    """What is known of each cell so far, in arrays that start as NaN and change in place.

    Transmitters of one channel must be added one after another. One running sum then serves every
    channel, so memory grows with neither transmitters nor channels.
    """

    rx_dbm: Floats
    std_db: Floats
    best_server: Floats
    best_channel: Floats
    interference_mw: Floats
    last_channel: Floats
    last_channel_mw: Floats

    def add(
        self,
        server: int | Floats,
        channel: int,
        rx_dbm: Floats,
        std_db: Floats,
        others: Floats | None = None,
    ) -> None:
        """Add a transmitter's map, which is NaN where it does not reach.

        It may be the strongest of several at each cell. `others` is then their share of its power.
        """
        rx_mw = np.fmax(milliwatts(rx_dbm), 0)
        rivals_mw = np.where(self.last_channel == channel, self.last_channel_mw, 0)
        added_mw = rx_mw
        if others is not None:
            others_mw = np.fmax(others * rx_mw, 0)
            rivals_mw, added_mw = rivals_mw + others_mw, rx_mw + others_mw
        wins = ~(rx_dbm <= self.rx_dbm) & ~np.isnan(rx_dbm)
        self.interference_mw[...] += added_mw * (self.best_channel == channel)
        np.copyto(self.interference_mw, rivals_mw, where=wins)
        np.copyto(self.rx_dbm, rx_dbm, where=wins)
        np.copyto(self.std_db, std_db, where=wins)
        np.copyto(self.best_server, server, where=wins)
        np.copyto(self.best_channel, channel, where=wins)
        self.last_channel[...] = channel
        np.add(rivals_mw, rx_mw, out=self.last_channel_mw)

    def sinr_db(self, noise_dbm: Floats) -> Floats:
        """Return the best server's SINR, given the noise of servers 1, 2 and so on."""
        server = np.fmax(self.best_server, 1).astype(np.intp) - 1
        noise_mw = milliwatts(noise_dbm).astype(np.float32)[server]
        return self.rx_dbm - 10 * np.log10(self.interference_mw + noise_mw)


def milliwatts(power_dbm: Floats) -> Floats:
    """Convert from dBm."""
    return np.exp(power_dbm * np.float32(np.log(10) / 10))
