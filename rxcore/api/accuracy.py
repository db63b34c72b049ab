"""`stated_error`: how far to trust a model's map."""

from __future__ import annotations

import geopandas as gpd
import pandas as pd

from rxcore.api.coverage import Coverage
from rxcore.api.model import Model
from rxcore.methods import registry
from rxcore.methods.stated_error import StatedError


def stated_error(
    model: Model, coverage: Coverage, held_out: gpd.GeoDataFrame | None = None
) -> StatedError:
    """Return the error of a map that `model.predict` made, with its `text`.

    It takes three more fits, unless `held_out` is the model's table for the map's transmitters.
    Planned masts take up to five more. One that has moved, or changed its band, counts as planned.
    """
    task, ids = model.task, [site["tx_id"] for site in coverage.metadata["transmitters"]]
    bands = coverage.grid, coverage.rx_dbm, coverage.std_db
    if not task.readings:
        return StatedError.of(model.method, None, *bands)
    blocks = _with_x_y(model.held_out(ids) if held_out is None else held_out)
    error = StatedError.of(model.method, blocks, *bands)
    surveyed = {each.tx_id: each.mast for each in task.measured}
    is_planned = [each.mast != surveyed.get(each.tx_id) for each in model.masts(ids)]
    if not any(is_planned):
        return error
    can_leave_out = registry.get(model.method).maps_changes
    masts = _with_x_y(model.held_out(by="mast")) if can_leave_out else None
    return error.with_planned(masts, alone=all(is_planned))


def _with_x_y(points: gpd.GeoDataFrame) -> pd.DataFrame:
    return pd.DataFrame(points).assign(x=points.geometry.x, y=points.geometry.y)
