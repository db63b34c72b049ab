"""`rxcore osm`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import rxcore
from rxcore.cli.groups import Corners, Result
from rxcore.cli.options import check_outputs, option, output
from rxcore.io.outputs import LAYER


def osm(
    bounds: Annotated[Corners, option(None, "W S E N", "The area to fetch.")],
    out: Annotated[Path, output("BUILDINGS.gpkg", "Footprints with height_m.")],
    overpass_url: str | None,
    bounds_crs: Annotated[str, option(None, "CRS", "The CRS of the bounds.")] = "EPSG:4326",
) -> Result:
    """Fetch building footprints from OpenStreetMap. This sends the bounds to a public server."""
    check_outputs([], (out, LAYER))
    if out.suffix.lower() == ".csv":
        raise rxcore.InputError(f"{out.name}: CSV holds no footprints. End the name in .gpkg.")

    from rxcore.io.layer_writer import write_layer

    buildings = rxcore.fetch_buildings(bounds, bounds_crs, overpass_url)
    write_layer(out, buildings)
    credit = "The data is by OpenStreetMap contributors, under the Open Database License."
    return {
        "summary": f"Fetched {len(buildings):,} buildings. {credit}",
        "outputs": {"buildings": out},
        "buildings": len(buildings),
    }
