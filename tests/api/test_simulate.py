from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore.geometry.grid import Grid
from rxcore.geometry.terrain import Terrain
from rxcore.mapping import ranges, schedule
from rxcore.propagation.tracer import simulation, tracing
from rxcore.runtime import buffers
from tests import town

SCENE = rxcore.Scene.from_files(town.buildings())
TABLE = town.transmitters()


def simulate(table=TABLE, **keywords):
    return rxcore.simulate(SCENE, table, **{"bounds": town.BOUNDS, "resolution_m": 2} | keywords)


def assert_same(found, expected, atol=0.0):
    assert found.bands == expected.bands
    for name in expected.bands:
        np.testing.assert_allclose(found.band(name), expected.band(name), rtol=0, atol=atol)


@pytest.fixture
def traced(monkeypatch, empty_cache):
    """Start with an empty cache, and list the transmitter of each window that is computed."""
    calls, gain_over = [], simulation.gain_over

    def spy(environment, transmitter, *rest):
        calls.append(transmitter.tx_id)
        return gain_over(environment, transmitter, *rest)

    monkeypatch.setattr("rxcore.methods.simulation.gain_over", spy)
    return calls


def test_open_ground_gives_the_friis_level_in_the_right_cells():
    coverage = rxcore.simulate(rxcore.Scene(), TABLE, town.BOUNDS, town.CRS, tx="a", reflections=0)
    x, y = coverage.grid.centres()
    distance_m = np.sqrt((x - town.WEST - 50) ** 2 + (y - town.SOUTH - 50) ** 2 + 13.5**2)
    friis_dbm = 20 - 20 * np.log10(4 * np.pi * distance_m * 1800 / 299.792458)
    np.testing.assert_allclose(coverage.rx_dbm, friis_dbm, atol=0.1)
    assert coverage.bands == ["rx_dbm", "std_db"] and coverage.quantity == "carrier power"
    assert np.isnan(coverage.std_db).all()


def test_the_map_keeps_the_tracers_values_and_blanks_only_interiors():
    coverage = simulate(tx="a")
    mast, settings = coverage.origin.transmitters[0], simulation.TraceSettings()
    expected = 20 + simulation.gain_over(SCENE.environment, mast, settings, coverage.grid)
    expected[SCENE.environment.buildings.tallest_at(*coverage.grid.centres()) >= 0] = np.nan
    np.testing.assert_allclose(coverage.rx_dbm, expected, atol=0.01)
    assert np.isnan(coverage.rx_dbm).sum() == 12 * 15 * 12


@pytest.mark.filterwarnings("ignore:.* holds for distances")
@pytest.mark.parametrize("method", ["simulate", "transfer", "p1812", "itm", "free_space"])
def test_a_receiver_above_a_roof_is_outdoors(method):
    table, area = TABLE.head(1).assign(height_m=40), {"bounds": town.BOUNDS, "resolution_m": 2}
    if method == "simulate":
        coverage = simulate(table, rx_height_m=15)
    else:
        coverage = rxcore.fit(SCENE, table, method=method, rx_height_m=15).predict(**area)
    # Four of the twelve buildings, each of 15 by 12 cells, are over 15 m tall.
    assert np.isnan(coverage.rx_dbm).sum() == 4 * 15 * 12
    assert coverage.shares([-300]).area_km2[0] == pytest.approx((200 * 160 - 4 * 30 * 24) / 1e6)
    friis_dbm = 20 - 20 * np.log10(4 * np.pi * np.hypot(38, 25) * 1800 / 299.792458)
    assert coverage.rx_dbm[69, 12] == pytest.approx(friis_dbm, abs=6)


def test_on_a_slope_the_mask_follows_the_level_roof():
    grid = Grid.from_bounds(town.BOUNDS, 2)
    slope = Terrain(grid, (grid.centres()[0] - town.WEST) / 2)
    scene = replace(SCENE, environment=replace(SCENE.environment, terrain=slope))
    coverage = rxcore.simulate(scene, TABLE.head(1), town.BOUNDS, resolution_m=2, rx_height_m=5.2)
    # The first roof is 8 m over the ground at 25 m east, and 5.2 m over that at 30.6 m.
    assert np.flatnonzero(np.isnan(coverage.rx_dbm[69, :25])).tolist() == list(range(5, 15))
    assert "unreached" not in coverage.bands


def test_with_no_power_the_map_is_path_gain_and_says_so():
    coverage = simulate(TABLE.drop(columns="power_dbm"), tx="a")
    assert coverage.bands[0] == "path_gain_db" and coverage.quantity == "path gain"
    np.testing.assert_allclose(coverage.rx_dbm, simulate(tx="a").rx_dbm - 20, atol=0.01)


