"""Repeat the experiment of Iwasaki et al. (2020), section III.

    python benchmarks/paper.py [--duke ../shared/sites/duke] [--method paper]... [--plot FILE]

The paper's readings are not public. The experiment runs on a synthetic world, and on a 256 m
window of real readings if their folder is given. Each test set is the paper's 20 readings, and
also 400 from the same region, since 20 leave much to chance. Errors are kept in paper.csv beside
this script, so a run replaces only the methods and worlds that it covers. Run them all after a
change of seed, of the tracer or of the synthetic worlds.
"""

from __future__ import annotations

import argparse
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rxcore
from rxcore.geometry.grid import Floats
from rxcore.geometry.readings import Readings
from rxcore.learning.paper_data import AREA_M, SimulatedArea, generated_area
from rxcore.learning.paper_network import PaperNetwork
from rxcore.learning.worlds import true_world
from rxcore.methods import paper, registry
from rxcore.methods.protocol import Task
from rxcore.methods.training import training_readings
from rxcore.propagation.tracer.settings import TraceSettings

ERRORS = Path(__file__).with_suffix(".csv")
NETWORKS, CONVENTIONAL = ["paper", "scratch"], ["linear", "kriging", "simulation"]
METHODS = [*NETWORKS, *CONVENTIONAL, "transfer"]
REGIONS = ["random", "inner", "outer"]
TRAINING, TESTS = 80, (20, 400)
POOL = 5 * max(TESTS)  # A region holds a fifth of the readings.
POWER_DBM, FADING_DB = 21.0, 2.0
PLOTTED_EPOCHS = {1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 70, 100, 150, 200, paper.EPOCHS}
SCHEDULES = {
    "short": paper.Schedule(4, 10_000, 20, np.inf),
    "published": paper.SCHEDULES["published"],
}


def synthetic(rng: np.random.Generator) -> tuple[SimulatedArea, Readings]:
    """Return a map, and readings from a world that differs from it."""
    area = generated_area(rng, TraceSettings(rx_height_m=1.0))
    world = area._replace(environment=true_world(area.environment, rng))
    x, y = area.outdoors(POOL, rng)
    rx_dbm = POWER_DBM + world.gain_db(x, y) + rng.normal(0, FADING_DB, POOL)
    return area, Readings.averaged(x, y, rx_dbm)


def measured(site: Path, tx_id: str) -> tuple[SimulatedArea, Readings]:
    """Return the square around the middle of a transmitter's readings, and those inside it."""
    scene = rxcore.Scene.from_files(site / "buildings.geojson")
    files = site / "transmitters.csv", site / "measurements.csv"
    task = rxcore.fit(scene, *files, method="linear", tx=tx_id).task
    rows = task.readings[tx_id]
    rows = Readings.averaged(rows.x, rows.y, rows.rx_dbm, rows.count)
    x, y, half_m = np.median(rows.x), np.median(rows.y), AREA_M / 2
    bounds = x - half_m, y - half_m, x + half_m, y + half_m
    inside = np.maximum(abs(rows.x - x), abs(rows.y - y)) < half_m
    return SimulatedArea(task.environment, task.transmitters[0], task.settings, bounds), rows[
        inside
    ]


