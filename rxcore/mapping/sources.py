"""The transmitters of a map, and running their predictors on windows."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Sequence
from typing import NamedTuple

from rxcore.geometry.grid import Grid
from rxcore.mapping.tiles import packed_tile
from rxcore.methods.protocol import Predictor
from rxcore.radio.transmitter import Transmitter
from rxcore.runtime import events
from rxcore.runtime.disk import Arrays
from rxcore.runtime.fingerprints import fingerprint
from rxcore.runtime.jobs import Job, run_jobs


class Source(NamedTuple):
    """A transmitter to map. `key` covers all that its predictor depends on."""

    transmitter: Transmitter
    predictor: Predictor
    key: str
    offset_db: float = 0.0


class Batch(NamedTuple):
    """A window, and the indices of one mast's transmitters, which share their paths in it."""

    window: Grid
    indices: list[int]


def packed_windows(
    sources: Sequence[Source], batches: Sequence[Batch], scheduler: str | None, stage: str
) -> Generator[tuple[int, Grid, Arrays], None, None]:
    """Yield each transmitter of each batch in order, with the window and its `packed_tile`."""
    jobs = [
        [Job(fingerprint(sources[index].key, window), (index, window)) for index in indices]
        for window, indices in batches
    ]
    results = run_jobs(packed_tile, [source.predictor for source in sources], jobs, scheduler)
    with contextlib.closing(results):
        for index, window in events.track([job.arguments for each in jobs for job in each], stage):
            yield index, window, next(results)
