import pandas as pd
import pytest

from rxcore.methods.comparison import Comparison


def comparison(task, std_db, step_m=30, **errors_db):
    """Give each method one error per fold, at 20 readings each."""
    predictions = {
        (name, split): pd.DataFrame(
            {"fold": [0, 1] * 20, "rx_dbm": 0.0, "predicted_dbm": errors * 20, "std_db": std_db}
        ).assign(x=range(0, 40 * step_m, step_m), y=0)
        for name, errors in errors_db.items()
        for split in ("blocked", "random")
    }
    return Comparison(task, 2, predictions)


@pytest.mark.parametrize(
    ("rival_db", "std_db", "ending"),
    [
        ([4, 5], float("nan"), "2 of 2 folds. It states no uncertainty."),
        (
            [1, 9],
            9,
            "1 of 2 folds, so the lead may be chance. Its 90 % interval held 100 % of the ",
        ),
        ([4, 5], 2, "held 50 % of the readings, so it is too sure of itself."),
    ],
)
def test_the_verdict_says_how_far_to_trust_the_winner(walled_task, rival_db, std_db, ending):
    verdict = comparison(walled_task(0), std_db, linear=rival_db, kriging=[3, -4]).verdict
    assert verdict.startswith("On unseen ground kriging does best: it is off by 3.5 dB RMS")
    assert ending in verdict and "too close together" not in verdict


def test_the_verdict_doubts_readings_that_lie_close_together(walled_task):
    assert "too close together" in comparison(walled_task(0), 3, 1, kriging=[3, -4]).verdict
