"""explain: finds the causes of failure in a saved build log."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.errors import Failure, UsageError
from kernelwright.base.own_time import OutOfTime, TimeLimit
from kernelwright.base.program import PROGRAM
from kernelwright.building.failed_commands import output_findings
from kernelwright.context.model import Context
from kernelwright.diagnose.logs.failure_lines import FailureExcerpt
from kernelwright.diagnose.logs.lines import read_log
from kernelwright.registry.declare import stage
from kernelwright.registry.options import COMMON, Option
from kernelwright.stages.explain.saved_logs import SavedLog, open_log

_LOG = Option(
    "log", Path, "The saved output of a build, compressed or not, or - for standard input."
)


@stage("explain", options=(_LOG, *COMMON))
def explain(context: Context, log: Path | None = None) -> Iterator[Check]:
    """Diagnose a saved build log."""
    if log is None:
        raise UsageError("Name the log to read with --log FILE.")
    limit = context.limits.compile
    try:
        with TimeLimit(limit).running(), open_log(log) as saved:
            check = _explain(saved, context.root)
    except OutOfTime:
        cause = f"The log did not end within {limit:g} s."
        finding = Finding(Code.TIMEOUT, cause, "End what writes to it, or raise --timeout.")
        raise Failure(finding, status="timeout") from None
    yield check


def _explain(log: SavedLog, root: Path) -> Check:
    # Loading the rules for logs would slow the start of every task.
    from kernelwright.diagnose.logs.findings import ROCM_KEYWORDS, keywords

    advice = f"This is the log's first error. `{PROGRAM} build.each` finds the file that causes it."
    likeliest = FailureExcerpt()
    lines = (line for part in log.parts() for line in read_log(part, keywords(), ROCM_KEYWORDS))
    if findings := tuple(output_findings(likeliest.watch(lines), root, advice)):
        if any(finding.code != Code.BUILD_ERROR for finding in findings):
            return Check("explain", "fail", f"{len(findings)} found in {log.name}", findings)
        summary = f"{log.name} shows a failure of no known kind; the likeliest lines:"
        shown = tuple(line for line in likeliest.lines if line not in ROCM_KEYWORDS)
        return Check("explain", "fail", summary, findings, details=shown)
    if log.has_nul:
        raise UsageError(
            f"--log: {log.name} is not text, since it has NUL bytes. Save it as UTF-8, or as UTF-16 "
            "with a BOM. It may be compressed with zip, gz, bz2, xz or zst."
        )
    if log.is_empty:
        return Check("explain", "skip", f"not explained: {log.name} is empty")
    return Check("explain", "pass", f"no error in {log.name}")
