"""From one predictor per transmitter to the bands of a map, tile by tile."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid
from rxcore.mapping.distant import Distant
from rxcore.mapping.options import MapOptions
from rxcore.mapping.probability import probability_above
from rxcore.mapping.ranges import Reach, Turn, reaches, turns
from rxcore.mapping.servers import Servers
from rxcore.mapping.tiles import STEPS_PER_DB, packed_tile, unpacked
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.propagation.entry_loss import elevation_deg, entry_loss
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
    """Makes one map. Transmitters take turns, so that each is traced once.

    `scale` is the quantity that sets the noise. Memory holds one tile; the rest is on buffers.
    """

    environment: Environment
    sources: Sequence[Source]
    grid: Grid
    scale: str
    rx_height_m: float
    options: MapOptions
    _layers: dict[str, BandBuffer] = field(init=False)
    _tiles: list[Grid] = field(init=False)
    _detail: Reach = field(init=False)
    _rough: Reach = field(init=False)

    def bands(self) -> dict[str, BandBuffer]:
        """Compute the map, and return its bands in order."""
        names = ["rx_dbm", "std_db"]
        names += ["best_server", "sinr_db"] if self._is_network else []
        names += ["probability"] if self.options.threshold_dbm is not None else []
        if self.options.per_transmitter:
            names += [_own_band(source.transmitter) for source in self.sources]
        working = _SERVER_BANDS if self._is_network else ()
        self._layers = band_buffers(dict.fromkeys([*names, *working]), self.grid.shape)
        self._tiles = self.grid.tiles(self.options.tile_cells)
        self._paint()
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

    def _servers(self, window: Grid) -> Servers:
        return Servers(*(self._view(name, window) for name in _SERVER_BANDS))

    def _interior(self, tile: Grid) -> NDArray[np.bool_]:
        return self.environment.buildings.heights_m(tile) > 0

    def _paint(self) -> None:
        """Compute the windows of one transmitter after another, and merge them meanwhile."""
        masts, options = [source.transmitter for source in self.sources], self.options
        self._detail, self._rough = reaches(masts, options.range_m, options.noise_figure_db)
        channels = turns(masts, self._detail, self._rough, self.grid, options.tile_cells)
        jobs = [
            Job(fingerprint(self.sources[turn.number].key, window), (turn.number, window))
            for turn in itertools.chain(*channels)
            for window in turn.rough + turn.detail
        ]
        predictors = [source.predictor for source in self.sources]
        results = run_jobs(packed_tile, predictors, jobs, options.scheduler)
        packed = (next(results) for _ in events.track(jobs, "Mapping"))
        with contextlib.closing(results), one_behind() as later:
            for channel in channels:
                distant = Distant([window for turn in channel for window in turn.rough])
                for index, rough, detail in channel:
                    later(self._add_rough, distant, index, [(each, next(packed)) for each in rough])
                    for window in detail:
                        later(self._add_detail, index, window, next(packed))
                if self._is_network:
                    later(self._close_channel, channel, distant)
            next(packed, None)  # Reports the last job as done.

    def _estimate(self, index: int, window: Grid, packed: Arrays, reach: Reach) -> Estimate:
        estimate = unpacked(packed, self.sources[index].offset_db)
        estimate.rx_dbm[~reach.counts(index, window)] = np.nan
        return estimate

    def _add_detail(self, index: int, window: Grid, packed: Arrays) -> None:
        rx_dbm, std_db = self._estimate(index, window, packed, self._detail)
        mast = self.sources[index].transmitter
        self._enter_buildings(rx_dbm, std_db, mast, window)
        if self.options.per_transmitter:
            np.copyto(self._view(_own_band(mast), window), rx_dbm, where=~np.isnan(rx_dbm))
        if self._is_network:
            self._servers(window).add(index + 1, rx_dbm, std_db)
        else:
            self._view("rx_dbm", window)[...] = rx_dbm
            self._view("std_db", window)[...] = std_db

    def _add_rough(self, distant: Distant, index: int, parts: list[tuple[Grid, Arrays]]) -> None:
        """Add a transmitter to its channel's distant ones, where it is not mapped in detail."""
        estimates = [
            (window, self._estimate(index, window, packed, self._rough)) for window, packed in parts
        ]
        if self.options.per_transmitter:
            self._fill_own_band(index, estimates)
        for window, (rx_dbm, std_db) in estimates:
            rx_dbm[self._detail.counts(index, window)] = np.nan
            distant.add(window, index + 1, rx_dbm, std_db)

    def _fill_own_band(self, index: int, rough: list[tuple[Grid, Estimate]]) -> None:
        """Interpolate a transmitter's own nodes. Its detail is then written over them."""
        alone, mast = Distant([window for window, _ in rough]), self.sources[index].transmitter
        for window, estimate in rough:
            alone.add(window, index + 1, *estimate)
        for window, (_, rx_dbm, std_db, _) in alone.over(self._tiles):
            self._enter_buildings(rx_dbm, std_db, mast, window, is_far=True)
            self._view(_own_band(mast), window)[...] = rx_dbm

    def _close_channel(self, channel: list[Turn], distant: Distant) -> None:
        any_mast = self.sources[channel[0].number].transmitter
        for window, (server, rx_dbm, std_db, others) in distant.over(self._tiles):
            self._enter_buildings(rx_dbm, std_db, any_mast, window, is_far=True)
            self._servers(window).add(server, rx_dbm, std_db, others)
        boxes = [window.bounds for turn in channel for window in turn.rough + turn.detail]
        for tile in self._tiles:
            if any(map(tile.within, boxes)):
                self._servers(tile).close_channel()

    def _enter_buildings(
        self, rx_dbm: Floats, std_db: Floats, mast: Transmitter, window: Grid, is_far: bool = False
    ) -> None:
        """Take the entry loss off, if interiors are mapped. Paths from far off arrive level."""
        if not self.options.indoor:
            return
        rows, columns = cells = np.nonzero(self._interior(window))
        x, y = window.axes()
        place = self.environment, mast, x[columns], y[rows], self.rx_height_m
        angle_deg = 0.0 if is_far else elevation_deg(*place)
        loss_db, spread_db = entry_loss(mast.frequency_mhz, self.options.indoor, angle_deg)
        rx_dbm[cells] -= loss_db
        std_db[cells] = np.hypot(std_db[cells], spread_db)

    def _finish(self, tile: Grid, names: list[str]) -> int:
        """Derive the remaining bands, blank interiors, and count cells that nothing reaches."""
        rx_dbm, std_db = self._view("rx_dbm", tile), self._view("std_db", tile)
        if self._is_network:
            self._view("sinr_db", tile)[...] = self._servers(tile).sinr_db(self._noise_dbm)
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


def _own_band(mast: Transmitter) -> str:
    return f"rx_dbm:{mast.tx_id}"
