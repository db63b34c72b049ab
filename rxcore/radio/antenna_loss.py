"""The one antenna function: the loss against the peak gain in a direction of departure."""

from __future__ import annotations

import numpy as np

from rxcore.geometry.grid import Floats
from rxcore.radio.antenna import Beam
from rxcore.runtime.fastmath import asin_deg, atan2_deg, sin_cos, wrapped_deg
from rxcore.runtime.kernels import Single, inlined, kernel

_PARABOLA_DB, _TINY, _CIRCLE_DEG = Single(12), Single(1e-6), Single(360)


@kernel
def antenna_loss_db(
    beam: Beam, cuts_db: Floats, bearing_deg: Floats, down_deg: Floats, out: Floats
) -> None:
    """Fill `out` for bearings from the y axis and angles below the horizon, all float32.

    `cuts_db` is `Antenna.cuts_db`. A generic sector is tilted equally in every direction, as by
    electrical tilt. A pattern already holds its electrical tilt, and is tilted mechanically.
    """
    if cuts_db.size == 0:
        for path in range(len(out)):
            right_deg = wrapped_deg(bearing_deg[path] - beam.boresight_deg)
            below_deg = down_deg[path] - beam.downtilt_deg
            across_db = _lobe_loss_db(right_deg, beam.beamwidth_deg, beam.back_loss_db, beam.knee)
            up_db = _lobe_loss_db(
                below_deg, beam.vertical_beamwidth_deg, beam.side_lobe_loss_db, beam.knee
            )
            out[path] = across_db + up_db
        return
    tilt = sin_cos(beam.downtilt_deg)
    for path in range(len(out)):
        right_deg, below_deg = wrapped_deg(bearing_deg[path] - beam.boresight_deg), down_deg[path]
        if beam.downtilt_deg:
            right_deg, below_deg = _in_tilted_frame(right_deg, below_deg, tilt)
        loss_db = _cut_loss_db(cuts_db, 0, right_deg) + _cut_loss_db(cuts_db, 1, below_deg)
        out[path] = min(loss_db, beam.max_loss_db)


@inlined
def _lobe_loss_db(
    off_axis_deg: Single, beamwidth_deg: Single, limit_db: Single, knee: Single
) -> Single:
    """Return 12 (angle / beamwidth)^2, the lobe of 3GPP TR 38.901, table 7.3-1, up to a limit."""
    loss_db = _PARABOLA_DB * np.square(off_axis_deg / beamwidth_deg)
    soft_db = softly_limited(loss_db, limit_db)
    return soft_db + knee * (min(loss_db, limit_db) - soft_db)


@inlined
def softly_limited(loss_db: Single, limit_db: Single) -> Single:
    """Return L A / sqrt(L^2 + A^2): like min(L, A), but with no kink to draw a line on a map."""
    return loss_db * limit_db / np.sqrt(np.square(loss_db) + np.square(limit_db) + _TINY)


@inlined
def _in_tilted_frame(
    right_deg: Single, down_deg: Single, tilt: tuple[Single, Single]
) -> tuple[Single, Single]:
    """Rotate a direction about the antenna's level axis (3GPP TR 38.901, 7.1-18 and 7.1-19)."""
    (sin_right, cos_right), (sin_down, cos_down) = sin_cos(right_deg), sin_cos(down_deg)
    (sin_tilt, cos_tilt), ahead = tilt, cos_down * cos_right
    return (
        atan2_deg(cos_down * sin_right, ahead * cos_tilt + sin_down * sin_tilt),
        asin_deg(sin_down * cos_tilt - ahead * sin_tilt),
    )


@inlined
def _cut_loss_db(cuts_db: Floats, cut: int, angle_deg: Single) -> Single:
    position = angle_deg - _CIRCLE_DEG * np.floor(angle_deg / _CIRCLE_DEG)
    low = int(position) if 0 < position <= _CIRCLE_DEG else 0  # NaN must not become an index.
    below, above = cuts_db[cut, low], cuts_db[cut, low + 1]
    return below + (above - below) * (position - Single(low))
