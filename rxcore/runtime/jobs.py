"""Running jobs in order, here or on a Dask cluster, and keeping each result in the disk cache."""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from rxcore.runtime import disk, events
from rxcore.runtime.disk import Arrays
from rxcore.runtime.errors import InputError, RxcoreError
from rxcore.runtime.fingerprints import engine_fingerprint
from rxcore.runtime.quiet import ignoring

CONNECT_TIMEOUT_S = 10
# Enough to keep every worker busy, and few enough that finished results do not pile up.
_BATCHES_AHEAD_PER_WORKER = 4
# A job uses every core itself, so a worker with several threads would only multiply its memory.
_ONE_AT_A_TIME = threading.Lock()
_OTHER_BUILD = (
    "A Dask worker lacks rxcore, or has other source or weights than here. "
    "Install the same build on every machine, and restart the workers."
)


class Job(NamedTuple):
    """`key` covers everything that the result depends on."""

    key: str
    arguments: tuple[Any, ...]


def run_jobs(
    compute: Callable[..., Arrays],
    shared: Any,
    batches: Sequence[Sequence[Job]],
    scheduler: str | None = None,
) -> Generator[Arrays, None, None]:
    """Yield `compute(shared, *job.arguments)` for each job, computing only what is not cached.

    The jobs of a batch run in one process, and so share what is in its memory cache.
    """
    if scheduler:
        yield from _run_on_cluster(compute, shared, batches, scheduler)
    else:
        for job in itertools.chain(*batches):
            yield disk.cached(job.key, partial(compute, shared, *job.arguments))


def _run_on_cluster(
    compute: Callable[..., Arrays], shared: Any, batches: Sequence[Sequence[Job]], scheduler: str
) -> Iterator[Arrays]:
    with _connect(scheduler) as client:

        @cache
        def send_shared() -> Any:
            _check_workers(client)
            # As a task's result it is made again if its worker dies. Scattered data would be lost.
            with ignoring(message="Sending large graph"):
                return client.submit(lambda: [shared], pure=False)

        def start(batch: Sequence[Job]) -> Callable[[], list[Arrays]]:
            held = [disk.load(job.key) for job in batch]
            missing = [job for job, arrays in zip(batch, held, strict=True) if arrays is None]
            work = partial(_work, compute, missing, engine_fingerprint())
            future = client.submit(work, send_shared(), pure=False) if missing else None

            def finish() -> list[Arrays]:
                computed = iter(_collect(missing, future, scheduler) if missing else ())
                return [next(computed) if arrays is None else arrays for arrays in held]

            return finish

        ahead = _BATCHES_AHEAD_PER_WORKER * max(1, len(client.nthreads()))
        pending: deque[Callable[[], list[Arrays]]] = deque()
        for batch in batches:
            pending.append(start(batch))
            if len(pending) > ahead:
                yield from pending.popleft()()
        while pending:
            yield from pending.popleft()()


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


def _check_workers(client: Any) -> None:
    """Refuse another build before sending it objects that it could not even unpickle."""

    def their_fingerprint() -> str:  # Being local, it travels as code and not by its name.
        try:
            from rxcore.runtime.fingerprints import engine_fingerprint
        except ImportError:
            return ""
        return engine_fingerprint()

    client.wait_for_workers(1)
    if set(client.run(their_fingerprint, on_error="ignore").values()) - {engine_fingerprint()}:
        raise RxcoreError(_OTHER_BUILD)


def _work(
    compute: Callable[..., Arrays], jobs: list[Job], engine: str, shared: list[Any]
) -> tuple[list[Arrays], list[events.Event]]:
    """Run on a worker, and return the results with the events that they raised."""
    if engine != engine_fingerprint():  # It joined late. Its results would be cached as ours.
        raise RxcoreError(_OTHER_BUILD)
    raised: list[events.Event] = []
    with _ONE_AT_A_TIME, events.listening(raised.append):
        return [compute(shared[0], *job.arguments) for job in jobs], raised


def _collect(jobs: list[Job], future: Any, scheduler: str) -> list[Arrays]:
    from distributed import CancelledError, KilledWorker

    try:
        results, raised = future.result()
    except (CancelledError, KilledWorker, OSError, ImportError) as error:
        raise RxcoreError(
            f"The cluster at {scheduler} could not finish a job: {error} "
            "Finished tiles are kept, so the same command resumes."
        ) from error
    for event in raised:
        if event["event"] != "progress":
            events.emit(event)
    for job, arrays in zip(jobs, results, strict=True):
        disk.store(job.key, arrays)
    return results
