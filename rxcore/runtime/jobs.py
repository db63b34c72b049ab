"""Running jobs in order, here or on a Dask cluster, and keeping each result in the disk cache."""

from __future__ import annotations

import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from rxcore.runtime import disk, events
from rxcore.runtime.disk import Arrays
from rxcore.runtime.errors import InputError, RxcoreError
from rxcore.runtime.fingerprints import engine_fingerprint
from rxcore.runtime.version import __version__

CONNECT_TIMEOUT_S = 10
# Enough to keep every worker busy, and few enough that finished results do not pile up.
_JOBS_AHEAD_PER_WORKER = 4
# A job uses every core itself, so a worker with several threads would only multiply its memory.
_ONE_AT_A_TIME = threading.Lock()


class Job(NamedTuple):
    """`key` covers everything that the result depends on."""

    key: str
    arguments: tuple[Any, ...]


def run_jobs(
    compute: Callable[..., Arrays], shared: Any, jobs: Sequence[Job], scheduler: str | None = None
) -> Generator[Arrays, None, None]:
    """Yield `compute(shared, *job.arguments)` for each job, computing only what is not cached."""
    if scheduler:
        yield from _run_on_cluster(compute, shared, jobs, scheduler)
    else:
        for job in jobs:
            yield disk.cached(job.key, partial(compute, shared, *job.arguments))


def _run_on_cluster(
    compute: Callable[..., Arrays], shared: Any, jobs: Sequence[Job], scheduler: str
) -> Iterator[Arrays]:
    with _connect(scheduler) as client:

        @cache
        def send_shared() -> Any:
            # As a task's result it is made again if its worker dies. Scattered data would be lost.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                return client.submit(lambda: [shared], pure=False)

        def start(job: Job) -> Callable[[], Arrays]:
            if (arrays := disk.load(job.key)) is not None:
                return lambda: arrays
            work = partial(_work, compute, job.arguments, engine_fingerprint())
            return partial(_collect, job, client.submit(work, send_shared(), pure=False), scheduler)

        ahead = _JOBS_AHEAD_PER_WORKER * max(1, len(client.nthreads()))
        pending: deque[Callable[[], Arrays]] = deque()
        for job in jobs:
            pending.append(start(job))
            if len(pending) > ahead:
                yield pending.popleft()()
        while pending:
            yield pending.popleft()()


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('A scheduler needs Dask. Run: pip install "rxcore[dask]"') from None
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}: {error}") from error
    if not client.nthreads():
        events.warn(f"The scheduler at {scheduler} has no workers yet. Waiting for one.")
    return client


def _work(
    compute: Callable[..., Arrays], arguments: tuple[Any, ...], engine: str, shared: list[Any]
) -> tuple[Arrays, list[events.Event]]:
    """Run on a worker, and return what the job had to say along with its result."""
    if engine != engine_fingerprint():  # Its results would be cached as those of the client.
        raise RxcoreError(
            f"A Dask worker has rxcore {__version__}, with other source or weights than here. "
            "Install the same build on every machine."
        )
    said: list[events.Event] = []
    with _ONE_AT_A_TIME, events.listening(said.append):
        return compute(shared[0], *arguments), said


def _collect(job: Job, future: Any, scheduler: str) -> Arrays:
    from distributed import CancelledError, KilledWorker

    try:
        arrays, said = future.result()
    except (CancelledError, KilledWorker, OSError, ImportError) as error:
        raise RxcoreError(
            f"The cluster at {scheduler} could not finish a job: {error} "
            "Finished tiles are kept, so the same command resumes."
        ) from error
    for event in said:
        if event["event"] != "progress":
            events.emit(event)
    disk.store(job.key, arrays)
    return arrays