def split(pool: Readings, region: str, rng: np.random.Generator) -> tuple[Readings, Readings]:
    """Return the training readings, and the test readings in random order."""
    east, north = pool.x - pool.x.mean(), pool.y - pool.y.mean()
    bearing = rng.uniform(0, 2 * np.pi)
    rank = {
        "random": rng.random(len(pool)),
        "inner": np.hypot(east, north),
        "outer": east * np.sin(bearing) + north * np.cos(bearing),
    }[region]
    test, rest = map(rng.permutation, np.split(np.argsort(rank), [len(pool) // 5]))
    return pool[rest[:TRAINING]], pool[test[: max(TESTS)]]


def predictions(
    method: str, task: Task, area: SimulatedArea, test: Readings, schedule: paper.Schedule
) -> Iterator[tuple[int, Floats]]:
    """Yield the power predicted at the test readings after some epochs, and after the last."""
    tx_id = area.transmitter.tx_id
    if method not in NETWORKS:
        yield paper.EPOCHS, registry.get(method).fit(task)[tx_id].at(test.x, test.y).rx_dbm
        return
    fine_tune, network = method == "paper", PaperNetwork.untrained(task.seed)
    if fine_tune:
        network = paper.pretrained(area, schedule, task.seed, "cpu")
    offset_db = registry.get("simulation").fit(replace(task, augmentation=1))[tx_id].offset_db
    ((_, readings),) = training_readings(task)
    data, patches = paper.examples(area, readings, offset_db), area.patches(test.x, test.y)
    for epoch in network.epochs(*data, paper.EPOCHS, task.seed, fine_tune):
        if epoch in PLOTTED_EPOCHS:
            yield epoch, network.predict(patches).numpy() + offset_db


def run(
    world: str, area: SimulatedArea, pool: Readings, args: argparse.Namespace
) -> Iterator[dict]:
    """Yield one row of errors per region, augmentation, method and epoch."""
    mast = area.transmitter
    for region, size, method in itertools.product(REGIONS, (1, 3), args.method or METHODS):
        print(f"{world}, {region}, {size} x {size}: {method}", flush=True)
        train, test = split(pool, region, np.random.default_rng([args.seed, REGIONS.index(region)]))
        task = Task(area.environment, (mast,), {mast.tx_id: train}, area.settings, args.seed)
        task = replace(task, augmentation=size, device="cpu")
        for epoch, rx_dbm in predictions(method, task, area, test, SCHEDULES[args.schedule]):
            squares = (rx_dbm - test.rx_dbm) ** 2
            case = {"world": world, "region": region, "method": method, "size": size}
            errors = {f"rmse_{n}_db": round(float(squares[:n].mean()) ** 0.5, 2) for n in TESTS}
            yield case | {"epoch": epoch} | errors


def markdown(errors: pd.DataFrame, tests: int) -> str:
    """Return the final errors, plain and augmented, and `paper`'s share of the best rival's."""
    final = errors[errors.epoch == paper.EPOCHS]
    table = final.pivot_table(f"rmse_{tests}_db", ["world", "region", "size"], "method", sort=False)
    names = [name for name in METHODS if name in table]
    lines = [["World", "Test set", *(f"`{name}`" for name in names), "Share"]]
    lines.append(["---"] * len(lines[0]))
    for (world, region), rows in table.groupby(["world", "region"], sort=False):
        cells = [" / ".join(f"{value:.1f}" for value in rows[name]) for name in names]
        share = rows.paper.iloc[-1] / rows[CONVENTIONAL].min(axis=None)
        lines.append([world, region, *cells, f"{share:.2f}"])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def plot(errors: pd.DataFrame, path: Path) -> None:
    """Draw the paper's figure 8: error against epoch, on the random test set of 400."""
    worlds = errors[errors.region == "random"].groupby("world", sort=False)
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = figure.subplots(1, len(worlds), squeeze=False)[0]
    for axes, (world, rows) in zip(panels, worlds, strict=True):
        for (method, size), curve in rows.groupby(["method", "size"]):
            style = {"color": f"C{METHODS.index(method)}", "linestyle": "-" if size > 1 else ":"}
            label = method if size > 1 else f"{method}, not augmented"
            if method in NETWORKS:
                axes.semilogx(curve.epoch, curve.rmse_400_db, label=label, **style)
            elif size > 1:
                axes.axhline(curve.rmse_400_db.item(), label=label, linewidth=1, **style)
        axes.set(title=world, xlabel="Epoch", ylabel="RMS error (dB)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--duke", type=Path, help="the folder of the Duke site")
    parser.add_argument("--tx", default="E", help="its transmitter")
    parser.add_argument("--method", action="append", choices=METHODS, help="by default all")
    parser.add_argument("--schedule", choices=SCHEDULES, default="short", help="of pre-training")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="draw the error against the epoch in this file")
    args = parser.parse_args()
    # The pre-training areas come from the plain seed, and the service area must be none of them.
    worlds = {"Synthetic": synthetic(np.random.default_rng([args.seed, 1]))}
    if args.duke:
        worlds["Duke"] = measured(args.duke, args.tx)
    errors = pd.DataFrame(row for name, world in worlds.items() for row in run(name, *world, args))
    if ERRORS.exists():
        errors = pd.concat([pd.read_csv(ERRORS), errors])
    errors = errors.groupby(["world", "region", "method", "size", "epoch"], sort=False).last()
    errors = errors.reset_index()
    errors.to_csv(ERRORS, index=False)
    for tests in TESTS:
        print(f"\nRMS dB on {tests} test readings, without / with augmentation:\n")
        print(markdown(errors, tests))
    if args.plot:
        plot(errors, args.plot)


if __name__ == "__main__":
    main()
