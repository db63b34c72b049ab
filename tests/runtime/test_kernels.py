"""Each test compiles a small kernel in new processes, from a copy of `rxcore.runtime`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rxcore

SOURCES = {
    "constants.py": "FACTOR = 2\n",
    "helper.py": (
        "from rxcore.constants import FACTOR\nfrom rxcore.runtime.kernels import inlined\n"
        "@inlined\ndef scaled(x):\n    return FACTOR * x\n"
    ),
    "sample.py": (
        "from rxcore import (\n    helper,\n)\nfrom rxcore.runtime.kernels import kernel\n"
        "@kernel\ndef outer(x):\n    return helper.scaled(x) + 1\n"
    ),
    "unrelated.py": "",
    "__init__.py": "",
}
SCRIPT = "from rxcore.sample import outer; print(outer(10), bool(outer.stats.cache_hits))"


@pytest.fixture
def run(tmp_path):
    shutil.copytree(Path(rxcore.__file__).parent / "runtime", tmp_path / "rxcore" / "runtime")
    for name, text in SOURCES.items():
        (tmp_path / "rxcore" / name).write_text(text)
    variables = os.environ | {
        "RXCORE_CACHE_DIR": str(tmp_path / "cache"),
        "XDG_CACHE_HOME": str(tmp_path / "home"),
        "RXCORE_CACHE_MB": "0",
    }

    def run(before=""):
        command = [sys.executable, "-B", "-c", before + SCRIPT]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr

    return run


def test_a_kernel_is_compiled_again_only_if_code_that_it_imports_changes(run, tmp_path):
    assert run() == ("21 False", "")
    (tmp_path / "rxcore" / "unrelated.py").write_text("# A comment.")
    assert run() == ("21 True", "")
    (tmp_path / "rxcore" / "constants.py").write_text("FACTOR = 3\n")
    assert run() == ("31 False", "")
    assert not (tmp_path / "home").exists() and not list(tmp_path.rglob("*.nb[ic]"))


def test_code_that_is_replaced_under_a_running_process_leaves_nothing_stale(run):
    upgrade = (
        "import time, pathlib, rxcore.helper; time.sleep(0.05);"
        "pathlib.Path('rxcore/constants.py').write_text('FACTOR = 3');"
    )
    assert [run(upgrade), run()] == [("21 False", ""), ("31 False", "")]


@pytest.mark.parametrize("damage", [lambda _: b"", lambda whole: whole[:999] + b"!" + whole[1000:]])
def test_a_damaged_kernel_is_compiled_again_and_replaced(run, tmp_path, damage):
    run()
    for file in (tmp_path / "cache" / "compiled").iterdir():
        file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [("21 False", ""), ("21 True", "")]


def test_a_cache_that_cannot_be_written_costs_time_and_a_warning(run, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    printed, warned = run()
    assert printed == "21 False" and "set RXCORE_CACHE_DIR to another folder" in warned
