"""The process that loads a project's tasks.py, and lists its stages or runs one of them."""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from invoke.loader import FilesystemLoader

from kernelwright.base.checks import Check, Code
from kernelwright.base.errors import NoProject, UsageError
from kernelwright.base.own_time import TimeLimit
from kernelwright.base.typed_json import to_json
from kernelwright.context.model import Context
from kernelwright.context.settings import read_settings
from kernelwright.registry.call import call_stage, crash_check
from kernelwright.registry.declare import USERS


def main() -> None:
    request = json.loads(sys.argv.pop())
    # If the process crashes or its time runs out, the log then shows where it was.
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    with Path(request["answers"]).open("w", buffering=1) as answers:

        def send(event: dict[str, Any]) -> None:
            answers.write(to_json(event) + "\n")

        context = Context(
            read_settings(request["options"]),
            progress=lambda update: send({"progress": update}),
            stage=request["label"],
            output=Path(request["output"]),
        )
        for event in _events(context, request["stage"], request["own"]):
            send(event)
        send({"finished": True})
    # A thread that the project's code left running would keep a normal exit waiting.
    os._exit(0)


def _events(context: Context, name: str | None, own: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if failed := _load(context):
        yield _check_event(failed)
    elif name is None:
        for stage in USERS.values():
            options = [(each.name, each.kind is bool, each.is_on) for each in stage.own]
            yield {"stage": {"name": stage.name, "part_of": stage.part_of, "own": options}}
    else:
        try:
            yield from map(_check_event, call_stage(USERS[name], context, own, kill_when_late=True))
        except UsageError as error:
            yield {"usage": str(error), "no_project": isinstance(error, NoProject)}


def _check_event(check: Check) -> dict[str, Any]:
    return {"check": check, "our_codes": all(isinstance(f.code, Code) for f in check.findings)}


def _load(context: Context) -> Check | None:
    """Import tasks.py as Invoke does. Return a failed check if that raises."""
    sys.dont_write_bytecode = True
    try:
        with TimeLimit(context.limits.probe, kills=True).running():
            FilesystemLoader(start=str(context.root)).load("tasks")
    except (Exception, SystemExit) as error:
        return crash_check(error, context.stage, context, is_user_defined=True)
    return None
