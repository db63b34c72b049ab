from dataclasses import replace

import numpy as np
import pandas as pd

from rxcore.geometry.grid import Grid
from rxcore.methods.log_limits import LogLimits, log_limits_text
from rxcore.methods.stated_error import MapLevels, StatedError

FLOOR = LogLimits({"a": ["noise floor"], "b": []}, {"a": -110.0})
RX_DBM = np.array([[-120.0, -120.0], [-120.0, -90.0]])
MAP = MapLevels(Grid(0.0, 20.0, 10.0, 2, 2), RX_DBM, np.full((2, 2), 8.0), ["a"])
# Twelve readings are 6 dB off, and twelve on the floor are exact.
BLOCKS = pd.DataFrame(
    {
        "tx_id": "a",
        "x": 30.0 * np.arange(24),
        "y": 0.0,
        "fold": np.arange(24) % 3,
        "rx_dbm": np.repeat([-101.0, -110.0], 12),
        "predicted_dbm": np.repeat([-95.0, -110.0], 12),
        "level_dbm": np.repeat([-95.0, -130.0], 12),
        "std_db": 6.0,
    }
)


def test_readings_are_selected_by_their_prediction_and_their_own_log():
    assert FLOOR.clear_rows(BLOCKS).index.tolist() == list(range(12))
    assert len(FLOOR.clear_rows(BLOCKS.assign(rx_dbm=-50.0))) == 12
    assert len(FLOOR.clear_rows(BLOCKS.assign(tx_id="b"))) == 24


def test_both_figures_leave_out_the_readings_near_a_limit():
    error = StatedError.of("transfer", BLOCKS, MAP, FLOOR).with_planned(BLOCKS, FLOOR, alone=False)
    assert error.held_out["rmse_db"] == error.planned["rmse_db"] == 6
    assert "leaves out 12 readings" in error.text and "75 % of the map lies below" in error.text


def test_a_serving_cell_is_scored_where_no_rival_lifts_its_readings():
    serving = LogLimits({"a": ["serving cell"]})
    error = StatedError.of("transfer", BLOCKS, MAP, serving)
    assert error.held_out["rmse_db"] == 6 and error.below_limit_share is None
    assert "expects 8.0 dB" in StatedError.of("transfer", BLOCKS.head(12), MAP, serving).text


def test_too_few_clear_readings_give_only_the_expected_error():
    error = StatedError.of("transfer", BLOCKS.tail(15), MAP, FLOOR)
    assert error.held_out is None and error.text.startswith("Too few readings are clear")
    assert "75 % of the map" in error.text and "expects 8.0 dB" in error.text


def test_each_cell_has_the_limit_of_its_best_server_and_a_planned_one_the_median():
    network = MAP._replace(tx_ids=["a", "b", "new"], best_server=np.array([[1.0, 2], [3, 1]]))
    assert StatedError.of("transfer", BLOCKS, network, FLOOR).below_limit_share == 0.5


def test_a_changed_antenna_adds_the_expected_error():
    error = StatedError.of("transfer", BLOCKS, MAP, LogLimits())
    assert "expects" not in error.text
    text = replace(error, changed_antennas=("a",)).text
    assert "the antenna of a has changed" in text and "expects 8.0 dB" in text


def test_the_words_agree_in_number():
    limits = {"A": ["serving cell"], "B": ["lost packets"], "E": ["serving cell"]}
    assert log_limits_text(limits).splitlines() == [
        "The log of B lost its weakest packets. The map is corrected for that.",
        "The logs of A and E hold only the serving cell. The map is corrected for that.",
    ]
    assert log_limits_text(limits, is_corrected=False).endswith("is not corrected for that.")
