"""Classes of land cover, and how tall the clutter of each is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rxcore.geometry.grid import Grid, Integers
from rxcore.runtime.errors import InputError

# ESA WorldCover's codes. It gives the open sea no class.
NO_CLASS, TREES, BUILT_UP, WATER, MANGROVES = 0, 10, 50, 80, 95
_WORLDCOVER = [NO_CLASS, *range(10, 101, 10), MANGROVES]
# P.1812's representative heights of forest and of suburbs. Its open ground and water have none.
_WORLDCOVER_HEIGHTS_M = {TREES: 15, MANGROVES: 15, BUILT_UP: 10}
LAST_CLASS, _TALLEST_M = 65535, 255


@dataclass(frozen=True, eq=False)
class LandCover:
    """A class for each cell, as uint16, and the whole metres of clutter in those that have any."""

    grid: Grid
    classes: Integers
    heights_m: Mapping[int, int] = field(default_factory=_WORLDCOVER_HEIGHTS_M.copy)

    @cached_property
    def is_worldcover(self) -> bool:
        return bool(np.isin(self.classes, _WORLDCOVER).all())

    def with_heights(self, heights_m: Any) -> LandCover:
        """Return the same classes with the user's own table of heights."""
        try:
            table = {int(code): round(height_m) for code, height_m in heights_m.items()}
            if all(0 <= code <= LAST_CLASS and 0 <= table[code] <= _TALLEST_M for code in table):
                return replace(self, heights_m=table)
        except (AttributeError, OverflowError, TypeError, ValueError):
            pass
        raise InputError(
            f"The clutter heights are {heights_m!r}. Give 0 to {_TALLEST_M} m for each class that "
            'has clutter, such as {"10": 15, "50": 20}.'
        )

    def clutter_m(self, mapped: Grid | None = None) -> Integers:
        """Return each cell's height. Built-up land has none in a window of `mapped` buildings."""
        table = np.zeros(LAST_CLASS + 1, np.uint8)
        table[list(self.heights_m)] = list(self.heights_m.values())
        clutter_m = table[self.classes]
        if mapped:
            window = self.grid.slices(mapped)
            clutter_m[window][self.classes[window] == BUILT_UP] = 0
        return clutter_m
