"""Pre-training examples, by domain randomisation.

The input is the simulation of an imperfect map. The target is readings simulated in a world: the
same town with other heights, materials and clutter. The random ranges are assumptions, meant to
span real surveys. Changing one calls for new weights.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from numpy.random import Generator
from scipy import ndimage

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.learning.features import SCALE_DB, WIDE_M, Site
from rxcore.learning.network import halo
from rxcore.learning.towns import generate_town, hills
from rxcore.learning.worlds import misplaced, plant_trees, poorly_mapped, true_world, world_gain
from rxcore.propagation.tracer.placement import placed
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.disk import Arrays
from rxcore.runtime.events import listening

# These trade the variety of the examples against the time to simulate them.
MASTS_PER_TOWN = 4
WINDOWS = 4  # Surveyed squares per mast, near and far.
_WINDOW_NODES = 48
_READINGS_PER_WINDOW = 192
_WORLD_CELL_M = 2.0
_BANDS_MHZ = [150, 450, 700, 868, 900, 1800, 2100, 2440, 2600, 3500, 3700, 5500, 10000, 28000]
_BAND_SHARES = np.array([1, 4, 3, 3, 2, 4, 3, 3, 3, 5, 3, 4, 1, 2]) / 41


def town_examples(seed: int, number: int, maps: Sequence[Environment] = ()) -> list[Arrays]:
    """Return one example per mast of a synthetic town, or of one of the user's maps."""
    rng = np.random.default_rng([seed, number])
    if maps:
        town = maps[number % len(maps)]
    else:
        size_m = rng.uniform(1000, 2000)
        town = generate_town(rng, size_m=size_m)
        if town.terrain is None and rng.random() < 0.4:
            town = replace(town, terrain=hills(rng, size_m, rng.uniform(0.005, 0.04)))
        if rng.random() < 0.1:
            town = replace(town, vegetation=plant_trees(town.buildings, rng))
    mapped, world = poorly_mapped(town, rng), true_world(town, rng)
    with listening(lambda _: None):  # Silence the warning that a mast was moved.
        return [_example(town, mapped, world, rng) for _ in range(MASTS_PER_TOWN)]


def random_mast(town: Environment, rng: Generator) -> Transmitter:
    """Return a mast on a roof, on a facade or lamp post, or on a tower of its own."""
    building = rng.integers(len(town.buildings))
    footprint, roof_m = town.buildings.footprints[building], town.buildings.height_m[building]
    on_wall = shapely.line_interpolate_point(footprint.boundary, rng.random(), normalized=True)
    spot, style = shapely.get_coordinates(on_wall)[0], rng.random()
    if style < 0.5:
        inner = shapely.get_coordinates(footprint.point_on_surface())[0]
        (x, y), height_m = spot + rng.random() ** 2 * (inner - spot), roof_m + rng.uniform(1.5, 10)
    elif style < 0.8:
        (x, y), height_m = rng.normal(spot, rng.choice([1, 10])), rng.uniform(2, 12)
    else:
        (x, y), height_m = rng.normal(spot, 25), rng.uniform(15, 60)
    frequency_mhz = rng.choice(_BANDS_MHZ, p=_BAND_SHARES) * rng.lognormal(0, 0.05)
    return Transmitter("mast", float(x), float(y), float(height_m), float(frequency_mhz))


def _example(town: Environment, mapped: Environment, world: Environment, rng: Generator) -> Arrays:
    mast = random_mast(town, rng)
    settings = TraceSettings(rx_height_m=rng.uniform(1, 2.2))
    site = Site(mapped, placed(mapped, mast), settings)
    truth = Site(world, placed(world, misplaced(mast, rng)), settings)
    spots = shapely.bounds(town.buildings.footprints)[:, :2]
    # A weight near 1 / range^2 samples each doubling of the range about equally often.
    range_m = np.hypot(*(spots - [mast.x, mast.y]).T)
    weight = (range_m < 3000) / (range_m + 150) ** 1.7
    world_seed, gps_m, fading_db = rng.integers(2**32), rng.uniform(1, 8), rng.uniform(1, 3.5)
    windows = []
    for x, y in spots[rng.choice(len(spots), WINDOWS, p=weight / weight.sum())]:
        centre = Grid.aligned((x, y, x, y), WIDE_M)
        nodes = centre.window(
            -_WINDOW_NODES // 2, -_WINDOW_NODES // 2, _WINDOW_NODES, _WINDOW_NODES
        )
        windows.append(_window(site, truth, nodes, np.random.default_rng(world_seed), gps_m, rng))
    example = {name: np.stack([window[name] for window in windows]) for name in windows[0]}
    example["excess"] += rng.normal(0, fading_db / SCALE_DB, example["excess"].shape)
    return {
        name: values.astype(np.float16 if name == "wide" else np.float32)
        for name, values in example.items()
    }


def _window(
    site: Site, truth: Site, nodes: Grid, world_rng: Generator, gps_m: float, rng: Generator
) -> Arrays:
    """Survey one square. A reading is taken at the open ground nearest to its true position."""
    cells = Grid.from_bounds(nodes.padded(4).bounds, _WORLD_CELL_M)
    gain_db, departure = world_gain(
        truth.environment, truth.transmitter, truth.settings, cells, world_rng
    )
    indoors = truth.environment.buildings.heights_m(cells) > 0
    nearest = ndimage.distance_transform_edt(indoors, return_distances=False, return_indices=True)
    fine = Grid.from_bounds(nodes.bounds, 1.0)
    x, y = (axis[2:-2, 2:-2].ravel() for axis in fine.centres())
    weight = np.where(indoors[cells.cell_of(x, y)], 0.15, 1)
    chosen = rng.choice(len(x), _READINGS_PER_WINDOW, p=weight / weight.sum())
    x, y = x[chosen], y[chosen]
    rows, columns = cells.cell_of(
        *np.clip(rng.normal(0, gps_m, (2, len(x))), -15, 15) + np.stack([x, y])
    )
    found = tuple(nearest[:, rows, columns])
    east, north = x - site.mast.x, y - site.mast.y
    leaving = (departure[found][:, 1] + 1j * departure[found][:, 0]) * np.exp(
        -1j * np.arctan2(east, north)
    )
    rows, columns = fine.cell_of(x, y)
    wide, padded = site.wide_over(nodes.padded(halo())), nodes.padded(halo())
    baseline_db = site.free_space_db(x, y) + wide[-1][padded.cell_of(x, y)]
    return {
        "wide": wide[:-1],
        "local": site.patches_over(fine)[..., rows, columns].reshape(9, -1).T,
        "node": np.stack([nodes.north - y, x - nodes.west], -1) / WIDE_M - 0.5,
        "position_m": np.stack([east, north], -1),
        "excess": (gain_db[found] - baseline_db) / SCALE_DB,
        "departure": np.stack(
            [leaving.real, leaving.imag, np.arcsinh(20 * departure[found][:, 2]) / 2], -1
        ),
    }
