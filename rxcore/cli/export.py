"""`rxcore export`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import rxcore
from rxcore.cli import options
from rxcore.cli.groups import Result
from rxcore.io.outputs import KMZ


def export(
    map_file: options.MapFile,
    out: Annotated[Path, options.output("MAP.kmz", "With a legend and the transmitters.")],
    band: str | None,
) -> Result:
    """Write one band of a map as KMZ, for Google Earth."""
    options.check_outputs([map_file], (out, KMZ))
    coverage = rxcore.load_coverage(map_file)
    coverage.save(out, band)
    return {"summary": f"Exported the band {band or coverage.bands[0]}.", "outputs": {"kmz": out}}
