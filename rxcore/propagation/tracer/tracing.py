"""The ray tracer: one transmitter is traced once, then painted on any grid."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid
from rxcore.propagation.tracer.accumulation import LAYERS, Accumulator, paint_antenna_beams
from rxcore.propagation.tracer.context import trace_context
from rxcore.propagation.tracer.lattice import COARSE_M, LATTICE_M, Lattice, nodes_of, paint_lattice
from rxcore.propagation.tracer.over_roof import sweep
from rxcore.propagation.tracer.rays import MAX_REFLECTED_M, trace_sources
from rxcore.propagation.tracer.secondary import secondary_sources
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.sources import antenna_fans
from rxcore.propagation.tracer.summation import CHANNELS, FAR_WALL_M, sum_cells
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.kernels import Records
from rxcore.runtime.threads import on_all_cores, side_by_side

_LATTICE_TILE_M = 4096.0
_BLOCK_CELLS = 128
_COARSEST = 8
_MEMORY_BYTES = 3e8


class Tracer:
    """Everything about one transmitter's paths that does not depend on where the map lies."""

    _last: ClassVar[tuple[Tracer, Grid, Lattice] | None] = None

    def __init__(
        self,
        environment: Environment,
        transmitter: Transmitter,
        settings: TraceSettings,
        range_m: float,
        coarseness: int = 1,
    ) -> None:
        self.environment = environment
        self.context = context = trace_context(environment, transmitter, settings, coarseness)
        self.fans = antenna_fans(environment, context, range_m)
        self.beams, hits = trace_sources(context, self.fans)
        place = fingerprint(environment, context.x, context.y, context.z, context.wavelength_m)
        # Sources are gathered mostly on one core, which leaves the others to the sweep.
        self.sources, self.profiles, self.boxes = side_by_side(
            lambda: secondary_sources(environment, context, self.fans, hits),
            lambda: _reaching(place, range_m, lambda: sweep(context, range_m)),
            lambda: _boxes(self.beams),
        )

    @property
    def nbytes(self) -> int:
        return sum(
            part.nbytes for part in (self.beams, self.boxes, self.sources, self.profiles.edges)
        )

    def paint(self, grid: Grid, channels: bool = False, interiors: bool = True) -> Floats:
        """Return linear path gain, shape (rows, columns, 1), or every channel of `summation`."""
        out = np.empty((*grid.shape, CHANNELS if channels else 1), np.float32)
        for tile in grid.tiles(
            max(1, int(_LATTICE_TILE_M / np.clip(grid.resolution_m, 2, LATTICE_M)))
        ):
            self._paint_tile(tile, out[grid.slices(tile)], interiors)
        return out

    def _lattice(self, nodes: Grid) -> Lattice:
        """Keep the last lattice, since the network reads the same ground at two resolutions."""
        tracer, painted, lattice = Tracer._last or (None, nodes, None)
        if lattice is None or tracer is not self or not painted.holds(nodes):
            lattice = paint_lattice(self.environment, self.context, self.sources, nodes)
            Tracer._last = self, nodes, lattice
        return lattice

    def _paint_tile(self, tile: Grid, out: Floats, interiors: bool) -> None:
        lattice, heights_m = side_by_side(
            lambda: self._lattice(nodes_of(tile)),
            lambda: self.environment.buildings.heights_m(tile),
        )
        near = _touching(self.boxes, tile)
        boxes = self.boxes[:, near]

        def paint_block(block: Grid) -> None:
            accumulator = Accumulator.on(block, np.zeros((*block.shape, LAYERS), np.float32))
            rows, where = near[_touching(boxes, block)], tile.slices(block)
            paint_antenna_beams(self.context, self.fans[0], self.beams, rows, accumulator)
            cells = np.zeros((*block.shape, out.shape[2]), np.float32)
            roofs, scratch = heights_m[where].copy(), np.empty(LAYERS, np.float32)
            sum_cells(
                self.context, self.profiles, lattice, accumulator, roofs, interiors, scratch, cells
            )
            out[where] = cells

        on_all_cores(paint_block, tile.tiles(_BLOCK_CELLS))


# A mast's coarse and fine traces, and its sectors, have the same profiles.


def trace_key(environment: Environment, transmitter: Transmitter, settings: TraceSettings) -> str:
    """Return a key of everything that path gain depends on, which a name or a power is not."""
    aim = transmitter.boresight_deg, transmitter.downtilt_deg, transmitter.antenna
    place = transmitter.x, transmitter.y, transmitter.height_m, transmitter.frequency_mhz
    return fingerprint(environment, place, aim, settings)


def tracer_for(
    environment: Environment, transmitter: Transmitter, settings: TraceSettings, grid: Grid
) -> Tracer:
    """Return a tracer that reaches all of a grid, and is no finer than the grid needs."""
    needed = (grid.farthest_m(transmitter.x, transmitter.y) + 2 * FAR_WALL_M) / MAX_REFLECTED_M
    range_m = MAX_REFLECTED_M * 2 ** max(0, math.ceil(math.log2(needed)))
    coarseness = 2 ** int(math.log2(np.clip(2 * (grid.resolution_m / COARSE_M) ** 2, 1, _COARSEST)))
    key = f"{trace_key(environment, transmitter, settings)} {coarseness}"
    trace = partial(Tracer, environment, transmitter, settings, range_m, coarseness)
    return _reaching(key, range_m, trace)


def _reaching(key: str, range_m: float, make: Callable[[], memory.Value]) -> memory.Value:
    """Return what was made for a range or a longer one, which gives the same values."""
    farther = (memory.peek(f"{key} {range_m * times}") for times in (2, 4))
    return next(filter(None, farther), None) or memory.cached(f"{key} {range_m}", make)


def _boxes(beams: Records) -> Floats:
    """Return the west, south, east and north of each beam, shape (4, beams)."""
    margin_m = 2 * beams["half"] * beams["end"] + 2
    x = [beams["x"] + beams["east"] * beams[end] for end in ("start", "end")]
    y = [beams["y"] + beams["north"] * beams[end] for end in ("start", "end")]
    sides = [
        np.minimum(*x) - margin_m,
        np.minimum(*y) - margin_m,
        np.maximum(*x) + margin_m,
        np.maximum(*y) + margin_m,
    ]
    return np.array(sides, dtype=np.float32)


def _touching(boxes: Floats, grid: Grid) -> Records:
    west, south, east, north = grid.bounds
    return np.flatnonzero(
        (boxes[0] < east) & (boxes[1] < north) & (boxes[2] > west) & (boxes[3] > south)
    )
