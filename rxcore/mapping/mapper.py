"""From one predictor per transmitter to the bands of a map, tile by tile."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.mapping.coarse import CoarseSum
from rxcore.mapping.indoors import WithIndoors
from rxcore.mapping.options import MapOptions
from rxcore.mapping.probability import probability_above
from rxcore.mapping.ranges import Ranges, map_ranges
from rxcore.mapping.schedule import Pass, schedule
from rxcore.mapping.servers import Servers
from rxcore.mapping.tiles import STEPS_PER_DB, packed_tile, unpacked
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.propagation.entry_loss import entry_loss
from rxcore.radio import link_budget
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events
from rxcore.runtime.buffers import BandBuffer, band_buffers
from rxcore.runtime.disk import Arrays
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.jobs import Job, run_jobs
from rxcore.runtime.threads import one_behind

# A band that maps have only if no transmitter reaches some cells: 1 there, and 0 elsewhere.
UNREACHED = "unreached"
# The buffers of `Servers`. SINR takes the place of the interference that it is made from.
_SERVER_BANDS = ("rx_dbm", "std_db", "best_server", "sinr_db", "rivals_mw")


class Source(NamedTuple):
    """A transmitter to map. `key` covers all that its predictor depends on."""

    transmitter: Transmitter
    predictor: Predictor
    key: str
    offset_db: float = 0.0


@dataclass
class Mapper:
    """Makes one map. Masts are computed one after another, each with all its sectors.

    `scale` is the quantity that sets the noise. Only a few tiles are in memory at once.
    """

    environment: Environment
    sources: Sequence[Source]
    grid: Grid
    scale: str
    rx_height_m: float
    options: MapOptions
    _layers: dict[str, BandBuffer] = field(init=False)
    _tiles: list[Grid] = field(init=False)
    _detail: Ranges = field(init=False)
    _full: Ranges = field(init=False)
    _layer_of: Integers = field(init=False)

    def bands(self) -> dict[str, BandBuffer]:
        """Compute the map, and return its bands in order."""
        names = ["rx_dbm", "std_db"]
        names += ["best_server", "sinr_db"] if self._is_network else []
        names += ["probability"] if self.options.threshold_dbm is not None else []
        if self.options.per_transmitter:
            names += [_own_band(source.transmitter) for source in self.sources]
        transmitters, options = [source.transmitter for source in self.sources], self.options
        self._detail, self._full = map_ranges(
            transmitters, options.range_m, options.noise_figure_db
        )
        passes = schedule(transmitters, self._detail, self._full, self.grid, options.tile_cells)
        self._layer_of = np.zeros(len(transmitters) + 1, np.int64)
        for each in passes:
            for layer, indices in enumerate(each.channels):
                self._layer_of[np.add(indices, 1)] = layer
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(names, self.grid.shape)
        if self._is_network:
            shapes["rivals_mw"] = int(self._layer_of.max()) + 1, *self.grid.shape
        self._layers, self._tiles = band_buffers(shapes), self.grid.tiles(options.tile_cells)
        self._merge_all(passes)
        if sum(self._finish(tile, names) for tile in events.track(self._tiles, "Combining")):
            names.append(UNREACHED)
            self._mark_unreached()
        return {name: self._layers[name] for name in names}

    @property
    def _is_network(self) -> bool:
        return len(self.sources) > 1

    @cached_property
    def _noise_dbm(self) -> Floats:
        scale = self.scale, self.options.noise_figure_db
        return np.array([link_budget.noise_dbm(each.transmitter, *scale) for each in self.sources])

    def _view(self, name: str, window: Grid) -> Floats:
        return self._layers[name].view()[self.grid.slices(window)]

    def _servers(self) -> Servers:
        return Servers._make(
            [*(self._layers[name].view() for name in _SERVER_BANDS), self._layer_of]
        )

    def _interior(self, tile: Grid) -> NDArray[np.bool_]:
        return self.environment.indoors(tile, self.rx_height_m)

    def _merge_all(self, passes: list[Pass]) -> None:
        """Compute one window after another, and merge each while the next is computed."""
        predictors = [source.predictor for source in self.sources]
        keys = [source.key for source in self.sources]
        first = len(keys) if (indoor := self.options.indoor) else 0
        for transmitter, predictor, key, _ in self.sources if indoor else ():
            place = self.environment, transmitter, self.rx_height_m
            predictors.append(WithIndoors(predictor, *place, str(indoor)))
            keys.append(fingerprint(key, indoor))
        batches = [
            [Job(fingerprint(keys[at + index], window), (at + index, window)) for index in indices]
            for each in passes
            for mast in each.masts
            for at, windows in ((0, mast.coarse), (first, mast.detail))
            for window, indices in windows.items()
        ]
        results = run_jobs(packed_tile, predictors, batches, self.options.scheduler)
        packed = (next(results) for _ in events.track(range(sum(map(len, batches))), "Mapping"))
        with contextlib.closing(results), one_behind() as later:
            for each in passes:
                sums = self._coarse_sums(each)
                for mast in each.masts:
                    parts = defaultdict(list)
                    for window, indices in mast.coarse.items():
                        for index in indices:
                            parts[index].append((window, next(packed)))
                    for index, own in parts.items():
                        later(self._add_coarse, sums[self._layer_of[index + 1]], index, own)
                    for window, indices in mast.detail.items():
                        for index in indices:
                            later(self._add_detail, index, window, next(packed))
                if self._is_network:
                    later(self._close_pass, each, sums)
            next(packed, None)  # Reports the last job as done.

    def _coarse_sums(self, work: Pass) -> list[CoarseSum]:
        windows: list[list[Grid]] = [[] for _ in work.channels]
        for mast in work.masts:
            for window, indices in mast.coarse.items():
                for index in indices:
                    windows[self._layer_of[index + 1]].append(window)
        return [CoarseSum(each, len(self.sources)) for each in windows]

    def _estimate(self, index: int, window: Grid, packed: Arrays, ranges: Ranges) -> Estimate:
        estimate = unpacked(packed, self.sources[index].offset_db)
        estimate.rx_dbm[~ranges.counts(index, window)] = np.nan
        return estimate

    def _add_detail(self, index: int, window: Grid, packed: Arrays) -> None:
        rx_dbm, std_db = self._estimate(index, window, packed, self._detail)
        transmitter = self.sources[index].transmitter
        if self.options.per_transmitter:
            np.copyto(self._view(_own_band(transmitter), window), rx_dbm, where=~np.isnan(rx_dbm))
        if self._is_network:
            self._servers().add(self.grid.slices(window), index + 1, rx_dbm, std_db)
        else:
            self._view("rx_dbm", window)[...] = rx_dbm
            self._view("std_db", window)[...] = std_db

    def _add_coarse(self, coarse: CoarseSum, index: int, parts: list[tuple[Grid, Arrays]]) -> None:
        """Add a transmitter to its channel's coarse sum, where it is not mapped in detail."""
        estimates = [
            (window, self._estimate(index, window, packed, self._full)) for window, packed in parts
        ]
        if self.options.per_transmitter:
            self._fill_own_band(index, estimates)
        for window, (rx_dbm, std_db) in estimates:
            rx_dbm[self._detail.counts(index, window)] = np.nan
            coarse.add(window, index + 1, rx_dbm, std_db)

    def _fill_own_band(self, index: int, nodes: list[tuple[Grid, Estimate]]) -> None:
        """Interpolate a transmitter's own nodes. Its detail is then written over them."""
        alone, transmitter = (
            CoarseSum([window for window, _ in nodes], len(self.sources)),
            self.sources[index].transmitter,
        )
        for window, estimate in nodes:
            alone.add(window, index + 1, *estimate)
        for window, (_, rx_dbm, std_db, _) in alone.over(self._tiles):
            self._enter_buildings(rx_dbm, std_db, transmitter, window)
            self._view(_own_band(transmitter), window)[...] = rx_dbm

    def _close_pass(self, work: Pass, sums: list[CoarseSum]) -> None:
        for channel, coarse in zip(work.channels, sums, strict=True):
            transmitter = self.sources[channel[0]].transmitter
            for window, (server, rx_dbm, std_db, others) in coarse.over(self._tiles):
                self._enter_buildings(rx_dbm, std_db, transmitter, window)
                self._servers().add(self.grid.slices(window), server, rx_dbm, std_db, others)
        boxes = [window.bounds for mast in work.masts for window in mast.coarse | mast.detail]
        for tile in self._tiles:
            if any(map(tile.within, boxes)):
                self._servers().close_channels(self.grid.slices(tile))

    def _enter_buildings(
        self, rx_dbm: Floats, std_db: Floats, transmitter: Transmitter, window: Grid
    ) -> None:
        """Take the losses indoors off interpolated levels. Paths from far off arrive level."""
        if not self.options.indoor:
            return
        cells = self._interior(window)
        loss_db, spread_db = entry_loss(transmitter.frequency_mhz, self.options.indoor, 0.0)
        rx_dbm[cells] -= loss_db
        std_db[cells] = np.hypot(std_db[cells], spread_db)

    def _finish(self, tile: Grid, names: list[str]) -> int:
        """Derive the remaining bands, blank interiors, and count cells that nothing reaches."""
        rx_dbm, std_db = self._view("rx_dbm", tile), self._view("std_db", tile)
        if self._is_network:
            sinr_db = self._servers().sinr_db(self.grid.slices(tile), self._noise_dbm)
            self._view("sinr_db", tile)[...] = sinr_db
        if (threshold_dbm := self.options.threshold_dbm) is not None:
            self._view("probability", tile)[...] = probability_above(rx_dbm, std_db, threshold_dbm)
        unreached, left_out = np.isnan(rx_dbm), self._left_out(tile)
        blank = np.where(unreached | left_out, np.float32(np.nan), np.float32(1))
        for name in names:
            values, steps = self._view(name, tile), 1024 if name == "probability" else STEPS_PER_DB
            values *= steps
            np.rint(values, out=values)
            values *= blank
            values /= steps
        return int(np.count_nonzero(unreached & ~left_out))

    def _left_out(self, tile: Grid) -> NDArray[np.bool_]:
        return np.zeros(tile.shape, dtype=bool) if self.options.indoor else self._interior(tile)

    def _mark_unreached(self) -> None:
        """Without this band, shares could not tell a cell with no signal from a building."""
        on_disk = self._layers["rx_dbm"].on_disk
        self._layers[UNREACHED] = BandBuffer(self.grid.shape, on_disk)
        for tile in self._tiles:
            unreached = np.isnan(self._view("rx_dbm", tile))
            self._view(UNREACHED, tile)[...] = np.where(self._left_out(tile), np.nan, unreached)


def _own_band(transmitter: Transmitter) -> str:
    return f"rx_dbm:{transmitter.tx_id}"
