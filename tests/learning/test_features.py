import numpy as np
import pandas as pd
import pytest

import rxcore


@pytest.mark.parametrize(("frequency_mhz", "height_m"), [(868, 25), (446, 1.5)])
def test_the_default_map_has_no_ring_at_the_radio_horizon(frequency_mhz, height_m):
    mast = {"tx_id": "a", "lon": 9, "lat": 50, "height_m": height_m, "frequency_mhz": frequency_mhz}
    model = rxcore.fit(rxcore.Scene.from_files(crs=32632), pd.DataFrame([mast | {"power_dbm": 30}]))
    northwards = pd.DataFrame({"tx_id": "a", "lon": 9, "lat": 50 + np.linspace(0.05, 0.4, 200)})
    assert (np.diff(model.predict_at(northwards).rx_dbm) < 0).all()
