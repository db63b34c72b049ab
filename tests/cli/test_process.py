import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import rxcore
from rxcore import cli
from rxcore.runtime import events

ROOT = Path(__file__).parents[2]
FILES = "--buildings buildings.gpkg --transmitters sites.csv --out map.tif"


@pytest.fixture(autouse=True)
def this_engine(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("RXCORE_TRACEBACK", raising=False)


def commands():
    return typer.main.get_command(cli._application()).commands


def test_help_and_refusals_import_neither_torch_nor_numba(folder):
    refused = [
        "nonsense",
        "predict",
        f"simulate {FILES} --reflections 9",
        f"simulate {FILES} --tx z",
        f"simulate {FILES} --bounds 9 9 1 1",
        f"simulate {FILES} --terrain absent.tif",
        f"predict {FILES} --method magic",
        f"predict {FILES} --device tpu",
        f"predict {FILES} --resolution 0",
        f"predict {FILES} --range -1",
        f"predict {FILES} --seed -1",
        f"predict {FILES} --wall-material cheese",
        f"predict {FILES} --tx z",
        f"predict {FILES} --bounds 480000 5480000 520000 5520000",
        "evaluate --transmitters sites.csv --measurements walk.csv --folds 1",
        "evaluate --transmitters sites.csv --measurements walk.csv --method magic",
        "contours absent.tif --out polygons.gpkg",
    ]
    codes = dict.fromkeys(["", "--help", "--version", *(f"{c} --help" for c in commands())], 0)
    script = (
        "import json, sys; from rxcore.cli import run\n"
        "for line, code in json.loads(sys.argv[1]).items():\n"
        "    assert run(line.split()) == code, line\n"
        "    assert not {'torch', 'numba'} & set(sys.modules), line\n"
        "    assert code or 'numpy' not in sys.modules, line"
    )
    lines = json.dumps(codes | dict.fromkeys(refused, 2))
    done = subprocess.run([sys.executable, "-c", script, lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Error: ") == len(refused)


def test_every_public_name_exists():
    assert all(getattr(rxcore, name) for name in rxcore.__all__)
    assert set(rxcore._MODULES) <= set(dir(rxcore)) and not hasattr(rxcore, "absent")


def test_the_manual_names_every_command_and_option_and_no_others():
    manual = (ROOT / "docs" / "cli.md").read_text(encoding="utf-8")
    assert set(re.findall(r"^### ([\w-]+)", manual, re.MULTILINE)) == set(commands())
    parameters = [each for command in commands().values() for each in command.params]
    flags = {(each.secondary_opts or each.opts)[0] for each in parameters}
    named = set(re.findall(r"--[a-z][a-z0-9-]+", manual)) - {"--help", "--version"}
    assert named == {flag for flag in flags if flag.startswith("--")}


@pytest.mark.parametrize("error", [ZeroDivisionError("oops"), MemoryError(), ImportError("torch")])
def test_no_failure_shows_a_traceback(folder, monkeypatch, capsys, error):
    def fail(*_):
        raise error

    monkeypatch.setattr("rxcore.api.coverage.load_coverage", fail)
    assert cli.run(["export", "map.tif", "--out", "map.kmz"]) == 1
    output, messages = capsys.readouterr()
    assert not output and messages.startswith("Error: ") and messages.count("\n") == 1


def test_only_events_reach_a_program_and_text_stays_text_for_people(folder, monkeypatch, capsys):
    def chatter(*_):
        print("A library's own output")
        events.warn("Töölö [bold]\x1b[2J")
        raise rxcore.InputError("Enough.")

    monkeypatch.setattr("rxcore.api.coverage.load_coverage", chatter)
    cli.run(["export", "map.tif", "--out", "map.kmz", "--json"])
    output = capsys.readouterr().out
    assert output.isascii()
    assert [json.loads(line)["event"] for line in output.splitlines()] == ["warning", "error"]
    cli.run(["export", "map.tif", "--out", "map.kmz"])
    assert "Warning: Töölö [bold] [2J\nError: Enough." in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no signal that can be handled")
@pytest.mark.parametrize(("name", "code"), [("SIGTERM", 130), ("SIGKILL", -9)])
def test_a_run_that_is_ended_while_writing_leaves_the_earlier_map(rxcore_json, folder, name, code):
    line = f"simulate {FILES} --resolution 4"
    rxcore_json(f"{line} --tx a")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    # Stop at the last moment: the new file is whole, and only its name is still to change.
    script = (
        "import pathlib, runpy, time\n"
        "replace = pathlib.Path.replace\n"
        "def wait(self, target):\n"
        "    if target.suffix == '.tif':\n"
        "        print('written', flush=True); time.sleep(600)\n"
        "    return replace(self, target)\n"
        "pathlib.Path.replace = wait\n"
        "runpy.run_module('rxcore', run_name='__main__')"
    )
    command = [sys.executable, "-c", script, *line.split()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "written\n" in process.stderr
        process.send_signal(getattr(signal, name))
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == code
    left = folder.iterdir() if name == "SIGTERM" else folder.glob("[!.]*")
    assert {path: path.read_bytes() for path in left} == before
    assert rxcore_json(line)["map"]["transmitters"] == ["a", "b", "c"]
