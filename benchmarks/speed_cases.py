"""Time one piece of work through the API, on the inputs in the working folder.

    python benchmarks/speed_cases.py CASE RESOLUTION_M

It prints named figures as JSON. Imports and the loading of compiled kernels are not timed.
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from pykrige.ok import OrdinaryKriging

import rxcore
from rxcore.api import evaluate as _evaluate  # noqa: F401
from rxcore.geometry.grid import Grid
from rxcore.io import kmz as _kmz  # noqa: F401
from rxcore.io.layer_writer import write_layer
from rxcore.methods import registry

CASE, RESOLUTION_M = sys.argv[1], float(sys.argv[2])
BOUNDS = tuple(json.loads(Path("area.json").read_text())["bounds"])
AREA = {"bounds": BOUNDS, "resolution_m": RESOLUTION_M}
KRIGED_CELLS = 20_000
PATCH_WINDOW_CELLS = 128


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def scene() -> rxcore.Scene:
    return rxcore.Scene.from_files("buildings.gpkg")


def fit(method: str = registry.DEFAULT) -> rxcore.Model:
    return rxcore.fit(scene(), "transmitters.csv", "measurements.csv", method)


def simulate() -> None:
    rxcore.simulate(scene(), "transmitters.csv", **AREA).save("simulated.tif")


def fit_and_map() -> rxcore.Model:
    model = fit()
    model.predict(**AREA).save("map.tif")
    return model


def predict() -> None:
    model = fit_and_map()
    model.save("site.rxmodel")
    model.held_out()


def evaluate() -> None:
    rxcore.evaluate(scene(), "transmitters.csv", "measurements.csv", tx="m0").save("report.html")


def suggest() -> None:
    write_layer("next.gpkg", rxcore.suggest(rxcore.load_model("site.rxmodel"), 10))


def contours() -> None:
    coverage = rxcore.load_coverage("map.tif")
    write_layer("contours.gpkg", coverage.contours())
    write_layer("shares.gpkg", coverage.zone_shares("zones.gpkg"))


def export() -> None:
    rxcore.load_coverage("map.tif").save("map.kmz")


def import_() -> None:
    log = rxcore.read_measurements("measurements.csv")
    points = gpd.points_from_xy(log.lon, log.lat, crs=4326)
    write_layer("points.gpkg", gpd.GeoDataFrame(log, geometry=points))


def pretrain() -> None:
    rxcore.pretrain("weights.safetensors", towns=2, steps=5)


def refit() -> dict[str, float]:
    start = time.perf_counter()
    model = fit_and_map()
    first_s = time.perf_counter() - start
    again_s = seconds(lambda: model.update("more.csv").predict(**AREA).save("map.tif"))
    return {"first_s": first_s, "again_s": again_s}


def sectors() -> dict[str, float]:
    """Take the best of five rounds. The mast is raised for each map, so that nothing is cached."""
    layers, site = scene(), pd.read_csv("transmitters.csv").iloc[[0] * 6]
    six = site.assign(tx_id=range(6), azimuth_deg=range(0, 360, 60), frequency_mhz=[3500, 3600] * 3)

    def mapped(table: pd.DataFrame) -> float:
        return seconds(lambda: rxcore.simulate(layers, table, **AREA).save("simulated.tif"))

    rounds = []
    for _ in range(5):
        six["height_m"] += 0.01
        turned = six.assign(azimuth_deg=six.azimuth_deg.replace(0, 20))
        rounds.append(
            [
                mapped(six.head(1).assign(height_m=lambda t: t.height_m + 0.005)),
                mapped(six),
                mapped(turned),
            ]
        )
    return dict(zip(("one_s", "six_s", "turned_s"), np.min(rounds, axis=0).tolist(), strict=True))


def networks() -> dict[str, float]:
    """Time each fitted predictor on a window whose transmitter is traced, features included."""
    grid, rates = Grid.from_bounds(BOUNDS, 1), {}
    small = grid.window(0, 0, PATCH_WINDOW_CELLS, PATCH_WINDOW_CELLS)
    for method, window in (("transfer", grid), ("paper", small)):
        (predictor,) = fit(method).predictors.values()
        predictor.over(small)
        rates[method] = window.rows * window.columns / seconds(partial(predictor.over, window))
    return rates


def ranges() -> dict[str, float]:
    """Compare the default ranges with none: the share of cells over 1 dB off, and the mean."""
    layers = scene()
    usual, full = (
        rxcore.simulate(layers, "transmitters.csv", **AREA, range_m=range_m)
        for range_m in (None, 1e5)
    )
    figures = {}
    for name in ("rx_dbm", "sinr_db"):
        off_db = (usual.band(name) - full.band(name))[np.isfinite(full.rx_dbm)]
        figures |= {f"{name} share": np.mean(abs(off_db) > 1), f"{name} mean": off_db.mean()}
    return {name: float(value) for name, value in figures.items()}


def coarse(is_fitted: bool) -> dict[str, float]:
    """Time a map, and compare its cells with the 1 m cells at their centres."""
    step, (west, south, east, north), layers = round(RESOLUTION_M), BOUNDS, scene()
    mapper = partial(rxcore.simulate, layers, "transmitters.csv")
    if is_fitted:
        mapper = rxcore.fit(layers, "transmitters.csv").predict
    shift = 0.5 * (step % 2 == 0)
    shifted, start = (west + shift, south - shift, east + shift, north - shift), time.perf_counter()
    found = mapper(bounds=shifted, resolution_m=step).rx_dbm
    elapsed_s = time.perf_counter() - start
    fine = mapper(bounds=BOUNDS).rx_dbm[step // 2 :: step, step // 2 :: step]
    off_db = found[: fine.shape[0], : fine.shape[1]] - fine
    return {"seconds": elapsed_s, "bias_db": float(np.nanmean(off_db))}


def city(work: Callable[[], object]) -> dict[str, float]:
    """Time a map, and the same again with one mast 3 m higher."""
    first_s, table = seconds(work), Path("transmitters.csv")
    original, sites = table.read_bytes(), pd.read_csv(table)
    sites.loc[len(sites) // 2, "height_m"] += 3
    sites.to_csv(table, index=False)
    again_s = seconds(work)
    table.write_bytes(original)
    return {"seconds": first_s, "again_s": again_s}


def pykrige() -> dict[str, float]:
    """Krige a sample of the cells and scale up, since every cell costs the same."""
    (readings,) = fit("linear").task.readings.values()
    x, y = (axis.ravel() for axis in Grid.from_bounds(BOUNDS, RESOLUTION_M).centres())
    sample = np.random.default_rng(0).permutation(len(x))[:KRIGED_CELLS]
    start = time.perf_counter()
    kriging = OrdinaryKriging(readings.x, readings.y, readings.rx_dbm, "exponential")
    fit_s = time.perf_counter() - start
    # Each call inverts the matrix, which a whole map would do once.
    fixed_s = seconds(lambda: kriging.execute("points", x[:1], y[:1]))
    sample_s = seconds(lambda: kriging.execute("points", x[sample], y[sample])) - fixed_s
    return {"seconds": fit_s + fixed_s + sample_s * len(x) / len(sample)}


if __name__ == "__main__":
    FIGURES = {each.__name__: each for each in (refit, sectors, networks, pykrige, ranges)} | {
        "city simulate": partial(city, simulate),
        "city fit and map": partial(city, fit_and_map),
        "coarse simulate": partial(coarse, False),
        "coarse predict": partial(coarse, True),
    }
    TIMED = (simulate, fit_and_map, predict, evaluate, suggest, contours, export, import_, pretrain)
    if CASE.endswith(("simulate", "contours", "export", "import")):
        from rxcore.propagation.tracer.simulation import warm_up
    else:
        from rxcore.methods.transfer.fitting import warm_up
    warm_up()
    work = {each.__name__.rstrip("_"): each for each in TIMED}.get(CASE)
    with rxcore.listening(lambda _: None):
        print(json.dumps({"seconds": seconds(work)} if work else FIGURES[CASE]()))
