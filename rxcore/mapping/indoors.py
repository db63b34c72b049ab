"""Levels indoors, from the levels outside the walls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.mapping.interiors import interior_of
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.propagation.entry_loss import depth_loss_db, elevation_deg, entry_loss
from rxcore.radio.transmitter import Transmitter


@dataclass(frozen=True)
class WithIndoors(Predictor):
    """A predictor whose cells under roofs follow from its cells in the open.

        P = max over walls (P_wall - L_entry - 0.5 (path - shortest)) - 0.5 max(depth - 7.3 m, 0)

    `path` runs indoors from a cell outside a wall, and `shortest` is the least of them. So no cell
    is stronger than its street less the entry loss, whose elevation angle is that at the wall.
    """

    outdoors: Predictor
    environment: Environment
    transmitter: Transmitter
    rx_height_m: float
    building_class: str

    def at(self, x: Floats, y: Floats) -> Estimate:
        """A point has no walls around it, so it gets the level outside."""
        return self.outdoors.at(x, y)

    def over(self, grid: Grid) -> Estimate:
        interior = interior_of(self.environment, self.rx_height_m, grid)
        around, cells, walls = interior.grid, interior.cells, interior.walls
        rx_dbm, std_db = (np.array(each, np.float32).ravel() for each in self.outdoors.over(around))
        if len(cells):
            loss_db, spread_db = self._entry_loss(around, walls)
            fed_dbm, wall = interior.fed(rx_dbm[walls] - loss_db)
            fed_std_db = np.append(np.hypot(std_db[walls], spread_db), np.nan)[wall]
            # A coarse map may have no cell in the open nearby. The cell's own level stands in.
            is_remote = np.isnan(interior.street_m)
            loss_db, spread_db = self._entry_loss(around, remote := cells[is_remote])
            fed_dbm[is_remote] = rx_dbm[remote] - loss_db
            fed_std_db[is_remote] = np.hypot(std_db[remote], spread_db)
            rx_dbm[cells], std_db[cells] = fed_dbm - depth_loss_db(interior.depth_m), fed_std_db
        own = around.slices(grid)
        return Estimate(*(each.reshape(around.shape)[own] for each in (rx_dbm, std_db)))

    def _entry_loss(self, grid: Grid, cells: Integers) -> tuple[Floats, Floats]:
        (x, y), (rows, columns) = grid.axes(), np.divmod(cells, grid.columns)
        place = self.environment, self.transmitter, x[columns], y[rows], self.rx_height_m
        return entry_loss(
            self.transmitter.frequency_mhz, self.building_class, elevation_deg(*place)
        )


def distant_loss_db(
    environment: Environment,
    transmitter: Transmitter,
    rx_height_m: float,
    building_class: str,
    grid: Grid,
) -> Floats:
    """Return each cell's loss for a field that is alike at all walls and arrives level."""
    interior = interior_of(environment, rx_height_m, grid)
    entry_db, _ = entry_loss(transmitter.frequency_mhz, building_class, 0.0)
    loss_db = np.zeros(interior.grid.shape, np.float32)
    loss_db.ravel()[interior.cells] = entry_db + depth_loss_db(interior.depth_m)
    return loss_db[interior.grid.slices(grid)]
