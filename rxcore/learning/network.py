"""The two-branch network of `transfer`, after Iwasaki et al. (2020), section II-D.

The wide branch has a receptive field of 65 m on a 4 m lattice. The local branch reads the 3 x 3
simulated cells around a point. Both are fully convolutional, so a whole map costs one pass.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load
from torch import Tensor, nn

from rxcore.learning.features import SCALE_DB, WIDE_CHANNELS
from rxcore.runtime.errors import InputError

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "transfer.safetensors"

WIDTH = 32  # Trades capacity against the time of a map.
_DILATIONS = (1, 2, 4, 1)  # 8 nodes of 4 m to each side: the paper's 65 m.
_DETAILS = 4
_MAX_DETAIL_DB = 8.0  # A soft limit, so that the level is left to the wide branch and the fit.
# The first released layout of input channels: their number, and the one that is no longer there.
_FIRST_CHANNELS, _FIRST_RIDGE_CHANNEL = 28, 11

# The head's outputs at a node:
#   MEAN       the expected path gain over the baseline, in units of SCALE_DB
#   LOG_SCALE  the log of a factor on the standard deviation of MEAN's error
#   REFERENCE  the level that is subtracted from the local branch's input
#   DEPARTURE  the mean direction of departure: along the bearing, right, and asinh(20 down) / 2
#   MODES      basis functions of MEAN's error, which form a low-rank covariance, in SCALE_DB
#   GATES      the weights of the local branch's outputs
MEAN, LOG_SCALE, REFERENCE = 0, 1, 2
DEPARTURE, MODES, GATES = slice(3, 6), slice(6, 12), slice(12, 12 + _DETAILS)
OUTPUTS = GATES.stop
MAX_LOG_SCALE = 0.7  # `LOG_SCALE` is clipped to this, so the factor lies between 0.5 and 2.


class Network(nn.Module):
    """`trunk` and `head` form the wide branch, and `detail_db` is the local one."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(WIDE_CHANNELS, 2 * WIDTH, 1),
            nn.SiLU(inplace=True),
            nn.Conv2d(2 * WIDTH, WIDTH, 1),
        )
        self.context = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, 3, dilation=step) for step in _DILATIONS
        )
        self.head = nn.Sequential(
            nn.Linear(WIDTH, 2 * WIDTH),
            nn.SiLU(inplace=True),
            nn.Linear(2 * WIDTH, WIDTH),
            nn.SiLU(inplace=True),
            nn.Linear(WIDTH, OUTPUTS),
        )
        self.local = nn.Sequential(nn.Linear(9, 8), nn.Tanh(), nn.Linear(8, _DETAILS))

    def trunk(self, wide: Tensor, stretch: float = 1) -> Tensor:
        """Map (batch, channels, rows, columns) to (batch, rows, columns, WIDTH), less the halo.

        On a lattice that is `stretch` times as wide, each tap is interpolated between nodes.
        """
        hidden = self.stem(wide.contiguous(memory_format=torch.channels_last))
        for layer, dilation in zip(self.context, _DILATIONS, strict=True):
            active, step = nn.functional.silu(hidden), math.ceil(dilation / stretch)
            added = (
                layer(active)
                if stretch == 1
                else _fractional_dilation(layer, active, dilation / stretch)
            )
            hidden = added.add_(hidden[..., step:-step, step:-step])
        return hidden.permute(0, 2, 3, 1)

    def detail_db(self, local: Tensor, gates: Tensor) -> Tensor:
        """Return what 3 x 3 simulated cells, less the `REFERENCE`, add to the wide branch.

        Points are columns, so the shapes are (9, points) and (gates, points).
        """
        first, last = cast(tuple[nn.Linear, nn.Linear], self.local[::2])
        hidden = torch.addmm(first.bias[:, None], first.weight, local).tanh_()
        detail = (torch.addmm(last.bias[:, None], last.weight, hidden) * gates).sum(0)
        return _MAX_DETAIL_DB * torch.tanh(detail * (SCALE_DB / _MAX_DETAIL_DB))


def halo(stretch: float = 1) -> int:
    """Return the nodes that the trunk takes from each side of its input."""
    return sum(math.ceil(dilation / stretch) for dilation in _DILATIONS)


def _fractional_dilation(layer: Any, inputs: Tensor, dilation: float) -> Tensor:
    """Apply a 3 x 3 convolution at any dilation, by spreading each tap linearly over nodes."""
    nodes = torch.arange(-math.ceil(dilation), math.ceil(dilation) + 1, device=inputs.device)
    taps = torch.tensor([-dilation, 0, dilation], device=inputs.device)
    shares = (1 - (nodes[:, None] - taps).abs()).clamp(min=0)
    return nn.functional.conv2d(inputs, shares @ layer.weight @ shares.T, layer.bias)


def load_network(weights: bytes | None = None) -> Network:
    """Return the network with the content of a `.safetensors` file, by default the shipped one."""
    with torch.device("meta"):
        network = Network()
    try:
        state = load(SHIPPED_WEIGHTS.read_bytes() if weights is None else weights)
        network.load_state_dict(_upgraded(state), assign=True)
    except (RuntimeError, SafetensorError) as error:
        raise InputError("The --weights are not weights that `rxcore pretrain` wrote.") from error
    return network.eval().requires_grad_(False)


def _upgraded(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """Adapt weights for the first layout of channels, which stored models may hold.

    Their channel for a ridge's loss is dropped, since the baseline holds that loss. They give the
    channels that were added no weight.
    """
    stem = state.get("stem.0.weight")
    if stem is None or stem.shape[1:] != (_FIRST_CHANNELS, 1, 1):
        return state
    kept = torch.cat([stem[:, :_FIRST_RIDGE_CHANNEL], stem[:, _FIRST_RIDGE_CHANNEL + 1 :]], dim=1)
    added = WIDE_CHANNELS - kept.shape[1]
    return state | {"stem.0.weight": nn.functional.pad(kept, (0, 0, 0, 0, 0, added))}
