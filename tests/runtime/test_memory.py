import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rxcore
from rxcore.runtime import memory
from tests import town


@pytest.fixture
def one_megabyte(monkeypatch):
    monkeypatch.setenv("RXCORE_MEMORY_MB", "1")
    memory.clear()


def test_the_least_recently_used_goes_first(one_megabyte):
    for key in "abcdae":
        memory.cached(key, lambda: (np.zeros(15_000), {"more": np.zeros(15_000)}))
    assert [key for key in "abcde" if memory.peek(key) is None] == ["b"]


def test_a_view_counts_as_the_array_that_it_keeps_alive(one_megabyte):
    for key in range(5):
        memory.put(key, np.zeros(30_000)[:1])
    assert memory.peek(0) is None


def test_a_value_larger_than_the_budget_is_not_computed_again_and_again(one_megabyte):
    memory.cached("walls", lambda: np.zeros(1_000_000))
    memory.put("tile", np.zeros(1000))
    assert memory.cached("walls", pytest.fail).size == 1_000_000


def test_threads_that_miss_one_key_compute_it_once(one_megabyte):
    together, calls = threading.Barrier(4), []

    def compute():
        calls.append(threading.Event().wait(0.05))
        return np.ones(3)

    def ask(_):
        together.wait()
        return memory.cached("key", compute)

    with ThreadPoolExecutor(4) as pool:
        assert len({id(value) for value in pool.map(ask, range(4))}) == len(calls) == 1


@pytest.mark.parametrize("method", ["transfer", "random_forest"])
def test_no_cache_keeps_a_scene_alive(empty_cache, method):
    with rxcore.listening(lambda _: None):
        scene = rxcore.Scene.from_files(town.buildings())
        rxcore.fit(scene, town.transmitters(), town.measurements(), method).predict()
        rxcore.simulate(scene, town.transmitters())
    buildings = weakref.ref(scene.environment.buildings)
    del scene
    gc.collect()
    assert buildings() is None


def test_the_budget_changes_no_map(empty_cache, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_MB", "0")
    maps = []
    for megabytes in ("0", "1000"):
        monkeypatch.setenv("RXCORE_MEMORY_MB", megabytes)
        with rxcore.listening(lambda _: None):
            scene = rxcore.Scene.from_files(town.buildings())
            maps.append(rxcore.fit(scene, town.transmitters()).predict(resolution_m=2).rx_dbm)
    np.testing.assert_allclose(*maps, atol=0.02)


@pytest.mark.parametrize("text", ["lots", "-1", "nan"])
def test_a_budget_that_is_no_size_is_named(monkeypatch, text):
    monkeypatch.setenv("RXCORE_MEMORY_MB", text)
    with pytest.raises(rxcore.InputError, match="RXCORE_MEMORY_MB"):
        memory.put("key", 1)
