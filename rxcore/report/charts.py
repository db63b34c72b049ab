"""Figures of held-out predictions."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from rxcore.geometry.grid import Bounds
from rxcore.geometry.prisms import Buildings
from rxcore.radio.transmitter import Transmitter
from rxcore.report.plots import dot_size, plan_view

_PANELS_PER_ROW = 5
_RESIDUAL_LIMIT_DB = 15  # A fixed colour scale, so that maps can be compared.


def scatter_figure(predictions: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot measured against predicted power, one panel per method, all on one scale."""
    rows = math.ceil(len(predictions) / _PANELS_PER_ROW)
    columns = math.ceil(len(predictions) / rows)
    figure = Figure(figsize=(11, 0.6 + min(10.4 / columns, 4) * rows), layout="compressed")
    panels = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (name, table) in zip(panels, predictions.items(), strict=False):
        size, alpha = dot_size(len(table)) / 2, float(np.clip(10 / len(table) ** 0.5, 0.15, 1))
        axes.scatter(table.rx_dbm, table.predicted_dbm, size, alpha=alpha, linewidths=0)
        limits = table.rx_dbm.min() - 5, table.rx_dbm.max() + 5
        axes.plot(limits, limits, color="0.2", linewidth=0.8)
        axes.set(title=name, xlim=limits, ylim=limits, aspect="equal")
    for axes in panels[len(predictions) :]:
        axes.set_visible(False)
    figure.supxlabel("Measured (dBm)", fontsize="medium")
    panels[0].set_ylabel("Predicted (dBm)")
    return figure


def curve_figure(curve: pd.DataFrame) -> Figure:
    """Plot the learning curves: each method's error against its number of training readings."""
    figure = Figure(figsize=(11, 4), layout="constrained")
    axes = figure.subplots()
    for index, (name, points) in enumerate(curve.groupby("method", sort=False)):
        style = ("o-", "s--", "^:")[index // 10 % 3]  # There are ten colours.
        axes.semilogx(points.readings, points.rmse_db, style, label=name)
    axes.set_xticks(curve.readings.unique())
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(xlabel="Readings shown per transmitter", ylabel="RMS error (dB)")
    axes.grid(color="0.9")
    figure.legend(loc="outside right upper", frameon=False, ncols=len(axes.lines) // 16 + 1)
    return figure


def residual_figure(
    predictions: pd.DataFrame, bounds: Bounds, buildings: Buildings, transmitter: Transmitter
) -> Figure:
    """Draw each held-out reading where it was taken, coloured by its residual."""
    figure, axes = plan_view(bounds, buildings, [transmitter])
    size = dot_size(len(predictions))
    dots = axes.scatter(
        predictions.x,
        predictions.y,
        size,
        predictions.rx_dbm - predictions.predicted_dbm,
        cmap="RdBu",
        vmin=-_RESIDUAL_LIMIT_DB,
        vmax=_RESIDUAL_LIMIT_DB,
        edgecolors="0.3",
        linewidths=size / 80,
        zorder=3,
    )
    figure.colorbar(dots, label="Measured minus predicted (dB)", extend="both", shrink=0.8)
    return figure
