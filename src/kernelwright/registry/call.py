"""Calls a stage's function, and turns whatever goes wrong in it into checks."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path

from kernelwright.base.cache import private_temporary_dir
from kernelwright.base.checks import Check, Code, Finding, Status, with_targets_not_run
from kernelwright.base.errors import Failure, StageEnded, UsageError
from kernelwright.base.files import write_atomically
from kernelwright.base.own_time import OutOfTime, TimeLimit
from kernelwright.base.results import Result
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.devices.run_checks import with_warnings
from kernelwright.registry.model import Stage, Values
from kernelwright.registry.run import Run
from kernelwright.registry.user_checks import user_checks


def call_stage(
    stage: Stage, context: Context, own: Values | None = None, *, kill_when_late: bool = False
) -> Iterator[Check]:
    """Yield a stage's checks. Only a UsageError or Ctrl-C is raised."""
    arguments = {name: stage.options[name].convert(value) for name, value in (own or {}).items()}
    context = replace(context, stage=stage.name)
    on_device: list[Result] = []
    try:
        if stage.is_user_defined:
            # Do not report a user's OSError as `file-system`: the hook lets that code through.
            call = partial(stage.function, Run(context, on_device), **arguments)
            checks = user_checks(
                call, stage.name, TimeLimit(context.limits.compile, kill_when_late)
            )
        else:
            checks = catch_failures(stage.name, stage.function(context, **arguments))
        for check in checks:
            marked = _mark_devices(context.at_origins(check), on_device)
            yield replace(marked, stage=check.stage or stage.name)
        return
    except UsageError:
        raise
    except Failure as failure:
        ending = [failure.check(stage.name)]
    except StageEnded as ended:
        ending = list(ended.checks)
    except (Exception, SystemExit, OutOfTime) as error:
        ending = [crash_check(error, stage.name, context, is_user_defined=stage.is_user_defined)]
    yield from (replace(context.at_origins(check), stage=stage.name) for check in ending)


def _mark_devices(check: Check, results: Sequence[Result]) -> Check:
    """Once a stage has run a command on a device, any of its checks may depend on that."""
    targets = dict.fromkeys(name for result in results for name in result.targets_not_run)
    check = with_targets_not_run(check, list(targets))
    emulations = [result.emulation for result in results if result.emulation]
    if not emulations:
        return check
    check = reduce(with_warnings, results, check)
    notes = dict.fromkeys(note for emulation in emulations for note in emulation.notes)
    return replace(check, details=(*check.details, *notes), emulated=True)


def crash_check(
    error: BaseException, name: str, context: Context | None, *, is_user_defined: bool = False
) -> Check:
    """The failed check for an unexpected exception. Its traceback goes to a log."""
    log = _write_traceback(error, name, context)
    status: Status = "fail"
    if context and isinstance(error, OutOfTime):
        status, finding = "timeout", out_of_time(name, context.limits.compile)
    else:
        kind = type(error).__name__
        cause = f"{name} raised {kind}: {str(error)[:500]}".removesuffix(": ")
        fix = (
            "Fix its code."
            if is_user_defined
            else "This is a bug in kernelwright. Please report it."
        )
        finding = Finding(Code.STAGE_ERROR, cause, f"{fix} The log has the traceback.")
    if context and is_user_defined and (where := _line_in_project(error, context.root)):
        finding = replace(finding, file=where[0], line=where[1])
    return replace(Failure(finding, status=status, log=log).check(name), stage=name)


def _write_traceback(error: BaseException, name: str, context: Context | None) -> Path | None:
    """Write it among the project's logs, or else to the temporary folder."""
    text = "".join(traceback.format_exception(error)).encode(errors="backslashreplace")
    # What raised the first error may well raise again.
    with suppress(Exception):
        if context:
            write_atomically(path := context.log_file(name), text)
            return path
    with suppress(OSError, UsageError):
        write_atomically(path := private_temporary_dir() / f"crash-{os.getpid()}.log", text)
        return path
    return None


def out_of_time(name: str, limit: float) -> Finding:
    cause = f"The Python code of {name} did not finish within {limit:g} s."
    fix = "The log shows where it was. Start slow work with `run.command`, or raise --timeout."
    return Finding(Code.TIMEOUT, cause, fix)


def _line_in_project(error: BaseException, root: Path) -> tuple[str, int | None] | None:
    """The innermost line of the traceback that is in the project's own code."""
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno))
    package = Path(__file__).parents[1]
    for name, line in reversed(lines):
        path = Path(name)
        # A venv, or this tool's own source, may be inside the project's folder.
        is_library = "site-packages" in path.parts or path.is_relative_to(package)
        if path.is_relative_to(root) and not is_library:
            return str(path.relative_to(root)), line
    return None
