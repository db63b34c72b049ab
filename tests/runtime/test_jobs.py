import os
import signal
import socket
import sys

import numpy as np
import pytest

import rxcore
from rxcore.runtime import events, jobs
from tests import town

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(scope="module")
def cluster():
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster:
        yield cluster


def test_results_come_in_order_with_their_warnings_and_are_cached(cluster):
    def compute(scale, number):
        if number == 5:
            events.warn("Five is odd.")
        return {"value": np.array(scale * number), "process": np.array(os.getpid())}

    work = [[jobs.Job(str(n), (n,)) for n in range(first, first + 3)] for first in range(0, 30, 3)]
    next(jobs.run_jobs(compute, 10, [work[0][1:]], cluster.scheduler_address))
    with pytest.warns(rxcore.RxcoreWarning, match="Five"):
        results = list(jobs.run_jobs(compute, 10, work, cluster.scheduler_address))
    assert [result["value"] for result in results] == list(range(0, 300, 10))
    assert os.getpid() not in [result["process"] for result in results]
    assert len({int(result["process"]) for result in results[3:6]}) == 1
    np.testing.assert_equal(list(jobs.run_jobs(pytest.fail, None, work)), results)


def test_the_default_method_maps_the_same_on_a_cluster(cluster, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_MB", "0")
    scene = rxcore.Scene.from_files(town.buildings())
    with rxcore.listening(lambda _: None):
        model = rxcore.fit(scene, town.transmitters(), town.measurements())
    found, expected = (
        model.predict(town.BOUNDS, resolution_m=2, scheduler=scheduler)
        for scheduler in (cluster.scheduler_address, None)
    )
    for name in ("rx_dbm", "sinr_db"):
        np.testing.assert_allclose(found.band(name), expected.band(name), atol=0.1)


def test_a_map_survives_a_worker_that_is_killed_mid_job(cluster, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_MB", "0")
    scene = rxcore.Scene.from_files(town.buildings())
    model = rxcore.fit(scene, town.transmitters(), town.measurements(), "simulation")
    area = {"bounds": town.BOUNDS, "resolution_m": 2, "tile_cells": 20}
    expected, killed = model.predict(**area), []

    def kill_a_busy_worker(event):
        if event.get("stage") == "Mapping" and event["done"] == 10:
            state = cluster.scheduler.workers
            nanny = max(
                cluster.workers.values(), key=lambda each: len(state[each.worker_address].has_what)
            )
            killed.append(nanny.pid)
            os.kill(nanny.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    with rxcore.listening(kill_a_busy_worker):
        found = model.predict(**area, scheduler=cluster.scheduler_address)
    assert killed and killed[0] not in [nanny.pid for nanny in cluster.workers.values()]
    for name in expected.bands:
        np.testing.assert_array_equal(found.band(name), expected.band(name))


def test_a_worker_with_other_source_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(jobs, "engine_fingerprint", lambda: "same version, other source")
    with pytest.raises(rxcore.RxcoreError, match="other source or weights"):
        next(jobs.run_jobs(dict, {}, [[jobs.Job("", ())]], cluster.scheduler_address))


def test_a_worker_that_joins_late_checks_its_own_source():
    with pytest.raises(rxcore.RxcoreError, match="other source or weights"):
        jobs._work(dict, [jobs.Job("", ())], "other source", [{}])


def test_a_worker_that_cannot_import_this_build_is_refused_and_not_waited_for(cluster):
    def set_modules(hidden):
        for name in ("rxcore.runtime.fingerprints", "rxcore.runtime.jobs"):
            sys.modules.update({name: None}) if hidden else sys.modules.pop(name)

    with distributed.Client(cluster, set_as_default=False) as client:
        client.run(set_modules, True)
        try:
            with pytest.raises(rxcore.RxcoreError, match="lacks rxcore"):
                next(jobs.run_jobs(dict, {}, [[jobs.Job("", ())]], cluster.scheduler_address))
        finally:
            client.run(set_modules, False)


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(jobs, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(rxcore.InputError, match=f"No Dask scheduler answers at {address}"):
            next(jobs.run_jobs(dict, {}, [[jobs.Job("", ())]], address))
