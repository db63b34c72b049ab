"""`rxcore demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from rxcore.cli import options
from rxcore.cli.groups import Result

_SYNTHETIC = "The town and its readings are synthetic."


def demo(
    seed: int,
    device: str,
    out: Annotated[Path, options.output("FOLDER", "It is created if need be.")] = Path("demo"),
    inputs_only: Annotated[bool, options.flag("Outputs", "--inputs-only", "Make no map.")] = False,
) -> Result:
    """Make a synthetic town with readings, map it, and compare the error with kriging's."""
    from rxcore.api import demo as example

    if inputs_only:
        return {"summary": _SYNTHETIC, "outputs": example.write_example(out, seed)[0]}
    result = example.demo(out, seed, device)
    ours_db, kriging_db = result["rmse_db"]["transfer"], result["rmse_db"]["kriging"]
    summary = (
        f"{_SYNTHETIC}\nFrom {result['readings']} readings, the error on "
        f"{result['held_out_readings']} held-out ones is {ours_db:.1f} dB RMS. "
        f"Kriging's is {kriging_db:.1f} dB."
    )
    return {"summary": summary, **result}
