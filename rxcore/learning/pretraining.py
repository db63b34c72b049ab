"""Pre-training the network to predict a synthetic world's readings from its imperfect map."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import joblib
import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import save
from torch import Tensor

from rxcore.geometry.environment import Environment
from rxcore.learning import network as outputs
from rxcore.learning.devices import torch_device
from rxcore.learning.examples import MASTS_PER_TOWN, WINDOWS, town_examples
from rxcore.learning.features import SCALE_DB
from rxcore.learning.network import Network
from rxcore.learning.world_gain import Clutter, WorldPaths, departure, path_gain_db, shadowing_db
from rxcore.propagation.tracer.simulation import warm_up
from rxcore.runtime.events import progress, track
from rxcore.runtime.version import __version__

Batch = dict[str, Tensor]

_HELD_OUT_SHARE = 0.05
_BATCH, _BATCH_WINDOWS = 8, 3  # The examples of a step, and the windows taken from each.
_LEARNING_RATE = 3e-3
# The marginal likelihood costs O(n^3), so it is taken over this many readings of an example.
_GP_READINGS = 128
# Larger errors count linearly, so that a clear path is not pulled down by the few that are blocked.
_HUBER_DB = 4.0
_FADING_DB = 1.0, 3.5
_OFFSET_VARIANCE = 1.0  # Of an example's level, in units of SCALE_DB: as good as unknown.
_LENGTHS_M = (15.0, 60.0, 250.0)  # The length scales of `transfer`'s kernel.


def pretrain(
    maps: Sequence[Environment], towns: int, steps: int, seed: int, device: str
) -> tuple[bytes, dict[str, Any]]:
    """Return weights as a safetensors file, and the report that it also holds as metadata."""
    where = torch_device(device)
    examples = simulate_examples(towns, seed, maps)
    held_out = MASTS_PER_TOWN * max(1, round(_HELD_OUT_SHARE * towns))
    network = train(
        {name: values[:-held_out] for name, values in examples.items()}, steps, seed, where
    )
    report = {
        "towns": towns,
        "steps": steps,
        "seed": seed,
        "own_maps": len(maps),
        "device": where.type,
        "version": __version__,
        "rmse_db": errors_db(
            network, {name: values[-held_out:] for name, values in examples.items()}
        ),
    }
    weights = {name: values.contiguous() for name, values in network.state_dict().items()}
    return save(weights, {"pretrain": json.dumps(report)}), report


def simulate_examples(towns: int, seed: int, maps: Sequence[Environment] = ()) -> Batch:
    """Simulate towns on all cores. The result does not depend on how many there are."""
    warm_up()
    jobs = (joblib.delayed(town_examples)(seed, number, maps) for number in range(towns))
    results = joblib.Parallel(n_jobs=-1 if towns > 4 else 1, return_as="generator")(jobs)
    examples = [
        example for _ in track(range(towns), "Simulating towns") for example in next(results)
    ]
    return {
        name: torch.from_numpy(np.stack([one.pop(name) for one in examples]))
        for name in list(examples[0])
    }


def train(examples: Batch, steps: int, seed: int, device: torch.device) -> Network:
    """Train from random weights by AdamW, with a linear warm-up and a cosine decay."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = Network().to(device)
    rng = np.random.default_rng(seed)
    log_variances = torch.full((len(_LENGTHS_M) + 1,), -4.0, device=device, requires_grad=True)
    parameters = [*network.parameters(), log_variances]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    optimiser.add_param_group({"params": [log_variances], "weight_decay": 0})
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = (
                _LEARNING_RATE
                * min((step + 1) / min(200, steps / 4), 1)
                * math.cos(step / steps * math.pi / 2) ** 2
            )
        batch = {name: values.to(device) for name, values in _draw(examples, rng).items()}
        gp_rows = torch.as_tensor(
            rng.permutation(batch["excess"][0].numel())[:_GP_READINGS], device=device
        )
        optimiser.zero_grad()
        _loss(network, batch, gp_rows, log_variances).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        if (step + 1) % 50 == 0 or step + 1 == steps:
            progress("Training", step + 1, steps)
    return network.cpu().eval()


def _draw(examples: Batch, rng: Generator) -> Batch:
    """Return random windows of random examples, with their targets."""
    rows = torch.as_tensor(rng.integers(len(examples["wide"]), size=(_BATCH, 1)))
    windows = torch.as_tensor(rng.random((_BATCH, WINDOWS)).argsort()[:, :_BATCH_WINDOWS])
    return _with_targets({name: values[rows, windows] for name, values in examples.items()}, rng)


def _with_targets(batch: Batch, rng: Generator) -> Batch:
    """Add the `excess` gain among typical clutter, and a `reading` in a world that is drawn anew.

    The draws have zero mean, so the first trains the network's mean with less noise. The second
    trains what it says of its error.
    """
    found: dict[str, list[Any]] = {"excess": [], "reading": [], "departure": []}
    for example in zip(batch["paths"], batch["baseline_db"], batch["position_m"], strict=True):
        fields, baseline_db, position_m = (each.numpy() for each in example)
        paths = WorldPaths(*np.moveaxis(fields, -1, 0))
        reading_db = path_gain_db(paths, Clutter.draw(rng))
        reading_db += shadowing_db(paths, position_m[..., 0], position_m[..., 1], rng)
        reading_db += rng.normal(0, rng.uniform(*_FADING_DB), reading_db.shape)
        along, right, down = departure(paths)
        found["excess"].append((path_gain_db(paths, Clutter()) - baseline_db) / SCALE_DB)
        found["reading"].append((reading_db - baseline_db) / SCALE_DB)
        found["departure"].append(np.stack([along, right, np.arcsinh(20 * down) / 2], -1))
    return batch | {name: torch.tensor(np.array(each, "f4")) for name, each in found.items()}


