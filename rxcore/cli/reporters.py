"""Showing events: as lines of JSON for programs, or as text and progress bars for people."""

from __future__ import annotations

import json
import math
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn
from rich.text import Text

from rxcore.runtime.events import Event

_LABELS = {"note": ("", "dim"), "warning": ("Warning: ", "yellow"), "error": ("Error: ", "red")}


class JsonReporter(AbstractContextManager[Any]):
    """Writes each event to standard output at once."""

    def __init__(self) -> None:
        self._stream = sys.stdout

    def __call__(self, event: Event) -> None:
        print(json.dumps(plain(event), allow_nan=False), file=self._stream, flush=True)

    def __exit__(self, *_: object) -> None:
        pass


class TextReporter(AbstractContextManager[Any]):
    """Writes the result to standard output, and everything else to standard error."""

    def __init__(self) -> None:
        self._output = Console(file=sys.stdout, soft_wrap=True)
        self._messages = Console(stderr=True, soft_wrap=True)
        columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        self._bars = Progress(
            *columns, console=self._messages, transient=True, disable=not self._messages.is_terminal
        )
        self._stages: dict[str, TaskID] = {}

    def __call__(self, event: Event) -> None:
        if event["event"] == "progress":
            self._advance(event["stage"], event["done"], event["total"])
        elif event["event"] == "result":
            self.__exit__()
            wrote = [f"Wrote {path}" for path in event["outputs"].values()]
            self._output.print(
                _escaped("\n".join(filter(None, [event.get("table"), event["summary"], *wrote])))
            )
        else:
            label, style = _LABELS[event["event"]]
            self._messages.print(_escaped(label + event["message"]), style=style)

    def _advance(self, stage: str, done: int, total: int) -> None:
        if stage not in self._stages:
            self._bars.start()
            self._stages[stage] = self._bars.add_task(stage)
        self._bars.update(self._stages[stage], completed=done, total=total, visible=done < total)

    def __exit__(self, *_: object) -> None:
        self._bars.live.stop()


def plain(value: Any) -> Any:
    """Return the value in types that JSON has. NaN becomes None, and paths become absolute."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Path):
        return str(value.absolute())
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _escaped(text: str) -> Text:
    """Return text with no markup and no terminal control sequences, whatever a file held."""
    return Text("".join(c if c.isprintable() or c == "\n" else " " for c in text))
