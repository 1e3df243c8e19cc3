"""Writes a record for each failure, with the fields of `Failure` in emulator/hunt/model.py."""

from __future__ import annotations

import atexit
import json
import sys
import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from . import engine, statements

# Each costs a fork, and a run shows only some.
_MAX_FAILURES = 50
_MAX_CHOICES = 3


@dataclass
class _Process:
    runs_tests: bool = False
    # Each test function that has failed, with the lines that led to the error.
    reported: set[object] = field(default_factory=set)
    # What Triton's autotuner has chosen in this test, and whether it ran trials for that.
    choices: dict[str, bool] = field(default_factory=dict)


_PROCESS = _Process()


def begin_script() -> None:
    if not _PROCESS.runs_tests:
        engine.begin_test()
        atexit.register(_report_script)


def begin_test() -> None:
    _PROCESS.runs_tests = True
    _PROCESS.choices.clear()
    engine.begin_test()


def note_choice(choice: str, had_trials: bool) -> None:
    _PROCESS.choices[choice] = _PROCESS.choices.pop(choice, False) or had_trials


def report_test(test: str, function: str, error: BaseException, order: int = 0) -> None:
    """Of a function's cases that fail in the same place, only the first is shown."""
    place = (function, *(line for _, line in traceback.walk_tb(error.__traceback__)))
    if place not in _PROCESS.reported and len(_PROCESS.reported) < _MAX_FAILURES:
        _PROCESS.reported.add(place)
        _report({"test": test, "order": order}, error)


def _report_script() -> None:
    """Python keeps an exception that ends the program, but does not tell its exit status."""
    if not _PROCESS.runs_tests and not hasattr(sys, "ps1"):
        _report({"test": ""}, getattr(sys, "last_value", None))


def _report(record: dict[str, Any], error: BaseException | None) -> None:
    record.update(engine.list_launches(), choices=list(_PROCESS.choices.items())[-_MAX_CHOICES:])
    # The test's outcome stands, whatever goes wrong here with tensors of some unusual kind.
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if error and record["launch_count"] and statements.is_failed_check(error):
            record.update(_investigate(error), is_failed_check=True)
    with suppress(OSError), Path(engine.SETTINGS["failures"]).open("ab", buffering=0) as file:
        file.write(json.dumps(record).encode() + b"\n")


def _investigate(error: BaseException) -> dict[str, Any]:
    difference = None
    if "torch" in sys.modules:
        from .comparisons import find_difference

        difference = find_difference(error)
    if difference is None:
        return engine.investigate([])
    found = engine.investigate(difference.elements(), difference.position)
    for side, writer in enumerate(found.get("writers", ())):
        if "value" in writer and not difference.has_value_of(side, writer):
            writer["kind"] = "changed"
    return {**found, "difference": difference.facts()}
