"""Small scenes, and running the tracer on them."""

import numpy as np
import shapely
from shapely import affinity

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings, Vegetation
from rxcore.geometry.terrain import Terrain
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.simulation import channels_over, gain_over
from rxcore.radio.transmitter import Transmitter

MHZ, RX_M = 2400.0, 1.5
DEFAULT = TraceSettings()


def only(reflections=0, diffractions=0, mixed=False, scattering=False, **others):
    """Return settings with every mechanism off but those named."""
    return TraceSettings(
        reflections=reflections, diffractions=diffractions, mixed=mixed, scattering=scattering,
        **others,
    )  # fmt: skip


def mast(height_m=10.0, x=0.0, y=0.0, mhz=MHZ, **others):
    return Transmitter("mast", x, y, height_m, mhz, **others)


def _prisms(rows):
    shapes = [row[0] if len(row) == 2 else shapely.box(*row[:4]) for row in rows]
    return np.array(shapes, dtype=object), np.array([row[-1] for row in rows], dtype=float)


def town(*rows, material=None, **layers):
    """Each row is a polygon, or its west, south, east and north, and then a height."""
    return Environment(Buildings(*_prisms(rows), material and np.array(material)), **layers)


def wood(*rows, db_per_m=None):
    return Vegetation(*_prisms(rows), db_per_m and np.full(len(rows), db_per_m))


def ground(elevation, half_m=600.0, cell_m=4.0):
    """Return terrain from a function of x and y."""
    grid = Grid.from_bounds((-half_m, -half_m, half_m, half_m), cell_m)
    return Terrain(grid, elevation(*grid.centres()).astype(np.float32))


def cells(west, south, east, north, resolution_m=1.0):
    return Grid.from_bounds((west, south, east, north), resolution_m)


def receivers(grid, z=RX_M):
    """Return the points of a grid, shape (rows, columns, 3)."""
    return np.stack(np.broadcast_arrays(*grid.centres(), z), axis=-1)


def traced(environment, transmitter, grid, settings=DEFAULT):
    return gain_over(environment, transmitter, settings, grid)


def channels(environment, transmitter, grid, settings=DEFAULT):
    """Return linear gain, shape (channels, rows, columns)."""
    return np.moveaxis(channels_over(environment, transmitter, settings, grid), -1, 0).astype(float)


def outdoors(environment, grid, clearance_m=1.0):
    """Return which cells are so far from every footprint."""
    solid = shapely.union_all(environment.buildings.footprints).buffer(clearance_m)
    return ~shapely.intersects_xy(solid, *grid.centres())


def detached(seed, count=6):
    """Return turned boxes of random heights, apart from each other and from the origin."""
    rng, rows = np.random.default_rng(seed), []
    while len(rows) < count:
        box = affinity.rotate(shapely.box(0, 0, *rng.uniform(8, 30, 2)), rng.uniform(0, 90))
        box = affinity.translate(box, *rng.uniform(-70, 50, 2))
        if all(box.distance(other) > 5 for other in [shapely.Point(0, 0)] + [r[0] for r in rows]):
            rows.append((box, rng.uniform(4, 25)))
    return town(*rows)


def ragged(seed):
    """Return a scene of what real maps hold: overlaps, slivers, holes, multipolygons and hills."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(rng.integers(1, 7)):
        width, depth = rng.uniform(6, 50, 2)
        box, gap = shapely.box(0, 0, width, depth), rng.choice([0, 1e-9, 0.01, 0.025, 0.3, -1])
        shapes = [
            box.difference(box.buffer(-rng.uniform(0.1, 8))),
            shapely.box(width + gap, depth / 3, width + 10, depth + 5),
            shapely.box(0, -3, width, rng.choice([1e-5, 0.01, 0.2]) - 3),
            shapely.MultiPolygon([shapely.box(-9, 0, -5, 4), shapely.box(-5, 4, 0, 9)]),
            shapely.Point(width, 0).buffer(rng.uniform(0.3, 12)),
            shapely.Polygon([(0, depth), (width, depth), (0, depth + 0.05)]),
            box,
        ]
        turn, shift = rng.choice([0, rng.uniform(0, 360)]), rng.integers(-70, 40, 2)
        for shape in shapes:
            if rng.random() < 0.7:
                shape = affinity.translate(affinity.rotate(shape, turn, (0, 0)), *shift)
                rows.append((shape, rng.choice([0.5, 1.5, 10, 10, rng.uniform(2, 120)])))
    slope, phase = rng.uniform(0, 0.5), rng.uniform(0, 6)
    hills = ground(lambda x, y: 900 + 20 * slope * np.sin(x / 20 + phase) * np.cos(y / 31), 90, 6)
    trees = wood(*[(shapely.Point(rng.uniform(-70, 70, 2)).buffer(15), 12)] * (seed % 3 == 0))
    return town(*rows, terrain=hills if seed % 2 else None, vegetation=trees)
