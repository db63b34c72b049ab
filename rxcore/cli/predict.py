"""`rxcore predict`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import rxcore
from rxcore.cli import options
from rxcore.cli.groups import Result
from rxcore.cli.maps import MapOutputs
from rxcore.cli.options import option, output
from rxcore.io.outputs import LAYER, MODEL
from rxcore.methods import registry
from rxcore.runtime.errors import InputError
from rxcore.runtime.options import OPTIONS

# The option itself has no default, so that --model can refuse even the default method.
_METHODS = f"By default {registry.DEFAULT}. One of: {', '.join(registry.SUMMARIES)}."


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
    method: Annotated[str | None, option("Fitting", "NAME", _METHODS)] = None,
    model: Annotated[
        Path | None, option("Fitting", "SITE.rxmodel", "Start from a saved model, not from files.")
    ] = None,
    save_model: Annotated[Path | None, output("SITE.rxmodel", "The fitted model.")] = None,
    residuals: Annotated[
        Path | None, output("POINTS.gpkg", "The readings with their held-out errors.")
    ] = None,
) -> Result:
    """Fit a model to readings, map it, and state its error on held-out readings."""
    inputs = [*options.files_in(scene, table, fitting), *(measurements or []), model]
    options.check_outputs(inputs, *outputs.files, (save_model, MODEL), (residuals, LAYER))
    registry.check(method or registry.DEFAULT)

    from rxcore.api.selection import given_grid
    from rxcore.io.layer_writer import write_layer
    from rxcore.methods.evaluation import score

    if model:
        _refuse_changes(method, scene | table | fitting | tracing)
        readings = options.read_log(measurements, log)
        fitted = rxcore.load_model(model, device)
        fitted = fitted if readings is None else fitted.update(readings)
    else:
        transmitters, readings = options.read_sites(table), options.read_log(measurements, log)
        layers = options.read_scene(scene).anchored(transmitters)
        # Refuse a map that is too large before fitting, not after.
        grid = area["bounds"] and given_grid(layers, **area, resolution_m=mapping["resolution_m"])
        settings = options.fit_keywords(fitting) | tracing
        fitted = rxcore.fit(
            layers,
            transmitters,
            readings,
            method or registry.DEFAULT,
            tx=tx,
            device=device,
            **settings,
        )
        if grid:  # The saved model then holds this map's ground.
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


def _refuse_changes(method: str | None, values: options.Values) -> None:
    changed = ["method"] if method else []
    changed += [name for name, value in values.items() if value != OPTIONS[name].default]
    if flags := ", ".join(OPTIONS[name].flag for name in changed):
        raise InputError(
            f"A saved model holds its scene and settings. Leave out {flags}, or --model."
        )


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
