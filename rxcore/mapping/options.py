"""What a map shows beyond the level itself, and how it is computed."""

from __future__ import annotations

import math
from dataclasses import dataclass

from rxcore.propagation.entry_loss import BUILDING_CLASSES
from rxcore.runtime.errors import InputError

MAX_NOISE_FIGURE_DB = 50.0
TILE_CELLS = range(16, 4097)


@dataclass(frozen=True)
class MapOptions:
    """The further keyword arguments of `simulate` and `Model.predict`.

    `indoor` is `traditional` or `efficient`, and maps building interiors with that class's entry
    loss. `threshold_dbm` adds the probability that a reading reaches it. `per_transmitter` adds a
    band for each. `range_m` replaces the ranges from the link budget. `scheduler` is the address of
    a Dask scheduler. `tile_cells` is the side of a tile, which does not change the map.
    """

    indoor: str | None = None
    threshold_dbm: float | None = None
    per_transmitter: bool = False
    range_m: float | None = None
    noise_figure_db: float = 7.0
    scheduler: str | None = None
    tile_cells: int = 1024

    def __post_init__(self) -> None:
        if self.indoor and self.indoor not in BUILDING_CLASSES:
            raise InputError(f"indoor is {self.indoor!r}. Choose {' or '.join(BUILDING_CLASSES)}.")
        if not math.isfinite(self.threshold_dbm or 0):
            raise InputError(f"The threshold is {self.threshold_dbm}. Give a level in dBm.")
        if self.range_m is not None and not 0 < self.range_m < 1e7:
            raise InputError(f"The range is {self.range_m} m. Give a distance above 0.")
        if not 0 <= self.noise_figure_db <= MAX_NOISE_FIGURE_DB:
            raise InputError(
                f"The noise figure is {self.noise_figure_db} dB. "
                f"Choose from 0 to {MAX_NOISE_FIGURE_DB:.0f}."
            )
        if self.tile_cells not in TILE_CELLS:
            raise InputError(
                f"tile_cells is {self.tile_cells}. Choose from {TILE_CELLS[0]} to {TILE_CELLS[-1]}."
            )
