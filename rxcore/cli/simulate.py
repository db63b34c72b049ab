"""`rxcore simulate`."""

from __future__ import annotations

import rxcore
from rxcore.cli import options
from rxcore.cli.groups import Result
from rxcore.cli.maps import MapOutputs


def simulate(
    outputs: MapOutputs,
    scene: options.Scene,
    table: options.Sites,
    area: options.Area,
    mapping: options.Mapping,
    tracing: options.Tracing,
    tx: list[str] | None,
) -> Result:
    """Ray-trace a coverage map. The command predict is more accurate, even with no readings."""
    options.check_outputs(options.files_in(scene, table), *outputs.files)
    transmitters, layers = options.read_sites(table), options.read_scene(scene)
    return outputs.write(rxcore.simulate(layers, transmitters, tx=tx, **area, **mapping, **tracing))
