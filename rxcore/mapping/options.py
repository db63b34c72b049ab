"""A map's optional bands, its range and noise figure, and its tiling."""

from __future__ import annotations

from dataclasses import dataclass

from rxcore.runtime.options import DEFAULTS, check_options


@dataclass(frozen=True)
class MapOptions:
    """The further keyword arguments of `simulate` and `Model.predict`, as in `options.json`."""

    indoor: str | None = None
    threshold_dbm: float | None = None
    per_transmitter: bool = DEFAULTS["per_transmitter"]
    range_m: float | None = None
    noise_figure_db: float = DEFAULTS["noise_figure_db"]
    scheduler: str | None = None
    tile_cells: int = DEFAULTS["tile_cells"]

    def __post_init__(self) -> None:
        check_options(**vars(self))
