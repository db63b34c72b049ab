"""Path gain on grids and at points."""

from __future__ import annotations

from functools import partial

import numpy as np
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid
from rxcore.geometry.prisms import Buildings
from rxcore.propagation.tiled_field import TiledField
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.tracing import trace_key, tracer_for
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.fingerprints import fingerprint


def gain_over(
    environment: Environment,
    transmitter: Transmitter,
    settings: TraceSettings,
    grid: Grid,
    interiors: bool = True,
) -> Floats:
    """Return path gain in dB, the antenna's included, and NaN where no path arrives.

    A cell inside a building gets about the level that the spot would have without that building.
    With `interiors` off it is NaN, which saves time. A cell's value does not depend on the grid.
    """
    gain = tracer_for(environment, transmitter, settings, grid).paint(grid, interiors=interiors)[
        ..., 0
    ]
    np.putmask(gain, gain <= 0, np.nan)
    return np.multiply(np.log10(gain, out=gain), 10, out=gain)


def gain_at(
    environment: Environment,
    transmitter: Transmitter,
    settings: TraceSettings,
    x: Floats,
    y: Floats,
) -> Floats:
    """Return the path gain in dB of the 1 m cells that hold the points. Their tiles are cached."""
    if not len(x):
        return np.empty(0)
    key = fingerprint("gain", trace_key(environment, transmitter, settings))
    mosaic = TiledField(key, 1.0, partial(gain_over, environment, transmitter, settings))
    return mosaic.cells(*mosaic.grid.cell_of(x, y)).astype(float)


def warm_up() -> None:
    """Compile the kernels, or load them if they are compiled."""
    house = Buildings(np.array([shapely.box(10, -5, 20, 5)]), np.array([10.0]))
    mast = Transmitter("", 0.0, 0.0, 5.0, 1000.0)
    gain_over(Environment(house), mast, TraceSettings(), Grid(0.0, 10.0, 1.0, 20, 30))
