"""Antenna patterns as a file would give them."""

import numpy as np

from rxcore.radio.antenna import Antenna, wrap_deg


def panel(beamwidth_deg=65, vertical_deg=65, gain_dbi=0.0):
    """Return parabolic cuts with a floor of 30 dB: by default the element of 3GPP TR 38.901."""
    angles_deg = wrap_deg(np.arange(360.0))
    cuts = (
        np.minimum(12 * (angles_deg / width) ** 2, 30) for width in (beamwidth_deg, vertical_deg)
    )
    return Antenna(gain_dbi, *cuts)
