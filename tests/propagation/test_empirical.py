import numpy as np
import pytest

from rxcore.propagation.empirical import (
    Link,
    hata_db,
    log_distance_db,
    model_for,
    tr38901_db,
    walfisch_ikegami_db,
)
from rxcore.runtime.errors import InputError


def test_free_space_is_92_45_db_at_one_kilometre_and_one_gigahertz():
    link = Link(np.array([1e3, 1e4]), 1000, 5, 5)
    assert model_for("free_space", "urban").loss_db(link, "urban") == pytest.approx(
        [92.45, 112.45], abs=0.01
    )


def test_log_distance_starts_from_free_space_at_one_metre():
    link = Link(np.array([1.0, 100.0]), 2400, 2, 2)
    assert log_distance_db(link, 3.5) == pytest.approx([40.05, 110.05], abs=0.01)


@pytest.mark.parametrize(
    ("frequency_mhz", "area", "loss_db"),
    [
        # The reference values of ns-3's okumura-hata test suite.
        (869, "metropolitan", 137.93),
        (869, "urban", 137.88),
        (869, "suburban", 128.03),
        (2114, "urban", 150.64),
        (2114, "suburban", 150.64),
        (2114, "metropolitan", 150.64 + 3),  # COST 231's constant for city centres.
        # Worked by hand from the above.
        (869, "rural", 137.88 - 41.289 + 53.872 - 40.94),
        # 69.55 + 56.927 - 20.414 + 0.808 + 10.604, with Hata's handset term for low bands.
        (150, "metropolitan", 117.475),
    ],
)
def test_hata(frequency_mhz, area, loss_db):
    link = Link(np.array(2000.0), frequency_mhz, 30, 1)
    assert hata_db(link, area) == pytest.approx(loss_db, abs=0.02)


@pytest.mark.parametrize(
    ("link", "area", "terms_db"),
    [
        # In sight: 42.6 + 26 log 0.2 + 20 log 900.
        (Link(200, 900, 10, 1.5, True), "urban", [42.6, -18.173, 59.085]),
        # Mast above the roofs: L0, Lrts, then Lbsh, ka, kd log d, kf log f and -9 log b.
        (
            Link(1000, 1800, 30, 1.5, False, 21),
            "metropolitan",
            [97.505, 29.033, -18, 54, 0, -8.402, -13.897],
        ),
        # Mast 10 m below the roofs and nearer than 500 m: ka is 57.2 and kd 25.5.
        (
            Link(200, 900, 10, 1.5, False, 20),
            "urban",
            [77.505, 25.565, 0, 57.2, -17.824, -11.873, -13.897],
        ),
        # The two extra terms sum to less than zero, which leaves L0.
        (Link(50, 800, 50, 1.5, False, 3), "urban", [64.441]),
    ],
)
def test_walfisch_ikegami_term_by_term(link, area, terms_db):
    assert walfisch_ikegami_db(link, area) == pytest.approx(sum(terms_db), abs=0.01)


@pytest.mark.parametrize(
    ("area", "mast_m", "line_of_sight", "farthest_m", "losses_db"),
    [
        # The reference values of ns-3's three-gpp-propagation-loss-model test suite, at 5 GHz.
        ("rural", 35, True, 10_000, [77.3784, 87.2965, 108.5577, 140.3896]),
        ("rural", 35, False, 5000, [77.3784, 95.7718, 133.5223, 160.5169]),
        ("urban", 25, True, 5000, [72.9380, 86.2362, 109.7252, 137.6794]),
        ("urban", 25, False, 5000, [82.5131, 106.1356, 144.7641, 172.0753]),
        ("urban", 10, True, 5000, [69.8591, 88.4122, 119.3114, 147.2696]),
        ("urban", 10, False, 5000, [76.7563, 107.9432, 143.1886, 167.8617]),
    ],
)
def test_tr38901(area, mast_m, line_of_sight, farthest_m, losses_db):
    link = Link(np.array([10.0, 100, 1000, farthest_m]), 5000, mast_m, 1.5, line_of_sight)
    assert tr38901_db(link, area) == pytest.approx(losses_db, abs=0.02)


@pytest.mark.parametrize(
    ("name", "area", "inside"),
    [
        ("hata", "urban", Link(np.array([1000, 20_000]), 900, 30, 1.5)),
        ("walfisch_ikegami", "urban", Link(np.array([20, 5000]), 900, 30, 1.5)),
        ("tr38901", "urban", Link(np.array([10, 5000]), 3500, 25, 1.5)),
        ("tr38901", "rural", Link(np.array([10, 5000]), 3500, 100, 1.5)),
    ],
)
def test_each_quantity_outside_the_range_is_named(name, area, inside):
    model = model_for(name, area)
    assert model.range_warnings(inside) == []
    outside = {
        "distances": inside._replace(distance_m=np.array([5, 2000])),
        "frequencies": inside._replace(frequency_mhz=100),
        "masts": inside._replace(tx_height_m=300),
        "receivers": inside._replace(rx_height_m=30),
    }
    for word, link in outside.items():
        (objection,) = model.range_warnings(link)
        assert word in objection


def test_unknown_area_is_refused():
    with pytest.raises(InputError, match="suburban"):
        model_for("hata", "jungle")
