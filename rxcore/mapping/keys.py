"""The keys under which the tiles of a fit's maps are cached."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rxcore.geometry.readings import Readings
from rxcore.mapping.sources import Source
from rxcore.methods.protocol import Predictor, States, Task
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime.fingerprints import fingerprint


@dataclass(frozen=True, eq=False)
class Fit:
    """The large parts of a model that no change of its site table touches. They are hashed once."""

    readings: Mapping[str, Readings] = field(default_factory=dict)
    states: States = field(default_factory=dict)
    weights: bytes | None = None

    @cached_property
    def keys(self) -> dict[str, str]:
        """By `tx_id`. They hold the states, since a restored fit may differ from a new one."""
        ids = self.readings.keys() | {tx_id for tx_id, state in self.states.items() if state}
        return {each: fingerprint(self.readings.get(each), self.states.get(each)) for each in ids}

    @cached_property
    def weights_key(self) -> str:
        return fingerprint(self.weights)


def keyed_sources(
    method: str,
    task: Task,
    fit: Fit,
    predictors: Mapping[str, Predictor],
    masts: Sequence[Transmitter],
) -> list[Source]:
    """Key each map by only the transmitters that shape it, so that other changes keep it cached."""
    settings = replace(task, transmitters=(), readings={}, surveyed={}, weights=None)
    basis = fingerprint(method, settings, fit.weights_key)
    measured = {tx.tx_id: fingerprint(tx, fit.keys[tx.tx_id]) for tx in task.measured}
    all_measured, sources = fingerprint(measured), []
    for mast in masts:
        predictor = predictors[mast.tx_id]
        ids = predictor.learns_from
        others = all_measured if ids is None else [measured.get(tx_id) for tx_id in ids]
        own = measured.get(mast.tx_id) or fit.keys.get(mast.tx_id)
        sources.append(Source(mast, predictor, fingerprint(basis, mast, own, others)))
    return sources
