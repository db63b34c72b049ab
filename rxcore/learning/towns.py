"""Procedural towns to pre-train on. Their dimensions are plausible choices, fitted to no city."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from numpy.random import Generator
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Floats, Grid
from rxcore.geometry.prisms import Buildings
from rxcore.geometry.terrain import Terrain
from rxcore.runtime.errors import InputError

# A block's builder takes its width and depth, and the town's usual height. It returns rectangles
# as rows of west, south, east, north and height, from the block's south-west corner.
Plot = tuple[float, float, float, float, float]


def _cuts(rng: Generator, length_m: float, piece_m: float) -> list[tuple[float, float]]:
    """Split a length into uneven pieces."""
    shares = rng.uniform(0.6, 1.4, max(1, round(length_m / piece_m)))
    ends = np.cumsum(shares) / shares.sum() * length_m
    return list(zip(np.r_[0, ends[:-1]], ends, strict=True))


def _perimeter(rng: Generator, width: float, depth: float, usual_m: float) -> list[Plot]:
    """Terraced houses round a courtyard, with the odd gap."""
    thick = min(rng.uniform(10, 20), width / 2, depth / 2)
    plots = [(a, y, b, y + thick) for y in (0, depth - thick) for a, b in _cuts(rng, width, 30)]
    if depth > 2 * thick + 4:
        sides = _cuts(rng, depth - 2 * thick, 30)
        plots += [
            (x, thick + a, x + thick, thick + b) for x in (0, width - thick) for a, b in sides
        ]
    return [(*plot, usual_m * rng.lognormal(0, 0.2)) for plot in plots if rng.random() > 0.08]


def _towers(rng: Generator, width: float, depth: float, usual_m: float) -> list[Plot]:
    """Lots built nearly to their edges, to very different heights."""
    plots = []
    for west, east in _cuts(rng, width, 35):
        for south, north in _cuts(rng, depth, 35):
            gap = rng.choice([0, 0, 1.5, 4])
            height = min(usual_m * rng.lognormal(0, 0.7), 220)
            plots.append((west + gap, south + gap, east - gap, north - gap, height))
    return [plot for plot in plots if rng.random() > 0.12]


def _houses(rng: Generator, width: float, depth: float, usual_m: float) -> list[Plot]:
    """Detached houses in gardens."""
    plots = []
    for west, east in _cuts(rng, width, 24):
        for south, north in _cuts(rng, depth, 34):
            across, deep = (
                (east - west) * rng.uniform(0.45, 0.8),
                (north - south) * rng.uniform(0.3, 0.5),
            )
            x, y = rng.uniform(west, east - across), rng.uniform(south, north - deep)
            plots.append((x, y, x + across, y + deep, min(usual_m, 7) * rng.lognormal(0, 0.25)))
    return [plot for plot in plots if rng.random() > 0.15]


def _halls(rng: Generator, width: float, depth: float, usual_m: float) -> list[Plot]:
    """Large buildings with wings, among lawns and car parks."""
    plots = []
    for west, east in _cuts(rng, width, 80):
        for south, north in _cuts(rng, depth, 80):
            height = usual_m * rng.lognormal(0, 0.4)
            x, y = rng.normal([(west + east) / 2, (south + north) / 2], 6)
            for _ in range(rng.integers(0, 4)):
                reach = rng.uniform(0.08, 0.5, 4) * np.tile([east - west, north - south], 2)
                plots.append((x - reach[0], y - reach[1], x + reach[2], y + reach[3], height))
    return plots


# The builders of a kind's blocks, and the ranges of its block size and its usual height in metres.
KINDS: dict[str, tuple[list[Any], tuple[float, float], tuple[float, float]]] = {
    "blocks": ([_perimeter] * 5 + [_towers, _halls], (70, 130), (11, 26)),
    "downtown": ([_towers] * 5 + [_perimeter, _halls], (70, 120), (15, 45)),
    "suburb": ([_houses] * 6 + [_halls], (90, 150), (6, 11)),
    "campus": ([_halls] * 7 + [_houses], (110, 200), (9, 22)),
    "hills": ([_halls] * 3 + [_houses, _perimeter], (100, 180), (8, 20)),
}


def generate_town(rng: Generator, kind: str | None = None, size_m: float = 512.0) -> Environment:
    """Return a square town centred on (0, 0). Only `hills` has terrain."""
    kind = kind or str(rng.choice(list(KINDS)))
    if kind not in KINDS:
        raise InputError(f"There is no town of kind {kind!r}. Choose from: {', '.join(KINDS)}.")
    builders, block_range, height_range = KINDS[kind]
    block_m, usual_m = rng.uniform(*block_range), rng.uniform(*height_range)
    street_m, open_share = rng.uniform(10, 26), rng.uniform(0.03, 0.3)
    span_m, plots = 1.5 * size_m, []
    rows = _cuts(rng, span_m, block_m)
    for west, east in _cuts(rng, span_m, block_m):
        rows = _cuts(rng, span_m, block_m) if rng.random() < 0.25 else rows  # Streets end here.
        for south, north in rows:
            margin = street_m / 2 * rng.uniform(0.8, 1.2)
            builder = builders[rng.integers(len(builders))]
            if rng.random() > open_share:
                found = builder(rng, east - west - 2 * margin, north - south - 2 * margin, usual_m)
                corner = [west + margin, south + margin] * 2 + [0]
                plots += [np.add(plot, corner) for plot in found]
    table = np.reshape(plots, (-1, 5))
    footprints = _bent(rng, shapely.box(*(table[:, :4].T - span_m / 2)))
    keep = (abs(shapely.bounds(footprints)).max(axis=1) < size_m / 2) & shapely.is_valid(footprints)
    buildings = Buildings(footprints[keep], np.maximum(table[keep, 4], 3.0))
    return Environment(
        buildings, hills(rng, size_m, rng.uniform(0.03, 0.1)) if kind == "hills" else None
    )


def _bent(rng: Generator, footprints: Any) -> Any:
    """Turn the street grid, and curve it so that sight lines along streets end."""
    wavelength_m, phase = rng.uniform(500, 1500), rng.uniform(0, 2 * np.pi, 3)
    sway_m = wavelength_m * rng.uniform(0, 0.045)

    def move(points: Floats) -> Floats:
        x, y = (points + sway_m * np.sin(2 * np.pi * points[:, ::-1] / wavelength_m + phase[:2])).T
        turned = (x + 1j * y) * np.exp(1j * phase[2])
        return np.column_stack([turned.real, turned.imag])

    return shapely.transform(footprints, move)


def smooth_noise(rng: Generator, shape: tuple[int, int], cells: float) -> Floats:
    """Return white noise under a Gaussian filter of `cells` sigma, scaled to unit variance."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), cells, mode="wrap")
    return (field - field.mean()) / field.std()


def hills(rng: Generator, size_m: float, slope: float) -> Terrain:
    """Return rolling ground centred on (0, 0), of about the given mean slope.

    Beyond a town's size, the hills grow with the ground that they cover.
    """
    grid = Grid.from_bounds((-size_m, -size_m, size_m, size_m), max(20.0, size_m / 100))
    relief = sum(
        cells * smooth_noise(rng, grid.shape, cells) for cells in (2.5, 6, rng.uniform(8, 25))
    )
    steepness = np.hypot(*np.gradient(relief, grid.resolution_m)).mean()
    return Terrain(grid, (relief * slope / steepness).astype(np.float32))
