"""The kernel that carries levels from the walls of buildings to the cells inside."""

from __future__ import annotations

from rxcore.geometry.grid import Floats, Integers
from rxcore.runtime.kernels import Single, kernel

_DIAGONAL = Single(2**0.5)


@kernel
def spread(cells: Integers, columns: int, step: Single, level: Floats, origin: Integers) -> None:
    """Raise each of `cells` to the most that a neighbour offers: its level less `step` a cell.

    This is the chamfer distance transform (Borgefors, 1986), from seeds that start at different
    levels. Its two sweeps repeat until nothing changes, so that paths bend round courtyards.
    The arrays are flattened rasters, and `cells` are in order and off their rim. Each takes over
    the `origin` of the neighbour that feeds it.
    """
    sign, sweeps, changed = 1, 0, True
    while changed or sweeps < 2:
        changed = False
        for number in range(len(cells)):
            cell = cells[number if sign > 0 else len(cells) - 1 - number]
            best, feeder, across = level[cell], cell, cell - sign * columns
            for neighbour, loss in (
                (cell - sign, step),
                (across, step),
                (across - 1, step * _DIAGONAL),
                (across + 1, step * _DIAGONAL),
            ):
                if level[neighbour] - loss > best:
                    best, feeder = level[neighbour] - loss, neighbour
            if feeder != cell:
                level[cell], origin[cell], changed = best, origin[feeder], True
        sign, sweeps = -sign, sweeps + 1
