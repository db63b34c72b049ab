import multiprocessing
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import rxcore
from rxcore.runtime import events, threads
from tests import town


def library_threads():
    blas = {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
    with ThreadPoolExecutor(1) as new_thread:
        return blas, torch.get_num_threads(), new_thread.submit(torch.get_num_threads).result()


@pytest.fixture
def two_library_threads():
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(threadpool_limits, 2, "blas").result()
    yield
    torch.set_num_threads(usual)


def test_nested_jobs_keep_their_order_and_share_one_pool(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    used = set()

    def leaf(number):
        used.add(threading.get_ident())
        threading.Event().wait(0.002)
        return number

    found = threads.on_all_cores(lambda n: threads.on_all_cores(leaf, range(n)), range(12))
    assert found == [list(range(n)) for n in range(12)]
    assert 2 <= len(used) <= 4


def test_an_error_in_any_thread_is_raised_and_stops_the_rest(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    caller, done = threading.get_ident(), []

    def job(number):
        if threading.get_ident() != caller:
            raise ZeroDivisionError
        done.append(threading.Event().wait(0.01))

    with pytest.raises(ZeroDivisionError):
        threads.on_all_cores(job, range(3000))
    assert len(done) < 2999


def test_jobs_speak_to_the_callers_listener(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    both, said = threading.Barrier(2), []
    with events.listening(said.append):
        threads.on_all_cores(lambda _: events.note(str(both.wait(60))), range(2))
    assert sorted(event["message"] for event in said) == ["0", "1"]


def test_calls_behind_keep_their_order_and_their_errors():
    done = []
    with pytest.raises(ZeroDivisionError), threads.one_behind() as later:
        for number in range(50):
            later(done.append, number)
        later(divmod, 1, 0)
    assert done == list(range(50))


def test_limits_that_overlap_restore_the_libraries(two_library_threads):
    entered, left = threading.Event(), threading.Event()

    def second():
        with threads.single_threaded_libraries():
            entered.set()
            left.wait(60)
            return library_threads()[:2]

    with ThreadPoolExecutor(1) as pool:
        with threads.single_threaded_libraries():
            inside = pool.submit(second)
            entered.wait(60)
        left.set()
        assert inside.result() == ({1}, 1)
    assert library_threads() == ({2}, 2, 2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows cannot fork")
def test_a_forked_child_predicts_as_its_parent_does(two_library_threads):
    with rxcore.listening(lambda _: None):
        model = rxcore.fit(rxcore.Scene(), town.transmitters(), town.measurements())
    points = town.measurements(count=20_000)
    expected = model.predict_at(points)
    torch.ones(1_000_000).tanh()  # Starts OpenMP's threads.
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(
            int((model.predict_at(points).rx_dbm - expected.rx_dbm).abs().max() > 0.01)
        ),
        daemon=True,
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_concurrent_predictions_agree_and_restore_the_libraries(two_library_threads):
    with rxcore.listening(lambda _: None):
        scene = rxcore.Scene.from_files(town.buildings())
        model = rxcore.fit(scene, town.transmitters(), town.measurements())
    points = [town.measurements(seed=seed) for seed in range(12)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(model.predict_at, points))
    assert library_threads() == ({2}, 2, 2)
    assert all(
        model.predict_at(each).equals(table) for each, table in zip(points, found, strict=True)
    )
