"""The algorithms that bring data in."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMultipleLayers,
)

from . import shared
from .base import Algorithm
from .parameters import (
    POINTS,
    POLYGONS,
    POSITIONAL,
    Parameter,
    advanced,
    declared,
    option,
    vector_output,
)


class Import(Algorithm):
    """Turns the logs of a phone app or a drive-test tool into one point layer of readings.

    It reads CSV, text, Excel and GeoPackage files as the tools write them, finds the columns by
    their names, and drops rows with no position or no real power. The log says what it used and
    what it dropped. Network names and device serials are left out.
    """

    command, title, section = "import", "Import measurement log", "Data"

    def declare(self) -> list[Parameter]:
        return [
            option(
                QgsProcessingParameterMultipleLayers,
                "INPUT",
                "Logs",
                "One or more files.",
                flag=POSITIONAL,
                layerType=QgsProcessing.SourceType.TypeFile,
            ),
            *shared.log_columns(),
            *advanced(declared("measurements_layer")),
            vector_output("OUTPUT", "Readings", "With tx_id and rx_dbm.", POINTS),
        ]


class Osm(Algorithm):
    """Downloads building footprints from OpenStreetMap.

    Many have no height there, and get one from their storeys or their neighbours. The data is
    © OpenStreetMap contributors, under the Open Database Licence.
    """

    command, title, section = "osm", "Download OpenStreetMap buildings", "Data"

    def declare(self) -> list[Parameter]:
        return [
            declared(
                "bounds",
                help_text="Take a margin too: buildings outside a map cast shadows on it.",
                optional=False,
            ),
            *advanced(declared("overpass_url")),
            vector_output("OUTPUT", "Buildings", "Footprints with height_m.", POLYGONS),
        ]


class Example(Algorithm):
    """Writes a small synthetic town with transmitters and readings, to try the tools on."""

    command, title, section = "example", "Create the example data", "Data"

    def command_words(self) -> list[str]:
        return ["demo", "--inputs-only"]

    def declare(self) -> list[Parameter]:
        help_text = "Gets the buildings, the transmitters and the readings."
        return [option(QgsProcessingParameterFolderDestination, "OUTPUT", "Folder", help_text)]
