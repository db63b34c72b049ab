import numpy as np
import pytest
import shapely

from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.geometry.prisms import Buildings
from rxcore.mapping.indoors import WithIndoors
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.radio.transmitter import Transmitter

# Its paths arrive level, for which ITU-R P.2109 gives 14.3 dB at 1 GHz, with a spread of 7.75.
FAR_MAST, ENTRY_DB = Transmitter("a", -1e6, 0, 1.5, 1000), 14.31


class Streets(Predictor):
    """A formula in the open, and nonsense within buildings."""

    def __init__(self, environment, level, inside=0.0):
        self.environment, self.level, self.inside = environment, level, inside

    def at(self, x, y):
        is_built = self.environment.buildings.tallest_at(x, y) >= 0
        return Estimate(np.where(is_built, self.inside, self.level(x, y)), np.full(x.shape, 5.0))


def indoors(footprints, level, **keywords):
    town = Environment(Buildings(np.array(footprints), np.full(len(footprints), 10.0)))
    return WithIndoors(Streets(town, level, **keywords), town, FAR_MAST, 1.5, "traditional")


def uniform(x, y):
    return -60.0


def lit_from_the_west(x, y):
    return np.where(x < 0, -50.0, -100.0)


def test_the_level_is_the_street_less_entry_and_half_a_decibel_a_metre_past_the_usual_depth():
    row = Grid(-2.0, 0.5, 1.0, 1, 64)
    rx_dbm, std_db = indoors([shapely.box(0, -99.5, 60, 99.5)], uniform).over(row)
    depth_m = 30 - abs(row.axes()[0] - 30)
    expected = np.where(depth_m > 0, -60 - ENTRY_DB - 0.5 * np.maximum(depth_m - 7.32, 0), -60)
    np.testing.assert_allclose(rx_dbm[0], expected, atol=0.02)
    np.testing.assert_allclose(std_db[0], np.where(depth_m > 0, np.hypot(5, 7.75), 5), atol=0.02)


def test_a_bright_street_feeds_touching_buildings_but_not_those_across_a_dark_one():
    houses = [shapely.box(west, -200, west + 20, 200) for west in (0, 20, 44)]
    rx_dbm = indoors(houses, lit_from_the_west).over(Grid(0.0, 0.5, 1.0, 1, 64)).rx_dbm[0]
    assert rx_dbm[25] == pytest.approx(-50 - ENTRY_DB - 0.5 * (25.5 - 7.32), abs=0.02)
    assert abs(np.diff(rx_dbm[:40])).max() <= 1.001
    assert rx_dbm[44:].max() == pytest.approx(-100 - ENTRY_DB, abs=0.02)


def test_a_courtyard_feeds_the_rooms_around_it():
    block = shapely.box(-60, -60, 60, 60) - shapely.box(-10, -10, 10, 10)
    rx_dbm = indoors([block], uniform).over(Grid(12.0, 1.0, 1.0, 1, 1)).rx_dbm
    assert rx_dbm == pytest.approx(-60 - ENTRY_DB, abs=0.02)


@pytest.mark.parametrize("resolution_m", [3, 10, 40])
def test_a_cell_does_not_depend_on_its_window_even_deep_in_a_hall(resolution_m):
    hall = shapely.Point(0, 0).buffer(230) - shapely.box(60, -300, 70, 100)
    predictor = indoors([hall], lambda x, y: -80 + 25 * np.sin(x / 50) * np.cos(y / 70))
    grid = Grid.from_bounds((-100, -100, 140, 140), resolution_m)
    whole = predictor.over(grid).rx_dbm
    assert np.isfinite(whole).all()
    for tile in grid.tiles(80 // resolution_m)[::2]:
        np.testing.assert_allclose(predictor.over(tile).rx_dbm, whole[grid.slices(tile)], atol=1e-3)


@pytest.mark.parametrize(("resolution_m", "inside"), [(60, 0.0), (40, -60.0)])
def test_a_coarse_map_that_misses_streets_keeps_the_true_depth(resolution_m, inside):
    """Cells of 40 m all lie in houses, and then their own levels stand in."""
    x, y = np.mgrid[-1000:1000:40, -1000:1000:40].reshape(2, -1)
    town = indoors(shapely.box(x - 8, y - 8, x + 20, y + 20), uniform, inside=inside)
    grid = Grid(-resolution_m / 2 + 6, resolution_m / 2 + 6, resolution_m, 1, 1)
    assert town.over(grid).rx_dbm == pytest.approx(-60 - ENTRY_DB - 0.5 * (14 - 7.32), abs=0.1)
