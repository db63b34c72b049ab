from dataclasses import replace

import numpy as np
import pytest

from rxcore.methods.protocol import Task
from rxcore.methods.transfer import fit
from rxcore.radio.antenna import Antenna
from tests.radio.patterns import panel


def planned(case, neighbour=None, readings=None):
    masts = (case.mast, neighbour) if neighbour else (case.mast,)
    return fit(Task(case.town, masts, {neighbour.tx_id: readings} if neighbour else {}))[
        case.mast.tx_id
    ]


def test_with_no_readings_the_map_is_carrier_power_with_the_stated_antenna(sector):
    errors = sector.errors(planned(sector))
    assert abs(errors.mean()) < 10
    assert errors.std() < 0.6 * sector.unseen.rx_dbm.std()


def test_a_planned_mast_takes_its_neighbours_scale(omni):
    elsewhere = replace(omni, mast=replace(omni.mast, tx_id="new", x=-120, y=90, power_dbm=30))
    readings = omni.survey(100)
    as_rsrp = replace(readings, rx_dbm=readings.rx_dbm - 31)
    errors = elsewhere.errors(planned(elsewhere, omni.mast, as_rsrp))
    assert errors.mean() == pytest.approx(-31, abs=4)


def test_a_planned_mast_learns_that_power_falls_faster_in_this_town(omni):
    def steeper(readings, mast):
        loss_db = 20 * np.log10(np.hypot(readings.x - mast.x, readings.y - mast.y) + 15)
        return replace(readings, rx_dbm=readings.rx_dbm - loss_db)

    elsewhere = replace(omni, mast=replace(omni.mast, tx_id="new", x=-120, y=90))
    elsewhere.unseen = steeper(elsewhere.unseen, elsewhere.mast)
    informed = planned(elsewhere, omni.mast, steeper(omni.survey(300), omni.mast))
    assert elsewhere.errors(informed).std() < elsewhere.errors(planned(elsewhere)).std() - 0.3


def test_another_antenna_on_a_measured_mast_shares_its_shadows(omni):
    second = replace(omni, mast=replace(omni.mast, tx_id="second", frequency_mhz=2100))
    informed = planned(second, omni.mast, omni.survey(300))
    assert second.errors(informed).std() < second.errors(planned(second)).std() - 0.3


def test_with_no_stated_power_a_planned_mast_has_its_neighbours_and_its_own_gain(omni):
    twin = replace(omni, mast=replace(omni.mast, tx_id="twin", power_dbm=None))
    twin.mast = replace(twin.mast, antenna=Antenna.isotropic(17))
    predictor = planned(twin, omni.mast, omni.survey(100))
    assert np.mean(omni.errors(predictor)) == pytest.approx(17, abs=2.5)


@pytest.mark.parametrize(
    ("antenna", "least_db", "most_db"),
    [(panel(), 15, 40), (Antenna(0.0, *np.zeros((2, 360))), -0.1, 0.1)],
)
def test_a_pattern_file_with_no_azimuth_points_north(omni, antenna, least_db, most_db):
    x, y = np.full(2, omni.mast.x), omni.mast.y + np.array([150.0, -150.0])
    with_pattern = replace(omni, mast=replace(omni.mast, antenna=antenna))
    ahead_db, behind_db = planned(with_pattern).at(x, y).rx_dbm - planned(omni).at(x, y).rx_dbm
    assert least_db < ahead_db - behind_db < most_db
