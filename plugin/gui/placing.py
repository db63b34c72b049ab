"""Planned transmitters: placed by a click and aimed by a drag, in a layer of their own.

The user's site table is never edited.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsDistanceArea,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsVectorLayerUtils,
)
from qgis.gui import QgsDoubleSpinBox, QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import QLocale, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget

from ..bundle import SITE_COLUMNS
from ..layers import styles
from . import choices
from .runs import unused
from .widgets import button

# The site table's columns that the dialog edits, with the text for an optional one that is unset.
_NUMBERS = {
    "height_m": "",
    "frequency_mhz": "",
    "power_dbm": "Not stated",
    "azimuth_deg": "All round",
    "downtilt_deg": "Not stated",
}
_STEP = 0.1  # The spin boxes have one decimal, so one step below its range means unset.
_FIRST = {"height_m": 20.0, "frequency_mhz": 3500.0, "power_dbm": 40.0}
_CLICK_PIXELS = 8
_REMOVE = 2


class TransmitterDialog(QDialog):
    def __init__(self, parent: QWidget, values: dict[str, Any], taken: set[str], new: bool) -> None:
        super().__init__(parent)
        self.setWindowTitle("New transmitter" if new else "Planned transmitter")
        form = QFormLayout(self)
        self.name = QLineEdit(values["tx_id"])
        form.addRow("Name", self.name)
        self.numbers = {}
        for key, unset in _NUMBERS.items():
            column = SITE_COLUMNS[key]
            # A bearing on a map is never negative, though a table's may be.
            low = (0 if key == "azimuth_deg" else column["minimum"]) - (_STEP if unset else 0)
            spin = self.numbers[key] = QgsDoubleSpinBox()
            spin.setDecimals(1)
            spin.setRange(low, column["maximum"])
            spin.setSuffix("°" if column["unit"] == "degrees" else f" {column['unit']}")
            spin.setClearValue(low, unset)
            spin.setShowClearButton(bool(unset))
            spin.setValue(values.get(key, low))
            form.addRow(column["label"], spin)
        standard = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(standard.Ok | standard.Cancel)
        self.buttons.accepted.connect(self.accept)
        self.buttons.rejected.connect(self.reject)
        if not new:
            remove = button("Remove", lambda: self.done(_REMOVE))
            self.buttons.addButton(remove, QDialogButtonBox.ButtonRole.ResetRole)
        form.addRow(self.buttons)
        ok = self.buttons.button(standard.Ok)
        self.name.textChanged.connect(lambda name: ok.setEnabled(name.strip() not in {"", *taken}))

    def values(self) -> dict[str, Any]:
        numbers = {
            key: None
            if spin.specialValueText() and spin.value() == spin.minimum()
            else spin.value()
            for key, spin in self.numbers.items()
        }
        return {"tx_id": self.name.text().strip(), **numbers}


class PlaceTool(QgsMapTool):
    """A drag from a planned mast gives it another sector, and a click on it opens its settings."""

    edited = pyqtSignal()
    failed = pyqtSignal(str)

    def __init__(
        self,
        canvas: QgsMapCanvas,
        folder: Callable[[], Path],
        site_table: Callable[[], QgsVectorLayer | None],
    ) -> None:
        super().__init__(canvas)
        self._folder, self._site_table = folder, site_table
        self._start: QgsPointXY | None = None
        self._arrow: QgsRubberBand | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        self._forget()
        if event.button() == Qt.MouseButton.LeftButton:
            self._start = event.mapPoint()
            self._arrow = QgsRubberBand(self.canvas(), Qgis.GeometryType.Line)
            self._arrow.setColor(QColor(styles.PLANNED_COLOUR))
            self._arrow.setWidth(3)

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._arrow is not None:
            self._arrow.setToGeometry(QgsGeometry.fromPolylineXY([self._start, event.mapPoint()]))

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._start is None:
            return
        try:
            self._place(self._start, event.mapPoint())
        except OSError as error:
            self.failed.emit(f"The transmitter could not be saved: {error}")
        finally:
            self._forget()

    def deactivate(self) -> None:
        self._forget()
        super().deactivate()

    def _forget(self) -> None:
        if self._arrow is not None:
            self.canvas().scene().removeItem(self._arrow)
        self._start = self._arrow = None

    def _place(self, start: QgsPointXY, end: QgsPointXY) -> None:
        if not self.canvas().mapSettings().destinationCrs().isValid():
            raise OSError("the map has no CRS yet. Add your buildings or a basemap first.")
        layer = choices.planned_layer()
        if layer is None:
            layer = _empty_layer()
        reach = _CLICK_PIXELS * self.canvas().mapUnitsPerPixel()
        around = QgsRectangle.fromCenterAndSize(start, 2 * reach, 2 * reach)
        mast = next(layer.getFeatures(self.toLayerCoordinates(layer, around)), None)
        position = mast.geometry().asPoint() if mast else self.toLayerCoordinates(layer, start)
        dragged = start.distance(end) > reach
        existing = None if dragged else mast

        others = [one for one in layer.getFeatures() if not existing or one.id() != existing.id()]
        taken = {one["tx_id"] for one in others}
        if existing:
            values = {**_numbers_of(existing), "tx_id": existing["tx_id"]}
        else:
            name = next(f"New {number}" for number in count(1) if f"New {number}" not in taken)
            values = {**self._like(others), "tx_id": name}
            values.pop("azimuth_deg", None)
        if dragged:
            values["azimuth_deg"] = _bearing_deg(
                layer, position, self.toLayerCoordinates(layer, end)
            )

        dialog = TransmitterDialog(self.canvas(), values, taken, new=not existing)
        answer = dialog.exec()
        dialog.deleteLater()
        if answer:
            if layer.project() is None:
                layer = _saved_in_project(layer, self._folder())
            _write(layer, existing, None if answer == _REMOVE else dialog.values(), position)
            self.edited.emit()

    def _like(self, planned: list[QgsFeature]) -> dict[str, float]:
        """Start from the last planned transmitter, else from the first of the site table."""
        table = self._site_table()
        known = planned[-1] if planned else next(table.getFeatures(), None) if table else None
        if known is None:
            return dict(_FIRST)
        # A power that the others do not state stays unstated, which keeps them on one scale.
        needed = {key: _FIRST[key] for key in ("height_m", "frequency_mhz")}
        return {**needed, **_numbers_of(known)}


def _numbers_of(feature: QgsFeature) -> dict[str, float]:
    cells = {key: QLocale.c().toDouble(str(cell)) for key, cell in feature.attributeMap().items()}
    return {
        key: number for key, (number, is_number) in cells.items() if is_number and key in _NUMBERS
    }


def _bearing_deg(layer: QgsVectorLayer, start: QgsPointXY, end: QgsPointXY) -> float:
    """Return the bearing from true north, whatever the map's projection and rotation."""
    earth = QgsDistanceArea()
    earth.setSourceCrs(layer.crs(), QgsProject.instance().transformContext())
    earth.setEllipsoid("EPSG:7030")
    return round(math.degrees(earth.bearing(start, end))) % 360


