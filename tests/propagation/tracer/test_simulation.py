"""What must hold of every map."""

import numpy as np
import pytest
import shapely
from shapely import affinity

from rxcore.geometry.grid import Grid
from rxcore.learning.towns import generate_town
from rxcore.propagation.tracer import obstruction as measures
from rxcore.propagation.tracer.clusters import MECHANISMS
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.simulation import gain_at
from rxcore.propagation.tracer.tracing import Tracer
from rxcore.radio.antenna import Antenna
from rxcore.runtime import memory
from rxcore.runtime.errors import InputError
from tests.propagation.physics import db, friis, length
from tests.propagation.scenes import (
    DEFAULT,
    cells,
    channels,
    detached,
    ground,
    mast,
    only,
    outdoors,
    ragged,
    receivers,
    town,
    traced,
)

GRID = cells(-100, -100, 100, 100)
ROUNDING_DB = 1e-3


def moved(scene, move):
    return town(*zip(map(move, scene.buildings.footprints), scene.buildings.height_m, strict=True))


def sector(azimuth_deg, x=0.0, y=0.0):
    return mast(14, x, y, azimuth_deg=azimuth_deg, downtilt_deg=5, antenna=Antenna.sector())


@pytest.mark.parametrize("seed", range(48))
def test_every_cell_of_a_ragged_scene_has_a_plausible_value(seed):
    """Run this with NUMBA_BOUNDSCHECK=1 after changing a kernel."""
    scene, rng = ragged(seed), np.random.default_rng(seed)
    corners = shapely.get_coordinates(scene.buildings.footprints)
    x, y = rng.choice(corners) if seed % 4 == 0 else rng.uniform(-60, 60, 2)
    antenna = Antenna.sector() if seed % 5 == 0 else Antenna.isotropic()
    height_m, mhz = rng.choice([0.2, 1.5, 10, 40, 300]), rng.choice([100, 2400, 40_000])
    transmitter = mast(height_m, x, y, mhz, antenna=antenna)
    settings = TraceSettings(rx_height_m=rng.choice([1.5, 1.5, 10, 150]))
    grid = Grid(-80.3, 80.1, rng.choice([0.7, 1, 3, 25]), 120, 120)
    found = channels(scene, transmitter, grid, settings)
    assert np.isfinite(found).all()
    assert (found[:MECHANISMS] >= 0).all()
    total_db = db(found[:MECHANISMS].sum(axis=0))
    np.testing.assert_allclose(traced(scene, transmitter, grid, settings), total_db, atol=0.01)
    points = receivers(grid, scene.ground_m(*grid.centres()) + settings.rx_height_m)
    range_m = length(points - [x, y, scene.ground_m(x, y) + height_m])
    # No path is shorter than the straight one, and a scene has no lens: ten would be a lot.
    assert (total_db < db(friis(np.maximum(range_m, 0.5), mhz)) + 10).all()
    tracer = Tracer(scene, transmitter.mast, settings, grid)
    assert np.isfinite(measures.obstruction(tracer)).all()


def test_moving_the_scene_to_real_coordinates_changes_nothing():
    scene, (x, y) = detached(2), (500_000, 6_700_000)
    far = moved(scene, lambda shape: affinity.translate(shape, x, y))
    found = traced(far, sector(30, x, y), cells(x - 100, y - 100, x + 100, y + 100))
    assert abs(found - traced(scene, sector(30), GRID)).max() < 0.01


@pytest.mark.parametrize("degrees", [90, 37])
def test_turning_and_shifting_the_scene_turns_the_map(degrees):
    """Cells, rays and the lattice then sample other points, which matters at shadows' edges."""
    scene, (x, y) = detached(2), (1.3, -2.1)
    other = moved(scene, lambda s: affinity.translate(affinity.rotate(s, degrees, (0, 0)), x, y))
    spots = np.exp(1j * np.radians(degrees)) * (GRID.centres()[0] + 1j * GRID.centres()[1])
    fine = cells(-150, -150, 150, 150, 0.5)
    turned = traced(other, sector(30 - degrees, x, y), fine)
    error_db = turned[fine.cell_of(spots.real + x, spots.imag + y)] - traced(
        scene, sector(30), GRID
    )
    error_db = error_db[outdoors(scene, GRID)]
    assert abs(error_db.mean()) < 0.1
    assert np.median(abs(error_db)) < 0.2
    assert np.quantile(abs(error_db), 0.95) < 2


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_a_window_equals_the_same_cells_of_a_larger_map(seed):
    scene = ragged(seed)
    windows = [GRID.window(99, 100, 1, 1), GRID.window(3, 0, 1, 200), *GRID.tiles(77)]
    parts = [traced(scene, mast(25), window) for window in windows]
    memory.clear()
    whole = traced(scene, mast(25), GRID)
    for window, part in zip(windows, parts, strict=True):
        assert abs(part - whole[GRID.slices(window)]).max() < ROUNDING_DB
        assert abs(part - traced(scene, mast(25), window)).max() < ROUNDING_DB


