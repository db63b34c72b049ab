"""Antennas applied to clusters, against a tracer that gave each path its own gain.

`per_path_gain.npy` holds `antenna_effect_db` as computed by commit 572dcc5, which did that.
"""

import numpy as np
import pytest

from tests.propagation.scenes import cells, mast, outdoors, town, traced
from tests.radio.patterns import panel

MASTS_M = 8, 26
GRID = cells(-400, -400, 400, 400, 2)


def city():
    """Return blocks of 50 m with streets of 14 to 22 m, round a crossing at the origin."""
    rng = np.random.RandomState(0)  # Its stream is frozen, unlike a Generator's.
    corners = np.mgrid[-385:385:64, -385:385:64].reshape(2, -1).T + 8
    return town(
        *[
            (*(c + rng.uniform(0, 4, 2)), *(c + 50 - rng.uniform(0, 4, 2)), rng.uniform(12, 28))
            for c in corners
        ]
    )


def antenna_effect_db(height_m):
    """Return what a 65 by 7 degree panel adds at some outdoor cells, for three azimuths."""
    scene, maps = city(), []
    for azimuth_deg in (20, 135, 260):
        sector = mast(height_m, azimuth_deg=azimuth_deg, downtilt_deg=4, antenna=panel(65, 7))
        maps.append(traced(scene, sector, GRID) - traced(scene, mast(height_m), GRID))
    return np.array(maps)[:, outdoors(scene, GRID)][:, ::61]


@pytest.mark.parametrize("case", range(len(MASTS_M)))
def test_nine_cells_in_ten_are_within_a_decibel_of_per_path_gains(data, case):
    expected_db = np.load(data / "per_path_gain.npy")[case]
    error_db = antenna_effect_db(MASTS_M[case]) - expected_db
    assert np.ptp(expected_db) > 25
    assert (np.mean(abs(error_db) <= 1, axis=1) >= 0.9).all()
    assert abs(error_db.mean()) < 0.2