def test_a_network_follows_from_its_transmitters_own_maps():
    coverage = simulate(per_transmitter=True, noise_figure_db=30)
    own = np.stack([simulate(tx=tx_id).rx_dbm for tx_id in "abc"])
    np.testing.assert_array_equal([coverage.band(f"rx_dbm:{tx_id}") for tx_id in "abc"], own)
    outdoor = np.isfinite(coverage.rx_dbm)
    own, best = own[:, outdoor], own[:, outdoor].argmax(axis=0)
    rival_mw = np.choose(best, [10 ** (own[1] / 10), 10 ** (own[0] / 10), 0])
    sinr_db = own.max(axis=0) - 10 * np.log10(rival_mw + 10 ** ((-174 + 73.01 + 30) / 10))
    np.testing.assert_array_equal(coverage.rx_dbm[outdoor], own.max(axis=0))
    np.testing.assert_array_equal(coverage.best_server[outdoor], best + 1)
    np.testing.assert_allclose(coverage.sinr_db[outdoor], sinr_db, atol=0.02)
    assert coverage.transmitters.tx_id.tolist() == ["a", "b", "c"] and set(best) == {0, 1, 2}
    assert np.isnan(coverage.sinr_db[~outdoor]).all()


@pytest.mark.parametrize("options", [{}, {"indoor": "traditional", "range_m": 70}])
def test_a_tiled_map_on_disk_equals_the_untiled_one(monkeypatch, options):
    whole = simulate(per_transmitter=True, **options)
    monkeypatch.setattr(buffers, "IN_MEMORY_BYTES", 0)
    tiled = simulate(per_transmitter=True, tile_cells=37, **options)
    assert tiled.buffers["rx_dbm"].on_disk
    assert_same(tiled, whole, atol=0.1)


def test_indoors_is_weaker_by_the_entry_loss_and_outdoors_is_unchanged():
    outdoors = simulate(tx="a").rx_dbm
    usual, efficient = (
        simulate(tx="a", indoor=kind).rx_dbm for kind in ("traditional", "efficient")
    )
    inside = np.isnan(outdoors)
    np.testing.assert_array_equal(usual[~inside], outdoors[~inside])
    # ITU-R P.2109 at 1.8 GHz: about 15 dB against 30 dB, less apart for steep paths.
    assert ((usual - efficient)[inside] > 12).all() and ((usual - efficient)[inside] < 16).all()


def test_a_stated_range_is_a_circle_and_the_rest_counts_as_not_covered():
    coverage = simulate(tx="a", range_m=40)
    x, y = coverage.grid.centres()
    near = np.hypot(x - town.WEST - 50, y - town.SOUTH - 50) <= 40
    outdoor = np.isfinite(simulate(tx="a").rx_dbm)
    np.testing.assert_array_equal(np.isfinite(coverage.rx_dbm), near & outdoor)
    assert coverage.shares([-200]).share[0] == (near & outdoor).sum() / outdoor.sum()


@pytest.mark.parametrize("indoor", [None, "traditional"])
def test_default_ranges_keep_the_power_and_the_sinr_of_a_traced_network(monkeypatch, indoor):
    """The map is the town and the open ground east of it. Thirty masts share two channels."""
    monkeypatch.setattr(ranges, "FEW_CELLS", 2**12)
    east_m, north_m = np.mgrid[100:3100:300, -220:400:300].reshape(2, -1)
    radio = {"height_m": 30, "frequency_mhz": [1800, 2100] * 15, "power_dbm": 10}
    table = pd.DataFrame(town.lon_lat(east_m, north_m) | radio | {"tx_id": range(30)})
    wide = (town.WEST, town.SOUTH, town.WEST + 1600, town.SOUTH + 160)
    usual, full = (
        simulate(table, bounds=wide, resolution_m=4, reflections=0, indoor=indoor, range_m=range_m)
        for range_m in (None, 1e4)
    )
    np.testing.assert_allclose(usual.rx_dbm, full.rx_dbm, atol=0.1)
    assert 0 < np.nanquantile(abs(usual.sinr_db - full.sinr_db), 0.99) < 1


def test_changing_one_mast_recomputes_only_that_mast(traced):
    simulate(tx="b")
    assert traced == ["b"]
    simulate()
    assert traced == ["b", "a", "c"]
    changed = TABLE.assign(height_m=[15, 15, 22], power_dbm=[30, 20, 20], tx_id=["a", "new", "c"])
    simulate(changed)
    assert traced == ["b", "a", "c", "c"]


@pytest.mark.parametrize("method", ["simulate", "simulation", "transfer"])
def test_a_mast_is_traced_once_however_its_sectors_change(empty_cache, monkeypatch, method):
    lattices, trace_lattice = [], tracing.trace_lattice
    monkeypatch.setattr(
        tracing, "trace_lattice", lambda *a: lattices.append(a) or trace_lattice(*a)
    )
    sectors = TABLE.iloc[[0] * 4].assign(
        tx_id=list("wxyz"), azimuth_deg=[0, 90, 180, 270], frequency_mhz=[1810, 1850, 1810, 1870]
    )

    def mapped(table):
        if method == "simulate":
            return simulate(table).rx_dbm
        return rxcore.fit(SCENE, table, method=method).predict(town.BOUNDS, resolution_m=2).rx_dbm

    before = mapped(sectors)
    after = mapped(sectors.assign(azimuth_deg=[40, 90, 180, 270], downtilt_deg=[4, 9, 4, 4]))
    assert len(lattices) == 1 and np.nanmax(abs(after - before)) > 3


