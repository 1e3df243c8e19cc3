"""Runs the project's test command on a device, and turns its result into a check."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Artifact, Check, Code, Finding
from kernelwright.base.files import remove
from kernelwright.base.process import SITECUSTOMIZE, ExtraTime, prepend
from kernelwright.base.progress import Update
from kernelwright.base.results import Result
from kernelwright.base.stamps import digest
from kernelwright.base.text import GrowingFile
from kernelwright.base.typed_json import to_json
from kernelwright.builder import folders
from kernelwright.devices.choose import LIBRARY_VARIABLE, Device
from kernelwright.devices.run_checks import no_kernel_ran, run_check, with_amd_advice, with_warnings
from kernelwright.stages.test.run.counts import Counts, count_tests, early_ends
from kernelwright.stages.test.run.libraries import LAUNCHED_VARIABLE
from kernelwright.stages.test.run.loads import Loads
from kernelwright.stages.test.run.packages import Imports, lay_out

_PLUGIN = Path(__file__).with_name("child")
_ONLY_HOST_CODE = Finding(
    Code.NO_KERNELS,
    "The project has GPU code, but the tests loaded only host code.",
    "With a ROCm torch CUDA_HOME and torch.version.cuda are None, so let the loader test "
    "`torch.version.hip` too. To test the host code, use --backend cpu.",
)


def run_tests(check_id: str, argv: Sequence[object], loads: Loads) -> list[Check]:
    """The checks of what the tests loaded, then their own."""
    context = loads.context
    folder = context.build_dir / f"tests-{loads.backend}-{digest(context.root, context.python)[:8]}"
    with folders.lock_folder(folder, context.root, 2 * context.limits.compile, context.progress):
        tests = _run_in(folder, check_id, argv, loads)
    return [*loads.checks.values(), tests]


def _run_in(folder: Path, check_id: str, argv: Sequence[object], loads: Loads) -> Check:
    context, device, built = loads.context, loads.device, loads.libraries.built
    imports = lay_out(built, context.root, folder / "packages")
    imports.build_folder = f"{context.build_dir.resolve()}/"
    imports.emulated_rocm = device.emulator.runtime.toolchain.root if device.emulator else None
    traces, log = folder / "traces", folder / "tests.log"
    remove(traces)
    remove(log)
    (traces / "loads").mkdir(parents=True)
    built_first = len(built)
    env = _environment(context.python, imports, [artifact for _, artifact in built], folder, traces)
    output, clock = GrowingFile(log), ExtraTime(traces / "extra-time")

    def tick() -> None:
        for line in output.new_lines():
            context.progress(Update("running the tests", line.decode(errors="replace").rstrip()))
        for request in sorted(traces.glob("loads/*.request")):
            with clock.stopped():
                loads.answer(request, imports)

    limit = context.limits.compile
    with loads.cleanup:
        result = device.run(
            argv, limit=limit, cwd=context.root, env=env, log=log, tick=tick, extra_time=clock.path
        )
    answers = list(map(json.loads, GrowingFile(traces / "answers.jsonl").new_lines()))
    counts = count_tests(answers, context.root)
    ends = [] if result.timed_out else early_ends(answers, context.root)
    check = _tests_check(check_id, result, counts, ends, device)
    was_loaded = len(built) > built_first or any(each["kind"] == "loaded" for each in answers)
    # Without the object that watches for them, a real GPU's launches leave no trace.
    was_launched = (traces / "launched").exists() or not loads.libraries.is_watched
    if result.emulation:
        was_launched = bool(result.emulation.kernels)
    # Host code has no launch to watch, so it is enough that it was loaded.
    was_tested = was_launched if loads.libraries.archs else was_loaded
    has_passed = check.status in ("pass", "warn")
    if has_passed and not (was_tested and (counts is None or counts.passed)):
        check = no_kernel_ran(check)
    elif has_passed and loads.libraries.expects_kernels and not loads.libraries.archs:
        check = replace(no_kernel_ran(check), findings=(_ONLY_HOST_CODE,))
    numbers = {name: getattr(counts, name, None) for name in ("passed", "failed", "skipped")}
    findings = tuple(map(loads.with_import_advice, check.findings))
    return with_warnings(replace(check, findings=findings, data={**check.data, **numbers}), result)


def _environment(
    python: Path, imports: Imports, libraries: Sequence[Artifact], folder: Path, traces: Path
) -> process.Environment:
    own_options = shlex.join(["-o", f"cache_dir={folder / 'pytest-cache'}"])
    plugins = filter(None, [os.environ.get("PYTEST_PLUGINS"), "kernelwright_tests.plugin"])
    with_kernels = max(libraries, key=lambda each: bool(each.archs), default=None)
    search = [SITECUSTOMIZE, _PLUGIN, imports.folder, *dict.fromkeys(imports.search)]
    return {
        LIBRARY_VARIABLE: str(with_kernels.path) if with_kernels else None,
        LAUNCHED_VARIABLE: str(traces / "launched"),
        "_KERNELWRIGHT_TRACES": str(traces),
        "_KERNELWRIGHT_IMPORTS": to_json(imports),
        # `python` and `pytest` in a command are those of the torch that was built for.
        "PATH": prepend(os.environ.get("PATH"), python.parent),
        "PYTHONPATH": prepend(os.environ.get("PYTHONPATH"), *search),
        "PYTHONUNBUFFERED": "1",
        "PYTEST_PLUGINS": ",".join(plugins),
        # Set if a test under another test.run started us. Nothing would then be counted.
        **{f"_KERNELWRIGHT_{name}": None for name in ("FIRST", "LOADED", "TESTING")},
        # Tests inside a package are imported from its copy.
        "PY_IGNORE_IMPORTMISMATCH": "1",
        # Each of these tools would write into the source tree.
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_ADDOPTS": f"{own_options} {os.environ.get('PYTEST_ADDOPTS', '')}",
        "HYPOTHESIS_STORAGE_DIRECTORY": str(folder / "hypothesis"),
        "COVERAGE_FILE": os.environ.get("COVERAGE_FILE") or str(folder / "coverage"),
    }


def _tests_check(
    check_id: str, result: Result, counts: Counts | None, ends: Sequence[Finding], device: Device
) -> Check:
    """`ends` are the findings for runners that did not reach their end."""
    if (ends or (counts and counts.failed)) and result.code == 0:
        # As after `exit(0)` in C, or `pytest || true`.
        result = replace(result, code=1)
    tally = str(counts or f"the command {'succeeded' if result.ok else 'failed'}")
    summary = f"{tally} on {device.description}{'; the tests ended early' if ends else ''}"
    check = run_check(check_id, result, summary)
    if not check.failed:
        return check
    emulation = result.emulation
    notes = emulation.notes if emulation else ()
    check = replace(check, summary="; ".join([summary, *notes]))
    if result.timed_out or (emulation and (emulation.faults or emulation.limits)):
        return check
    if counts and counts.findings:
        findings = map(with_amd_advice, counts.findings) if emulation else counts.findings
        return replace(check, findings=(*findings, *ends))
    fix = "Read the log. Name another command with --command, or in the `gpu-tests` setting."
    finding = Finding(Code.RUN_FAILED, f"The test command failed: {result.ending}", fix)
    known = [each for each in check.findings if each.code != Code.RUN_FAILED]
    return replace(check, findings=(*known, *ends) or (finding,))
