"""Runs one stage as a task: shows its checks, writes the report, and gives the exit status."""

from __future__ import annotations

import gc
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, Report, problem, worst_status
from kernelwright.base.errors import Failure, UsageError
from kernelwright.building.compile import in_source_order
from kernelwright.context.model import Context
from kernelwright.context.outcomes import apply_strict, timed
from kernelwright.context.settings import read_settings
from kernelwright.registry.call import call_stage, crash_check
from kernelwright.registry.dry_run import dry_run
from kernelwright.registry.model import Stage, Values
from kernelwright.report.document import report_path, write_report
from kernelwright.report.github import annotation_lines
from kernelwright.report.terminal import Terminal

BAD_USAGE, INTERRUPTED = 2, 130
_EXIT_STATUS = {"fail": 1, "timeout": 124}


def run_stage(
    stage: Stage, shared: Values, own: Values, reported: dict[Path, list[Check]], dry: bool = False
) -> tuple[Report, int]:
    """Run a stage with its shared and its own options. Return the report and the exit status.

    `reported` holds what earlier tasks of the chain wrote to each report file.
    """
    terminal = Terminal(sys.stderr if stage.owns_stdout else sys.stdout)
    checks: list[Check] = []
    path, context, started = None, None, time.monotonic()
    try:
        with _signals_interrupt(), _rare_garbage_collection():
            path = None if shared.get("report") is None else report_path(shared["report"])
            settings = read_settings(shared, with_table=stage.reads_pyproject)
            context = Context(settings, terminal.progress)
            if dry:
                skipped = dry_run(stage, context, own)
                terminal.show(skipped)
                return Report((skipped,)), 0
            for check in timed(call_stage(stage, context, own)):
                checks.append(apply_strict(check, settings))
                terminal.show(checks[-1])
                for annotation in annotation_lines(checks[-1], context.root):
                    terminal.annotate(annotation)
        status = _EXIT_STATUS.get(worst_status(checks), 0)
    except UsageError as error:
        terminal.stop_progress()
        Terminal(sys.stderr).write([(f"{stage.name}: ", "bold red"), (str(error), "")])
        finding = Finding(error.code, str(error), "Correct the option or setting.")
        checks.append(replace(problem(stage.name, [finding]), stage=stage.name))
        return Report(tuple(checks)), BAD_USAGE
    except KeyboardInterrupt:
        checks.append(Check(stage.name, "fail", "interrupted", stage=stage.name))
        terminal.show(checks[-1])
        status = INTERRUPTED
    except Exception as error:
        checks.append(crash_check(error, stage.name, context))
        terminal.show(checks[-1])
        status = 1
    finally:
        terminal.stop_progress()
    checks = in_source_order(checks)
    terminal.conclude(stage.name, checks, time.monotonic() - started)
    if path:
        reported.setdefault(path, []).extend(checks)
        try:
            # The path is checked again, since the task may have written a file there.
            write_report(report_path(str(path)), reported[path])
        except (OSError, UsageError) as error:
            cause = (
                f"Cannot write {path}: {error.strerror}."
                if isinstance(error, OSError)
                else str(error)
            )
            Terminal(sys.stderr).write([(cause, "bold red")])
            finding = Finding(Code.FILE_SYSTEM, cause, "Name another file in --report.")
            checks.append(Failure(finding).check(stage.name))
            status = status or (1 if isinstance(error, OSError) else BAD_USAGE)
    return Report(tuple(checks)), status


@contextmanager
def _signals_interrupt() -> Iterator[None]:
    """Treat SIGTERM like Ctrl-C, so that a job that CI or Slurm stops still writes its report."""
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


@contextmanager
def _rare_garbage_collection() -> Iterator[None]:
    """A large project's plan is a million small objects, which Python would search again and again."""
    usual = gc.get_threshold()
    gc.set_threshold(1_000_000, *usual[1:])
    try:
        yield
    finally:
        gc.set_threshold(*usual)
