"""Turns the result of the project's test command into a check."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.files import remove
from kernelwright.base.results import Result
from kernelwright.base.text import GrowingFile
from kernelwright.builder import folders
from kernelwright.building.triton_failures import missing_triton, triton_failure
from kernelwright.devices.run_checks import explained, no_kernel_ran, run_check, with_warnings
from kernelwright.harness.command import (
    has_launched,
    has_launched_from_python,
    run_command,
    tests_folder,
)
from kernelwright.harness.counts import Counts, count_tests, early_ends
from kernelwright.harness.loads import Loads

_ONLY_HOST_CODE = Finding(
    Code.NO_KERNELS,
    "The project has GPU code, but the tests loaded only host code.",
    "With a ROCm torch CUDA_HOME and torch.version.cuda are None, so let the loader test "
    "`torch.version.hip` too. To test the host code, use --backend cpu.",
)
_ONLY_PYTHON_KERNELS = Finding(
    Code.NO_KERNELS,
    "Only kernels that Python compiles ran, so these tests say nothing about the extension.",
    "To check it too, select tests that load it and call its ops.",
)


def run_tests(check_id: str, argv: Sequence[object], loads: Loads) -> list[Check]:
    """The checks of what the tests loaded, then their own."""
    context, folder = loads.context, tests_folder(loads)
    with folders.lock_folder(folder, context.root, 2 * context.limits.compile, context.progress):
        tests = _run_in(folder, check_id, argv, loads)
    return [*loads.checks.values(), tests]


def _run_in(folder: Path, check_id: str, argv: Sequence[object], loads: Loads) -> Check:
    context, libraries, built = loads.context, loads.libraries, loads.libraries.built
    traces, log, built_first = folder / "traces", folder / "tests.log", len(built)
    remove(log)
    result = run_command(argv, loads, folder, log)
    answers = list(map(json.loads, GrowingFile(traces / "answers.jsonl").new_lines()))
    explanations = result.emulation.explanations if result.emulation else {}
    counts = count_tests(answers, context.root, explanations, partial(triton_failure, context))
    ends = [] if result.timed_out else early_ends(answers, context.root)
    check = _tests_check(check_id, result, counts, ends, loads)
    was_loaded = len(built) > built_first or any(each["kind"] == "loaded" for each in answers)
    # Host code has no launch to watch, so it is enough that it was loaded.
    ran_extension = has_launched(result, loads, folder) if libraries.archs else was_loaded
    ran_python = libraries.has_python_kernels and has_launched_from_python(result, folder)
    has_passed = check.status in ("pass", "warn")
    if has_passed and not ((ran_extension or ran_python) and (counts is None or counts.passed)):
        check = no_kernel_ran(check)
        if libraries.has_python_kernels:
            check = replace(check, findings=missing_triton(context) or check.findings)
    elif has_passed and libraries.expects_kernels and built and not libraries.archs:
        check = replace(no_kernel_ran(check), findings=(_ONLY_HOST_CODE,))
    elif has_passed and not (ran_extension or libraries.python_only):
        check = replace(check, status="warn", findings=(*check.findings, _ONLY_PYTHON_KERNELS))
    numbers = {name: getattr(counts, name, None) for name in ("passed", "failed", "skipped")}
    findings = tuple(map(loads.with_import_advice, check.findings))
    return with_warnings(replace(check, findings=findings, data={**check.data, **numbers}), result)


def _tests_check(
    check_id: str, result: Result, counts: Counts | None, ends: Sequence[Finding], loads: Loads
) -> Check:
    """`ends` are the findings for runners that did not reach their end."""
    if (ends or (counts and counts.failed)) and result.code == 0:
        # As after `exit(0)` in C, or `pytest || true`.
        result = replace(result, code=1)
    tally = str(counts or f"the command {'succeeded' if result.ok else 'failed'}")
    summary = f"{tally} on {loads.device.description}{'; the tests ended early' if ends else ''}"
    check = run_check(check_id, result, summary)
    if not check.failed:
        return check
    emulation = result.emulation
    notes = emulation.notes if emulation else ()
    check = replace(check, summary="; ".join([summary, *notes]))
    if result.timed_out or (emulation and emulation.was_stopped):
        # Any test may have failed because a kernel was stopped, but not by an error of Triton's.
        told = {Code.RUN_FAILED, *(each.code for each in check.findings)}
        others = (each for each in (counts.findings if counts else ()) if each.code not in told)
        return replace(check, findings=(*check.findings, *others))
    if counts and counts.findings:
        return replace(check, findings=(*counts.findings, *ends))
    if of_triton := triton_failure(loads.context, result.output):
        return replace(check, findings=(of_triton, *ends))
    fix = "Read the log. Name another command with --command, or in the `gpu-tests` setting."
    finding = Finding(Code.RUN_FAILED, f"The test command failed: {result.ending}", fix)
    known = [each for each in check.findings if each.code != Code.RUN_FAILED]
    return replace(check, findings=(*known, *ends) or (explained(finding, result),))
