"""One entry's session: its venv and toolchain, the skew check, then the stages."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import nox

from kernelwright.base.checks import Check
from kernelwright.base.errors import StageEnded, UsageError
from kernelwright.base.locks import lock_file
from kernelwright.base.versions import release
from kernelwright.builder import folders
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.projects import python_only_project
from kernelwright.context.settings import read_settings
from kernelwright.harness.python_only import uses_pytest
from kernelwright.knowledge.backends import CPU, ROCM
from kernelwright.machine.torch import find_torch
from kernelwright.matrix import venvs
from kernelwright.matrix.arguments import SessionArguments, parse
from kernelwright.matrix.entries import MatrixEntry
from kernelwright.matrix.gpu_tests import gpu_tests
from kernelwright.matrix.summary import SessionResult
from kernelwright.registry.declare import BUILT_IN, built_in_stages
from kernelwright.registry.model import Stage, Values
from kernelwright.registry.project_stages import project_stages
from kernelwright.registry.runner import INTERRUPTED, run_stage
from kernelwright.report.document import write_report
from kernelwright.report.terminal import Terminal
from kernelwright.toolchain import rocm
from kernelwright.toolchain.find import installed_toolkits

# How long to wait for the same session in another process, which may be installing torch.
_LONGEST_WAIT = 7200


def run_entry(
    entry: MatrixEntry, root: Path, rows: list[SessionResult], session: nox.Session
) -> None:
    terminal = Terminal(sys.stdout)
    checks: list[Check] = []

    def context_for(options: Values) -> Context:
        return Context(read_settings({"project": str(root), **options}), terminal.progress)

    def load_stages(options: Values) -> list[Stage]:
        stages, failed = project_stages(context_for(options))
        if failed:
            raise StageEnded(*failed)
        return stages

    try:
        # The venv and reports belong to this repository, even if --project names another.
        reports = folders.claim(folders.build_dir(root) / "nox-reports", root)
        arguments = parse(session.posargs, load_stages)
        context = context_for(arguments.shared)
        home = context_for({**arguments.shared, "project": str(root)})
        tasks = arguments.tasks or _default_tasks(entry, load_stages(arguments.shared))
        folder = session.cache_dir.resolve().parent / entry.name
        steps: Iterable[Check] = _run_session(
            entry, arguments, tasks, folder, home, context, checks
        )
    except StageEnded as ended:
        steps = ended.checks
    except UsageError as error:
        session.error(str(error).removesuffix("."))
    rows.append(SessionResult(entry.name, checks, reports))
    try:
        for check in catch_failures("setup", steps):
            terminal.show(check)
            checks.append(replace(check, stage=check.stage or "setup"))
    except KeyboardInterrupt:
        checks.append(Check("setup", "fail", "interrupted", stage="setup"))
        raise
    finally:
        terminal.stop_progress()
        for suffix in (".json", ".xml"):
            write_report(reports / f"{entry.name}{suffix}", checks)
    if failed := [check for check in checks if check.failed]:
        session.error(f"{failed[0].id}: {failed[0].summary}")


def _default_tasks(entry: MatrixEntry, users: list[Stage]) -> list[tuple[Stage, Values]]:
    ours = (s for s in built_in_stages("matrix") if not (s.gpu_only and entry.chosen is CPU))
    return [(stage, {}) for stage in (*ours, *(s for s in users if "matrix" in s.part_of))]


def _run_session(
    entry: MatrixEntry,
    arguments: SessionArguments,
    tasks: list[tuple[Stage, Values]],
    folder: Path,
    home: Context,
    context: Context,
    checks: list[Check],
) -> Iterator[Check]:
    """Yield the checks that are still to be shown. A task shows its own, which go to `checks`."""
    lock = folder.with_name(f".{folder.name}.lock")
    with lock_file(lock, _LONGEST_WAIT, "another run of this session", context.progress):
        options: dict[str, Any] = {"project": str(context.root)}
        first = [] if tasks[0][0] is BUILT_IN["env.skew"] else ["env.skew"]
        fetches = "precompile" in arguments.shared and entry.chosen in (ROCM, None)
        if entry.has_own_venv:
            archs = _gpus_to_use(entry, arguments.native, context)
            native = True if archs else arguments.native
            needs_triton = context.python_kernels.need_triton
            venv = venvs.prepare(
                entry, folder, home, archs, native=native, needs_triton=needs_triton
            )
            yield Check("setup", "pass", f"{'made' if venv.is_new else 'reusing'} {folder}")
            options |= _entry_options(entry, venv, has_gpu=bool(archs))
            if _needs_pytest(Context(read_settings({**options, **arguments.shared}))):
                venvs.add_pytest(venv, home)
            fetches |= _should_fetch(entry, venv, context.limits.probe)
        else:
            options["python"] = str(_python_with_torch(context))
        if fetches:
            first.insert(0, "toolchain.fetch")
        options |= arguments.shared
        for stage, given in [*((BUILT_IN[name], {}) for name in first), *tasks]:
            report, status = run_stage(stage, *_options_for(stage, options, given), reported={})
            checks += report.checks
            if status == INTERRUPTED:
                raise KeyboardInterrupt
            # The profiler says nothing about the project, whose tests are still to come.
            if status and not (stage is BUILT_IN["roctx.smoke"] and not arguments.tasks):
                return
        if not arguments.tasks:
            yield from gpu_tests(Context(read_settings(options), context.progress), checks)


def _options_for(stage: Stage, session: Values, given: Values) -> tuple[Values, Values]:
    """A stage's shared and own options: those of the session that it takes, then the given ones."""
    shared, own = stage.split(given)
    shared = {o.name: session[o.name] for o in stage.shared if o.name in session} | shared
    if stage is BUILT_IN.get(stage.name):
        own = {o.name: session[o.name] for o in stage.own if o.name in session} | own
    return shared, own


def _gpus_to_use(entry: MatrixEntry, native: bool | None, context: Context) -> list[str]:
    """The targets of the AMD GPUs that a session must run on. An integrated one needs --native."""
    if entry.chosen is not ROCM or native is False:
        return []
    survey = context.survey()
    return sorted(set(survey.amd_archs)) if native or survey.has_discrete_amd_gpu else []


def _entry_options(entry: MatrixEntry, venv: venvs.Venv, *, has_gpu: bool) -> dict[str, Any]:
    options: dict[str, Any] = {
        "python": str(venv.python),
        "expect_torch": f"{venv.need.release}+{venv.need.build}",
    }
    if entry.chosen is not ROCM:
        return {**options, "backend": entry.backend}
    # With --rocm and no --backend, a machine without a GPU also runs the ops on its CPU.
    return {**options, "rocm": entry.rocm, "require_gpu": has_gpu}


def _needs_pytest(context: Context) -> bool:
    backend = auto.preferred_backend(context)
    if not (backend.is_gpu and context.python_kernels.exist and uses_pytest(context)):
        return False
    return python_only_project(context, backend) is not None


def _should_fetch(entry: MatrixEntry, venv: venvs.Venv, limit: float) -> bool:
    if entry.chosen is not ROCM:
        return False
    installed = installed_toolkits(ROCM, find_torch(venv.python, limit))
    can_build = any(not each.missing_parts for each in rocm.rank(installed, release(entry.rocm)))
    # With a reused venv the exact version was already tried, and the machine may be offline.
    return venv.is_new or not can_build


def _python_with_torch(context: Context) -> Path:
    """This interpreter if it has torch, or else that of the active venv or conda environment."""
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    return (
        Path(active, "bin/python") if active and not context.torch_if_usable() else context.python
    )