def _empty_layer() -> QgsVectorLayer:
    fields = "".join(f"&field={key}:double" for key in _NUMBERS)
    return QgsVectorLayer(f"Point?crs=EPSG:4326&field=tx_id:string{fields}", "Planned", "memory")


def _saved_in_project(empty: QgsVectorLayer, folder: Path) -> QgsVectorLayer:
    folder.mkdir(parents=True, exist_ok=True)
    path = str(unused(folder, "Planned transmitters", ".gpkg"))
    project = QgsProject.instance()
    error, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        empty, path, project.transformContext(), QgsVectorFileWriter.SaveVectorOptions()
    )
    if error:
        raise OSError(message)
    layer = QgsVectorLayer(path, "Planned transmitters")
    layer.setCustomProperty(choices.ORIGIN, "planned")
    styles.transmitters(layer, styles.PLANNED_COLOUR)
    project.addMapLayer(layer, False)
    project.layerTreeRoot().insertLayer(0, layer)
    return layer


def _write(
    layer: QgsVectorLayer, old: QgsFeature | None, values: dict[str, Any] | None, at: QgsPointXY
) -> None:
    """Add, change or remove a transmitter, within the user's edit session if there is one."""
    own_session = layer.startEditing()
    cells = {layer.fields().indexOf(key): value for key, value in (values or {}).items()}
    if old is None:
        point = QgsGeometry.fromPointXY(at)
        done = layer.addFeature(QgsVectorLayerUtils.createFeature(layer, point, cells))
    elif values is None:
        done = layer.deleteFeature(old.id())
    else:
        done = layer.changeAttributeValues(old.id(), cells)
    if not done or (own_session and not layer.commitChanges()):
        raise OSError(" ".join(layer.commitErrors()) or f"“{layer.name()}” cannot be edited.")
    layer.triggerRepaint()
