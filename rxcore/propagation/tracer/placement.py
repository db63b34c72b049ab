"""Moving antennas out of the buildings that a map puts them in."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import shapely

from rxcore.geometry.environment import Environment
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.events import warn

# An antenna this close to the open air is taken to hang on the facade.
# That allows for the usual error of a site table's position.
FACADE_M = 5.0
_OFF_WALL_M = 0.5
_ABOVE_ROOF_M = 2.0


def placed(environment: Environment, transmitter: Transmitter) -> Transmitter:
    """Return the transmitter outside the nearest outer wall or on the roof, if it is indoors."""
    buildings, spot = environment.buildings, shapely.Point(transmitter.x, transmitter.y)
    near = buildings.tree.query(spot.buffer(2 * FACADE_M))
    ground_m = float(environment.ground_m(transmitter.x, transmitter.y))
    above_ground_m = environment.roofs_m(near) - ground_m
    taller = above_ground_m >= transmitter.height_m
    holding = taller & shapely.dwithin(buildings.footprints[near], spot, 0.01)
    if not holding.any():
        return transmitter
    solid = shapely.union_all(buildings.footprints[near[taller]]).buffer(_OFF_WALL_M)
    x, y = shapely.get_coordinates(shapely.shortest_line(spot, solid.boundary))[1]
    moved_m = float(np.hypot(x - transmitter.x, y - transmitter.y))
    roof_m = float(above_ground_m[holding].max())
    problem = (
        f"Transmitter {transmitter.tx_id} is {transmitter.height_m:g} m up, inside a building "
        f"that the map makes {roof_m:.0f} m tall"
    )
    if moved_m <= FACADE_M + _OFF_WALL_M:
        warn(f"{problem}. It was moved {moved_m:.1f} m, to just outside the nearest wall.")
        return replace(transmitter, x=float(x), y=float(y))
    warn(f"{problem}. It was put {_ABOVE_ROOF_M:g} m above the roof.")
    return replace(transmitter, height_m=roof_m + _ABOVE_ROOF_M)
