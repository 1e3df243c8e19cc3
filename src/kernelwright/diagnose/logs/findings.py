"""Findings from what a build printed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from kernelwright.checks import Code, Finding
from kernelwright.diagnose import symbols
from kernelwright.diagnose.logs import line_faults, source_faults
from kernelwright.diagnose.logs.messages import Error, Location, read_messages
from kernelwright.diagnose.logs.source_faults import Knowledge

MOST_FINDINGS = 30
# Further errors only follow from earlier ones, and reading them all could take an hour.
_MOST_ERRORS = 10_000
ROCM_CLUES = (
    *("hipcc", "USE_ROCM", "offload-arch", "for gfx", "/rocm", "/ROCm", "amd_detail", "_hip."),
    *(".hip:", ".hip ", ".hip.", ".hip\n"),
)
# Text without any of these holds no finding.
SIGNS = (
    *(" error", "error:", "error :", "Error:", "Error ", "CMake Error", "ERROR:", "fatal"),
    *("Exception: ", "FAILED:", "build stopped", "Segmentation fault", *line_faults.SIGNS),
)
_SOME_ERROR = re.compile(r"\b(error|Error|fatal) ?:|^\w+(Error|Exception): ")
_LAST_RESORT = re.compile(
    r"^(ERROR|FAILED):|ninja: build stopped|\*\*\* .*Error \d|CMake Error|Segmentation fault"
)
# Lines in which a tool only reports that a command of its own failed.
_RELAYED = re.compile(
    r"subprocess-exited|CalledProcessError|ld returned|linker command failed|-Werror"
)

# A line of source under a warning, and git telling a setup.py that it has no version to give.
_HARMLESS = re.compile(r"\d+ \| |fatal: (not a git repos|No names found|no tag exactly|No tags)")

# The user's own file and line for a location in the output, or None if the file is not theirs.
Locator = Callable[[Location, str], Location | None]


def findings_in(
    lines: Iterable[str], known: Knowledge, locate: Locator, advice: str
) -> list[Finding]:
    """A finding for each known kind of fault. If the first error is unknown, its fix is `advice`."""
    found: dict[object, Finding] = {}
    undefined: dict[str, None] = {}
    errors, some_error, some_failure = 0, "", ""
    for message in read_messages(lines):
        text = message if isinstance(message, str) else f"{message.location.file}\n{message.whole}"
        if not known.rocm and any(clue in text for clue in ROCM_CLUES):
            known = replace(known, rocm=True)
        if isinstance(message, Error):
            finding = _explain(message, known, locate, advice)
            # Unknown errors after the first error are mostly caused by it.
            if finding.code != Code.BUILD_ERROR or not errors:
                found.setdefault((finding.code, finding.location or finding.cause), finding)
            errors += 1
        elif not any(sign in message for sign in SIGNS) or _HARMLESS.match(message):
            continue
        elif fault := line_faults.explain_line(message):
            found.setdefault((fault.code, fault.cause), fault)
        elif (symbol := line_faults.undefined_symbol_in(message)) and len(undefined) < 5:
            undefined[symbol] = None
        elif not some_error and _SOME_ERROR.search(message) and not _RELAYED.search(message):
            some_error = message
        elif not some_failure and _LAST_RESORT.search(message):
            some_failure = message
        if len(found) >= MOST_FINDINGS or errors >= _MOST_ERRORS:
            break
    findings = [*found.values(), *map(symbols.explain_undefined, known.demangle(list(undefined)))]
    some_error = some_error or some_failure
    return findings or ([Finding(Code.BUILD_ERROR, some_error[:500], advice)] if some_error else [])


def _explain(error: Error, known: Knowledge, locate: Locator, advice: str) -> Finding:
    finding = source_faults.explain(error, known) or line_faults.explain_line(error.text)
    own = locate(error.location, error.source_line)
    used_from = next(filter(None, (locate(location, "") for location in error.callers)), None)
    if known.cross and not own and not used_from and _is_overlay_fault(error, finding):
        cause = f"torch's headers, as translated for the cross build, failed: {error.text}"
        fix = "Your code is not the cause. Check this file with a ROCm build of torch."
        return Finding(Code.CROSS_BUILD_LIMIT, cause, fix)
    included_from = next(filter(None, (locate(location, "") for location in error.includers)), None)
    location = own or used_from or included_from
    if finding is None:
        inside = "" if own else f" (in {error.location.file}:{error.location.line})"
        finding = Finding(Code.BUILD_ERROR, error.text[:500] + inside, advice)
    return replace(finding, file=location.file, line=location.line) if location else finding


def _is_overlay_fault(error: Error, finding: Finding | None) -> bool:
    if finding and finding.code in (Code.MISSING_SDK_PART, Code.HOST_TOOLCHAIN, Code.DISK_FULL):
        return False
    in_torch = "sys/torch/" in error.location.file and finding is not None
    return "sys/overlay/" in error.location.file or in_torch
