"""The engine's outputs as styled layers in the project's tree."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import takewhile
from typing import NamedTuple

from qgis.core import (
    QgsLayerTree,
    QgsLayerTreeGroup,
    QgsLayerTreeLayer,
    QgsMapLayer,
    QgsMapLayerLegendUtils,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..bundle import PROVIDER_ID
from ..engine.runner import Event
from . import styles

# Custom properties of a result's layers.
_ROLE = f"{PROVIDER_ID}/role"
_BAND = f"{PROVIDER_ID}/band"


class Role(NamedTuple):
    title: str
    style: Callable[[QgsVectorLayer, Event], None]


# The outputs that are layers, from the bottom of the tree to the top.
ROLES = {
    "buildings": Role("Buildings", lambda layer, _: styles.buildings(layer)),
    "coverage": Role("Map", lambda layer, result: _unfold_bands(layer, result["map"])),
    "contours": Role("Contours", styles.contours),
    "zones": Role("Coverage by zone", styles.zones),
    "links": Role("Links", lambda layer, _: styles.links(layer)),
    "residuals": Role("Error at the readings", lambda layer, _: styles.residuals(layer)),
    "measurements": Role("Readings", lambda layer, _: styles.readings(layer)),
    "suggestions": Role("Where to measure next", lambda layer, _: styles.suggestions(layer)),
    "transmitters": Role("Transmitters", lambda layer, _: styles.transmitters(layer)),
    "sites": Role("Mapped transmitters", lambda layer, _: styles.transmitters(layer)),
}


def layers_in(result: Event) -> dict[str, str]:
    """Return the paths of a result's layers by role, the lowest first."""
    points = "suggestions" if result.get("command") == "suggest" else "measurements"
    paths = {points if name == "points" else name: path for name, path in result["outputs"].items()}
    return {role: paths[role] for role in ROLES if role in paths}


def role_of(layer: QgsMapLayer | None) -> str:
    return layer.customProperty(_ROLE, "") if layer is not None else ""


def is_result(layer: QgsMapLayer) -> bool:
    """Say whether a layer came out of a map, and so is no input to another."""
    return role_of(layer) not in ("", "buildings", "measurements", "transmitters")


def height_in_tree(role: str) -> int:
    return list(ROLES).index(role) if role in ROLES else -1


def band_of(layer: QgsRasterLayer) -> str:
    """Return the name of the band that a layer of a coverage map shows."""
    return layer.customProperty(_BAND, "")


def legend_of(layer: QgsRasterLayer) -> list[tuple[str, QColor]]:
    """Return the labels and colours of a band, with levels from the highest down."""
    entries = layer.renderer().legendSymbologyItems() if layer.renderer() else []
    return entries if band_of(layer) == "best_server" else entries[::-1]


def next_title(project: QgsProject, stem: str) -> str:
    """Return `stem` with a number above that of any such group in the project."""
    names = (group.name() for group in project.layerTreeRoot().findGroups(True))
    found = (re.match(rf"{stem} (\d+)", name) for name in names)
    return f"{stem} {max((int(match[1]) for match in found if match), default=0) + 1}"


def dress(layer: QgsMapLayer, role: str, result: Event) -> None:
    """Style a layer that is already in its project's tree."""
    layer.setCustomProperty(_ROLE, role)
    if layer.isSpatial():
        ROLES[role].style(layer, result)


def lift_out_of_bands(layer: QgsMapLayer) -> None:
    """Move a layer above the map among whose bands it was put, where it would be hidden.

    Processing inserts an output beside the selected layer, and that is often a band.
    """
    project = layer.project()
    node = project.layerTreeRoot().findLayer(layer) if project else None
    if node is None or not node.parent().isMutuallyExclusive():
        return
    bands = node.parent()
    bands.parent().insertLayer(bands.parent().children().index(bands), layer)
    bands.removeChildNode(node)


def add(group: QgsLayerTreeGroup, role: str, result: Event, title: str = "") -> QgsMapLayer:
    """Open one output of a result, and put it in a group."""
    kind = QgsRasterLayer if role == "coverage" else QgsVectorLayer
    layer = kind(layers_in(result)[role], title or ROLES[role].title)
    QgsProject.instance().addMapLayer(layer, False)
    # Points stay above the areas that are added after them.
    layers = [node.layer() for node in group.children() if QgsLayerTree.isLayer(node)]
    is_above = (height_in_tree(role_of(other)) > height_in_tree(role) for other in layers)
    group.insertLayer(len(list(takewhile(bool, is_above))), layer)
    dress(layer, role, result)
    return layer


def _unfold_bands(first: QgsRasterLayer, described: Event) -> None:
    """Replace a map's node by a group that has a layer per band, and shows one at a time."""
    project = first.project()
    node = project.layerTreeRoot().findLayer(first)
    parent = node.parent()
    group = parent.insertGroup(parent.children().index(node), first.name())
    for band in described["bands"]:
        if band["index"] > 1 and (band["min"] is None or not styles.scale_of(band["name"])):
            continue
        layer = first if band["index"] == 1 else QgsRasterLayer(first.source())
        layer.setName(styles.band_title(band, described))
        layer.setCustomProperty(_ROLE, "coverage")
        layer.setCustomProperty(_BAND, band["name"])
        styles.style_band(layer, band, described)
        project.addMapLayer(layer, False)
        view = QgsLayerTreeLayer(layer)
        # The legend reads from the strongest down, without the row that names the band.
        rows = list(range(1, len(layer.renderer().legendSymbologyItems()) + 1))
        is_names = band["name"] == "best_server"
        QgsMapLayerLegendUtils.setLegendNodeOrder(view, rows if is_names else rows[::-1])
        group.addChildNode(view)
        view.setExpanded(layer is first)
    group.setIsMutuallyExclusive(True, 0)
    parent.removeChildNode(node)
