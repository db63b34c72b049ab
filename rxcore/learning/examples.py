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
from rxcore.geometry.grid import Floats, Grid
from rxcore.geometry.terrain import Terrain
from rxcore.learning.features import MAST_HEIGHTS_M, RX_HEIGHTS_M, WIDE_M, Site
from rxcore.learning.network import halo
from rxcore.learning.towns import generate_town, hills
from rxcore.learning.world_gain import trace_world
from rxcore.learning.worlds import cropped, misplaced, plant_trees, poorly_mapped, true_world
from rxcore.propagation.atmosphere import air_db_per_m
from rxcore.propagation.tracer.placement import placed
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.disk import Arrays
from rxcore.runtime.events import listening

# These trade the variety of the examples against the time to simulate them. Of a town's masts,
# some stand anywhere in it, one far outside it, some in country with no mapped buildings, one in
# a street, and one is surveyed from beyond the town's edge.
_TOWN_MASTS, _COUNTRY_MASTS = 3, 2
MASTS_PER_TOWN = _TOWN_MASTS + 1 + _COUNTRY_MASTS + 2
WINDOWS = 6  # Surveyed squares per mast, near and far.
_WINDOW_NODES = 32
_READINGS_PER_WINDOW = 128
_WORLD_CELL_M = 2.0
# Each band in MHz, with its weight.
_BANDS = {
    150: 2, 450: 4, 700: 3, 868: 5, 1800: 4, 2100: 3, 2440: 3, 2600: 3, 3600: 7, 5500: 4,
    10000: 2, 28000: 4, 60000: 2,
}  # fmt: skip
_STREET_M, _STREET_SEARCH_M = 500.0, 150.0  # The longest route, and how far its start is sought.
_BEYOND_M = 50.0, 5000.0
_LONGEST_PATH_M = 120e3
_MOST_AIR_LOSS_DB = 60.0  # Nothing is heard through more, so no path is longer.


def town_examples(seed: int, number: int, maps: Sequence[Environment] = ()) -> list[Arrays]:
    """Return one example per mast of a synthetic town, or of one of the user's maps."""
    rng = np.random.default_rng([seed, number])
    if maps:
        town = maps[number % len(maps)]
    else:
        size_m = rng.uniform(800, 1700)
        town = generate_town(rng, size_m=size_m)
        if town.terrain is None and rng.random() < 0.3:
            town = replace(town, terrain=hills(rng, size_m, rng.uniform(0.005, 0.04)))
        if rng.random() < 0.1:
            town = replace(town, vegetation=plant_trees(town.buildings, rng))
    mapped, world = poorly_mapped(town, rng), true_world(town, rng)
    with listening(lambda _: None):  # Silence the warning that a mast was moved.
        return [
            *(_in_town(town, mapped, world, rng) for _ in range(_TOWN_MASTS)),
            _from_afar(town, mapped, world, rng),
            *(_in_country(rng) for _ in range(_COUNTRY_MASTS)),
            _along_street(mapped, world, rng.spawn(1)[0]),
            _beyond_town(mapped, rng.spawn(1)[0]),
        ]


def random_mast(town: Environment, rng: Generator) -> Transmitter:
    """Return a mast on a roof, on a facade or lamp post, or on a tower of its own."""
    building = rng.integers(len(town.buildings))
    footprint, roof_m = town.buildings.footprints[building], town.buildings.height_m[building]
    on_wall = shapely.line_interpolate_point(footprint.boundary, rng.random(), normalized=True)
    spot, style = shapely.get_coordinates(on_wall)[0], rng.random()
    if style < 0.45:
        inner = shapely.get_coordinates(footprint.point_on_surface())[0]
        (x, y), height_m = spot + rng.random() ** 2 * (inner - spot), roof_m + rng.uniform(1.5, 10)
    elif style < 0.8:
        (x, y), height_m = rng.normal(spot, rng.choice([1, 10])), rng.uniform(1.5, 12)
    else:
        (x, y), height_m = rng.normal(spot, 25), rng.uniform(15, 60)
    return Transmitter("mast", float(x), float(y), float(height_m), _frequency_mhz(rng))


def _frequency_mhz(rng: Generator) -> float:
    weights = np.array(list(_BANDS.values()))
    return float(rng.choice(list(_BANDS), p=weights / weights.sum()) * rng.lognormal(0, 0.05))


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _receiver(rng: Generator, raised_chance: float) -> TraceSettings:
    """Return a receiver in the hand or on a car, or else on a pole, a roof or a drone."""
    low_m, high_m = RX_HEIGHTS_M
    heights_m = (3, high_m) if rng.random() < raised_chance else (low_m, 3)
    return TraceSettings(rx_height_m=_log_uniform(rng, *heights_m))


def _reach_m(frequency_mhz: float) -> float:
    return min(_LONGEST_PATH_M, _MOST_AIR_LOSS_DB / air_db_per_m(frequency_mhz))


