"""`rxcore import`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from rxcore.cli import options
from rxcore.cli.groups import Result
from rxcore.io.outputs import LAYER


def import_(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Measurement logs.")],
    out: Annotated[Path, options.output("POINTS.gpkg", "The usable readings.")],
    log: options.LogColumns,
) -> Result:
    """Turn measurement logs into a point layer."""
    options.check_outputs(logs, (out, LAYER))

    import geopandas as gpd

    from rxcore.io.layer_writer import write_layer

    readings: Any = options.read_log(logs, log)
    table = readings.rows
    points = gpd.points_from_xy(table.lon, table.lat, crs=4326)
    write_layer(out, gpd.GeoDataFrame(table, geometry=points))
    counts = table["tx_id"].value_counts().to_dict()
    whose = f" of {len(counts)} transmitters" if len(counts) > 1 else ""
    return {
        "summary": f"Imported {len(table):,} readings{whose}.",
        "outputs": {"points": out},
        "readings": len(table),
        "transmitters": counts,
    }
