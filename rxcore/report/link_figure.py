"""The picture of a link: its profile, and below it the same as seen along the direct ray."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from rxcore.geometry.grid import Floats
from rxcore.geometry.land_cover import NO_CLASS
from rxcore.propagation.profiles.clearance import CLEAR_SHARE, Clearance, Obstacle
from rxcore.report.link_text import LinkReport, length, reach

_GROUND, _BULGE, _INK, _ZONE, _BLOCKED, _PATH = (
    *("#d9c7a3", "#ab9877", "#1c2430", "#2f7fd1", "#d62828", "#e8710a"),
)
# From the back to the front.
_LAYERS = {
    "cover_m": ("Land cover's height", "#c3d3a4"),
    "trees_m": ("Trees", "#58a05c"),
    "building_m": ("Buildings", "#7d8590"),
}
# ESA WorldCover's names and colours.
_CLASSES = {
    10: ("Tree cover", "#006400"),
    20: ("Shrubland", "#ffbb22"),
    30: ("Grassland", "#ffff4c"),
    40: ("Cropland", "#f096ff"),
    50: ("Built-up", "#fa0000"),
    60: ("Bare", "#b4b4b4"),
    70: ("Snow and ice", "#f0f0f0"),
    80: ("Water", "#0064c8"),
    90: ("Wetland", "#0096a0"),
    95: ("Mangroves", "#00cf75"),
    100: ("Moss and lichen", "#fae6a0"),
}
# More labels than this would hide the profile. Each takes its own share of the width.
_MOST_LABELS, _LABEL_WIDTH = 4, 0.17
_LINE_IN = 0.2  # The height of a line of the heading
_TEXT: dict[str, Any] = {"fontsize": 9, "in_layout": False, "zorder": 9}


def link_figure(report: LinkReport, with_heading: bool = True) -> Figure:
    """Draw the link. The heading, for a picture that stands alone, has findings and cautions."""
    path = report.path
    texts = [*report.findings, report.premises, *(f"Note: {each}" for each in report.cautions)]
    lines = [line for text in texts for line in textwrap.wrap(text, 140, break_on_hyphens=False)]
    heading_in = _LINE_IN * (len(lines) + 1) if with_heading else 0
    figure = Figure(figsize=(11, 6.2 + heading_in), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    _draw_profile(above, path)
    _draw_along_ray(below, path)
    per_m, unit = (1e-3, "km") if path.length_m >= 2000 else (1, "m")
    below.xaxis.set_major_formatter(FuncFormatter(lambda metres, _: f"{metres * per_m:g}"))
    below.set(
        xlabel=f"Distance from the mast ({unit})", xlim=np.array([-0.065, 1.08]) * path.length_m
    )
    _label_obstacles(above, path, report.obstacles)
    figure.legend(
        *above.get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        frameon=False,
        fontsize=9,
    )
    if with_heading:
        figure.suptitle(
            _shortened(report.title, 110), x=0.01, ha="left", weight="bold", parse_math=False
        )
        above.set_title(
            "\n".join(lines), loc="left", fontsize=10, linespacing=1.4, parse_math=False
        )
    return figure


def _shortened(text: str, most: int) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) :]}"


def _draw_profile(axes: Axes, path: Clearance) -> None:
    cut = path.section
    x, ground_m = cut.distance_m, cut.ground_m + path.bulge_m
    low_m = min(cut.ground_m.min(), (path.ray_m - path.fresnel_m).min())
    high_m = max(path.top_m.max(), (path.ray_m + path.fresnel_m).max())
    span_m = high_m - low_m
    base_m = low_m - 0.08 * span_m
    axes.set(ylim=(base_m, high_m + 0.26 * span_m), ylabel="Elevation with the earth's bulge (m)")
    _draw_scene(axes, path, np.zeros(len(x)), base_m)
    if path.bulge_m.max() > 0.005 * span_m:  # Less is thinner than a line.
        label = f"Earth's bulge, {path.bulge_m.max():.{int(path.bulge_m.max() < 10)}f} m"
        floor_m = cut.ground_m.min() - 0.03 * span_m
        axes.fill_between(
            x, base_m, floor_m + path.bulge_m, color=_BULGE, lw=0, label=label, zorder=2.5
        )
    _draw_classes(axes, path)
    if path.least < 0:
        axes.plot(x, path.path_m, color=_PATH, lw=1.8, label="Path over the obstacles", zorder=6)
    for end, name, height_m in (0, "Mast", path.tx_height_m), (-1, "Terminal", path.rx_height_m):
        axes.plot([x[end]] * 2, [ground_m[end], path.ray_m[end]], color=_INK, lw=2, zorder=7)
        axes.plot(x[end], path.ray_m[end], "o", color=_INK, mec="white", ms=7, zorder=8)
        axes.annotate(
            f"{name}\n{height_m:g} m",
            (x[end], path.ray_m[end]),
            (6 if end else -6, 0),
            textcoords="offset points",
            ha="left" if end else "right",
            va="center",
            **_TEXT,
        )


def _draw_scene(axes: Axes, path: Clearance, datum_m: Floats, base_m: float) -> None:
    """Draw the ground, what stands on it, the ray and its zone, all less `datum_m`."""
    cut = path.section
    x, ground_m = cut.distance_m, cut.ground_m + path.bulge_m - datum_m
    ray_m, top_m, zone_m = path.ray_m - datum_m, path.top_m - datum_m, path.fresnel_m
    axes.fill_between(
        x, base_m, np.maximum(ground_m, base_m), color=_GROUND, lw=0, label="Ground", zorder=2
    )
    axes.plot(x, ground_m, color="#7a6643", lw=0.8, zorder=3)
    for name, (label, colour) in _LAYERS.items():
        if (heights_m := getattr(cut, name)).any():
            axes.fill_between(
                x, ground_m, ground_m + heights_m, color=colour, lw=0, label=label, zorder=2
            )
    style: dict[str, Any] = {"color": _ZONE, "zorder": 4}
    axes.fill_between(
        x, ray_m - zone_m, ray_m + zone_m, alpha=0.17, lw=0, label="First Fresnel zone", **style
    )
    clear_m = ray_m - CLEAR_SHARE * zone_m
    axes.plot(
        x, clear_m, lw=0.9, ls="--", label=f"{100 * CLEAR_SHARE:.0f} % of its radius", **style
    )
    axes.plot(x, ray_m, lw=1.4, label="Direct ray", **style)
    if (intrudes := top_m > clear_m).any():
        axes.fill_between(
            x,
            clear_m,
            top_m,
            where=intrudes.tolist(),
            interpolate=True,
            facecolor=(_BLOCKED, 0.3),
            edgecolor=_BLOCKED,
            lw=0.8,
            label="In the way",
            zorder=5,
        )
    axes.grid(color="0.92", zorder=0)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_classes(axes: Axes, path: Clearance) -> None:
    """Draw the land cover's classes as a strip along the foot of the profile."""
    x, classes = path.section.distance_m, path.section.cover_class
    codes = np.where(np.isin(classes, [NO_CLASS, *_CLASSES]), classes.astype(int), -1)
    for code in np.setdiff1d(codes, [NO_CLASS]).tolist():
        label, colour = _CLASSES.get(code, ("Other classes", "#555555"))
        axes.fill_between(
            x,
            0,
            0.022 * (codes == code),
            step="mid",
            color=colour,
            lw=0,
            label=label,
            transform=axes.get_xaxis_transform(),
            zorder=3,
        )


