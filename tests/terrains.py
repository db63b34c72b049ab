"""Ground by formula: as nested tiles, and as files that count as large."""

import numpy as np

from rxcore.geometry.grid import Grid
from rxcore.geometry.refinement import Focus, missing_tiles, with_tiles
from rxcore.geometry.terrain import Terrain, Tiles
from rxcore.io.rasters import filled


def rough_m(x, y):
    """Hills, and ripples 40 m apart that only fine ground shows."""
    return 300 + 50 * np.sin(x / 900) * np.cos(y / 700) + 2 * np.sin(x / 6.4) * np.cos(y / 7)


def coarse(formula):
    """Return 25 km square at 32 m, as from a model of 1 m."""
    grid = Grid(-12_500, 12_500, 32.0, 781, 781)
    return Terrain(grid, formula(*grid.centres()), Tiles(5))


def refined(terrain, formula, x, y, most_tiles=1000, **wants):
    focus = Focus("", np.atleast_1d(x), np.atleast_1d(y), most_tiles, **wants)

    def read(key):
        x, y = terrain.tile_grid(*key).axes()
        return formula(x, y[:, None])

    missing = missing_tiles(terrain, focus)
    return with_tiles(terrain, missing, read, filled) if missing else terrain


def nested(formula, x, y, **wants):
    return refined(coarse(formula), formula, x, y, **wants)
