"""Makes an Invoke task of a stage: reads options, shows checks, writes reports, sets the status."""

from __future__ import annotations

import inspect
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.tasks import Task

from kernelwright.checks import Check, worst_status
from kernelwright.errors import UsageError
from kernelwright.report.document import report_paths, write_report
from kernelwright.report.github import annotation_lines
from kernelwright.report.terminal import Terminal
from kernelwright.settings import read_settings
from kernelwright.stages.catalogue import FLAGS, VALUES, TaskSpec
from kernelwright.stages.outcomes import guarded, judged

BAD_USAGE, INTERRUPTED = 2, 130
_EXIT_STATUS = {"fail": 1, "timeout": 124}

Stage = Callable[..., Iterator[Check]]

# Tasks of one chain that name the same report add to it.
_reported: dict[Path, list[Check]] = {}


def stage_task(name: str, spec: TaskSpec) -> Task[Any]:
    def body(context: Context, **given: Any) -> None:
        module, _, function = spec.stage.rpartition(".")

        def checks(*arguments: Any) -> Iterator[Check]:
            work = getattr(import_module(f"kernelwright.stages.{module}"), function)
            yield from work(*arguments, **{key: given[key] for key in spec.own if key in given})

        if status := run_stage(name, checks, given):
            raise Exit(code=status)

    names = spec.takes
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(n, kind, default=False if n in FLAGS else None) for n in names]
    signature = inspect.Signature([inspect.Parameter("context", kind), *parameters])
    body.__dict__["__signature__"] = signature
    body.__name__, body.__doc__ = name.rpartition(".")[2], spec.summary
    help_texts = {option: FLAGS.get(option) or VALUES[option] for option in names}
    return _StageTask(body, help=help_texts, auto_shortflags=False)


class _StageTask(Task[Any]):
    """Invoke tells tasks apart by their code, which these share, and would skip one as a repeat."""

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)


def run_stage(name: str, stage: Stage, options: Mapping[str, Any]) -> int:
    """Run a stage to its end, and return the exit status."""
    # Standard output is for `eval` alone when a task prints shell lines.
    terminal = Terminal(sys.stderr if name == "env.exports" else sys.stdout)
    checks: list[Check] = []
    reports: list[Path] = []
    started = last = time.monotonic()
    try:
        with _stop_signals_interrupt():
            reports = report_paths(options.get("report"))
            # What is pushed has settings of its own, and the working tree's must not matter.
            settings = read_settings(options, with_table=name != "check.prepush")
            for check in guarded(name, stage(settings, terminal.progress)):
                now = time.monotonic()
                check = judged(replace(check, seconds=check.seconds or now - last), settings)
                checks.append(check)
                terminal.show(check)
                for annotation in annotation_lines(check, settings.root):
                    terminal.write([(annotation, "")])
                for line in check.data.get("shell", ()):
                    print(line)
                last = now
        status = _EXIT_STATUS.get(worst_status(checks), 0)
    except UsageError as error:
        terminal.stop_progress()
        Terminal(sys.stderr).write([(f"{name}: ", "bold red"), (str(error), "")])
        return BAD_USAGE
    except KeyboardInterrupt:
        checks.append(Check(name, "fail", "interrupted"))
        terminal.show(checks[-1])
        status = INTERRUPTED
    finally:
        terminal.stop_progress()
    terminal.conclude(name, checks, time.monotonic() - started)
    for path in reports:
        _reported.setdefault(path, []).extend(checks)
        try:
            write_report(path, _reported[path])
        except OSError as error:
            Terminal(sys.stderr).write([(f"Cannot write {path}: {error.strerror}.", "bold red")])
            status = status or 1
    return status


@contextmanager
def _stop_signals_interrupt() -> Iterator[None]:
    """CI servers and Slurm stop a job with SIGTERM; it deserves a report as Ctrl-C does."""
    previous = {}
    # Only the main thread may set a handler.
    with suppress(ValueError):
        # SIGINT too: a shell starts a background job with it ignored.
        for stop in (signal.SIGINT, signal.SIGTERM):
            previous[stop] = signal.signal(stop, signal.default_int_handler)
    try:
        yield
    finally:
        for stop, handler in previous.items():
            signal.signal(stop, handler)
