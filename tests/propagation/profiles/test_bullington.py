"""The indexed queries against P.1812's equations 13 to 19, evaluated at every sample."""

import numpy as np
import pytest

from rxcore.propagation.profiles import bullington, profile, radials, skyline

RADIUS_M, WAVELENGTH_M = 8.5e6, 0.35


def plain_nu(x, h, length_m, tx_m, rx_m):
    raised = h + x * (length_m - x) / (2 * RADIUS_M)
    from_tx, from_rx = np.max((raised - tx_m) / x), np.max((raised - rx_m) / (length_m - x))
    if from_tx > (rx_m - tx_m) / length_m:
        x = (rx_m - tx_m + from_rx * length_m) / (from_tx + from_rx)
        raised = tx_m + from_tx * x
    above = raised - (tx_m * (length_m - x) + rx_m * x) / length_m
    return np.max(above * np.sqrt(2 * length_m / (WAVELENGTH_M * x * (length_m - x))))


def grounds():
    random = np.random.default_rng(0)
    x = np.r_[0, np.cumsum(random.uniform(20, 150, 700))]
    rough = np.cumsum(random.normal(0, 4, len(x)))
    shapes = {
        "sea": 0 * x,
        "rough": rough,
        "round hill": 200 * np.exp(-(((x - 20e3) / 6e3) ** 2)),
        "valley": 1e-6 * (x - 30e3) ** 2 + rough / 5,
    }
    return [pytest.param(x, h, id=name) for name, h in shapes.items()]


@pytest.mark.parametrize(("x", "h"), grounds())
@pytest.mark.parametrize("clutter_m", [0, 15])
def test_the_edge_is_that_of_a_search_through_every_sample(x, h, clutter_m):
    clutter = clutter_m * (np.sin(x / 700) > 0.3)
    samples = radials.profile_of(radials.single_path(x, h, clutter, []), 0)
    room = skyline.room_for_skylines(1, len(x))[0]
    seen = skyline.build_skyline(samples, 30.0, RADIUS_M, True, room)
    for length_m in np.linspace(200, x[-1], 150):
        path = profile.path_to(samples, length_m, 30.0, 2.0, 30.0)
        before = x[(x > 0) & (x < length_m)]
        if clutter_m:
            before = np.r_[before[before < length_m - 30], length_m - 30]
        expected = plain_nu(
            before, np.interp(before, x, h + clutter), length_m, path.tx_m, path.rx_m
        )
        obstruction = bullington.clutter_edge(seen, samples, path).obstruction
        nu = bullington.fresnel_parameter(obstruction, length_m, WAVELENGTH_M)
        assert nu == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("nu", "loss_db"), [(-1.0, 0), (0.0, 6.02), (1.0, 13.86), (3.0, 22.52)])
def test_a_knife_edge_loses_what_the_fresnel_integrals_say(nu, loss_db):
    assert bullington.knife_edge_db(nu) == pytest.approx(loss_db, abs=0.15)
