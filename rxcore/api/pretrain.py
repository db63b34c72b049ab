"""Pre-training the network of `transfer` on simulated towns or on the user's own."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from rxcore.api.scene import Scene
from rxcore.io.outputs import check_output
from rxcore.runtime.errors import InputError
from rxcore.runtime.files import StrPath, atomic_path
from rxcore.runtime.options import DEFAULTS, check_options


def pretrain(
    out: StrPath,
    buildings: Iterable[StrPath | Scene] = (),
    towns: int = DEFAULTS["towns"],
    steps: int = DEFAULTS["steps"],
    seed: int = DEFAULTS["seed"],
    device: str = DEFAULTS["device"],
) -> dict[str, Any]:
    """Train the network of `transfer` from scratch, and write it to a `.safetensors` file.

    `buildings` are your own maps, used in turn in place of synthetic towns. The defaults made the
    shipped weights. Returns the settings, and the RMS error in dB of the network and of the raw
    simulation in synthetic worlds that training did not see.
    """
    maps = [buildings] if isinstance(buildings, str | os.PathLike | Scene) else list(buildings)
    target = check_output(out, (".safetensors",))
    check_options(towns=towns, steps=steps, seed=seed, device=device)
    scenes = [each if isinstance(each, Scene) else Scene.from_files(each) for each in maps]
    if not all(len(scene.environment.buildings) for scene in scenes):
        raise InputError("A map to pre-train on has no buildings. Leave it out.")

    from rxcore.learning import pretraining

    environments = [scene.environment for scene in scenes]
    weights, report = pretraining.pretrain(environments, int(towns), int(steps), int(seed), device)
    with atomic_path(target) as scratch:
        scratch.write_bytes(weights)
    return report
