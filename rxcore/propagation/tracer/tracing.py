"""Tracing a mast: its rays once, and then their path gain on any window of cells."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.propagation.tracer.accumulation import PRIMARY_LAYERS, Accumulator, accumulate_beams
from rxcore.propagation.tracer.clusters import Clusters
from rxcore.propagation.tracer.context import TraceContext, trace_context
from rxcore.propagation.tracer.lattice import COARSE_M, LATTICE_M, Lattice, nodes_of, trace_lattice
from rxcore.propagation.tracer.over_roof import RoofProfiles, sweep_roofs
from rxcore.propagation.tracer.path_gain import Block, PathGain
from rxcore.propagation.tracer.rays import trace_sources
from rxcore.propagation.tracer.secondary import secondary_sources
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.sources import MAX_RAY_M, antenna_fans
from rxcore.propagation.tracer.summation import MOST_CLUSTERS_A_CELL, cell_clusters
from rxcore.propagation.tracer.vertical_plane import FAR_WALL_M
from rxcore.radio.transmitter import Mast
from rxcore.runtime import memory
from rxcore.runtime.kernels import Records
from rxcore.runtime.threads import on_all_cores, side_by_side

# One lattice spans at most so many nodes a side, and serves at most so many cells a side.
_LATTICE_NODES, _WINDOW_CELLS = 1024, 2048
# The sums of a block this wide stay in the processor's cache.
_BLOCK_CELLS = 128
# With rays wider than this many times a fine map's, a coarse map's mean is biased.
_COARSEST = 8


class _Rays(NamedTuple):
    """The antenna's beams with their bounding boxes, and the secondary sources that they light."""

    fan: Records
    beams: Records
    boxes: Floats
    sources: Records


class Tracer:
    """A mast's rays and profiles for a grid: reaching all of it, and no finer than it needs.

    It is cheap to make again, since its parts are in the memory cache.
    """

    def __init__(
        self, environment: Environment, mast: Mast, settings: TraceSettings, grid: Grid
    ) -> None:
        widening = np.clip(2 * (grid.resolution_m / COARSE_M) ** 2, 1, _COARSEST)
        coarseness = 2 ** int(math.log2(widening))
        self._environment, self._mast, self.grid = environment, mast, grid
        self._key = environment.fingerprint, mast, settings, coarseness
        self.context = context = trace_context(environment, mast, settings, coarseness)
        # Sources are gathered mostly on one core, which leaves the others to the sweep.
        self.rays, self.profiles = side_by_side(
            lambda: memory.cached(("rays", self._key), lambda: _trace_rays(environment, context)),
            lambda: roof_profiles(environment, mast, context, grid.farthest_m(mast.x, mast.y)),
        )

    def windows(self) -> list[Grid]:
        """Return the parts of the grid that each have one lattice."""
        cells_a_node = max(LATTICE_M / self.grid.resolution_m, 1)
        return self.grid.tiles(min(int(_LATTICE_NODES * cells_a_node), _WINDOW_CELLS))

    def path_gains(self, interiors: bool = True) -> Iterator[PathGain]:
        """Yield the grid, window by window. With `interiors` off, cells indoors get no paths."""
        for window in self.windows():
            key = "path gain", self._key, window, interiors
            yield memory.cached(key, partial(self._path_gain, window, interiors))

    def lattice(self, window: Grid) -> tuple[Grid, Lattice]:
        """Return nodes around a window, and their lattice.

        The latest is kept, since the network reads the same ground at two resolutions.
        """
        inputs, nodes = (self._environment, self._mast, self.context), nodes_of(window)
        return memory.cached(
            ("lattice", self._key),
            lambda: (nodes, trace_lattice(*inputs, self.rays.sources, nodes)),
            lambda held: held[0].holds(nodes),
        )

    def _path_gain(self, window: Grid, interiors: bool) -> PathGain:
        environment, context, rays = self._environment, self.context, self.rays
        (nodes, lattice), roofs_m = side_by_side(
            lambda: self.lattice(window), lambda: environment.roof_heights_m(window)
        )
        near = _touching(rays.boxes, window)
        boxes = rays.boxes[:, near]

        def block_of(grid: Grid) -> Block:
            sums = Accumulator.zeros(grid, PRIMARY_LAYERS)
            accumulate_beams(context, rays.fan[0], rays.beams, near[_touching(boxes, grid)], sums)
            roofs, masks = roofs_m[window.slices(grid)].copy(), np.zeros(grid.shape, np.uint8)
            found = Clusters.empty(MOST_CLUSTERS_A_CELL * masks.size)
            inputs = context, self.profiles, lattice, sums, roofs, interiors
            return Block(grid, found.first(cell_clusters(*inputs, masks, found)), masks)

        blocks = on_all_cores(block_of, window.tiles(_BLOCK_CELLS))
        return PathGain(window, blocks, nodes, lattice.clusters)


def roof_profiles(
    environment: Environment, mast: Mast, context: TraceContext, farthest_m: float
) -> RoofProfiles:
    """Return profiles that reach a distance. Ranges double, so that windows share them."""
    doublings = math.ceil(math.log2((farthest_m + 2 * FAR_WALL_M) / MAX_RAY_M))
    range_m = MAX_RAY_M * 2 ** max(doublings, 0)
    return memory.cached(
        ("roofs", environment.fingerprint, mast),
        lambda: (range_m, sweep_roofs(context, range_m)),
        lambda held: held[0] >= range_m,
    )[1]


def _trace_rays(environment: Environment, context: TraceContext) -> _Rays:
    fans = antenna_fans(environment, context)
    beams, hits = trace_sources(context, fans)
    sources, boxes = side_by_side(
        lambda: secondary_sources(environment, context, fans, hits), lambda: _boxes(beams)
    )
    return _Rays(fans[:1].copy(), beams, boxes, sources)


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


def _touching(boxes: Floats, grid: Grid) -> Integers:
    west, south, east, north = grid.bounds
    return np.flatnonzero(
        (boxes[0] < east) & (boxes[1] < north) & (boxes[2] > west) & (boxes[3] > south)
    )
