import os
import subprocess
import sys

import numpy as np
import pytest

from rxcore.runtime import disk
from rxcore.runtime.errors import InputError

VALUES = {"gain": np.arange(4000.0), "std": np.ones(3)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_DIR", str(tmp_path))
    return tmp_path / "arrays"


def test_another_run_finds_what_was_stored(folder):
    disk.store("key", VALUES)
    np.testing.assert_array_equal(disk.cached("key", pytest.fail)["gain"], VALUES["gain"])


def test_no_damage_gives_wrong_values_or_an_error(folder):
    disk.store("key", VALUES)
    entry = max(folder.iterdir(), key=lambda path: path.stat().st_size)
    whole = entry.read_bytes()
    cut = [whole[:size] for size in range(0, len(whole), 997)]
    flipped = [
        whole[:at] + bytes([whole[at] ^ bit]) + whole[at + 1 :]
        for at in [*range(200), 9000, *range(len(whole) - 150, len(whole) - 1)]
        for bit in (1, 4)
    ]
    for damaged in cut + flipped:
        entry.write_bytes(damaged)
        np.testing.assert_equal(disk.load("key") or VALUES, VALUES)


def test_a_cache_that_cannot_be_written_only_costs_time(folder):
    folder.write_text("a file where the folder should be")
    assert disk.cached("key", lambda: VALUES) is VALUES


def test_the_folder_stays_within_its_limit_and_keeps_what_is_used(folder, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_MB", "1")
    big = {"gain": np.zeros(10_000)}
    disk.store("used", big)
    for number in range(30):
        for entry in folder.iterdir():  # The clock may be too coarse to order these writes.
            os.utime(entry, (0, entry.stat().st_mtime - 1))
        assert disk.load("used")
        disk.store(str(number), big)
        assert sum(entry.stat().st_size for entry in folder.iterdir()) <= 1e6
    assert disk.load("29") and not disk.load("0")


def test_a_new_process_does_not_list_a_full_folder_but_shares_the_count(folder, monkeypatch):
    listed = []
    monkeypatch.setattr(disk, "_trim", lambda *_: listed.append(number))
    for number in range(12):
        assert disk.Store("arrays", lambda: 2e6).write(str(number), bytes(20_000))
    assert listed == [4, 9]


def test_a_limit_of_zero_writes_nothing_and_a_word_is_refused(folder, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_MB", "0")
    disk.store("key", VALUES)
    assert not folder.exists()
    monkeypatch.setenv("RXCORE_CACHE_MB", "lots")
    with pytest.raises(InputError, match="RXCORE_CACHE_MB"):
        disk.load("key")


def test_two_runs_share_a_cache_that_is_too_small_for_them(folder, monkeypatch):
    monkeypatch.setenv("RXCORE_CACHE_MB", "0.5")
    script = (
        "import numpy as np; from rxcore.runtime import disk\n"
        "for n in np.random.default_rng().integers(12, size=500):\n"
        "    found = disk.cached(str(n), lambda: {'n': np.full(10_000, n)})\n"
        "    assert (found['n'] == n).all()"
    )
    runs = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
