"""One entry's session: its venv and toolchain, the skew check, then the stages."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import nox

from kernelwright.base.checks import Check
from kernelwright.base.errors import StageEnded, UsageError
from kernelwright.base.locks import lock_file
from kernelwright.base.versions import release
from kernelwright.builder import folders
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.settings import read_settings
from kernelwright.knowledge.backends import CPU, ROCM
from kernelwright.machine.torch import find_torch
from kernelwright.matrix import arguments, venvs
from kernelwright.matrix.arguments import Options, Request
from kernelwright.matrix.entries import Entry
from kernelwright.matrix.gpu_tests import gpu_tests
from kernelwright.matrix.summary import Row
from kernelwright.registry.declare import BUILT_IN, built_in_stages
from kernelwright.registry.model import Stage
from kernelwright.registry.project_stages import project_stages
from kernelwright.registry.runner import INTERRUPTED, run_stage
from kernelwright.report.document import write_report
from kernelwright.report.terminal import Terminal
from kernelwright.toolchain import rocm
from kernelwright.toolchain.find import installed_toolkits

# How long to wait for the same session in another process, which may be installing torch.
_LONGEST_WAIT = 7200


def run_entry(entry: Entry, root: Path, rows: list[Row], session: nox.Session) -> None:
    terminal = Terminal(sys.stdout)
    checks: list[Check] = []
    try:
        request = arguments.parse(session.posargs)
        # The venv and reports belong to this repository, even if --project names another.
        home = Context(read_settings({**request.shared, "project": str(root)}), terminal.progress)
        context = Context(
            read_settings({"project": str(root), **request.shared}), terminal.progress
        )
        reports = folders.claim(home.build_dir / "nox-reports", root)
        tasks = _choose_tasks(entry, request, context)
    except StageEnded as ended:
        checks, tasks = list(ended.checks), []
    except UsageError as error:
        session.error(str(error).removesuffix("."))
    rows.append(Row(entry.name, checks, reports))
    try:
        for check in checks:
            terminal.show(check)
        if tasks:
            folder = _venvs_folder(session) / entry.name
            steps = _run_session(entry, request, tasks, folder, home, context)
            for check in catch_failures("setup", steps):
                # A stage has shown its own checks already.
                if not check.stage or check.stage == "gpu-tests":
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


def _choose_tasks(entry: Entry, request: Request, context: Context) -> list[tuple[Stage, Options]]:
    """The tasks that were named, or else all of the matrix. Raises if tasks.py does not load."""

    def load() -> list[Stage]:
        stages, failed = project_stages(context)
        if failed:
            raise StageEnded(*failed)
        return stages

    if request.rest:
        return arguments.parse_tasks(request.rest, load)
    ours = (s for s in built_in_stages("matrix") if not (s.gpu_only and entry.chosen is CPU))
    return [(stage, {}) for stage in (*ours, *(s for s in load() if "matrix" in s.part_of))]


def _run_session(
    entry: Entry,
    request: Request,
    tasks: list[tuple[Stage, Options]],
    folder: Path,
    home: Context,
    context: Context,
) -> Iterator[Check]:
    lock = folder.with_name(f".{folder.name}.lock")
    with lock_file(lock, _LONGEST_WAIT, "another run of this session", context.progress):
        options: Options = {"project": str(context.root)}
        first = [] if tasks[0][0] is BUILT_IN["env.skew"] else ["env.skew"]
        fetches = "precompile" in request.shared and entry.chosen in (ROCM, None)
        if entry.has_own_venv:
            archs = _gpus_to_use(entry, request.native, context)
            native = True if archs else request.native
            venv = venvs.prepare(entry, folder, home, archs, native=native)
            yield Check("setup", "pass", f"{'made' if venv.is_new else 'reusing'} {folder}")
            options |= _entry_options(entry, venv, has_gpu=bool(archs))
            fetches |= _should_fetch(entry, venv, context.limits.probe)
        else:
            options["python"] = str(_python_with_torch(context))
        if fetches:
            first.insert(0, "toolchain.fetch")
        options |= request.shared
        made: list[Check] = []
        for stage, given in [*((BUILT_IN[name], {}) for name in first), *tasks]:
            report, status = run_stage(stage, *_options_for(stage, options, given), reported={})
            yield from report.checks
            if status == INTERRUPTED:
                raise KeyboardInterrupt
            # The profiler says nothing about the project, whose tests are still to come.
            if status and not (stage is BUILT_IN["roctx.smoke"] and not request.rest):
                return
            made += report.checks
        if not request.rest:
            yield from gpu_tests(Context(read_settings(options), context.progress), made)


def _options_for(stage: Stage, session: Options, given: Options) -> tuple[Options, Options]:
    """A stage's shared and own options: those of the session that it takes, then the given ones."""
    shared, own = stage.split(given)
    shared = {o.name: session[o.name] for o in stage.shared if o.name in session} | shared
    if stage is BUILT_IN.get(stage.name):
        own = {o.name: session[o.name] for o in stage.own if o.name in session} | own
    return shared, own


def _gpus_to_use(entry: Entry, native: bool | None, context: Context) -> list[str]:
    """The targets of the AMD GPUs that a session must run on. An integrated one needs --native."""
    if entry.chosen is not ROCM or native is False:
        return []
    survey = context.survey()
    return sorted(set(survey.amd_archs)) if native or survey.has_discrete_amd_gpu else []


def _entry_options(entry: Entry, venv: venvs.Venv, *, has_gpu: bool) -> Options:
    options: Options = {
        "python": str(venv.python),
        "expect_torch": f"{venv.need.release}+{venv.need.build}",
    }
    if entry.chosen is not ROCM:
        return {**options, "backend": entry.backend}
    # With --rocm and no --backend, a machine without a GPU also runs the ops on its CPU.
    return {**options, "rocm": entry.rocm, "require_gpu": has_gpu}


def _should_fetch(entry: Entry, venv: venvs.Venv, limit: float) -> bool:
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


def _venvs_folder(session: nox.Session) -> Path:
    try:
        cache = session.cache_dir
    except FileNotFoundError as error:
        # An older Nox creates `.nox` only along with a venv, and raises here if it is missing.
        cache = Path(error.filename)
    return cache.resolve().parent
