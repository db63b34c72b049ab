"""`rxcore pretrain`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import rxcore
from rxcore.cli import options
from rxcore.cli.groups import Result
from rxcore.cli.options import option


def pretrain(
    out: Annotated[Path, options.output("WEIGHTS.safetensors", "For predict's --weights.")],
    towns: int,
    steps: int,
    seed: int,
    device: str,
    buildings: Annotated[
        list[Path] | None, option("Scene", "FILE", "Your own maps, not synthetic ones. Repeatable.")
    ] = None,
) -> Result:
    """Pre-train the network on simulations. rxcore ships with weights, so you never have to."""
    options.check_outputs(buildings or [], (out, (".safetensors",)))
    report = rxcore.pretrain(out, buildings or (), towns, steps, seed, device)
    summary = (
        f"In synthetic worlds that training did not see, the network's error is "
        f"{report['rmse_db']['network']:.1f} dB RMS, and the raw simulation's "
        f"{report['rmse_db']['simulation']:.1f} dB."
    )
    return {"summary": summary, "outputs": {"weights": out}, **report}
