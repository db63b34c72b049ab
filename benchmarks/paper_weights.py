"""Make the base weights of the method `paper`, from simulations of generated towns.

python benchmarks/paper_weights.py --seed 0
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from safetensors.torch import save_file

from rxcore.learning.paper_data import BASE_WEIGHTS, generated_area, pretraining_set
from rxcore.learning.paper_network import PaperNetwork
from rxcore.propagation.tracer.settings import TraceSettings

AREAS, SAMPLES, EPOCHS = 24, 36_000, 20
CHECK_AREAS, CHECK_SAMPLES = 4, 4000
FREQUENCIES_MHZ, MASTS_M = (400, 6000), (4, 45)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=BASE_WEIGHTS)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    areas = [
        generated_area(rng, TraceSettings(), frequency_mhz, height_m, kind=None)
        for frequency_mhz, height_m in zip(
            np.exp(rng.uniform(*np.log(FREQUENCIES_MHZ), AREAS + CHECK_AREAS)),
            rng.uniform(*MASTS_M, AREAS + CHECK_AREAS),
            strict=True,
        )
    ]
    patches = pretraining_set(areas[:AREAS], SAMPLES, rng)
    check = pretraining_set(areas[AREAS:], CHECK_SAMPLES, rng)
    network = PaperNetwork.untrained(args.seed)
    for epoch in network.epochs(patches, patches.centre_db, EPOCHS, args.seed):
        error_db = (network.predict(check) - check.centre_db).square().mean().sqrt()
        print(f"Epoch {epoch}: {error_db:.2f} dB RMS on other towns")
    command = f"python benchmarks/paper_weights.py --seed {args.seed}"
    save_file(network.state_dict(), args.out, metadata={"command": command})


if __name__ == "__main__":
    main()
