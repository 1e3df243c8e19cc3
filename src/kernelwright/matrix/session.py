"""One entry's session: its venv and toolchain, the skew check, then the stages."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import nox

from kernelwright import process
from kernelwright.builder import folders
from kernelwright.checks import Check
from kernelwright.errors import UsageError
from kernelwright.files import locked, remove
from kernelwright.machine import gpus, kfd
from kernelwright.machine.torch import find_torch, torch_if_usable
from kernelwright.matrix import arguments, venvs
from kernelwright.matrix.arguments import Options, Request
from kernelwright.matrix.entries import Entry
from kernelwright.matrix.summary import Row
from kernelwright.progress import Progress
from kernelwright.report.document import read_checks, write_report
from kernelwright.report.terminal import Terminal
from kernelwright.settings import Settings, read_settings
from kernelwright.stages.outcomes import guarded
from kernelwright.stages.placement import usable_gpus
from kernelwright.stages.verify import run_failure
from kernelwright.toolchain import rocm

_STAGES = ("env.check", "env.gpus", "hip.compile", "build.each", "build.full", "roctx.smoke")
_CPU_STAGES = ("env.check", "build.each", "build.full")


def run_entry(entry: Entry, root: Path, rows: list[Row], session: nox.Session) -> None:
    terminal = Terminal(sys.stdout)
    try:
        request = arguments.parse(session.posargs)
        settings = read_settings({"project": str(root), **request.shared})
        # The venv serves this repository, whichever project the stages are pointed at.
        own = read_settings({**request.shared, "project": str(root)})
        reports = folders.claim(folders.build_dir(own) / "nox-reports", root)
    except UsageError as error:
        session.error(str(error))
    checks: list[Check] = []
    rows.append(Row(entry.name, checks, reports))
    venv = _venvs_folder(session) / entry.name
    try:
        run = _Run(entry, request, settings, own, session, reports, terminal)
        for check in guarded("setup", run.checks(venv)):
            checks.append(check)
            if check.id.partition(":")[0] in ("setup", "gpu-tests"):
                terminal.show(check)
    except KeyboardInterrupt:
        checks.append(Check("setup", "fail", "interrupted"))
        raise
    finally:
        terminal.stop_progress()
        for suffix in (".json", ".xml"):
            write_report(reports / f"{entry.name}{suffix}", checks)
    if failed := [check for check in checks if check.failed]:
        session.error(f"{failed[0].id}: {failed[0].summary}")


def _venvs_folder(session: nox.Session) -> Path:
    try:
        cache = session.cache_dir
    except FileNotFoundError as error:
        # An older Nox makes `.nox` only with a venv of its own, and until then fails here.
        cache = Path(error.filename)
    return cache.resolve().parent


@dataclass(frozen=True)
class _Run:
    entry: Entry
    request: Request
    settings: Settings
    own: Settings
    session: nox.Session
    reports: Path
    terminal: Terminal

    def checks(self, folder: Path) -> Iterator[Check]:
        progress = self.terminal.progress
        with locked(
            folder.with_name(f".{folder.name}.lock"), 7200, "this session elsewhere", progress
        ):
            options, must_fetch = yield from self._set_up(folder, progress)
            usual = _CPU_STAGES if self.entry.backend == "cpu" else _STAGES
            asked = self.request.tasks or [(task, {}) for task in usual]
            first = ["toolchain.fetch"] if must_fetch else []
            first += [] if asked[0][0] == "env.skew" else ["env.skew"]
            made: list[Check] = []
            for task, own in [*((task, {}) for task in first), *asked]:
                checks = self._stage(task, {**options, **self.request.shared, **own})
                yield from checks
                if any(check.failed for check in checks):
                    return
                made += checks
            if not self.request.tasks:
                yield from _gpu_tests(
                    made, replace(self.settings, python=Path(str(options["python"])))
                )

    def _set_up(
        self, folder: Path, progress: Progress
    ) -> Generator[Check, None, tuple[Options, bool]]:
        """Returns the options that the entry stands for, and whether to look for a toolchain."""
        entry = self.entry
        options: Options = {"project": str(self.settings.root), "python": str(self.settings.python)}
        if not entry.has_own_venv:
            # An activated environment, such as conda's, need not hold the tool itself.
            active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
            if (
                active
                and "python" not in self.request.shared
                and not torch_if_usable(self.settings)
            ):
                options["python"] = str(Path(active, "bin/python"))
            return options, False
        has_gpu = entry.backend == "rocm" and bool(kfd.nodes())
        venv = venvs.prepare(
            entry, folder, self.own, progress, native=has_gpu or self.request.native
        )
        yield Check("setup", "pass", f"{'made' if venv.is_new else 'reusing'} {folder}")
        options |= {
            "python": str(venv.python),
            "expect_torch": f"{venv.need.release}+{venv.need.build}",
        }
        if entry.backend != "rocm":
            return {**options, "backend": entry.backend}, False
        # With --rocm and no --backend, a machine without a GPU also runs the ops on its CPU.
        options |= {"rocm": entry.rocm, "require_gpu": True} if has_gpu else {"rocm": entry.rocm}
        site = find_torch(replace(self.settings, python=venv.python)).site
        majors = {str(toolchain.release[0]) for toolchain in rocm.find_all(site)}
        # A reused venv has had its try at the exact version, and may now be offline.
        return options, venv.is_new or entry.rocm.partition(".")[0] not in majors

    def _stage(self, task: str, options: Options) -> list[Check]:
        report = self.reports / f".{self.entry.name}-stage.json"
        remove(report)
        self.terminal.stop_progress()
        words = arguments.command_line(task, {**options, "report": str(report)})
        # Nox starts it, so that it has the terminal; it bounds each of its own commands.
        self.session.run(
            sys.executable, "-m", "kernelwright", *words, success_codes=range(-64, 256), log=False
        )
        if not report.exists():
            return [Check(task, "fail", "wrote no report, for the reason shown above")]
        return read_checks(report)


def _gpu_tests(checks: list[Check], settings: Settings) -> Iterator[Check]:
    """The project's own tests, where a GPU can run what was just built."""
    words = settings.config.get("gpu-tests")
    built = [a for check in checks if check.id.startswith("build.full") for a in check.artifacts]
    library = next((a for a in built if a.backend != "cpu" and not a.cross), None)
    usable = (
        usable_gpus(library.backend, find_torch(settings), settings) if library and words else []
    )
    if not (words and library and usable):
        return
    env = gpus.environment_for(gpus.select(usable, settings.selection))
    result = process.run(
        [settings.python, *words],
        limit=settings.compile_limit,
        cwd=settings.root,
        env={**env, "KERNELWRIGHT_LIBRARY": str(library.path)},
        log=library.path.parent / "logs/gpu-tests.log",
    )
    passed = Check("gpu-tests", "pass", result.last_line, (), result.seconds, result.log)
    yield passed if result.ok else run_failure("gpu-tests", result)
