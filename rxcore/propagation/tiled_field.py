"""A raster with no bounds, whose tiles are computed and cached only where it is read."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.runtime import disk, memory
from rxcore.runtime.fingerprints import fingerprint

# A smaller tile would waste less around a reading, but each has a fixed cost and a file.
_TILE_M = 128
# Missing tiles within one square of so many a side are computed together, which is cheaper.
_BATCH_TILES = 8

Tile = tuple[int, int]


@dataclass(frozen=True)
class TiledField:
    """Cell (0, 0) lies south-east of the CRS's origin.

    `compute` returns an array of shape (rows, columns, ...) in which no value depends on the grid
    that holds it. `key` names everything that the values do depend on.
    """

    key: str
    resolution_m: float
    compute: Callable[[Grid], Floats]

    @property
    def grid(self) -> Grid:
        """The first cell, whose `cell_of` numbers all the others."""
        return Grid(0.0, 0.0, self.resolution_m, 1, 1)

    @property
    def _side(self) -> int:
        return round(_TILE_M / self.resolution_m)

    def cells(self, rows: Integers, columns: Integers) -> Floats:
        """Return the values of cells. Their tiles are kept on disk."""
        side = self._side
        holding = grouped(rows // side, columns // side)
        batches: dict[Tile, list[Tile]] = {}
        for row, column in holding:
            batch = row // _BATCH_TILES, column // _BATCH_TILES
            batches.setdefault(batch, []).append((row, column))
        order, parts = [], []
        for tiles in batches.values():
            for tile, values in self._completed(tiles, self._held(tiles)).items():
                order.append(holding[tile])
                parts.append(values[rows[order[-1]] % side, columns[order[-1]] % side])
        found = np.concatenate(parts)
        found[np.concatenate(order)] = found.copy()
        return found

    def over(self, window: Grid) -> Floats:
        """Return the values of a window of cells.

        One that is mostly new is kept only in memory: a city of them would flood the disk cache.
        """

        def gather() -> Floats:
            blocks = {self._tile_of(block): rest for block, *rest in window.blocks(self._side)}
            held = self._held(blocks)
            if 2 * len(held) < len(blocks):
                return self.compute(window)
            tiles = self._completed(blocks, held)
            sample = next(iter(tiles.values()))
            found = np.empty(window.shape + sample.shape[2:], sample.dtype)
            for tile, (mine, theirs) in blocks.items():
                found[mine] = tiles[tile][theirs]
            return found

        return memory.cached(fingerprint(self.key, window), gather)

    def _tile_of(self, block: Grid) -> Tile:
        rows, columns = self.grid.slices(block)
        return rows.start // self._side, columns.start // self._side

    def _name(self, tile: Tile) -> str:
        return f"{self.key} {self.resolution_m} {tile}"

    def _held(self, tiles: Iterable[Tile]) -> dict[Tile, Floats]:
        found = {}
        for tile in tiles:
            if (values := memory.peek(name := self._name(tile))) is not None:
                found[tile] = values
            elif (stored := disk.load(name)) is not None:
                found[tile] = memory.put(name, stored["values"])
        return found

    def _completed(self, tiles: Iterable[Tile], found: dict[Tile, Floats]) -> dict[Tile, Floats]:
        """Add the tiles that `found` lacks to it."""
        if missing := [tile for tile in tiles if tile not in found]:
            first, side = np.min(missing, axis=0), self._side
            shape = (np.max(missing, axis=0) + 1 - first) * side
            values = self.compute(self.grid.window(*(first * side).tolist(), *shape.tolist()))
            for tile, (top, left) in zip(missing, (missing - first) * side, strict=True):
                part = values[top : top + side, left : left + side].copy()
                found[tile] = memory.put(self._name(tile), part)
                disk.store(self._name(tile), {"values": part})
        return found


def grouped(rows: Integers, columns: Integers) -> dict[Tile, Integers]:
    """Return the indices of the points in each tile."""
    order = np.lexsort((columns, rows))
    starts = np.flatnonzero(np.diff(rows[order]) | np.diff(columns[order])) + 1
    groups = np.split(order, starts) if len(order) else []
    return {(int(rows[points[0]]), int(columns[points[0]])): points for points in groups}
