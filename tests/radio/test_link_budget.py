from dataclasses import replace

import numpy as np
import pytest

from rxcore.radio import link_budget
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.errors import InputError

MAST = Transmitter("a", 0, 0, 25, 1000, power_dbm=30, bandwidth_mhz=10)


@pytest.mark.parametrize(
    ("quantity", "noise_dbm"), [("carrier power", -97), ("RSRP", -125.24), ("path gain", -140)]
)
def test_noise_is_on_the_scale_of_the_map(quantity, noise_dbm):
    assert link_budget.noise_dbm(MAST, quantity, 7) == pytest.approx(noise_dbm, abs=0.01)


def test_powers_and_path_gains_are_never_compared():
    with pytest.raises(InputError, match="Transmitters b state no power"):
        link_budget.simulated_quantity([MAST, replace(MAST, tx_id="b", power_dbm=None)])


@pytest.mark.parametrize(
    ("bandwidth_mhz", "scale"), [(None, "RSRP"), (1.4, "RSRP"), (0.125, "carrier power")]
)
def test_weak_readings_are_rsrp_only_on_a_carrier_as_wide_as_lte(bandwidth_mhz, scale):
    mast = replace(MAST, power_dbm=None, bandwidth_mhz=bandwidth_mhz)
    assert link_budget.measured_scale("dBm", mast, np.linspace(-137, -90, 20)) == scale
