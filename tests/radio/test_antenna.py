import numpy as np
import pytest

from rxcore.radio.antenna import Antenna, wrap_deg
from tests.radio.patterns import panel


def test_angles_wrap_to_half_a_turn_each_way():
    assert wrap_deg([0, 190, -190, 725]).tolist() == [0, -170, 170, 5]


def test_an_isotropic_antenna_has_one_gain():
    assert (Antenna.isotropic(2).gain_dbi(np.arange(-400, 400, 7), 33) == 2).all()


@pytest.mark.parametrize("beamwidth_deg", [30, 90])
def test_a_sector_is_3_db_down_at_half_its_beamwidths(beamwidth_deg):
    right_deg, down_deg = [0, beamwidth_deg / 2, -beamwidth_deg / 2, 0], [0, 0, 0, 7.5]
    found = Antenna.sector(beamwidth_deg, 17).gain_dbi(right_deg, down_deg)
    assert found == pytest.approx([17, 14, 14, 14], abs=0.15)


def test_a_sector_levels_off_behind_and_below():
    assert Antenna.sector(30).gain_dbi([180, 0], [0, 80]) == pytest.approx([-36, -10], abs=0.2)


def test_the_losses_of_both_cuts_add_down_to_a_floor():
    assert panel().gain_dbi([65, 100], [65, 80]) == pytest.approx([-24, -30])


def test_an_angle_that_is_no_number_reads_no_foreign_memory():
    assert np.isnan(panel().gain_dbi([np.nan, np.inf], 0)).all()


def test_cuts_run_clockwise_and_downward_and_join_at_zero():
    horizontal, vertical = np.zeros((2, 360))
    horizontal[[90, 359]], vertical[10] = (20, 4), 7
    found = Antenna(0, horizontal, vertical).gain_dbi([90, -90, -0.5, 0, 0], [0, 0, 0, 10, -10])
    assert found == pytest.approx([-20, 0, -2, -7, 0], abs=1e-3)
