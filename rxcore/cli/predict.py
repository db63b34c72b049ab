"""`rxcore predict`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import rxcore
from rxcore.cli import models, options
from rxcore.cli.groups import Result
from rxcore.cli.maps import MapOutputs
from rxcore.cli.options import output
from rxcore.io.outputs import LAYER, MODEL


def predict(
    outputs: MapOutputs,
    scene: options.Scene,
    table: options.Sites,
    measurements: list[Path] | None,
    log: options.LogColumns,
    tx: list[str] | None,
    area: options.Area,
    mapping: options.Mapping,
    threshold_dbm: float | None,
    fitting: options.Fitting,
    device: str,
    tracing: options.Tracing,
    method: models.Method = None,
    model: models.SavedModel = None,
    save_model: Annotated[Path | None, output("SITE.rxmodel", "The fitted model.")] = None,
    residuals: Annotated[
        Path | None, output("POINTS.gpkg", "The readings with their held-out errors.")
    ] = None,
) -> Result:
    """Fit a model to readings, map it, and state its error on held-out readings."""
    inputs = models.ModelInputs(
        model, method, scene, table, measurements, log, fitting, tracing, device
    )
    options.check_outputs(inputs.files, *outputs.files, (save_model, MODEL), (residuals, LAYER))
    inputs.check()

    from rxcore.api.selection import given_grid
    from rxcore.io.layer_writer import write_layer
    from rxcore.methods.evaluation import score

    def grid_in(layers: rxcore.Scene) -> Any:
        return area["bounds"] and given_grid(layers, **area, resolution_m=mapping["resolution_m"])

    fitted = inputs.fitted(tx, grid_in)  # Refuse a map that is too large before fitting, not after.
    if not model and (grid := grid_in(fitted.scene)):  # The saved model then holds its ground.
        fitted = fitted.refined_for_map(grid)
    result = outputs.write(fitted.predict(tx=tx, threshold_dbm=threshold_dbm, **area, **mapping))
    if save_model:
        fitted.save(save_model)
    points = fitted.held_out(tx)
    if residuals:
        write_layer(residuals, points)
    error = score(points) if len(points) else None
    return result | {
        "summary": f"{_state_error(error, bool(fitted.task.readings))}\n{result['summary']}",
        "outputs": result["outputs"] | {"model": save_model, "residuals": residuals},
        "method": fitted.method,
        "held_out": error,
        "calibration": fitted.calibration(),
    }


def _state_error(error: dict[str, Any] | None, has_readings: bool) -> str:
    if not has_readings:
        return "With no readings the map is not calibrated, and its error is unknown."
    if not error or error["rmse_db"] is None:
        return "There are too few readings to hold some out, so the error is unknown."
    text = (
        f"Held-out error: {error['rmse_db']:.1f} dB RMS, "
        f"on {error['readings']:,} readings in parts of the area that the fit did not see."
    )
    if error["coverage_90"] is not None:
        text += f" {100 * error['coverage_90']:.0f} % of them lie in the stated 90 % band."
    return text
