"""The one memory cache: every array that outlives a call is held here, under one budget.

Values are arrays, or tuples, lists and dicts of them. They must not refer to a scene or a model,
whose memory the cache could neither count nor release.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from cachetools import LRUCache

from rxcore.runtime.budgets import memory_budget_bytes
from rxcore.runtime.threads import in_forked_children

Value = TypeVar("Value")

# What the key, the cache's links and an object's header take.
_OVERHEAD_BYTES = 500
# One value counts for at most this share of the budget. The walls of a whole city may exceed it,
# and would otherwise be rebuilt for every mast.
_LARGEST_SHARE = 0.25

_lock = threading.Lock()
_values: LRUCache[Hashable, tuple[Any, float]] = LRUCache(0)
_computing: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()


def cached(
    key: Hashable, compute: Callable[[], Value], suffices: Callable[[Any], bool] = lambda _: True
) -> Value:
    """Return the value under `key`, or compute it if there is none that `suffices`.

    Of several threads that miss a key, only one computes it.
    """
    with _lock:
        key_lock = _computing.setdefault(key, threading.RLock())
    with key_lock:
        value = peek(key)
        return put(key, compute()) if value is None or not suffices(value) else value


def peek(key: Hashable) -> Any:
    """Return the value under `key`, or None."""
    with _lock:
        return _values.get(key, (None,))[0]


def put(key: Hashable, value: Value) -> Value:
    """Keep a value in place of any other under `key`, and return it."""
    global _values
    budget_bytes = max(memory_budget_bytes(), 1)
    entry = value, min(_size_bytes(value), _LARGEST_SHARE * budget_bytes)
    with _lock:
        if _values.maxsize != budget_bytes:
            _values = LRUCache(budget_bytes, getsizeof=lambda entry: entry[1])
        _values[key] = entry
    return value


def clear() -> None:
    """Forget everything."""
    with _lock:
        _values.clear()


@in_forked_children
def _drop_locks() -> None:
    """The threads that held them are gone."""
    global _lock, _computing
    _lock, _computing = threading.Lock(), WeakValueDictionary()


def _size_bytes(value: Any) -> int:
    if isinstance(value, np.ndarray):  # A view keeps all of its base alive.
        return _OVERHEAD_BYTES + getattr(value.base, "nbytes", value.nbytes)
    if isinstance(value, tuple | list | dict):
        return sum(map(_size_bytes, value.values() if isinstance(value, dict) else value))
    return _OVERHEAD_BYTES