def _draw_along_ray(axes: Axes, path: Clearance) -> None:
    """Among hills the zone is a sliver of the profile, so here it fills the height."""
    limit_m = 2 * path.fresnel_m.max()
    _draw_scene(axes, path, path.ray_m, -limit_m)
    axes.set(ylim=(-limit_m, 0.75 * limit_m), ylabel="Above the ray (m)")


def _label_obstacles(axes: Axes, path: Clearance, obstacles: Sequence[Obstacle]) -> None:
    """Name the worst in a row above the profile. They are numbered as in the page's table."""
    chosen = sorted(enumerate(obstacles[:_MOST_LABELS], 1), key=lambda each: each[1].distance_m)
    places = np.interp([each.distance_m for _, each in chosen], axes.get_xlim(), [0, 1]).tolist()
    for index in range(len(places)):  # Push them apart, first to the right and then back.
        places[index] = max(places[index], places[index - 1] + _LABEL_WIDTH if index else 0.1)
    for index in reversed(range(len(places))):
        most = places[index + 1] - _LABEL_WIDTH if index + 1 < len(places) else 0.9
        places[index] = min(places[index], most)
    for (number, obstacle), place in zip(chosen, places, strict=True):
        top_m = np.interp(obstacle.distance_m, path.section.distance_m, path.top_m)
        axes.plot(obstacle.distance_m, top_m, "o", color=_BLOCKED, mec="white", ms=6, zorder=8)
        axes.annotate(
            f"{number}. {obstacle.kind.capitalize()} at {length(obstacle.distance_m)}\n"
            + reach(obstacle),
            (obstacle.distance_m, float(top_m)),
            (place, 0.985),
            textcoords="axes fraction",
            ha="center",
            va="top",
            color=_BLOCKED,
            arrowprops={"arrowstyle": "-", "color": _BLOCKED, "lw": 0.7, "relpos": (0.5, 0)},
            **_TEXT,
        )
