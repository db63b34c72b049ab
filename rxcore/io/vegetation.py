"""Woods and parks: polygons with a canopy height and a loss per metre."""

from __future__ import annotations

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from rxcore.geometry.crs import parse_crs
from rxcore.io.columns import Table, counted
from rxcore.io.sources import Source, name_of
from rxcore.io.values import METRES
from rxcore.io.vectors import open_layer, valid_polygons
from rxcore.runtime.events import note

DEFAULT_CANOPY_M = 12.0  # A grown street or park tree.
_TALLEST_TREE_M = 120.0  # No tree is taller, so larger values are nodata.
_LOSS_UNITS = {"db m": 1, "db": 1}


def read_vegetation(source: Source, crs: Any = None) -> gpd.GeoDataFrame:
    """Return polygons with `height_m` and `loss_db_per_m`, which is NaN where none is stated.

    A missing height is the median of the others. `crs` applies to a layer that states none.
    """
    features = open_layer(source, "vegetation", "polygons", crs)
    table = Table.from_frame(features, name_of(source, "vegetation"))
    shapes = valid_polygons(shapely.force_2d(features.geometry.to_numpy()))
    kept = ~shapely.is_missing(shapes)
    if not kept.any():
        raise table.error("it holds no polygons. Buffer single trees and rows of trees first.")
    height, loss = table.find("vegetation_height"), table.find("loss_db_per_m")
    height_m = height.numbers(METRES)[kept] if height else np.full(kept.sum(), np.nan)
    known = (height_m > 0) & (height_m < _TALLEST_TREE_M)
    usual_m = np.median(height_m[known]) if known.any() else DEFAULT_CANOPY_M
    loss_db_per_m = loss.numbers(_LOSS_UNITS)[kept] if loss else np.full(kept.sum(), np.nan)
    message = f"{table.name}: {counted(kept.sum(), 'area')} of vegetation. {table.summary()}"
    if not known.all():
        message += f" The height of {np.sum(~known):,} is unknown, and set to {usual_m:.0f} m."
    if not kept.all():
        message += f" Skipped {np.sum(~kept):,} with no area."
    note(message)
    columns = {
        "height_m": np.where(known, height_m, usual_m),
        "loss_db_per_m": np.where(loss_db_per_m >= 0, loss_db_per_m, np.nan),
    }
    return gpd.GeoDataFrame(columns, geometry=shapes[kept], crs=parse_crs(features.crs))
