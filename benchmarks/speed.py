"""Print the tables of docs/performance.md.

    python benchmarks/speed.py [--shared FOLDER --sionna PYTHON] [--qgis "$(make -s qgis-prefix)"]

Each figure comes from a new process with compiled kernels and an empty cache. `--shared` holds
scenes/helsinki_district.gpkg and tools/sionna_map.py; without it the district is synthetic. It
needs Linux. It imports no large library, since a child's peak memory includes its parent's.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent.absolute()
CACHE = HERE.parent / "build" / "benchmark-cache"
RXCORE = [sys.executable, "-m", "rxcore"]
CELLS = {"small cells": [], "macro cells": ["--macro"]}
RESOLUTIONS_M = (1, 2, 4, 8, 16, 32)
Row = list[str]

_SITE = {"buildings": "buildings.gpkg", "transmitters": "transmitters.csv"}
_SURVEY = _SITE | {"measurements": "measurements.csv"}
# The options of each command, in an order in which each finds the files that it reads.
FEATURES: dict[str, dict[str, Any]] = {
    "simulate": _SITE | {"out": "simulated.tif"},
    "predict": _SURVEY | {"out": "map.tif", "save-model": "site.rxmodel"},
    "evaluate": _SURVEY | {"tx": "m0", "out": "report.html"},
    "suggest": {"model": "site.rxmodel", "count": 10, "out": "next.gpkg"},
    "contours": {"input": "map.tif", "zones": "zones.gpkg", "zones-out": "shares.gpkg"}
    | {"out": "contours.gpkg"},
    "export": {"input": "map.tif", "out": "map.kmz"},
    "import": {"input": "measurements.csv", "out": "points.gpkg"},
    "pretrain": {"towns": 2, "steps": 5, "out": "weights.safetensors"},
}


class Run(NamedTuple):
    seconds: float
    peak_gb: float
    output: str


def run(command: list[Any], folder: Path) -> Run:
    """Run a process whose cache holds nothing but compiled kernels."""
    shutil.rmtree(CACHE / "arrays", ignore_errors=True)
    with tempfile.TemporaryFile("w+") as output:
        environment = os.environ | {"RXCORE_CACHE_DIR": str(CACHE), "PYTHONPATH": str(HERE.parent)}
        start = time.perf_counter()
        streams = {"stdout": output, "stderr": subprocess.STDOUT}
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, **streams)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, status
        output.seek(0)
        if status:
            sys.exit(f"{shlex.join(map(str, command))} failed:\n{output.read()[-3000:]}")
        return Run(seconds, usage.ru_maxrss / 1e6, output.read())


def api(case: str, folder: Path, resolution_m: float = 1) -> dict[str, float]:
    done = run([sys.executable, HERE / "speed_cases.py", case, resolution_m], folder)
    return json.loads(done.output.splitlines()[-1]) | {"peak_gb": done.peak_gb}


def area_of(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "area.json").read_text())


def cli(feature: str, folder: Path, resolution_m: float = 1) -> Run:
    command = [*RXCORE, feature]
    for name, value in FEATURES[feature].items():
        command += [value] if name == "input" else [f"--{name}", value]
    if feature in ("simulate", "predict"):
        command += ["--resolution", resolution_m, "--bounds", *area_of(folder)["bounds"]]
    return run(command, folder)


def qgis(prefix: str, feature: str, folder: Path, resolution_m: float) -> Run:
    values = {
        "OUTPUT" if name == "out" else name.upper().replace("-", "_"): (
            folder / value if "." in str(value) else value
        )
        for name, value in FEATURES[feature].items()
    }
    if feature in ("simulate", "predict"):
        (west, south, east, north), crs = area_of(folder)["bounds"], area_of(folder)["crs"]
        values |= {"RESOLUTION": resolution_m, "BOUNDS": f"{west},{east},{south},{north} [{crs}]"}
    parameters = [f"{name}={value}" for name, value in values.items()]
    command = ["env", *shlex.split(prefix), "run", f"rx_coverage:{feature}", "--", *parameters]
    return run(command, folder)


class Benchmark(NamedTuple):
    """Each method yields the rows of one part."""

    scratch: Path
    args: argparse.Namespace

    def inputs(self, km2: float, masts: int, readings: int, *options: Any) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "inputs"
        sizes = [
            km2 * self.args.scale,
            max(min(masts, 2), round(masts * self.args.scale)),
            readings,
        ]
        run([sys.executable, HERE / "speed_inputs.py", folder, *sizes, *options], self.scratch)
        return folder

    def district(self) -> Iterator[Row]:
        shared, peer = self.args.shared, self.args.sionna
        folder = self.inputs(1, 1, 80, "--macro", *self._district())
        ours, verdict = cli("predict", folder), None
        figures = f"{ours.seconds:.1f} s, {ours.peak_gb:.2f} GB"
        if shared and peer:
            place = ["--tx", *area_of(folder)["mast"], 35, "--bounds", *area_of(folder)["bounds"]]
            solve = ["--rx-height", 1.5, "--frequency", 3.5e9, "--diffraction", "--samples", 1e8]
            script = shared / "tools" / "sionna_map.py"
            run([peer, script, "buildings.gpkg", "peer.tif", *place, *solve], folder)
            peer_s = json.loads((folder / "peer.json").read_text())["solve_wall_s"]
            figures += f"; {ours.seconds / peer_s:.2f} of Sionna's {peer_s:.0f} s"
            verdict = ours.seconds <= peer_s / 4 and ours.peak_gb < 1.5
        work = f"`rxcore predict`, {'Helsinki' if shared else 'synthetic'} district, 80 readings"
        yield row(work, "a quarter of Sionna's solve; under 1.5 GB", figures, verdict)

    def sectors(self) -> Iterator[Row]:
        times = api("sectors", self.inputs(1, 1, 1, "--macro", *self._district()))
        ratio = times["six_s"] / times["one_s"]
        figures = f"{times['six_s']:.2f} s against {times['one_s']:.2f} s: {ratio:.1f} times"
        yield row("`simulate`, six sectors of a mast against one", "twice", figures, ratio <= 2)
        yield row("The six again, with one turned", "", f"{times['turned_s']:.2f} s")

    def networks(self) -> Iterator[Row]:
        rates = api("networks", self.inputs(1, 1, 80))
        ratio = rates["transfer"] / rates["paper"]
        figures = f"{rates['transfer']:,.0f} against {rates['paper']:,.0f}: {ratio:.0f} times"
        yield row("Cells per second, `transfer` against `paper`", "50 times", figures, ratio >= 50)

    def kriging(self) -> Iterator[Row]:
        folder = self.inputs(1, 1, 2000)
        ours_s, peer_s = (api(case, folder)["seconds"] for case in ("fit_and_map", "pykrige"))
        figures = f"{ours_s:.1f} s against {peer_s:.0f} s: {peer_s / ours_s:.1f} times"
        work = "Fit and map from 2,000 readings, simulation included, against PyKrige"
        yield row(work, "5 times faster", figures, peer_s / ours_s >= 5)

    def refit(self) -> Iterator[Row]:
        times = api("refit", self.inputs(1, 1, 80))
        share = times["again_s"] / times["first_s"]
        figures = f"{times['again_s']:.2f} s against {times['first_s']:.2f} s: {share:.2f}"
        yield row("Refit and map after 20 new readings", "a third", figures, share <= 1 / 3)

    def readings(self) -> Iterator[Row]:
        counts = [round(count * self.args.scale) for count in (100_000, 1_000_000)]
        few, many = (api("fit_and_map", self.inputs(1, 1, count)) for count in counts)
        yield growth("1,000,000 readings against 100,000", few, many)

    def city(self, kind: str = "small cells") -> Iterator[Row]:
        folders = [self.inputs(count, count, 40, *CELLS[kind]) for count in (10, 100)]
        for name in ("simulate", "fit and map"):
            small, large = (api(f"city {name}", folder, 2) for folder in folders)
            yield growth(f"100 km² with 100 {kind} against 10 with 10, {name}", small, large, 4)
            yield row("The large one again, with one mast changed", "", f"{large['again_s']:.1f} s")

    def macro_city(self) -> Iterator[Row]:
        return self.city("macro cells")

    def ranges(self) -> Iterator[Row]:
        for kind, options in CELLS.items():
            off = api("ranges", self.inputs(36, 36, 1, *options), 4)
            figures = [
                f"{off[f'{band} share']:.2%} | {off[f'{band} mean']:+.2f}"
                for band in ("rx_dbm", "sinr_db")
            ]
            yield [f"36 {kind} over 36 km²", *figures]

    def resolutions(self) -> Iterator[Row]:
        areas = {"synthetic, 16 km²": self.inputs(16, 1, 1, "--macro")}
        if self.args.shared:
            areas["Helsinki, 1 km²"] = self.inputs(1, 1, 1, "--macro", *self._district())
        for (area, folder), command in itertools.product(areas.items(), ("simulate", "predict")):
            runs = [api(f"coarse {command}", folder, step_m) for step_m in RESOLUTIONS_M]
            figures = [f"{run['seconds']:.2f} ({round(run['bias_db'], 1) + 0:+})" for run in runs]
            yield [f"`{command}`, {area}", *figures]

    def _district(self) -> list[Any]:
        shared = self.args.shared
        return ["--buildings", shared / "scenes" / "helsinki_district.gpkg"] if shared else []

    def refusals(self) -> Iterator[Row]:
        script = (
            "import sys; from rxcore.cli import run; run(['--help']); run(['predict', '--tx']);"
            "print(sorted({'torch', 'numba'} & set(sys.modules)))"
        )
        light = run([sys.executable, "-c", script], self.scratch).output.rstrip().endswith("[]")
        figures = f"{run([*RXCORE, '--help'], self.scratch).seconds:.2f} s"
        yield row("`rxcore --help`, and a refusal", "neither torch nor numba", figures, light)

    def features(self) -> Iterator[Row]:
        for size, km2, masts, readings in (("small", 0.25, 1, 80), ("large", 9, 9, 2000)):
            folder, resolution_m = self.inputs(km2, masts, readings), 1 if size == "small" else 2
            for feature in FEATURES:
                if (feature, size) == ("pretrain", "large"):
                    continue
                inside_s = api(feature, folder, resolution_m)["seconds"]
                whole, prefix = cli(feature, folder, resolution_m), self.args.qgis
                plugin = qgis(prefix, feature, folder, resolution_m) if prefix else None
                times = [f"{inside_s:.2f}", f"{whole.seconds:.1f}"]
                times.append(f"{plugin.seconds:.1f}" if plugin else "not run")
                yield [f"`{feature}`", size, *times, f"{whole.peak_gb:.2f}"]


def row(work: str, target: str, figures: str, is_met: bool | None = None) -> Row:
    return [work, target, figures, {True: "yes", False: "no", None: ""}[is_met]]


def growth(work: str, small: dict[str, float], large: dict[str, float], most_gb: float = 0) -> Row:
    ratio = large["seconds"] / small["seconds"]
    figures = f"{large['seconds']:.1f} s against {small['seconds']:.1f} s: {ratio:.1f} times"
    target = "at most 12 times" + (f"; under {most_gb} GB" if most_gb else "")
    is_met = ratio <= 12 and (not most_gb or large["peak_gb"] < most_gb)
    return row(work, target, f"{figures}, {large['peak_gb']:.1f} GB", is_met)


TABLES = {
    "Work | Target | Measured | Met": (
        "district", "sectors", "networks", "kriging", "refit", "readings", "city", "macro_city",
        "refusals",
    ),
    "Feature | Input | API (s) | CLI (s) | qgis_process (s) | CLI peak (GB)": ("features",),
    "Map | " + " | ".join(f"{step_m} m" for step_m in RESOLUTIONS_M): ("resolutions",),
    "Network | Power off by over 1 dB | Mean (dB) | SINR off by over 1 dB | Mean (dB)": ("ranges",),
}  # fmt: skip


def main() -> None:
    parts = [part for table in TABLES.values() for part in table]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--shared", type=lambda text: Path(text).absolute())
    parser.add_argument("--sionna", type=lambda text: Path(text).absolute(), metavar="PYTHON")
    parser.add_argument("--qgis", metavar="PREFIX", help="the command that runs qgis_process")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the inputs, for a trial")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(Path(scratch), args)
        run([*RXCORE, "doctor", "--compile"], benchmark.scratch)
        print(f"{os.cpu_count()} cores; inputs at scale {args.scale:g}")
        for header, table in TABLES.items():
            if chosen := [part for part in table if part in args.only]:
                print(f"\n| {header} |\n|{'---|' * (header.count('|') + 1)}", flush=True)
            for part in chosen:
                for cells in getattr(benchmark, part)():
                    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
