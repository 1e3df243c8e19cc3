"""Findings for a build command or a program that failed or hung."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.results import Result
from kernelwright.binary.linkage import demangle
from kernelwright.diagnose import hangs
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.locate import ProjectFiles
from kernelwright.diagnose.logs.messages import Location
from kernelwright.diagnose.submodules import empty_submodules


def output_findings(
    lines: Iterable[str], root: Path | None, advice: str, *, rocm: bool = False
) -> list[Finding]:
    """The findings in a command's clean lines. Given `root`, they point at that project's files."""
    # Loading the rules for logs would slow the start of every task.
    from kernelwright.diagnose.logs.findings import findings_in

    known = BuildFacts(rocm=rocm, demangle=demangle)
    if root is None:
        return findings_in(lines, known, lambda *_: None, advice)
    files = ProjectFiles(root)
    empty = cache(lambda: [os.path.relpath(path, root) for path in empty_submodules(root)])
    known = replace(known, lines_of=files.lines_of, empty_submodules=empty)
    return findings_in(lines, known, files.locate, advice)


def build_findings(result: Result, root: Path, *, rocm: bool = False) -> list[Finding]:
    """Why a build that kernelwright did not plan, such as the user's own command, failed or hung."""
    advice = f"Read the log at {result.log}, and reproduce it with `{shlex.join(result.argv)}`."
    findings = output_findings(clean_lines(result.output.splitlines()), root, advice, rocm=rocm)
    if not result.timed_out:
        return findings or [Finding(Code.BUILD_ERROR, result.ending, advice)]
    hang = hangs.explain_timeout(result)
    own = ProjectFiles(root).locate(Location(hang.file, 1), "") if hang.file else None
    return [replace(hang, file=own.file) if own else hang, *findings]


def run_failure(check_id: str, result: Result, file: str | None = None) -> Check:
    """The check for built code that crashed, hung or gave a wrong result."""
    if result.timed_out:
        findings = [hangs.explain_timeout(result, file)]
    else:
        seen = output_findings(clean_lines(result.output.splitlines()), None, "")
        fix = "Read the log: the library was built, but it failed when it was loaded or run."
        known = [
            replace(f, file=file) if f.code == Code.RUN_FAILED else f
            for f in seen
            if f.code != Code.BUILD_ERROR
        ]
        findings = known or [Finding(Code.RUN_FAILED, result.ending, fix, file)]
    summary = f"fails when run: {result.ending}"
    return Check(check_id, result.status, summary, tuple(findings), result.seconds, result.log)
