"""The network applied to one site: its trunk on the lattice, and both branches at any point."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.learning.devices import torch_device
from rxcore.learning.features import WIDE_M, Site
from rxcore.learning.network import WIDTH, Network, halo
from rxcore.methods.transfer.bilinear import interpolate_at
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.propagation.tiled_field import TiledField
from rxcore.runtime import memory
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.threads import on_all_cores_with_torch

# The activations of a block this many nodes wide stay in the processor's cache.
_BLOCK_NODES = 144


@dataclass(frozen=True, eq=False)
class SiteEncoder:
    """Only the head is fine-tuned, so the trunk's output is cached, as a `TiledField` of nodes."""

    site: Site
    network: Network
    device: str

    @cached_property
    def _trunk_tiles(self) -> TiledField:
        trunk = [*self.network.stem.parameters(), *self.network.context.parameters()]
        key = fingerprint("trunk", self.site, [weights.numpy() for weights in trunk])
        return TiledField(key, WIDE_M, self._trunk_over)

    def _trunk_over(self, nodes: Grid) -> Floats:
        device, stretch = torch_device(self.device), nodes.resolution_m / WIDE_M
        # A copy goes to the GPU, since other threads may be using the head here.
        network = self.network if device.type == "cpu" else copy.deepcopy(self.network).to(device)
        padded = nodes.padded(halo(stretch))
        wide, found = self.site.wide_over(padded), np.empty((*nodes.shape, WIDTH + 1), np.float16)
        found[..., WIDTH] = wide[-1][padded.slices(nodes)]

        def fill(block: Grid) -> None:
            rows, columns = padded.slices(block.padded(halo(stretch)))
            inputs = torch.from_numpy(wide[None, :-1, rows, columns]).to(device)
            found[nodes.slices(block)][..., :WIDTH] = (
                network.trunk(inputs, stretch)[0].half().cpu().numpy()
            )

        on_all_cores_with_torch(fill, nodes.tiles(_BLOCK_NODES))
        return found

    def hidden_at(self, rows: Integers, columns: Integers) -> Floats:
        """Return the trunk's output at nodes, and then `Site.ground_db`: (nodes, WIDTH + 1)."""
        return self._trunk_tiles.cells(rows, columns)

    def hidden_over(self, nodes: Grid) -> Floats:
        """Return `hidden_at` over the nodes for a grid, shape (rows, columns, WIDTH + 1)."""
        if nodes.resolution_m == WIDE_M:
            return self._trunk_tiles.over(nodes)
        return memory.cached((self._trunk_tiles.key, nodes), lambda: self._trunk_over(nodes))

    def outputs(self, hidden: Floats) -> Floats:
        """Return the head's output and then `Site.ground_db`, shape (outputs + 1, nodes)."""
        inputs = torch.from_numpy(hidden).float().reshape(-1, WIDTH + 1)
        return torch.cat([self.network.head(inputs[:, :WIDTH]).T, inputs.T[WIDTH:]]).numpy()

    def detail_db(self, local: Floats, reference: Floats, gates: Floats) -> Floats:
        """Return the local branch's output for inputs of shape (9, points)."""
        inputs = map(torch.from_numpy, (local - reference, gates))
        return self.network.detail_db(*inputs).numpy()

    def links_at(self, x: Floats, y: Floats) -> LinkFeatures:
        """Return the wide branch's outputs, interpolated to points."""
        found = interpolate_at(lambda *nodes: self.outputs(self.hidden_at(*nodes)), x, y)
        return LinkFeatures.from_outputs(self.site, x, y, found)
