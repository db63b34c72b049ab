"""Print the ray tracer's time and peak memory from 1 to 10 km², and on one core against two.

    python benchmarks/tracer.py BUILDINGS [--terrain RASTER]

A mast stands in the middle of the buildings, and each square map is centred on it, at 1 m and
default settings. Each figure is the best of a few new processes, with compiled kernels and the
disk cache off. It covers finding the walls, tracing and painting, but not reading the files. It
needs Linux. The parent imports no large library, since a child's peak memory includes its parent's.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import resource
import subprocess
import sys
import time


def peak_gb() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def trace(args: argparse.Namespace) -> list[float]:
    """Return the seconds that one map takes, the peak memory around it, and the walls' time."""
    import numpy as np
    import shapely

    from rxcore.api.scene import Scene
    from rxcore.geometry.grid import Grid, grown
    from rxcore.propagation.tracer.context import trace_context
    from rxcore.propagation.tracer.placement import placed
    from rxcore.propagation.tracer.settings import TraceSettings
    from rxcore.propagation.tracer.simulation import gain_over, warm_up
    from rxcore.radio.transmitter import Transmitter

    environment = Scene.from_files(args.buildings, args.terrain).environment
    x, y = np.median(shapely.bounds(environment.buildings.footprints)[:, :2], axis=0)
    mast = placed(environment, Transmitter("mast", x, y, args.height, args.frequency))
    grid = Grid.from_bounds(grown((x, y, x, y), 500 * math.sqrt(args.child)), 1.0)
    warm_up()
    start = time.perf_counter()
    trace_context(
        environment, mast.mast, TraceSettings(), 1
    )  # The walls, which all masts then share.
    walls_s = time.perf_counter() - start
    before_gb, start = peak_gb(), time.perf_counter()
    gain_over(environment, mast, TraceSettings(), grid)
    return [time.perf_counter() - start, before_gb, peak_gb(), walls_s]


def best(area_km2: float, threads: int, repeats: int) -> list[float]:
    command = [sys.executable, "-W", "ignore", *sys.argv, "--child", str(area_km2)]
    variables = os.environ | {"NUMBA_NUM_THREADS": str(threads), "RXCORE_CACHE_MB": "0"}
    return min(json.loads(subprocess.check_output(command, env=variables)) for _ in range(repeats))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("buildings")
    parser.add_argument("--terrain")
    parser.add_argument("--areas", type=float, nargs="+", default=[1, 2, 5, 10], metavar="KM2")
    parser.add_argument("--height", type=float, default=30, help="of the mast, in metres")
    parser.add_argument("--frequency", type=float, default=3500, metavar="MHZ")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--child", type=float, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(trace(args)))
        return
    print(f"{os.cpu_count()} cores\n")
    print("| km² | One core (s) | Two cores (s) | Speed-up | s per km² | Peak (GB) | Added (GB) |")
    print("|---" * 7 + "|", flush=True)
    for area_km2 in args.areas:
        (one_s, *_), (two_s, before_gb, after_gb, walls_s) = (
            best(area_km2, threads, args.repeats) for threads in (1, 2)
        )
        figures = one_s, two_s, one_s / two_s, two_s / area_km2, after_gb, after_gb - before_gb
        print(f"| {area_km2:g} |", *(f"{figure:.2f} |" for figure in figures), flush=True)
    print(f"\nThe scene's walls take {walls_s:.2f} s more, once.")


if __name__ == "__main__":
    main()