@pytest.mark.parametrize("hilly", [False, True])
@pytest.mark.parametrize("x", [0, 2400, 2650, 5600])
def test_a_window_does_not_depend_on_how_far_the_map_reaches(x, hilly):
    """The range of a trace doubles from 3 km as the map needs it."""
    rows = [
        (x + 20, -30, x + 40, 5, 15),
        (x + 60, -9, x + 80, 40, 30),
        (x + 170, -50, x + 190, 50, 40),
    ]
    hills = ground(lambda x, y: 8 * np.sin(x / 300) + y / 50, 7000, 100)
    scene = town(*rows, (-50, -30, -30, 30, 80), terrain=hills if hilly else None)
    strip = cells(x, -24, x + 7000, 24, 2)
    window = strip.window(0, 0, 24, 70)
    part = traced(scene, mast(40), window)
    assert abs(part - traced(scene, mast(40), strip)[strip.slices(window)]).max() < ROUNDING_DB


@pytest.mark.parametrize("step", [3, 5, 7])
def test_a_coarse_map_holds_the_fine_cells_at_its_centres(step):
    scene, fine = detached(3), cells(-105, -105, 105, 105)
    expected = traced(scene, mast(), fine)[step // 2 :: step, step // 2 :: step]
    assert abs(traced(scene, mast(), cells(*fine.bounds, step)) - expected).max() < ROUNDING_DB


@pytest.mark.parametrize(("step", "coarseness"), [(9, 2), (17, 8), (33, 8)])
def test_a_coarser_map_takes_fewer_rays_and_has_no_bias(step, coarseness):
    scene, transmitter = generate_town(np.random.default_rng(5), "blocks", 1200), mast(40)
    fine = cells(-561, -561, 561, 561)
    coarse = cells(*fine.bounds, step)
    expected = traced(scene, transmitter, fine)[step // 2 :: step, step // 2 :: step]
    found = traced(scene, transmitter, coarse)[: len(expected), : len(expected)]
    error_db = (found - expected)[outdoors(scene, coarse, 0)[: len(expected), : len(expected)]]
    assert abs(error_db.mean()) < 0.4
    assert np.median(abs(error_db)) < 1.5
    beams = [
        len(Tracer(scene, transmitter.mast, DEFAULT, grid).rays.beams) for grid in (coarse, fine)
    ]
    assert beams[0] < beams[1] * 1.5 / coarseness
    whole = traced(scene, transmitter, coarse)
    for window in coarse.tiles(19):
        memory.clear()
        assert abs(traced(scene, transmitter, window) - whole[coarse.slices(window)]).max() < 0.01


@pytest.mark.parametrize("step", [0.5, 2, 4])
def test_other_resolutions_are_unbiased(step):
    scene, other = detached(3), cells(*GRID.bounds, step)
    fine, coarse = (traced(scene, mast(), g)[outdoors(scene, g, 0)] for g in (GRID, other))
    assert abs(coarse.mean() - fine.mean()) < 3 * fine.std() / np.sqrt(min(coarse.size, fine.size))


def test_the_number_of_threads_changes_nothing(monkeypatch):
    maps = []
    for threads in (1, 2):
        monkeypatch.setenv("NUMBA_NUM_THREADS", str(threads))
        memory.clear()
        maps.append(channels(ragged(3), mast(25), GRID))
    assert np.array_equal(*maps)


def test_points_get_the_values_of_their_cells():
    scene, (x, y) = detached(0), np.random.default_rng(0).uniform(-100, 100, (2, 300))
    expected = traced(scene, mast(), GRID)[GRID.cell_of(x, y)]
    assert abs(gain_at(scene, mast(), DEFAULT, x, y) - expected).max() < ROUNDING_DB
    assert gain_at(scene, mast(), DEFAULT, x[:0], y[:0]).shape == (0,)


def test_a_cell_indoors_gets_the_level_without_its_building():
    grid = cells(104, -5, 116, 5)
    found = traced(town((100, -10, 120, 10, 30)), mast(), grid)
    assert abs(found - traced(town(), mast(), grid, only())).max() < 0.1


def test_obstruction_measures_the_building_in_the_way():
    scene, grid = town((40, -50, 60, 50, 30)), cells(-0.5, -0.5, 100.5, 0.5)
    found = measures.obstruction(Tracer(scene, mast().mast, DEFAULT, grid))[0]
    names = [measures.THROUGH_M, measures.WALLS, measures.CLEARING_M, measures.RIDGE_GAIN]
    assert found[30, names] == pytest.approx([0, 0, 30, 1])
    assert found[100, names] == pytest.approx([20, 2, 40, 1])
    assert found[100, 0] < found[100, 1] < found[100, 2] < 0.25


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"reflections": 7}, "reflections is 7"),
        ({"diffractions": -1}, "diffractions is -1"),
        ({"rx_height_m": float("nan")}, "receiver height"),
        ({"wall_material": "cheese"}, "no material 'cheese'"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        TraceSettings(**setting)
