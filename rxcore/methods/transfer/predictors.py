"""Predictors that evaluate the network and a fit at points and over grids."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from rxcore.geometry.grid import Floats, Grid, Integers
from rxcore.learning import network as outputs
from rxcore.methods.protocol import Estimate, Predictor
from rxcore.methods.transfer.bilinear import (
    interpolate_at,
    interpolate_over,
    node_position,
    nodes_for,
)
from rxcore.methods.transfer.calibration import calibration
from rxcore.methods.transfer.link_features import LinkFeatures
from rxcore.methods.transfer.posterior import Posterior
from rxcore.methods.transfer.site_encoder import SiteEncoder
from rxcore.runtime.disk import Arrays
from rxcore.runtime.threads import on_all_cores_with_torch

_POINTS_PER_CHUNK = 1 << 18  # Bounds the memory of `at`.
# The trunk's output is held for one window, which bounds memory. A block is one thread's job.
_WINDOW_NODES, _BLOCK_NODES, _BLOCK_CELLS = 512, 96, 256


class NetworkPredictor(Predictor):
    """Interpolates `smooth` from the lattice's nodes, and adds the local branch's detail."""

    def __init__(self, encoder: SiteEncoder) -> None:
        self.encoder = encoder

    @abstractmethod
    def smooth(self, links: LinkFeatures) -> Floats:
        """Return the mean, the standard deviation and the detail's weight, shape (3, points)."""

    def _at_nodes(self, hidden: Floats, x: Floats, y: Floats) -> Floats:
        found = self.encoder.outputs(hidden)
        smooth = self.smooth(LinkFeatures.from_outputs(self.encoder.site, x, y, found))
        return np.vstack([smooth, found[outputs.REFERENCE], found[outputs.GATES]])

    def _with_detail(self, values: Floats, local: Floats) -> Estimate:
        rx_dbm, std_db, weight, reference = values[:4]
        return Estimate(
            rx_dbm + weight * self.encoder.detail_db(local, reference, values[4:]), std_db
        )

    def at(self, x: Floats, y: Floats) -> Estimate:
        def at_nodes(rows: Integers, columns: Integers) -> Floats:
            inputs = self.encoder.hidden_at(rows, columns), *node_position(rows, columns)
            jobs = [np.array_split(each, len(rows) // _BLOCK_NODES**2 + 1) for each in inputs]
            parts = on_all_cores_with_torch(
                lambda job: self._at_nodes(*job), zip(*jobs, strict=True)
            )
            return np.hstack(parts)

        found = np.empty((2, len(x)))
        for start in range(0, len(x), _POINTS_PER_CHUNK):
            part = slice(start, start + _POINTS_PER_CHUNK)
            values = interpolate_at(at_nodes, x[part], y[part])
            found[:, part] = self._with_detail(values, self.encoder.site.local_at(x[part], y[part]))
        return Estimate(*found)

    def over(self, grid: Grid) -> Estimate:
        found = np.empty((2, *grid.shape), np.float32)
        cells_per_node = nodes_for(grid).resolution_m / grid.resolution_m
        for window in grid.tiles(int(_WINDOW_NODES * cells_per_node)):
            blocks = window.tiles(min(int(_BLOCK_NODES * cells_per_node), _BLOCK_CELLS))
            for block, estimate in zip(blocks, self._blocks(window, blocks), strict=True):
                for band, values in zip(found, estimate, strict=True):
                    band[grid.slices(block)] = values.reshape(block.shape)
        return Estimate(*found)

    def _blocks(self, window: Grid, blocks: list[Grid]) -> list[Estimate]:
        lattice = nodes_for(window)
        hidden, patches = self.encoder.hidden_over(lattice), self.encoder.site.patches_over(window)

        def predict(block: Grid) -> Estimate:
            nodes, (rows, columns) = nodes_for(block), window.slices(block)
            x, y = nodes.centres()
            values = self._at_nodes(hidden[lattice.slices(nodes)], x.ravel(), y.ravel())
            values = interpolate_over(values.reshape(-1, *nodes.shape), block)
            local = patches[..., rows, columns].reshape(9, -1)
            return self._with_detail(values.reshape(len(values), -1), local)

        return on_all_cores_with_torch(predict, blocks)


class MeasuredPredictor(NetworkPredictor):
    """A transmitter with readings of its own."""

    learns_from = ()

    def __init__(self, encoder: SiteEncoder, posterior: Posterior, state: Arrays) -> None:
        super().__init__(encoder)
        self.posterior, self._state = posterior, state

    def smooth(self, links: LinkFeatures) -> Floats:
        """Ground loss beyond any that the readings met is applied in full, after the fit.

        The fit may doubt the physics or suspect a noise floor, but it knows nothing of that loss.
        """
        deepest_db = self.posterior.training.links.ground_db.min()
        unmet_db = np.minimum(links.ground_db - deepest_db, 0)
        found = self.posterior.predict(replace(links, excess_db=links.excess_db - unmet_db))
        found[0] += unmet_db
        return found

    def covariance(self, x: Floats, y: Floats) -> Floats:
        return self.posterior.covariance(self.encoder.links_at(x, y))

    def calibration(self) -> dict[str, float]:
        return calibration(self.posterior)

    def state(self) -> Arrays:
        return self._state
