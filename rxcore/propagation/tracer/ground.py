"""What the bare ground does to the path in the vertical plane, by ITU-R P.1812.

That model gives the loss of the two-ray breakpoint, of hills and of the earth's bulge, and the
floor that troposcatter sets. It is sampled at the lattice's nodes, and interpolated to cells.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats
from rxcore.propagation.p1812.inputs import Link, Settings, link_for
from rxcore.propagation.p1812.loss import fill_losses
from rxcore.propagation.profiles.bullington import (
    bullington_db,
    fresnel_parameter,
    ground_edge,
    knife_edge_db,
)
from rxcore.propagation.profiles.profile import path_to
from rxcore.propagation.profiles.radials import (
    Losses,
    Receivers,
    Sector,
    places_of,
    profile_of,
    receivers_around,
    sweep,
)
from rxcore.propagation.profiles.skyline import build_skyline, room_for_skylines
from rxcore.radio.transmitter import DEFAULT_LATITUDE_DEG, Mast
from rxcore.runtime import memory
from rxcore.runtime.kernels import Records, kernel

# The effects at a point. GAIN is over free space. KNIFE_GAIN is the part of it that Bullington's
# knife edge explains, and the slopes lead from the direct ray up to the two horizons, or are 0 on a
# free path. RELIEF is the gain of a path that comes over a roof, and so passes higher over the
# ground, in all but that knife edge.
GAIN, KNIFE_GAIN, RELIEF, TX_SLOPE, RX_SLOPE, EFFECTS = range(6)
NO_EFFECTS = 1.0, 1.0, 1.0, 0.0, 0.0

# The height of that roof: P.1812's representative clutter for a suburb.
_ROOF_M = 10.0
# P.1812 holds from 250 m. Nearer, a ridge is a plain knife edge, and the model's correction for
# rounded obstacles then fades in up to the second range.
_ROUNDING_RANGES_M = 250.0, 1000.0
# Over flat ground the effects are tabulated at ranges 1 % apart, from 0.5 m to 1,000 km.
_TABLE_RANGES_M = np.geomspace(0.5, 1e6, 1459)
_LOSS_DB, _KNIFE_DB, _ROUNDING_DB, _SLOPES = 0, 1, 2, slice(3, 5)


def first_loss_m(environment: Environment, mast: Mast, rx_height_m: float) -> float:
    """Return a range within which the ground has no effects."""
    if environment.terrain is not None:
        return 0.0
    has_loss = _flat_table(mast, rx_height_m)[:_ROUNDING_DB].max(axis=0) > 1e-3
    return float(_TABLE_RANGES_M[max(int(np.argmax(has_loss)) - 1, 0)])


def ground_effects(
    environment: Environment, mast: Mast, rx_height_m: float, x: Floats, y: Floats
) -> Floats:
    """Return the effects at points, with one more axis of length EFFECTS."""
    receivers = receivers_around(mast.x, mast.y, np.ravel(x), np.ravel(y))
    has_roofs = len(environment.buildings) and rx_height_m < _ROOF_M
    heights_m = [rx_height_m, _ROOF_M] if has_roofs else [rx_height_m]
    place = np.interp(receivers.range_m, _TABLE_RANGES_M, np.arange(len(_TABLE_RANGES_M) * 1.0))
    low = np.minimum(place.astype(np.intp), len(_TABLE_RANGES_M) - 2)
    share = (place - low).astype(np.float32)
    tables = np.array([_flat_table(mast, height_m) for height_m in heights_m])
    terms = tables[..., low] * (1 - share) + tables[..., low + 1] * share
    if environment.terrain is not None:
        flat, terms = terms, _terms(environment, mast, heights_m, receivers)
        left_out = np.interp(np.log(receivers.range_m), np.log(_ROUNDING_RANGES_M), [1, 0])
        terms[:, _LOSS_DB] -= left_out * (terms - flat)[:, _ROUNDING_DB].clip(0)
    other_db = terms[:, _LOSS_DB] - terms[:, _KNIFE_DB]
    levels_db = [-terms[0, _LOSS_DB], -terms[0, _KNIFE_DB], (other_db[0] - other_db[-1]).clip(0)]
    gains = np.exp(np.array(levels_db) * np.float32(np.log(10) / 10))
    return np.vstack([gains, terms[0, _SLOPES]]).T.reshape(*np.shape(x), EFFECTS)


def _flat_table(mast: Mast, rx_height_m: float) -> Floats:
    due_east = Receivers(np.full(len(_TABLE_RANGES_M), 90, np.float32), _TABLE_RANGES_M)
    key = "flat ground", mast.frequency_mhz, mast.height_m, rx_height_m
    return memory.cached(key, lambda: _terms(Environment(), mast, [rx_height_m], due_east)[0])


def _terms(
    environment: Environment, mast: Mast, heights_m: list[float], receivers: Receivers
) -> Floats:
    """Return the median loss and Bullington's edge, shape (receiver heights, terms, receivers)."""
    count = len(receivers.range_m)
    terms, unused = np.empty((len(heights_m), 5, count), np.float32), np.empty(count, np.float32)
    latitude_deg = np.full(count, DEFAULT_LATITUDE_DEG, np.float32)  # The median hardly needs it.
    link = partial(link_for, Settings(), mast.frequency_mhz, mast.height_m)
    links = [link(height_m) for height_m in heights_m]

    def job(sector: Sector) -> None:
        room = room_for_skylines(1, len(sector.distance_m))[0]
        for each, out in zip(links, terms, strict=True):
            fill_losses(each, latitude_deg, Losses(unused, out[_LOSS_DB], unused), sector)
            _fill_edges(each, sector, room, out)

    sweep(environment, mast.x, mast.y, receivers, job, with_clutter=False)
    return terms


@kernel
def _fill_edges(link: Link, sector: Sector, room: Records, out: Floats) -> None:
    """Fill in J(nu) of Bullington's edge, what P.1812's equation 21 adds to it, and its slopes."""
    for radial in range(len(sector.starts) - 1):
        profile = profile_of(sector, radial)
        skyline = build_skyline(profile, link.tx_height_m, 1000 * link.radius_km, False, room)
        for place in places_of(sector, radial):
            receiver = sector.receivers[place]
            length_m = sector.range_m[receiver]
            path = path_to(profile, length_m, link.tx_height_m, link.rx_height_m, 0.0)
            edge = ground_edge(skyline, path)
            knife_db = knife_edge_db(
                fresnel_parameter(edge.obstruction, length_m, link.wavelength_m)
            )
            rounded_db = bullington_db(edge.obstruction, length_m, link.wavelength_m)
            out[_KNIFE_DB, receiver], out[_ROUNDING_DB, receiver] = knife_db, rounded_db - knife_db
            out[TX_SLOPE, receiver], out[RX_SLOPE, receiver] = edge.tx_slope, edge.rx_slope
