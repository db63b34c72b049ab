"""Fine-tuning the network's head to one transmitter (after Iwasaki et al., 2020, section II-B)."""

from __future__ import annotations

import copy

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import Module

from rxcore.geometry.readings import Readings
from rxcore.learning import network as outputs
from rxcore.learning.augmentation import augment
from rxcore.learning.features import SCALE_DB
from rxcore.methods.transfer import gaussian_process as gp
from rxcore.methods.transfer.bilinear import corners
from rxcore.methods.transfer.posterior import Posterior
from rxcore.methods.transfer.site_encoder import SiteEncoder

DEFAULT_AUGMENTATION = 3  # The N of the paper's figure 4.
# With 80 readings or fewer, gradient steps raised the error on measured and synthetic logs.
_MIN_POINTS = 100
_MAX_POINTS = 600  # Bounds the time: each fold inverts a covariance of its points.
# Folds are made of blocks, so that held-out points are not next to training points.
_FOLDS, _BLOCK_M = 3, 60.0
# Early stopping: the most steps, and how many may pass with no new best held-out error.
_MAX_STEPS, _PATIENCE = 40, 3
# The step size, as the RMS change of the prediction, so that it needs no learning rate. A probe of
# `_PROBE_LENGTH` along the gradient measures the change per unit of step.
_STEP_DB = 0.4
_PROBE_LENGTH = 1e-3
# Steps are kept if they lower the held-out squared error by this many standard errors, since the
# best of many steps shows some gain by chance.
_MIN_STANDARD_ERRORS = 2.0


def fine_tune(
    encoder: SiteEncoder, posterior: Posterior, augmentation: int, rng: Generator
) -> Module:
    """Return a copy of the network's head that is tuned to the posterior's readings.

    The whole head first takes gradient steps, if they lower the cross-validated error. The last
    layer then adds the modes M to its mean, with their posterior weights variance * M' K^-1 r.
    """
    head = copy.deepcopy(encoder.network.head)
    training, weights = posterior.training, posterior.weights.mean(axis=0)
    excess_weight = (
        float(posterior.particles.trust.mean()) * posterior.particles.priors.excess_trust
    )
    # Steps scale as 1 / excess_weight, so they are skipped where the network has little weight.
    if len(training) >= _MIN_POINTS and excess_weight > 0.2:
        _GradientDescent(encoder, posterior, excess_weight, augmentation, rng).tune(head)
    modes = posterior.variances[gp.MODES_TERM] * weights @ training.links.modes_db
    for values in head[-1].parameters():
        values[outputs.MEAN] += torch.tensor(modes, dtype=torch.float32) @ values[outputs.MODES]
    return head


class _GradientDescent:
    """Minimise r' K^-1 r, so that the head learns only what the GP cannot explain."""

    def __init__(
        self,
        encoder: SiteEncoder,
        posterior: Posterior,
        excess_weight: float,
        size: int,
        rng: Generator,
    ) -> None:
        chosen = np.sort(rng.permutation(len(posterior.training))[:_MAX_POINTS])
        points, site = posterior.training[chosen], encoder.site
        links = points.links
        residual_db = posterior.residual_db.mean(axis=0)[chosen]
        residual = Readings(links.x, links.y, residual_db, points.count, points.device)
        copies = augment(
            residual, lambda x, y: SCALE_DB * site.excess_at(x, y) + site.free_space_db(x, y), size
        )
        rows, columns, index, weights = corners(copies.x, copies.y)
        self.hidden = torch.tensor(encoder.hidden_at(rows, columns)[:, :-1]).float()
        self.index, self.weights = torch.tensor(index), torch.tensor(weights)
        self.excess_weight, self.copies = excess_weight * SCALE_DB, size**2
        # The copies of a reading are averaged, so together they weigh as that one reading.
        self.start = self._level(encoder.network.head)
        self.measured = torch.tensor(residual.rx_dbm, dtype=torch.float32)
        augmented = torch.tensor(copies.rx_dbm, dtype=torch.float32).reshape(-1, self.copies)
        shift = self.start - self.start[:, [self.copies // 2]]
        self.augmented = (augmented - shift).mean(1)
        covariance = gp.noisy_covariance(links, posterior.variances, points.relative_noise)
        self.covariance = torch.tensor(covariance + gp.OFFSET_STD_DB**2)
        _, block = np.unique(links.x // _BLOCK_M + 1j * (links.y // _BLOCK_M), return_inverse=True)
        self.fold = torch.tensor(rng.permutation(block.max() + 1)[block] % _FOLDS)

    def _level(self, head: Module) -> Tensor:
        mean = head(self.hidden)[:, outputs.MEAN]
        at_copies = (mean[self.index] * self.weights).sum(0).reshape(-1, self.copies)
        level = self.excess_weight * at_copies
        return level - level.mean()  # The offset is left to the GP.

    def _step(self, head: Module, train: Tensor, precision: Tensor) -> Tensor:
        """Take one step. Return the unaugmented readings' residuals before it."""
        parameters = list(head.requires_grad_(True).parameters())
        level = self._level(head)
        residual = (self.augmented - (level - self.start).mean(1))[train]
        gradients = torch.autograd.grad(residual @ precision @ residual, parameters)
        head.requires_grad_(False)
        level = level.detach()
        norm = torch.cat([gradient.flatten() for gradient in gradients]).norm()
        probe = _PROBE_LENGTH / (norm + 1e-12)
        for values, gradient in zip(parameters, gradients, strict=True):
            values.sub_(probe * gradient)
        moved_db = (self._level(head) - level).square().mean().sqrt() + 1e-4
        for values, gradient in zip(parameters, gradients, strict=True):
            values.sub_(probe * (_STEP_DB / moved_db - 1) * gradient)
        return self.measured - (level - self.start)[:, self.copies // 2]

    def _precision(self, train: Tensor) -> Tensor:
        return torch.linalg.inv(self.covariance[train][:, train]).float()

    def tune(self, head: Module) -> None:
        """Choose the number of steps by blocked cross-validation, and apply them to `head`."""
        splits = [self.fold != fold for fold in range(_FOLDS)]
        if not all(train.any() and not train.all() for train in splits):
            return
        trials = [(copy.deepcopy(head), train, self._precision(train)) for train in splits]
        kriging = [
            self.covariance[~train][:, train].float() @ precision for _, train, precision in trials
        ]
        history: list[Tensor] = []
        best = 0
        while len(history) <= min(_MAX_STEPS, best + _PATIENCE):
            errors = []
            for (trial, train, precision), weights in zip(trials, kriging, strict=True):
                residual = self._step(trial, train, precision)
                errors.append(residual[~train] - weights @ residual[train])
            history.append(torch.cat(errors).square())
            best = int(torch.stack(history).sum(1).argmin())
        improvements = history[0] - history[best]
        threshold = _MIN_STANDARD_ERRORS * improvements.std() / len(improvements) ** 0.5
        if improvements.mean() > threshold:
            everything = torch.ones(len(self.fold), dtype=torch.bool)
            precision = self._precision(everything)
            for _ in range(best):
                self._step(head, everything, precision)
