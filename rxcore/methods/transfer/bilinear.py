"""Bilinear interpolation from the nodes of the network's lattice to points and to cells."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.learning.features import WIDE_M
from rxcore.propagation.tracer.lattice import nodes_of

# Node (0, 0), from which all the others are numbered.
_FIRST_NODE = Grid(0.0, 0.0, WIDE_M, 1, 1)


def nodes_for(grid: Grid) -> Grid:
    """Return the nodes that a grid's cells lie between. Coarse cells are their own nodes."""
    return nodes_of(grid, margin_m=WIDE_M / 2)


def node_position(rows: Integers, columns: Integers) -> tuple[Floats, Floats]:
    """Return the x and y of nodes."""
    return (columns + 0.5) * WIDE_M, -(rows + 0.5) * WIDE_M


def corners(x: Floats, y: Floats) -> tuple[Integers, Integers, Integers, Floats]:
    """Return the distinct nodes around points, as rows and columns, and each point's stencil.

    The stencil is an index into those nodes and a bilinear weight, both of shape (4, points).
    """
    (rows, row_weights), (columns, column_weights) = _FIRST_NODE.beside(x, y)
    first_row, first_column, span = rows.min(), columns.min(), np.ptp(columns) + 1
    numbers = (rows[:, None] - first_row) * span + columns[None] - first_column
    nodes, index = np.unique(numbers.ravel(), return_inverse=True)
    weights = (row_weights[:, None] * column_weights[None]).reshape(4, -1)
    return nodes // span + first_row, nodes % span + first_column, index.reshape(4, -1), weights


def interpolate_at(
    at_nodes: Callable[[Integers, Integers], Floats], x: Floats, y: Floats
) -> Floats:
    """Interpolate values of shape (channels, nodes) to points."""
    rows, columns, index, weights = corners(x, y)
    return (at_nodes(rows, columns)[:, index] * weights).sum(axis=1)


def interpolate_over(values: Floats, grid: Grid) -> Floats:
    """Interpolate values of shape (channels, rows, columns) from `nodes_for` to the cells."""
    nodes = nodes_for(grid)
    return values if nodes == grid else nodes.interpolated(values, grid)
