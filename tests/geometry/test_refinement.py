import numpy as np
import pytest

from rxcore.geometry.grid import Grid
from rxcore.geometry.terrain import TILE_CELLS, Terrain, Tiles
from rxcore.runtime.fingerprints import fingerprint
from tests.terrains import coarse, nested, refined, rough_m

RNG = np.random.default_rng(0)


def holed_m(x, y):
    return np.where(np.sin(x / 50) * np.sin(y / 70) > 0.9, np.nan, rough_m(x, y))


def test_the_ground_is_fine_near_a_place_and_coarser_with_distance():
    terrain = nested(rough_m, 300, -200)
    x, y = RNG.uniform(-120, 120, (2, 999)) + np.array([[300], [-200]])
    assert abs(terrain.at(x, y) - rough_m(x, y)).max() < 0.02
    assert abs(coarse(rough_m).at(x, y) - rough_m(x, y)).max() > 2
    away_m = np.linspace(4, 12_000, 999)
    spacing_m = terrain.resolution_at(300 - away_m, np.full(999, -200))
    assert np.all(spacing_m <= np.sqrt(0.25 * away_m)) and np.all(np.diff(spacing_m) >= 0)
    assert set(spacing_m) == {1, 2, 4, 8, 16, 32}


@pytest.mark.parametrize("formula", [rough_m, holed_m])
def test_there_is_no_step_at_any_edge_of_a_tile(formula):
    terrain = refined(coarse(rough_m), formula, [300, 2500, 12_400], [-200, 1500, -12_400], 2000)
    edges = []
    for key in terrain.tiles.keys.tolist():
        x, y = terrain.tile_grid(*key).centres()
        edges += [(x[::7, ::TILE_CELLS], y[::7, ::TILE_CELLS] - 0.3)]
        edges += [(x[::TILE_CELLS, ::7].T + 0.3, y[::TILE_CELLS, ::7].T)]
    x, y = np.concatenate(edges, axis=1)
    assert terrain.tiles.finest_level == 5
    assert abs(terrain.at(x + 1e-5, y + 1e-5) - terrain.at(x - 1e-5, y - 1e-5)).max() < 1e-3


def test_the_ground_depends_on_the_places_and_not_on_their_order():
    first = refined(nested(rough_m, 300, -200), rough_m, 5000, 900, 2000)
    second = refined(nested(rough_m, 5000, 900), rough_m, 300, -200, 2000)
    assert fingerprint(first) == fingerprint(second)


def test_a_small_move_changes_nothing():
    terrain = nested(rough_m, 300, -200)
    assert fingerprint(nested(rough_m, 380, -150)) == fingerprint(terrain)
    assert refined(terrain, rough_m, [1500, 1e6], [-200, np.inf]) is terrain


def test_a_grid_of_4_m_is_refined_too():
    terrain = Terrain(Grid(0, 400, 4.0, 100, 100), np.zeros((100, 100)), Tiles(2))
    assert refined(terrain, rough_m, 200, 200).resolution_at(200, 200) == 1
    assert refined(terrain, rough_m, 200, 200, spacing_m=4) is terrain


def test_the_finest_levels_give_way_to_the_budget():
    terrain = nested(rough_m, 300, -200, most_tiles=200)
    assert len(terrain.tiles.keys) <= 200 and terrain.resolution_at(300, -200) == 2
    assert nested(rough_m, 300, -200, spacing_m=10).resolution_at(300, -200) == 8
    assert nested(rough_m, 300, -200, margin_m=2500).resolution_at(2800, 2300) == 4
