import numpy as np
import pytest

import rxcore
from rxcore.planning.suggest import best_points
from tests import town


class Smooth:
    """A field of unit variance that is correlated over 10 m, read with noise of variance 0.25."""

    def covariance(self, x, y):
        apart = np.hypot(x[:, None] - x, y[:, None] - y)
        return np.exp(-apart / 10) + 0.25 * np.eye(len(x))


def on_a_line(*x):
    return np.array([x, np.zeros(len(x))])


def test_the_larger_group_of_targets_comes_first_and_then_the_other():
    rows, _ = best_points([Smooth()], on_a_line(500, 100, 0, 1), on_a_line(-1, 0, 0.2, 100, 101), 2)
    assert rows.tolist() == [2, 1]


def test_the_expected_error_is_that_of_kriging_from_the_chosen_points():
    candidates, targets = np.random.default_rng(0).uniform(0, 50, (2, 2, 40))
    rows, rmse_db = best_points([Smooth(), Smooth()], candidates, targets, 5)
    matrix = Smooth().covariance(*np.hstack([candidates[:, rows], targets]))
    left = matrix[5:, 5:] - matrix[5:, :5] @ np.linalg.solve(matrix[:5, :5], matrix[:5, 5:])
    assert np.isclose(rmse_db[-1], np.sqrt(left.diagonal().mean()), rtol=1e-4)
    assert (np.diff(rmse_db) < 0).all()


def test_a_roof_under_the_receiver_is_a_place_to_measure():
    scene = rxcore.Scene.from_files(town.buildings())
    roof = town.WEST + 12, town.SOUTH + 12, town.WEST + 38, town.SOUTH + 32  # It is 8 m high.
    inputs = scene, town.transmitters(), town.measurements()
    assert len(rxcore.suggest(rxcore.fit(*inputs, tx="a", rx_height_m=10), 2, bounds=roof)) == 2
    with pytest.raises(rxcore.InputError, match="no point outside buildings"):
        rxcore.suggest(rxcore.fit(*inputs, tx="a", rx_height_m=6), 2, bounds=roof)
