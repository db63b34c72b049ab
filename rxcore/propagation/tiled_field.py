"""A raster with no bounds, whose tiles are computed and cached only where it is read."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.runtime import disk, memory
from rxcore.runtime.fingerprints import fingerprint

# A smaller tile would waste less around a reading, but each has a fixed cost and a file.
_TILE_M = 128
# Missing tiles within one square of so many a side are computed together, which is cheaper.
_BATCH_TILES = 8
# A window costs as if it were so many tiles wider, for the margins and sources around it.
_OVERHEAD_TILES = 1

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

    def are_sparse(self, rows: Integers, columns: Integers) -> NDArray[np.bool_]:
        """Say which cells lie where under a quarter of the tiles of a batch are wanted."""
        tiles, tile_of = np.unique(
            rows // self._side + 1j * (columns // self._side), return_inverse=True
        )
        batches = tiles.real // _BATCH_TILES + 1j * (tiles.imag // _BATCH_TILES)
        _, batch_of, counts = np.unique(batches, return_inverse=True, return_counts=True)
        return (counts < _BATCH_TILES**2 / 4)[batch_of][tile_of]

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
        missing, side = np.array([tile for tile in tiles if tile not in found]), self._side
        for group in _cheapest_groups(missing)[1] if len(missing) else ():
            first = group.min(axis=0)
            shape = (group.max(axis=0) + 1 - first) * side
            values = self.compute(self.grid.window(*(first * side).tolist(), *shape.tolist()))
            for (row, column), (top, left) in zip(
                group.tolist(), (group - first) * side, strict=True
            ):
                part = values[top : top + side, left : left + side].copy()
                found[row, column] = memory.put(self._name((row, column)), part)
                disk.store(self._name((row, column)), {"values": part})
        return found


def _cheapest_groups(tiles: Integers) -> tuple[int, list[Integers]]:
    """Return a cost, and groups of tiles whose bounding windows cost least by halving."""
    extent = np.ptp(tiles, axis=0) + 1
    cost = int(np.prod(extent + _OVERHEAD_TILES))
    if len(tiles) == extent.prod():
        return cost, [tiles]
    along = tiles[:, extent.argmax()]
    is_low = along < along.min() + extent.max() // 2
    (low_cost, low), (high_cost, high) = map(_cheapest_groups, (tiles[is_low], tiles[~is_low]))
    return (low_cost + high_cost, low + high) if low_cost + high_cost < cost else (cost, [tiles])


def grouped(rows: Integers, columns: Integers) -> dict[Tile, Integers]:
    """Return the indices of the points in each tile."""
    order = np.lexsort((columns, rows))
    starts = np.flatnonzero(np.diff(rows[order]) | np.diff(columns[order])) + 1
    groups = np.split(order, starts) if len(order) else []
    return {(int(rows[points[0]]), int(columns[points[0]])): points for points in groups}
