"""Active learning: choosing where to measure next."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rxcore.geometry.grid import Floats, Integers
from rxcore.methods.protocol import Predictor
from rxcore.runtime.events import track


def best_points(
    predictors: Sequence[Predictor], candidates: Floats, targets: Floats, count: int
) -> tuple[Integers, Floats]:
    """Pick candidates greedily, to minimise the total posterior variance at the targets.

    This is the integrated variance criterion, also called active learning Cohn (ALC). With C the
    covariance of new readings, a reading at c lowers that total by sum_t C(c, t)^2 / C(c, c), and
    then updates C to C - C(., c) C(c, .) / C(c, c). Neither needs the reading's value.

    Points have shape (2, n), and a visit reads every transmitter. Returns the rows of the chosen
    candidates, and the expected RMS error at the targets before the first visit and after each.
    """
    x, y = np.hstack([candidates, targets])
    size = candidates.shape[1]
    candidate_covariances, cross_covariances, total = [], [], 0.0
    for predictor in track(predictors, "Weighing the candidate points"):
        covariance = predictor.covariance(x, y).astype(np.float32)
        candidate_covariances.append(covariance[:size, :size].copy())
        cross_covariances.append(covariance[:size, size:].copy())
        total += float(covariance.diagonal()[size:].sum())
    chosen: list[int] = []
    totals = [total]
    for _ in range(min(count, size)):
        reduction = np.zeros(size)
        for own, cross in zip(candidate_covariances, cross_covariances, strict=True):
            # A chosen candidate has no variance left, so the divisor needs a lower limit.
            reduction += np.einsum("ij,ij->i", cross, cross) / np.maximum(own.diagonal(), 1e-3)
        reduction[chosen] = -1
        chosen.append(best := int(np.argmax(reduction)))
        totals.append(totals[-1] - reduction[best])
        for own, cross in zip(candidate_covariances, cross_covariances, strict=True):
            weight = own[:, [best]] / own[best, best]
            cross -= weight * cross[best]
            own -= weight * own[best]
    return np.array(chosen), np.sqrt(np.array(totals) / (targets.shape[1] * len(predictors)))
