"""`rxcore suggest`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import rxcore
from rxcore.cli import models, options
from rxcore.cli.groups import Result
from rxcore.cli.options import option
from rxcore.io.outputs import LAYER


def suggest(
    model: Annotated[Path, option(None, "SITE.rxmodel", "From predict's --save-model.")],
    out: Annotated[Path, options.output("POINTS.gpkg", "The most useful first.")],
    table: options.Sites,
    area: options.Area,
    count: int,
    streets: Path | None,
    tx: list[str] | None,
) -> Result:
    """Propose the outdoor points whose readings would lower the error most."""
    options.check_outputs([model, streets, *options.files_in(table)], (out, LAYER))

    from rxcore.io.layer_writer import write_layer

    points = rxcore.suggest(models.loaded(model, table), count, streets, **area, tx=tx)
    write_layer(out, points)
    summary = (
        f"Readings at these {len(points)} points should lower the error from "
        f"{points.attrs['rmse_db']:.1f} to {points.rmse_db.iloc[-1]:.1f} dB RMS."
    )
    return {"summary": summary, "outputs": {"points": out}}