def _in_town(town: Environment, mapped: Environment, world: Environment, rng: Generator) -> Arrays:
    mast, settings = random_mast(town, rng), _receiver(rng, 0.15)
    mapped = cropped(mapped, rng) if rng.random() < 0.12 else mapped
    site = Site(mapped, placed(mapped, mast), settings)
    truth = Site(world, placed(world, misplaced(mast, rng)), settings)
    spots = shapely.bounds(town.buildings.footprints)[:, :2]
    # A weight near 1 / range^2 samples each doubling of the range about equally often.
    range_m = np.hypot(*(spots - [mast.x, mast.y]).T)
    weight = (range_m < 3000) / (range_m + 150) ** 1.7
    chosen = rng.choice(len(spots), WINDOWS, p=weight / weight.sum())
    return _example(site, truth, rng.normal(spots[chosen], 30), rng)


def _along_street(mapped: Environment, world: Environment, rng: Generator) -> Arrays:
    """Survey a small cell's line of sight down a street with no trees, as few other windows do."""
    world = replace(world, vegetation=mapped.vegetation)
    (x, y), route = _street(world, rng)
    frequency_mhz = _log_uniform(rng, 20e3, 65e3) if rng.random() < 0.25 else _frequency_mhz(rng)
    mast = Transmitter("mast", float(x), float(y), _log_uniform(rng, 2, 25), frequency_mhz)
    settings = _receiver(rng, 0.1)
    site, truth = (Site(each, placed(each, mast), settings) for each in (mapped, world))
    places = (np.arange(WINDOWS) + rng.random()) / WINDOWS * len(route)
    return _example(site, truth, rng.normal(route[places.astype(int)], 20), rng, clear_weight=8)


def _street(town: Environment, rng: Generator) -> tuple[Floats, Floats]:
    """Return a spot in the open, and the points of a straight route from it that meets no wall.

    Of some random spots and all bearings, it is the route that passes the most buildings.
    """
    corners = shapely.bounds(town.buildings.footprints)[:, :2]
    centre = corners[rng.integers(len(corners))]
    half_m = _STREET_M + _STREET_SEARCH_M + 10
    grid = Grid.aligned((*(centre - half_m), *(centre + half_m)), _WORLD_CELL_M)
    heights_m = town.buildings.heights_m(grid)
    walled = ndimage.maximum_filter(heights_m > 0, 3)
    beside_m = ndimage.uniform_filter(heights_m, 25)
    spots = centre + rng.uniform(-_STREET_SEARCH_M, _STREET_SEARCH_M, (30, 2))
    bearing = np.radians(np.arange(360.0))[:, None]
    steps_m = np.arange(0, _STREET_M, 2 * _WORLD_CELL_M)[:, None]
    routes = spots[:, None, None] + steps_m * np.stack([np.sin(bearing), np.cos(bearing)], -1)
    cells = grid.cell_of(routes[..., 0], routes[..., 1])
    clear = ~np.logical_or.accumulate(walled[cells], axis=-1)
    best = np.unravel_index((clear * beside_m[cells]).sum(-1).argmax(), clear.shape[:2])
    return spots[best[0]], routes[best][: max(clear[best].sum(), 1)]


def _beyond_town(town: Environment, rng: Generator) -> Arrays:
    """Survey the unmapped ground around a town, where its shadows fall on ordinary clutter."""
    site = Site(town, placed(town, random_mast(town, rng)), _receiver(rng, 0.1))
    corners = shapely.bounds(town.buildings.footprints)[:, :2]
    bearing = rng.uniform(0, 2 * np.pi, WINDOWS)
    outwards = np.column_stack([np.sin(bearing), np.cos(bearing)])
    farthest_m = min(_BEYOND_M[1], _reach_m(site.mast.frequency_mhz))
    beyond_m = [[_log_uniform(rng, _BEYOND_M[0], farthest_m)] for _ in range(WINDOWS)]
    outermost = corners[(corners @ outwards.T).argmax(axis=0)]
    return _example(site, site, outermost + outwards * beyond_m, rng)


def _from_afar(
    town: Environment, mapped: Environment, world: Environment, rng: Generator
) -> Arrays:
    """Survey part of a town from a tower or a hill that is kilometres away."""
    frequency_mhz, settings = _frequency_mhz(rng), _receiver(rng, 0.15)
    range_m = _log_uniform(rng, 1500, min(20e3, _reach_m(frequency_mhz)))
    corners = shapely.bounds(town.buildings.footprints)[:, :2]
    centre, bearing = corners[rng.integers(len(corners))], rng.uniform(0, 2 * np.pi)
    x, y = centre + range_m * np.array([np.sin(bearing), np.cos(bearing)])
    mast = Transmitter("mast", float(x), float(y), _log_uniform(rng, 10, 150), frequency_mhz)
    terrain = _hill_under(mast, range_m, rng) if rng.random() < 0.6 else None
    mapped = cropped(mapped, rng) if rng.random() < 0.2 else mapped
    site, truth = (
        Site(replace(each, terrain=terrain), placed(each, mast), settings)
        for each in (mapped, world)
    )
    near = corners[np.hypot(*(corners - centre).T) < 1000]
    return _example(site, truth, rng.normal(rng.choice(near, WINDOWS), 60), rng)


