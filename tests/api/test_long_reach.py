"""What the long-range models and the scene say and read at the ends of their ranges."""

import numpy as np
import pandas as pd
import pytest

import rxcore
from rxcore.api import doctor
from rxcore.api.inputs import transmitters_of
from rxcore.io.transmitters import parse_sites
from rxcore.propagation.long_range import MODELS
from tests import town
from tests.files import messages, raster

SITE = town.transmitters().head(1)


def square(half_m):
    x, y = town.WEST + 50, town.SOUTH + 50
    return x - half_m, y - half_m, x + half_m, y + half_m


@pytest.mark.parametrize("method", ["p1812", "itm"])
def test_the_shortest_distance_is_a_note_on_a_wide_map_and_else_a_warning(method):
    model = rxcore.fit(rxcore.Scene(crs=town.CRS), SITE, method=method)
    with messages() as said:
        model.predict(square(3000), resolution_m=50, tile_cells=16)
    assert not [line for line in said if line.startswith("warning")]
    assert len([line for line in said if "is extrapolated within" in line]) == 1
    with pytest.warns(rxcore.RxcoreWarning, match="holds for distances of"):
        model.predict(square(200), resolution_m=50)
    with pytest.warns(rxcore.RxcoreWarning, match="holds for distances of"):
        model.predict_at(town.measurements().head(3))


def test_land_cover_is_read_as_far_as_a_mast_reaches(tmp_path):
    corner = town.WEST - 280_000, town.SOUTH + 10_000
    cover = raster(tmp_path / "cover.tif", np.full((20, 560), 10), step=1000, corner=corner)
    grid = rxcore.Scene.from_files(town.buildings(), land_cover=cover).environment.land_cover.grid
    assert grid.covers(town.WEST + np.array([-270e3, 270e3]), np.full(2, town.SOUTH)).all()


@pytest.fixture
def dem(tmp_path):
    """Level ground, 10 km square, whose east edge is 450 m from the mast."""
    corner = town.WEST - 9500, town.SOUTH + 5000
    return raster(tmp_path / "dem.tif", np.full((20, 20), 100), step=500, corner=corner)


def warnings_of(call, *arguments, **keywords):
    with messages() as said:
        call(*arguments, **keywords)
    return [line for line in said if line.startswith("warning")]


def test_a_method_that_ignores_the_land_cover_names_those_that_read_it(tmp_path):
    cover = raster(tmp_path / "cover.tif", np.full((9, 9), 10), step=100, corner=square(450)[::3])
    scene, area = rxcore.Scene.from_files(land_cover=cover), {"resolution_m": 100}
    log, methods = town.measurements().head(30), ["p1812", "kriging", "itm+kriging", "linear"]
    with messages() as said:
        rxcore.fit(scene, SITE, method="p1812").predict(**area)
        rxcore.fit(scene, SITE, method="free_space").predict(**area)
        rxcore.simulate(scene, SITE, **area)
        rxcore.evaluate(scene, SITE, log, methods, folds=2)
    text = "{}: The land cover has no effect on the levels of {}. "
    text += "Only the methods p1812 and itm read it."
    assert [line for line in said if "land cover" in line] == [
        text.format("note", "free_space"),
        text.format("warning", "free_space"),
        text.format("warning", "simulation"),
        text.format("note", "kriging, linear"),
    ]


def test_a_map_that_runs_off_the_terrain_says_once_by_how_much(dem):
    scene = rxcore.Scene.from_files(terrain=dem)
    model = rxcore.fit(scene, SITE, method="p1812")
    west, south, east, north = scene.bounds
    wide, rimmed = (west, south, east + 30_000, north), (west - 500, south, east + 500, north)
    cells = {"resolution_m": 500, "tile_cells": 16}
    (line,) = warnings_of(model.predict, wide, **cells)
    assert line.startswith("warning: 75 % of the map lies beyond the terrain")
    assert warnings_of(rxcore.simulate, scene, SITE, wide, resolution_m=1000) == [line]
    assert not warnings_of(model.predict, rimmed, **cells)
    assert not warnings_of(model.predict, **cells)


def test_links_name_a_node_beyond_the_terrain_whoever_placed_it(dem):
    table = pd.concat([SITE, SITE.assign(tx_id="far", **town.lon_lat([5000], [0]))])
    with messages():
        model = rxcore.fit(rxcore.Scene.from_files(terrain=dem), table, method="p1812")
    for nodes in (None, table):
        (line,) = warnings_of(rxcore.links, model, nodes)
        assert "ground under far is taken as level" in line


def test_a_lone_mast_off_the_terrain_is_told_its_distance_from_that(dem):
    scene, site = rxcore.Scene.from_files(terrain=dem), SITE.assign(**town.lon_lat([44_500], [0]))
    assert "44 km beyond the terrain" in warnings_of(rxcore.fit, scene, site, method="p1812")[0]


def test_a_mast_beyond_the_terrain_draws_a_warning(dem):
    table = pd.concat([SITE, SITE.assign(tx_id="far", **town.lon_lat([5000], [0]))])
    scene, sites = rxcore.Scene.from_files(terrain=dem), parse_sites(table)
    transmitters_of(scene, sites, ["a"])
    with pytest.warns(rxcore.RxcoreWarning, match="ground under far is taken as level"):
        transmitters_of(scene, sites)


def test_the_doctor_compiles_both_models_for_maps_and_profiles(monkeypatch, empty_cache):
    called = set()

    def spy(model, name):
        own = getattr(model, name)
        monkeypatch.setattr(model, name, lambda *each: called.add((model, name)) or own(*each))

    for model in MODELS.values():
        spy(model, "around")
        spy(model, "along")
    with messages():
        assert doctor._compile() == "compiled"
    assert len(called) == 4
