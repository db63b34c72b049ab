"""Ignoring a library's warnings for one call, from any thread."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()


@contextmanager
def ignoring(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Ignore these warnings inside the block, which must not wait for the engine's other threads.

    `catch_warnings` saves and restores the filters of the whole process. Blocks that overlap would
    restore each other's, so they take turns.
    """
    with _lock, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message, category)
        yield
