"""test.shell: builds the project, then gives the user's terminal to a shell or a debugger."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.progress import no_progress
from kernelwright.base.results import Result
from kernelwright.context.model import Context
from kernelwright.devices.run_checks import run_check, with_warnings
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD, Option

_EXAMPLE = '"pytest --pdb"'
_COMMAND = Option("command", str, f"Such as python, or {_EXAMPLE}. Default: your shell.")


@stage("test.shell", options=(_COMMAND, *PARTIAL_BUILD))
def open_a_shell(context: Context, command: str | None = None) -> Iterator[Check]:
    """Build, then open a shell, a REPL or pdb on a GPU, or else on the emulator."""
    # Imported here, since every task imports this module.
    from kernelwright.harness.command import run_command
    from kernelwright.harness.prepare import bash_command, prepare

    shell = os.environ.get("SHELL") or "bash"
    argv = [shell] if command is None else bash_command(command, _EXAMPLE)
    if not (loads := (yield from prepare(context, "command", has_command=True))):
        return
    prefix, device = f"test.shell:{loads.backend}", loads.device.description
    leave = "" if command else "; leave it with `exit`"
    yield Check(f"{prefix}:device", "pass", f"starting `{command or shell}` on {device}{leave}")
    # A progress bar would draw over the user's prompt.
    loads = replace(loads, context=replace(context, progress=no_progress))
    context.build_dir.mkdir(parents=True, exist_ok=True)
    # A folder of its own, so that an open shell keeps no test.run waiting.
    with tempfile.TemporaryDirectory(prefix="shell-", dir=context.build_dir) as folder:
        result = run_command(argv, loads, Path(folder), log=None)
    yield from loads.checks.values()
    # A shell's status is only that of the last thing typed. Its output is ours, if it could not start.
    if command is None and not result.output:
        result = replace(result, code=0)
    yield _check(f"{prefix}:command", result, device)


def _check(check_id: str, result: Result, device: str) -> Check:
    check = run_check(check_id, result, f"ended on {device}")
    if result.code == 0 or (result.emulation and result.emulation.was_stopped):
        return check
    cause = f"The command failed: {result.ending}."
    finding = Finding(Code.RUN_FAILED, cause, "Read what it printed.")
    return with_warnings(replace(check, summary=f"failed on {device}", findings=(finding,)), result)
