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

_METHODS = f"By default {registry.DEFAULT}. One of: {', '.join(registry.SUMMARIES)}."


def predict(
    outputs: MapOutputs,
    scene: options.SceneOptions,
    table: options.TransmitterOptions,
    log: options.LogOptions,
    area: options.AreaOptions,
    mapping: options.MapOptions,
    fitting: options.FitOptions,
    tracing: options.TraceOptions,
    measurements: options.Logs = None,
    tx: options.Tx = None,
    method: Annotated[str | None, option("Fitting", "NAME", _METHODS)] = None,
    device: options.DeviceChoice = options.Device.auto,
    model: Annotated[
        Path | None, option("Fitting", "SITE.rxmodel", "Start from a saved model, not from files.")
    ] = None,
    threshold: Annotated[
        float | None, option("Map", "DBM", "Add the probability of reaching this level.")
    ] = None,
    save_model: Annotated[Path | None, output("SITE.rxmodel", "The fitted model.")] = None,
    residuals: Annotated[
        Path | None, output("POINTS.gpkg", "The readings with their held-out errors.")
    ] = None,
) -> Result:
    """Fit a model to readings, map it, and state its error on held-out readings."""
    inputs = [*scene.files, *table.files, *(measurements or []), model, fitting.weights]
    options.check_outputs(inputs, *outputs.files, (save_model, MODEL), (residuals, LAYER))
    registry.check(method or registry.DEFAULT)

    from rxcore.api.selection import check_resolution, given_grid
    from rxcore.io.layer_writer import write_layer
    from rxcore.mapping.options import MapOptions
    from rxcore.methods.evaluation import score

    where = (area.bounds, area.bounds_crs, mapping.resolution)
    shown: dict[str, Any] = mapping.keywords() | {"threshold_dbm": threshold}
    MapOptions(**shown)
    check_resolution(mapping.resolution)
    if model:
        _refuse_changes(method, scene, table, fitting, tracing)
        readings = log.read(measurements)
        fitted = rxcore.load_model(model, device.value)
        fitted = fitted if readings is None else fitted.update(readings)
    else:
        transmitters, readings = table.read(), log.read(measurements)
        layers = scene.read().anchored(transmitters)
        if area.bounds:  # Refuse a map that is too large before fitting, not after.
            given_grid(layers, area.bounds, area.bounds_crs, mapping.resolution)
        settings = fitting.keywords() | tracing.keywords()
        settings.update(tx=tx, device=device.value)
        fitted = rxcore.fit(layers, transmitters, readings, method or registry.DEFAULT, **settings)
    result = outputs.write(fitted.predict(*where, tx=tx, **shown))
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


def _refuse_changes(method: str | None, *groups: Any) -> None:
    given = ["method"] if method else []
    for group in groups:
        given += [
            name for name, value in vars(group).items() if value != getattr(type(group), name)
        ]
    if given:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in given)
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