def test_sectors_on_several_channels_give_the_sinr_of_their_own_maps(monkeypatch):
    monkeypatch.setattr(schedule, "MOST_CHANNELS", 2)
    mhz = np.array([1810, 1850, 1870] * 2)
    table = TABLE.iloc[[0, 0, 0, 1, 1, 1]].assign(
        tx_id=range(6), azimuth_deg=[0, 120, 240] * 2, frequency_mhz=mhz
    )
    coverage = simulate(table, per_transmitter=True)
    outdoor = np.isfinite(coverage.rx_dbm)
    own_mw = 10 ** (np.array([coverage.band(f"rx_dbm:{n}")[outdoor] for n in range(6)]) / 10.0)
    best, cells = coverage.best_server[outdoor].astype(int) - 1, np.arange(outdoor.sum())
    sinr_db = 10 * np.log10(own_mw.max(axis=0) / (own_mw[(best + 3) % 6, cells] + 10**-9.399))
    np.testing.assert_allclose(coverage.sinr_db[outdoor], sinr_db, atol=0.02)
    assert set(best) == set(range(6))


def test_a_carrier_that_shares_a_band_is_within_half_a_decibel_of_its_own_trace():
    pair = TABLE.iloc[[0, 0]].assign(tx_id=["low", "high"], frequency_mhz=[3500, 3770])
    shared = simulate(pair, per_transmitter=True).band("rx_dbm:low")
    error_db = abs(shared - simulate(pair.head(1)).rx_dbm)
    assert np.nanmin(error_db) < 0.01 < np.nanmax(error_db)
    assert np.nanquantile(error_db, 0.99) < 0.5


def test_an_interrupted_job_resumes_from_its_finished_tiles(traced):
    def interrupt(event):
        if event.get("stage") == "Mapping" and event["done"] == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), rxcore.listening(interrupt):
        simulate(tile_cells=50)
    assert len(traced) == 7
    resumed = simulate(tile_cells=50)
    assert len(traced) == 12
    assert_same(resumed, simulate(), atol=0.1)


def test_bounds_keep_their_corner_only_in_the_scenes_own_crs():
    odd = (town.WEST + 0.3, town.SOUTH, town.WEST + 20.3, town.SOUTH + 9.7)
    assert simulate(tx="a", bounds=odd).bounds[::3] == odd[::3]
    assert simulate(tx="a", bounds=odd, bounds_crs=32633).bounds[::3] == odd[::3]
    corners = town.lon_lat([0.5, 20.5], [0.5, 9.5])
    degrees = pd.DataFrame(corners).to_numpy().ravel()
    found = simulate(tx="a", bounds=degrees, bounds_crs=4326).bounds
    assert found == (town.WEST, town.SOUTH, town.WEST + 22, town.SOUTH + 10)


def test_degrees_taken_for_metres_are_refused_also_with_no_buildings():
    with pytest.raises(rxcore.InputError, match="--bounds-crs"):
        rxcore.simulate(rxcore.Scene(), TABLE, bounds=(15, 49.65, 15.01, 49.66))


def test_a_mast_may_stand_up_to_300_km_from_the_map():
    near, far = (TABLE.head(1).assign(**town.lon_lat([m], [0])) for m in (280_000, 320_000))
    with rxcore.listening(lambda _: None):
        # Free space alone would leave -126 dBm, but the horizon is at 21 km.
        assert np.nanmax(simulate(near, resolution_m=20).rx_dbm) < -160
    with pytest.raises(rxcore.InputError):
        simulate(far)


def test_by_default_the_map_covers_the_buildings_and_the_masts():
    west, south, east, north = simulate(bounds=None, resolution_m=10).bounds
    assert west <= town.WEST + 10 and east >= town.WEST + 190
    assert south <= town.SOUTH + 10 and town.SOUTH + 150 < north < town.SOUTH + 250
    distant = TABLE.head(1).assign(**town.lon_lat([4000], [0]))
    assert simulate(distant, bounds=None, resolution_m=50).bounds[0] == town.WEST


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"tx": "z"}, "no transmitter z. Choose from: a, b, c"),
        ({"tx": []}, "no transmitter"),
        ({"resolution_m": 0}, "resolution"),
        ({"resolution_m": float("nan")}, "resolution"),
        ({"bounds": (480e3, 5480e3, 520e3, 5520e3), "resolution_m": 1}, "over the limit"),
        ({"indoor": "glass"}, "traditional or efficient"),
        ({"range_m": -1}, "range"),
        ({"noise_figure_db": -3}, "noise figure"),
        ({"threshold_dbm": -90}, "no standard deviation"),
        ({"table": TABLE.assign(power_dbm=[20, None, 20])}, "b state no power"),
    ],
)
def test_bad_arguments_are_refused_before_any_tracing(traced, keywords, cause):
    with pytest.raises(rxcore.InputError, match=cause):
        simulate(**keywords)
    assert not traced
