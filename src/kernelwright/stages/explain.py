"""explain: finds the causes of failure in a saved build log."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from kernelwright.checks import Check
from kernelwright.diagnose.logs.findings import ROCM_CLUES, SIGNS
from kernelwright.diagnose.logs.lines import read_log
from kernelwright.errors import UsageError
from kernelwright.files import existing_file
from kernelwright.program import PROGRAM
from kernelwright.registry.declare import stage
from kernelwright.registry.options import COMMON, Option
from kernelwright.workflow.failed_commands import output_findings
from kernelwright.workflow.run import Run


@stage("explain", options=(Option("log", Path, "The saved output of a build."), *COMMON))
def explain(run: Run, log: Path | None = None) -> Iterator[Check]:
    """Diagnose a saved build log."""
    if log is None:
        raise UsageError("Name the log to read with --log FILE.")
    path = existing_file(log, "--log")
    advice = f"This is the log's first error. `{PROGRAM} build.each` finds the file that causes it."
    findings = output_findings(read_log(path, SIGNS, ROCM_CLUES), run.root, advice)
    summary = f"{len(findings)} found in {path.name}" if findings else f"no error in {path.name}"
    yield Check("explain", "fail" if findings else "pass", summary, tuple(findings))
