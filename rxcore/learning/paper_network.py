"""The two-branch network of Iwasaki et al. (2020), section II-D, and its training.

The paper gives no layer sizes, batch size or learning rates. Those here are our choice.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

WIDE, LOCAL = 65, 3  # The sides of the feature maps, in 1 m cells.
BATCH = 32
PRETRAINING_RATE, FINE_TUNING_RATE = 1e-3, 1e-4
_INFERENCE_BATCH = 128
# These bring the maps near unit size.
_DISTANCE_M, _HEIGHT_M, _POWER_DB, _TYPICAL_GAIN_DB = 256.0, 26.0, 20.0, -100.0


class Patches(NamedTuple):
    """The inputs of each receiver's feature maps. Rows run north to south."""

    from_mast_m: Tensor  # (n, 3): east, north and up from the antenna to the receiver.
    height_m: Tensor  # (n, WIDE, WIDE): building heights around it.
    gain_db: Tensor  # (n, LOCAL, LOCAL): simulated path gain around it.

    def take(self, rows: Tensor) -> Patches:
        return Patches(*(values[rows] for values in self))

    @property
    def centre_db(self) -> Tensor:
        return self.gain_db[:, LOCAL // 2, LOCAL // 2]


def wide_maps(patches: Patches) -> Tensor:
    """Return the maps of distance to the base station, distance to the mobile, and height."""
    steps_m = torch.arange(WIDE, device=patches.height_m.device) - WIDE // 2
    east_m, north_m, up_m = patches.from_mast_m.T[:, :, None, None]
    base_m = ((east_m + steps_m) ** 2 + up_m**2 + (north_m - steps_m[:, None]) ** 2).sqrt()
    mobile_m = (steps_m**2 + steps_m[:, None] ** 2).sqrt()
    maps = base_m / _DISTANCE_M, mobile_m / (WIDE // 2), patches.height_m.float() / _HEIGHT_M
    # Stacking the channels last is the layout that the convolutions are fastest in.
    return torch.stack(torch.broadcast_tensors(*maps), dim=-1).permute(0, 3, 1, 2)


def _pooled(convolution: nn.Conv2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(), nn.AvgPool2d(2)]


class PaperNetwork(nn.Module):
    """Path gain in dB at the centre of each patch."""

    def __init__(self) -> None:
        super().__init__()
        self.wide = nn.Sequential(
            *_pooled(nn.Conv2d(3, 8, 3, stride=2)),  # 65 cells a side, then 32, then 16.
            *_pooled(nn.Conv2d(8, 16, 3, padding=1)),
            *_pooled(nn.Conv2d(16, 16, 3, padding=1)),  # Down to 4.
            nn.Flatten(),
        )
        self.local = nn.Sequential(
            nn.Conv2d(1, 8, 2), nn.Conv2d(8, 16, 2), nn.Flatten(), nn.BatchNorm1d(16), nn.ReLU()
        )
        self.joint = nn.Sequential(nn.Linear(16 * 4 * 4 + 16, 32), nn.Linear(32, 1))

    @classmethod
    def untrained(cls, seed: int) -> PaperNetwork:
        """Return random weights, leaving the caller's random state as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls()

    def forward(self, patches: Patches) -> Tensor:
        patches = Patches(*(values.to(next(self.parameters()).device) for values in patches))
        local = self.local((patches.gain_db[:, None] - _TYPICAL_GAIN_DB) / _POWER_DB)
        joined = torch.cat([self.wide(wide_maps(patches)), local], dim=1)
        return self.joint(joined)[:, 0].cpu() * _POWER_DB + _TYPICAL_GAIN_DB

    @torch.no_grad()
    def predict(self, patches: Patches) -> Tensor:
        self.eval()
        batches = torch.arange(len(patches.gain_db)).split(_INFERENCE_BATCH)
        return torch.cat([self(patches.take(rows)) for rows in batches])

    def epochs(
        self, patches: Patches, gain_db: Tensor, count: int, seed: int, fine_tune: bool = False
    ) -> Iterator[int]:
        """Minimise the squared error by Nadam, yielding the number of each finished epoch.

        Fine-tuning keeps the batch statistics of pre-training, which a few readings would spoil.
        """
        rate = FINE_TUNING_RATE if fine_tune else PRETRAINING_RATE
        optimiser = torch.optim.NAdam(self.parameters(), rate, foreach=True)
        generator = torch.Generator().manual_seed(seed)
        for epoch in range(1, count + 1):
            self.train(not fine_tune)
            order = torch.randperm(len(gain_db), generator=generator)
            for rows in order.tensor_split(-(-len(order) // BATCH)):
                optimiser.zero_grad()
                error_db = self(patches.take(rows)) - gain_db[rows]
                (error_db / _POWER_DB).square().mean().backward()
                optimiser.step()
            yield epoch