@torch.no_grad()
def errors_db(network: Network, examples: Batch) -> dict[str, float]:
    """Return the RMS error of the network and of the raw simulation, each given the best offset.

    It is that from the gain among typical clutter, so it holds no fading or unmapped shadowing.
    """
    rng = np.random.default_rng(0)
    errors: dict[str, list[Tensor]] = {"network": [], "simulation": []}
    for start in range(0, len(examples["wide"]), _BATCH):
        batch = {name: values[start : start + _BATCH] for name, values in examples.items()}
        batch = _with_targets(batch, rng)
        found, detail = _predict(network, batch)
        truth = batch["excess"].flatten(1)
        errors["network"].append((found[..., outputs.MEAN] + detail - truth).var(1))
        errors["simulation"].append((batch["local"][..., 4].flatten(1) - truth).var(1))
    return {
        name: SCALE_DB * float(torch.cat(parts).mean().sqrt()) for name, parts in errors.items()
    }


def _predict(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """Return the head's outputs and the local detail at each example's readings."""
    rows, columns = batch["node"].flatten(0, 1).unbind(-1)
    nodes = network.head(network.trunk(batch["wide"].flatten(0, 1).float()))
    found = _interpolate(nodes, rows, columns).reshape(len(batch["wide"]), -1, nodes.shape[-1])
    local = batch["local"].flatten(1, 2) - found[..., outputs.REFERENCE, None]
    detail_db = network.detail_db(local.flatten(0, 1).T, found[..., outputs.GATES].flatten(0, 1).T)
    return found, detail_db.reshape(found.shape[:2]) / SCALE_DB


def _interpolate(nodes: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Sample (batch, rows, columns, channels) bilinearly at positions of shape (batch, points)."""
    _, height, width, _ = nodes.shape
    where = torch.stack([columns / (width - 1), rows / (height - 1)], -1)[:, None] * 2 - 1
    found = torch.nn.functional.grid_sample(
        nodes.permute(0, 3, 1, 2), where.to(nodes.dtype), align_corners=True, padding_mode="border"
    )
    return found[:, :, 0].transpose(1, 2)


def _loss(network: Network, batch: Batch, gp_rows: Tensor, log_variances: Tensor) -> Tensor:
    """Return a weighted sum of four losses. The weights are choices, which set their priority.

    They are Huber's loss of the wide branch, that of both branches, the squared error of the
    departure direction, and the negative log marginal likelihood.
    """
    found, detail = _predict(network, batch)
    mean, excess = found[..., outputs.MEAN], batch["excess"].flatten(1)
    huber = partial(torch.nn.functional.smooth_l1_loss, beta=_HUBER_DB / SCALE_DB)
    # The local branch is trained on the wide one's centred error, and so adds nothing on average.
    error = (excess - mean).detach()
    gain_loss = huber(mean, excess) + huber(detail, error - error.mean(1, keepdim=True))
    turned = (found[..., outputs.DEPARTURE] - batch["departure"].flatten(1, 2)).square().mean()
    residual = (batch["reading"].flatten(1) - mean.detach())[:, gp_rows]
    position_m = batch["position_m"].flatten(1, 2)[:, gp_rows]
    gp_loss = _negative_log_marginal_likelihood(
        residual, found[:, gp_rows], position_m, log_variances
    )
    return 10 * gain_loss + 2 * turned + gp_loss


def _negative_log_marginal_likelihood(
    error: Tensor, found: Tensor, position_m: Tensor, log_variances: Tensor
) -> Tensor:
    """Score the errors e under a Gaussian process like `transfer`'s, per reading.

        (e' K^-1 e + log|K|) / (2 n)        (Rasmussen and Williams, 2006, algorithm 2.1)

    K depends on the head's `MODES` and `LOG_SCALE`, and this is the only loss that trains them.
    """
    apart_m = torch.cdist(position_m, position_m, compute_mode="donot_use_mm_for_euclid_dist")
    *spatial, noise = log_variances.exp()
    spatial_covariance = sum(
        variance * torch.exp(-apart_m / length_m)
        for variance, length_m in zip(spatial, _LENGTHS_M, strict=True)
    )
    limit = outputs.MAX_LOG_SCALE
    std_scale = found[..., outputs.LOG_SCALE].clamp(-limit, limit).exp()
    log_range = torch.log10(position_m.norm(dim=-1, keepdim=True).clamp(min=10) / 200)
    modes = torch.cat([found[..., outputs.MODES], 0.3 * log_range], -1)
    covariance = (
        spatial_covariance * std_scale[:, None] * std_scale[..., None]
        + modes @ modes.mT
        + _OFFSET_VARIANCE
    )
    covariance = covariance + (noise + 1e-3) * torch.eye(error.shape[1], device=error.device)
    factor, _ = torch.linalg.cholesky_ex(covariance)
    whitened = torch.linalg.solve_triangular(factor, error[..., None], upper=False)
    # Keep the mean log scale at 0, since it is otherwise confounded with the variances.
    scale_penalty = found[..., outputs.LOG_SCALE].mean().square()
    return (
        whitened.square().mean() / 2 + factor.diagonal(dim1=1, dim2=2).log().mean() + scale_penalty
    )