def _hill_under(mast: Transmitter, range_m: float, rng: Generator) -> Terrain:
    """Return gentle ground out to beyond a range from the mast, which stands on a cone."""
    size_m = range_m + 2000
    around = hills(rng, size_m, _log_uniform(rng, 0.002, 0.03))
    grid, (x, y) = around.grid, around.grid.centres()
    top_m = range_m * _log_uniform(rng, 0.005, 0.12)
    cone_m = top_m * np.maximum(1 - np.hypot(x, y) / (range_m * rng.uniform(0.2, 1)), 0)
    moved = Grid(grid.west + mast.x, grid.north + mast.y, grid.resolution_m, *grid.shape)
    return Terrain(moved, around.elevation_m + cone_m)


def _in_country(rng: Generator) -> Arrays:
    """Survey flat or hilly ground with no buildings, from beside the mast to beyond the horizon."""
    frequency_mhz = _frequency_mhz(rng)
    height_m = _log_uniform(rng, *(MAST_HEIGHTS_M if rng.random() < 0.6 else (10, 60)))
    mast, reach_m = Transmitter("mast", 0.0, 0.0, height_m, frequency_mhz), _reach_m(frequency_mhz)
    country, nearest_m = Environment(), 30.0
    if rng.random() < 0.5:
        reach_m = _log_uniform(rng, 1500, min(50e3, reach_m))
        terrain = hills(rng, reach_m, _log_uniform(rng, 0.005, 0.25) * (1500 / reach_m) ** 0.3)
        country, nearest_m = Environment(terrain=terrain), reach_m / 40
    range_m = nearest_m * (reach_m / nearest_m) ** ((np.arange(WINDOWS) + rng.random()) / WINDOWS)
    bearing = rng.uniform(0, 2 * np.pi, WINDOWS)
    site = Site(country, mast, _receiver(rng, 0.35))
    return _example(site, site, (range_m * [np.sin(bearing), np.cos(bearing)]).T, rng)


def _example(
    site: Site, truth: Site, centres: Floats, rng: Generator, clear_weight: float = 1
) -> Arrays:
    """Survey squares. `clear_weight` multiplies the density of readings on clear paths."""
    gps_m, windows = rng.uniform(1, 8), []
    for x, y in centres:
        centre, half = Grid.aligned((x, y, x, y), WIDE_M), _WINDOW_NODES // 2
        nodes = centre.window(-half, -half, _WINDOW_NODES, _WINDOW_NODES)
        windows.append(_window(site, truth, nodes, gps_m, clear_weight, rng))
    return {
        name: np.array([window[name] for window in windows], "f2" if name == "wide" else "f4")
        for name in windows[0]
    }


def _window(
    site: Site, truth: Site, nodes: Grid, gps_m: float, clear_weight: float, rng: Generator
) -> Arrays:
    """Survey one square. A reading is taken at the open ground nearest to its true position."""
    cells = Grid.from_bounds(nodes.padded(4).bounds, _WORLD_CELL_M)
    paths = trace_world(truth, cells)
    indoors = truth.environment.indoors(cells, truth.settings.rx_height_m)
    nearest = ndimage.distance_transform_edt(indoors, return_distances=False, return_indices=True)
    fine = Grid.from_bounds(nodes.bounds, 1.0)
    x, y = (axis[2:-2, 2:-2].ravel() for axis in fine.centres())
    weight = np.where(indoors[cells.cell_of(x, y)], 0.15, 1)
    weight *= np.where(paths.traced_db[cells.cell_of(x, y)] > -6, clear_weight, 1)
    chosen = rng.choice(len(x), _READINGS_PER_WINDOW, p=weight / weight.sum())
    x, y = x[chosen], y[chosen]
    rows, columns = cells.cell_of(
        *np.clip(rng.normal(0, gps_m, (2, len(x))), -15, 15) + np.stack([x, y])
    )
    found = tuple(nearest[:, rows, columns])
    rows, columns = fine.cell_of(x, y)
    wide, padded = site.wide_over(nodes.padded(halo())), nodes.padded(halo())
    baseline_db = site.free_space_db(x, y) + wide[-1][padded.cell_of(x, y)]
    return {
        "wide": wide[:-1],
        "local": site.patches_over(fine)[..., rows, columns].reshape(9, -1).T,
        "node": np.stack([nodes.north - y, x - nodes.west], -1) / WIDE_M - 0.5,
        "position_m": np.stack(site.offset_m(x, y), -1),
        "baseline_db": baseline_db,
        "paths": np.stack([values[found] for values in paths], -1),
    }
