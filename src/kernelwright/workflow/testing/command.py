"""Runs the project's test command on a device, and judges it."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from kernelwright import process
from kernelwright.checks import Artifact, Check, Code, Finding
from kernelwright.files import remove, whole_lines, without_shell_characters
from kernelwright.progress import Progress, Update
from kernelwright.results import Result
from kernelwright.workflow.devices import LIBRARY_VARIABLE, Device
from kernelwright.workflow.run import Run
from kernelwright.workflow.run_checks import no_kernel_ran, run_check, with_amd_advice
from kernelwright.workflow.testing.counts import Counts, count_tests
from kernelwright.workflow.testing.launches import LAUNCHED_VARIABLE
from kernelwright.workflow.testing.packages import Built, Imports, lay_out

_STARTUP = process.CHILD_PROGRAMS / "testing"


def run_tests(
    run: Run, check_id: str, argv: Sequence[object], built: Built, device: Device, folder: Path
) -> Check:
    """The caller must have locked `folder`, which gets all that the run writes."""
    imports = lay_out(built, run.root, folder / "packages")
    traces, log = folder / "traces", folder / "tests.log"
    remove(traces)
    remove(log)
    traces.mkdir()
    libraries = [artifact for _, artifact in built]
    env = _environment(run.python, imports, libraries, folder, traces)
    follow = _follower(log, run.progress)
    result = device.run(argv, limit=run.limits.compile, cwd=run.root, env=env, log=log, tick=follow)
    counts = count_tests(traces / "reports.jsonl", result.output, run.root)
    check = _judge(check_id, result, counts, device)
    if result.ok and not _tested_the_library(result, counts, libraries, traces):
        check = no_kernel_ran(check)
    numbers = {name: getattr(counts, name, None) for name in ("passed", "failed", "skipped")}
    return replace(check, data=numbers)


def _environment(
    python: Path, imports: Imports, libraries: Sequence[Artifact], folder: Path, traces: Path
) -> process.Environment:
    def search_path(name: str, folders: Sequence[Path]) -> str:
        # Such a list has no way to quote a colon.
        ours = (without_shell_characters(f) if os.pathsep in str(f) else f for f in folders)
        return os.pathsep.join([*map(str, ours), *filter(None, [os.environ.get(name)])])

    own_options = shlex.join(["-o", f"cache_dir={folder / 'pytest-cache'}"])
    plugins = filter(None, [os.environ.get("PYTEST_PLUGINS"), "kernelwright_pytest"])
    with_kernels = next((each for each in libraries if each.archs), libraries[0])
    search = [_STARTUP, imports.folder, *dict.fromkeys(imports.search)]
    return {
        LIBRARY_VARIABLE: str(with_kernels.path),
        LAUNCHED_VARIABLE: str(traces / "launched"),
        "_KERNELWRIGHT_TRACES": str(traces),
        "_KERNELWRIGHT_IMPORTS": json.dumps(asdict(imports), default=str),
        # `python` and `pytest` in a command are those of the torch that was built for.
        "PATH": search_path("PATH", [python.parent]),
        "PYTHONPATH": search_path("PYTHONPATH", search),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_PLUGINS": ",".join(plugins),
        # Set if a test of another pytest started us. Our plugin would then count nothing.
        "PYTEST_CURRENT_TEST": None,
        # Tests inside a package are imported from its copy.
        "PY_IGNORE_IMPORTMISMATCH": "1",
        # Each of these tools would write into the source tree.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": f"{own_options} {os.environ.get('PYTEST_ADDOPTS', '')}",
        "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis"),
        "COVERAGE_FILE": os.environ.get("COVERAGE_FILE") or str(folder / "coverage"),
    }


def _follower(log: Path, progress: Progress) -> Callable[[], None]:
    """A function that shows the lines that have reached the log since its last call."""
    position = 0

    def follow() -> None:
        nonlocal position
        for line in whole_lines(log, position):
            position += len(line)
            progress(Update(doing="running the tests", line=line.decode(errors="replace").rstrip()))

    return follow


def _judge(check_id: str, result: Result, counts: Counts | None, device: Device) -> Check:
    if counts and counts.failed and result.code == 0:
        # As after `pytest || true`.
        result = replace(result, code=1)
    tally = str(counts or f"the command {'succeeded' if result.ok else 'failed'}")
    summary = f"{tally} on {device.description}"
    check = run_check(check_id, result, summary)
    if result.ok:
        return check
    emulation = result.emulation
    notes = emulation.notes if emulation else ()
    check = replace(check, summary="; ".join([summary, *notes]))
    if result.timed_out or (emulation and (emulation.faults or emulation.limits)):
        return check
    if counts and counts.findings:
        findings = map(with_amd_advice, counts.findings) if emulation else counts.findings
        return replace(check, findings=tuple(findings))
    fix = "Read the log. Name another command with --command, or in the `gpu-tests` setting."
    finding = Finding(Code.RUN_FAILED, f"The test command failed: {result.ending}", fix)
    known = [each for each in check.findings if each.code != Code.RUN_FAILED]
    return replace(check, findings=tuple(known or [finding]))


def _tested_the_library(
    result: Result, counts: Counts | None, libraries: Sequence[Artifact], traces: Path
) -> bool:
    if counts and not counts.passed:
        return False
    if not any(library.archs for library in libraries):
        # Host code has no launch to watch, so it is enough that it was loaded.
        return (traces / "loaded").exists()
    return bool(result.emulation.kernels) if result.emulation else (traces / "launched").exists()
