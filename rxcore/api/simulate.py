"""Maps from ray tracing alone."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from rxcore.api.coverage import Coverage, make_coverage
from rxcore.api.inputs import transmitters_of
from rxcore.api.scene import Scene, quietly_read
from rxcore.api.selection import TxChoice, chosen_ids, default_bounds, map_grid
from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Bounds, Floats, Grid
from rxcore.io.transmitters import read_transmitters
from rxcore.mapping.mapper import Mapper, Source
from rxcore.mapping.options import MapOptions
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio.link_budget import simulated_quantity
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.errors import InputError
from rxcore.runtime.fingerprints import fingerprint


def simulate(
    scene: Scene,
    transmitters: Any,
    bounds: Bounds | None = None,
    bounds_crs: Any = None,
    resolution_m: float = 1.0,
    rx_height_m: float = TraceSettings.rx_height_m,
    reflections: int = TraceSettings.reflections,
    diffractions: int = TraceSettings.diffractions,
    mixed: bool = TraceSettings.mixed,
    scattering: bool = TraceSettings.scattering,
    *,
    wall_material: str = TraceSettings.wall_material,
    ground_material: str = TraceSettings.ground_material,
    tx: TxChoice = None,
    **map_options: Any,
) -> Coverage:
    """Ray-trace a map of carrier power, or of path gain if the table states no power.

    `bounds` is west, south, east, north in `bounds_crs`, by default the scene's. `tx` selects
    transmitters. `map_options` are the fields of `MapOptions`, such as `indoor`.
    """
    paths = (reflections, diffractions, mixed, scattering)
    trace = TraceSettings(rx_height_m, *paths, wall_material, ground_material)
    options = MapOptions(**map_options)
    if options.threshold_dbm is not None:
        raise InputError("A simulation has no standard deviation, so no probability. Fit a model.")
    table = quietly_read(read_transmitters, transmitters)
    scene = scene.anchored(table)
    table = table[table["tx_id"].isin(chosen_ids(tx, table["tx_id"].tolist()))]
    environment, masts = scene.environment, transmitters_of(scene, table)
    quantity = simulated_quantity(masts)
    grid = map_grid(scene, bounds, bounds_crs, resolution_m, default_bounds(scene, masts))
    gains = [_PathGain(environment, mast, trace, bool(options.indoor)) for mast in masts]
    sources = [Source(g.transmitter, g, g.key(), g.transmitter.power_dbm or 0) for g in gains]
    mapper = Mapper(environment, sources, grid, quantity, trace.rx_height_m, options)
    made_by = {"quantity": quantity, "method": "ray tracing", "tracing": asdict(trace)}
    return make_coverage(scene, mapper, made_by)


@dataclass(frozen=True, eq=False)
class _PathGain(Predictor):
    """Imports the tracer late, so that refusing bad input does not wait for numba."""

    environment: Environment
    transmitter: Transmitter
    settings: TraceSettings
    interiors: bool

    def key(self) -> str:
        from rxcore.propagation.tracer.simulation import gain_key

        return fingerprint(
            "map", gain_key(self.environment, self.transmitter, self.settings), self.interiors
        )

    def at(self, x: Floats, y: Floats) -> Estimate:
        from rxcore.propagation.tracer.simulation import gain_at

        return _certain(gain_at(self.environment, self.transmitter, self.settings, x, y))

    def over(self, grid: Grid) -> Estimate:
        from rxcore.propagation.tracer.lattice import COARSE_M
        from rxcore.propagation.tracer.simulation import gain_over

        # A coarse cell may be a node between which the streets of a finer map are interpolated.
        interiors = self.interiors or grid.resolution_m >= COARSE_M
        return _certain(
            gain_over(self.environment, self.transmitter, self.settings, grid, interiors)
        )


def _certain(gain_db: Floats) -> Estimate:
    return Estimate(gain_db, np.broadcast_to(np.float32(np.nan), gain_db.shape))
