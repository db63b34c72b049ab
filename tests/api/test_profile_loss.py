"""`profile_loss` against the published cases, and what it does with bad input."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rxcore
from tests.files import messages, saved

ROOT = Path(__file__).parents[2]
FOLDERS = {"few": ROOT / "tests" / "data" / "terrain", "all": ROOT.parent / "shared" / "terrain"}
MODELS = ["p1812", "itm"]
LINK = {"frequency_mhz": 868, "tx_height_m": 20, "rx_height_m": 2}


def ridge(height_m=100.0, length_km=10.0, points=101, **columns):
    distance_km = np.linspace(0, length_km, points)
    ground_m = height_m * np.exp(-((20 * distance_km / length_km - 10) ** 2))
    return pd.DataFrame({"distance_km": distance_km, "ground_m": ground_m, **columns})


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
@pytest.mark.filterwarnings("ignore:Longley-Rice ignores location_percent")
def test_the_published_cases_come_out_to_their_last_digit(folder, model):
    if not folder.exists():
        pytest.skip("../shared is absent")
    for _, case in pd.read_csv(folder / model / "cases.csv").iterrows():
        others = "case|profile|expected.*|erp_dbw|printed_to_db|measured.*"
        inputs = case[~case.index.str.fullmatch(others)].dropna()
        loss_db = rxcore.profile_loss(folder / model / "profiles" / case.profile, model, **inputs)
        tolerance_db = 0.6 * case.get("printed_to_db", 0.001)
        assert loss_db == pytest.approx(case.expected_loss_db, abs=tolerance_db), case.case


@pytest.mark.parametrize("model", MODELS)
def test_two_points_far_above_the_ground_lose_what_free_space_does(model):
    heights = {"tx_height_m": 500, "rx_height_m": 500}
    loss_db = rxcore.profile_loss(ridge(0, 2, 2), model, frequency_mhz=3000, **heights)
    assert loss_db == pytest.approx(20 * np.log10(4 * np.pi * 2000 / 0.09993), abs=0.1)


@pytest.mark.parametrize("model", MODELS)
def test_a_path_loses_the_same_in_both_directions(model):
    there = ridge(clutter_m=np.arange(101) % 7 * 2.0).eval("ground_m = ground_m + 3 * distance_km")
    back = there[::-1].assign(distance_km=there.distance_km.to_numpy())
    swapped = LINK | {"tx_height_m": 2, "rx_height_m": 20}
    expected_db = rxcore.profile_loss(there, model, time_percent=5, **LINK)
    loss_db = rxcore.profile_loss(back, model, time_percent=5, **swapped)
    assert loss_db == pytest.approx(expected_db, abs=0.01)


@pytest.mark.parametrize("model", MODELS)
def test_uneven_spacing_gives_what_even_spacing_does(model):
    even = ridge(points=1001)
    uneven = even[(even.index % 3 == 0) | (even.distance_km > 4)]
    losses_db = [rxcore.profile_loss(each, model, **LINK) for each in (even, uneven)]
    assert losses_db[1] == pytest.approx(losses_db[0], abs=0.2)


@pytest.mark.parametrize("model", MODELS)
def test_more_time_more_places_and_clutter_each_add_loss(model):
    def loss_db(profile=None, **options):
        profile = ridge(length_km=60) if profile is None else profile
        return rxcore.profile_loss(profile, model, **LINK, **options)

    assert loss_db(time_percent=1) < loss_db(time_percent=10) < loss_db()
    assert loss_db(location_percent=10) + 1 < loss_db() < loss_db(location_percent=90) - 1
    assert (
        loss_db(ridge(0, 3)) + 15 < loss_db(ridge(0, 3, clutter_m=15)) < loss_db(ridge(0, 3)) + 45
    )


def test_the_spread_over_locations_is_normal_and_absent_at_sea():
    def margin_db(zone):
        median_db, most_db = (
            rxcore.profile_loss(ridge(zone=zone), location_percent=p, location_sigma_db=5.5, **LINK)
            for p in (50, 95)
        )
        return most_db - median_db

    assert margin_db("inland") == pytest.approx(1.645 * 5.5, abs=0.01)
    assert margin_db("Sea") == 0


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.filterwarnings("ignore:.*outside that range")
def test_extreme_paths_have_a_finite_loss(model):
    random = np.random.default_rng(0)
    for _ in range(300):
        points, step_km = random.choice([2, 3, 5, 40, 900]), 10 ** random.uniform(-4, 0.5)
        ground_m = np.clip(np.cumsum(random.normal(0, 10 ** random.uniform(-2, 3), points)), 0, 8e3)
        profile = pd.DataFrame({"distance_km": step_km * np.arange(points), "ground_m": ground_m})
        profile["clutter_m"] = random.choice([0, 30]) * random.random(points)
        profile["zone"] = random.choice(["sea", "coastal", "inland"], points)
        link = {name: 10 ** random.uniform(-2, 4) for name in ("tx_height_m", "rx_height_m")}
        link |= {
            "frequency_mhz": 10 ** random.uniform(0, 5),
            "time_percent": random.uniform(0.01, 50),
        }
        assert np.isfinite(rxcore.profile_loss(profile, model, **link)), link


@pytest.mark.parametrize(
    ("model", "changes", "words"),
    [
        ("p1812", {"frequency_mhz": 28_000}, "frequencies of 30 to 6000 MHz"),
        ("p1812", {"rx_height_m": 0.5}, "receivers 1 to 3000 m high"),
        ("p1812", {"time_percent": 0.1}, "1 to 50 % of the time"),
        ("p1812", {"tx_lat": 85}, "latitudes of -80 to 80 degrees"),
        ("itm", {"frequency_mhz": 28_000}, "frequencies of 20 to 20000 MHz"),
        ("itm", {"mdvar": 12, "location_percent": 90}, "ignores location_percent with mdvar 12"),
        ("itm", {"ns": 200}, "refractivities of 250 to 400"),
    ],
)
def test_an_input_outside_the_stated_range_gets_one_warning(model, changes, words):
    with messages() as lines:
        rxcore.profile_loss(ridge(), model, **LINK | changes)
    assert len(lines) == 1 and lines[0].startswith("warning") and words in lines[0]


@pytest.mark.parametrize(
    ("model", "changes", "words"),
    [
        ("hata", {}, "p1812 or itm"),
        ("p1812", {"frequency_mhz": None}, "frequency is missing"),
        ("p1812", {"tx_height_m": -3}, "transmitter height is -3"),
        ("p1812", {"rx_height_m": float("nan")}, "receiver height is nan"),
        ("p1812", {"time_percent": 90}, "1 to 50 % of the time"),
        ("p1812", {"climate": 5}, "p1812 has no setting climate. It takes time_percent"),
        ("p1812", {"polarisation": "circular"}, "vertical or horizontal"),
        ("p1812", {"tx_lat": 120}, "from -90 to 90"),
        ("p1812", {"tx_lat": 50, "rx_lon": 8}, "Give rx_lat too"),
        ("itm", {"location_percent": 100}, "percentage of locations is 100"),
        ("itm", {"climate": 8}, "from 1 to 7"),
        ("itm", {"mdvar": 14}, "no mdvar 14"),
        ("itm", {"n0": 301, "ns": 301}, "only one"),
        ("itm", {"conductivity_s_m": 0}, "conductivity of the ground is 0"),
    ],
)
def test_a_bad_keyword_is_refused(model, changes, words):
    with pytest.raises(rxcore.InputError, match=words):
        rxcore.profile_loss(ridge(), model, **LINK | changes)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("distance_km,height\n0,1\n1,1\n", "no column ground_m among distance_km, height"),
        ("distance_km,ground_m\n0,1\n", "fewer than two points"),
        ("distance_km,ground_m\n1,1\n2,1\n", "distance_km is 1 in row 2. The transmitter must"),
        ("distance_km,ground_m\n0,1\n2,1\n2,1\n", "in row 4. Each point must lie"),
        ("distance_km,ground_m\n0,1\n1,\n2,1\n", "ground_m is empty in row 3"),
        ("distance_km,ground_m\n0,1\n1,-9999\n", "from -450 to 8900"),
        ("distance_km,ground_m,clutter_m\n0,1,tall\n1,1,0\n", "clutter_m is tall in row 2"),
        ("distance_km,ground_m,zone\n0,1,\n1,1,lake\n", "one of inland, coastal, sea"),
    ],
)
def test_a_bad_profile_is_refused_with_its_row(tmp_path, text, words):
    with pytest.raises(rxcore.InputError, match=words):
        rxcore.profile_loss(saved(tmp_path, text), **LINK)


@pytest.mark.parametrize("mdvar", [None, *(tens + i for tens in (0, 10, 20, 30) for i in range(4))])
def test_the_modes_that_warn_are_those_that_ignore_the_locations(mdvar):
    with messages() as lines:
        median_db, most_db = (
            rxcore.profile_loss(ridge(), "itm", mdvar=mdvar, location_percent=percent, **LINK)
            for percent in (50, 90)
        )
    assert len(lines) == (most_db == median_db)


def test_with_some_coordinates_the_path_lies_at_the_mean_of_their_latitudes():
    def loss_db(**places):
        return rxcore.profile_loss(ridge(0, 200), time_percent=1, **LINK, **places)

    assert loss_db(tx_lat=10, tx_lon=8) == loss_db(tx_lat=9, rx_lat=11) != loss_db()
    assert loss_db(rx_lat=45) == loss_db()
