import json
import math
from pathlib import Path
from types import SimpleNamespace

import processing
import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsLayerTreeModel,
    QgsProcessingException,
    QgsVectorLayer,
)
from qgis.gui import QgsLayerTreeView


def test_the_point_may_be_in_any_crs(run, town, project):
    mercator = QgsCoordinateReferenceSystem("EPSG:3857")
    point = QgsCoordinateTransform(town.masts.crs(), mercator, project).transform(town.at(100, 160))
    inputs = {"TRANSMITTERS": town.masts, "BUILDINGS": town.buildings, "METHOD": "free_space"}
    outputs = run(
        "link",
        **inputs,
        POINT=f"{point.x()},{point.y()} [EPSG:3857]",
        TX="west",
        OUTPUT="TEMPORARY_OUTPUT",
        LINE="TEMPORARY_OUTPUT",
    )
    link = json.loads(outputs["DETAILS"])["link"]
    assert link["distance_m"] == pytest.approx(math.hypot(80, 60), abs=0.01)
    assert outputs["UPLINK_MARGIN_DB"] == link["uplink_margin_db"]
    assert "Building" in Path(outputs["OUTPUT"]).read_text(encoding="utf-8")
    assert QgsVectorLayer(outputs["LINE"]).featureCount() == 1
    with pytest.raises(QgsProcessingException, match="longitude is 400000"):
        run("link", **inputs, POINT="400000,5700000", OUTPUT="TEMPORARY_OUTPUT")


def test_links_are_loaded_with_their_style(town, project, monkeypatch):
    monkeypatch.setattr("processing.gui.Postprocessing.iface", None)
    values = {"TRANSMITTERS": town.masts, "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("rx_coverage:links", values)
    (layer,) = project.mapLayersByName("Links")
    assert layer.renderer().classAttribute() == "margin_db"
    assert [each["hears"] for each in layer.getFeatures()] == ["both"]


def test_links_are_shown_though_a_band_was_selected(town, project, monkeypatch):
    bands = project.layerTreeRoot().addGroup("Map")
    selected = bands.addLayer(project.addMapLayer(QgsVectorLayer("Point", "band", "memory"), False))
    bands.setIsMutuallyExclusive(True, 0)
    view = QgsLayerTreeView()
    view.setModel(QgsLayerTreeModel(project.layerTreeRoot(), view))
    view.setCurrentLayer(selected.layer())
    desktop = SimpleNamespace(layerTreeView=lambda: view, setActiveLayer=view.setCurrentLayer)
    monkeypatch.setattr("processing.gui.Postprocessing.iface", desktop)
    values = {"TRANSMITTERS": town.masts, "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.runAndLoadResults("rx_coverage:links", values)
    (layer,) = project.mapLayersByName("Links")
    assert project.layerTreeRoot().findLayer(layer).isVisible()
    assert selected.isVisible()
