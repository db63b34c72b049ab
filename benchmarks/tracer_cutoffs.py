"""Print what each cut-off of the ray tracer costs, by relaxing one at a time.

python benchmarks/tracer_cutoffs.py ../shared/scenes
"""

import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from rxcore.api.scene import Scene
from rxcore.geometry.environment import Environment
from rxcore.geometry.grid import Grid
from rxcore.propagation.tracer import context, scattering, secondary
from rxcore.propagation.tracer.settings import TraceSettings
from rxcore.propagation.tracer.simulation import gain_over, warm_up
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import memory

RELAXED = {
    "None": (context, "SCATTERED_SHARE", context.SCATTERED_SHARE),
    "A corner's rays, from 52 to 62 dB": (context, "_CORNER_FLOOR", 10**-6.2),
    "A patch's rays, from 54 to 64 dB": (scattering, "_FLOOR", 10**-6.4),
    "Corners, from 36 to 46 dB": (secondary, "_MIN_CORNER_SHARE", 10**-4.6),
    "Corners that illuminate others, from 48 to 480": (secondary, "_RELAYING_CORNERS", 480),
    "Roof edges, from 15 to 25 dB": (secondary, "_MIN_EDGE_GAIN", 10**-2.5),
    "A roof edge's rays, from 120 to 240 m": (secondary, "_ROOF_EDGE_REACH_M", 240.0),
}


def traced(environment: Environment, cases: pd.DataFrame) -> tuple[np.ndarray, float]:
    """Return the cases' maps, and their CPU seconds."""
    maps, start = [], time.process_time()
    for case in cases.itertuples():
        memory.clear()
        mast = Transmitter("", case.x, case.y, case.height_m, case.frequency_mhz)
        grid = Grid.from_bounds((case.west, case.south, case.east, case.north), 1)
        maps.append(gain_over(environment, mast, TraceSettings(), grid, interiors=False))
    return np.array(maps), time.process_time() - start


def main(folder: Path) -> None:
    cases = pd.read_csv(folder / "cases.csv").query("case.str.startswith('district')")
    environment = Scene.from_files(folder / cases.buildings.iloc[0]).environment
    warm_up()
    print("| Relaxed | Cells moved by over 1 dB | Mean (dB) | CPU time |\n|---|--:|--:|--:|")
    usual = None
    for name, change in RELAXED.items():
        with mock.patch.object(*change):
            runs = (traced(environment, cases) for _ in range(5))
            gain_db, seconds = min(runs, key=lambda run: run[1])
        usual = usual or (gain_db, seconds)
        moved_db = (gain_db - usual[0])[np.isfinite(gain_db)]
        figures = f"{np.mean(abs(moved_db) > 1):.1%} | {moved_db.mean():+.2f}"
        print(f"| {name} | {figures} | {seconds / usual[1] - 1:+.0%} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
