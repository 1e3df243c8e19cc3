"""Checks a project with no extension. Its kernels are compiled only when launched, so it is run."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from kernelwright.base.checks import Check
from kernelwright.builder import folders
from kernelwright.context.model import Context
from kernelwright.devices.verify import require_script, run_script
from kernelwright.harness.command import has_launched_from_python, run_command, tests_folder
from kernelwright.harness.loads import Loads
from kernelwright.harness.prepare import prepare_python_only, tests_command
from kernelwright.harness.verdict import run_tests
from kernelwright.knowledge.backends import Backend
from kernelwright.machine.venv import has_module
from kernelwright.project.model import PythonOnly


def run_python_only(context: Context, backend: Backend, project: PythonOnly) -> Iterator[Check]:
    """Run its `verify` script, or else its tests."""
    check_id = f"{context.stage}:{backend}:run"
    if project.verify:
        require_script(project.verify, context.root)
    elif reason := _why_no_tests(context):
        yield Check(check_id, "skip", f"no kernel was compiled or run: {reason}")
        return
    steps = prepare_python_only(context, "run", backend, project, is_required=False)
    if not (loads := (yield from steps)):
        return
    if project.verify:
        yield from _verify(check_id, project.verify, loads)
    else:
        yield from run_tests(check_id, tests_command(context), loads)


def uses_pytest(context: Context) -> bool:
    """Whether the project has files that pytest would collect, and names no other command."""
    names = (path.name for path in context.python_kernels.texts)
    has_tests = any(fnmatch(name, "test_*.py") or fnmatch(name, "*_test.py") for name in names)
    return has_tests and not context.settings.config.gpu_tests


def _why_no_tests(context: Context) -> str | None:
    if context.settings.config.gpu_tests:
        return None
    if not uses_pytest(context):
        return "the project has no tests, and sets neither `verify` nor `gpu-tests`"
    # Without torch nothing runs, which is the first thing to say.
    python = context.torch().python
    if not has_module(python, "pytest", context.limits.probe):
        return f"{python} has no pytest for the tests, and the project sets no `verify` script"
    return None


def _verify(check_id: str, script: Path, loads: Loads) -> list[Check]:
    context, folder = loads.context, tests_folder(loads)
    log = folder / "verify.log"
    with folders.lock_folder(folder, context.root, 2 * context.limits.compile, context.progress):
        check = run_script(
            check_id,
            context,
            script,
            loads.device,
            log,
            start=lambda argv: run_command(argv, loads, folder, log),
            has_launched=lambda result: has_launched_from_python(result, folder),
        )
    return [*loads.checks.values(), check]
