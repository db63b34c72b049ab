"""`rxcore links`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import rxcore
from rxcore.cli import models, options
from rxcore.cli.groups import Group, Result
from rxcore.cli.options import Values, output
from rxcore.io.outputs import LAYER
from rxcore.runtime import events
from rxcore.runtime.options import DEFAULTS, OPTIONS

_Settings = Annotated[Values, Group("option", "time_percent", "location_percent")]


def links(
    out: Annotated[Path, output("LINES.gpkg", "A line for each pair of nodes with a link.")],
    scene: options.Scene,
    table: options.Sites,
    tx: list[str] | None,
    link_model: str | None,
    least_margin_db: float,
    assumed: options.Assumed,
    settings: _Settings,
    model: models.SavedModel = None,
) -> Result:
    """Find who hears whom among the nodes of a site table, by P.1812 or Longley-Rice."""
    options.check_outputs([*options.files_in(scene, table), model], (out, LAYER))

    from rxcore.io.layer_writer import write_layer

    with events.without_repeats():  # The fit and the links both check the nodes.
        if model:
            models.refuse_changes(None, scene | settings)
            nodes = options.read_sites(table) if table["transmitters"] else None
            fitted = rxcore.load_model(model)
        else:
            nodes, sites = None, options.read_sites(table)
            method, own = link_model or DEFAULTS["path_model"], options.method_options(settings)
            fitted = rxcore.fit(options.read_scene(scene), sites, method=method, tx=tx, options=own)
        choices: Values = {"link_model": link_model, "least_margin_db": least_margin_db}
        layer = rxcore.links(fitted, nodes, tx, **choices, **assumed)
    write_layer(out, layer)
    counts = {
        "two_way": int((layer.hears == "both").sum()),
        "one_way": int(layer.hears.isin(["forward", "reverse"]).sum()),
    }
    facts = counts | layer.attrs
    return {"summary": _summary(**facts), "outputs": {"links": out}, **facts}


def _summary(
    two_way: int, one_way: int, model: str, assumed: dict[str, Any], groups: list[list[str]]
) -> str:
    from rxcore.io.columns import counted, listed

    nodes, alone = sum(map(len, groups)), [group[0] for group in groups if len(group) == 1]
    lines = [
        f"{nodes} nodes have {counted(two_way, 'two-way link')} and "
        f"{counted(one_way, 'one-way link')}, by {model} with no calibration."
    ]
    if len(groups) == 1:
        lines.append("Two-way links connect them all.")
    elif two_way:
        lines.append(f"The largest group that two-way links connect has {len(groups[0])} nodes.")
    if alone:
        lines.append(f"With no two-way link: {listed(alone)}.")
    values = (
        f"{OPTIONS[name].flag} {value:.4g} {OPTIONS[name].unit}".rstrip()
        for name, value in assumed.items()
    )
    return "\n".join([*lines, f"Assumed: {', '.join(values)}."])
