import numpy as np
import pytest

from rxcore.radio.antenna import Antenna
from rxcore.radio.transmitter import Transmitter, with_shared_bands
from tests.radio.patterns import panel


def sector(**aim):
    return Transmitter("a", 0, 0, 30, 1000, antenna=Antenna.sector(60), **aim)


def test_the_wavelength_of_a_gigahertz():
    assert sector().wavelength_m == pytest.approx(0.2998, abs=1e-4)


def test_azimuth_counts_from_true_north():
    found = sector(azimuth_deg=350, true_north_deg=12, downtilt_deg=0).gain_dbi([2, 32, 332], 0)
    assert found == pytest.approx([0, -3, -3], abs=0.02)


@pytest.mark.parametrize(("stated_deg", "tilt_deg"), [(10, 10), (0, 0), (None, 4)])
def test_downtilt_lowers_the_beam_ahead(stated_deg, tilt_deg):
    found = sector(azimuth_deg=90, downtilt_deg=stated_deg).gain_dbi(90, range(-20, 21))
    assert found.argmax() - 20 == tilt_deg


def test_mechanical_tilt_leaves_the_sides_level_and_raises_the_back():
    tilted = Transmitter("a", 0, 0, 30, 1000, downtilt_deg=20, antenna=panel(np.inf, 10))
    assert tilted.gain_dbi([0, 90, 180], [20, 0, -20]) == pytest.approx([0, 0, 0], abs=1e-3)


def test_neighbouring_carriers_of_one_place_share_a_mast():
    rows = [(0, 3690), (0, 3560), (0, 1800), (0, 3640), (5, 3560), (0, 2100)]
    found = with_shared_bands([Transmitter("", x, 0, 30, mhz) for x, mhz in rows])
    assert [each.mast.frequency_mhz for each in found] == [3625, 3625, 1800, 3625, 3560, 2100]
    assert found[0].carrier_offset_db == pytest.approx(-0.154, abs=1e-3)
