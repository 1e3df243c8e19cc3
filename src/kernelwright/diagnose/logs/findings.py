"""Findings from what a build printed."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from kernelwright.checks import Code, Finding
from kernelwright.diagnose import symbols
from kernelwright.diagnose.logs import failure_signs, line_faults, source_faults
from kernelwright.diagnose.logs.knowledge import Knowledge
from kernelwright.diagnose.logs.messages import Error, Location, read_messages

MOST_FINDINGS = 30
# Further errors only follow from earlier ones, and reading them all could take an hour.
_MOST_ERRORS = 10_000
ROCM_CLUES = (
    *("hipcc", "USE_ROCM", "offload-arch", "for gfx", "/rocm", "/ROCm", "amd_detail", "_hip."),
    *(".hip:", ".hip ", ".hip.", ".hip\n"),
)
# Text without any of these holds no finding.
SIGNS = tuple(dict.fromkeys((*failure_signs.SIGNS, *line_faults.SIGNS)))
# At a line of the project's own, these alone can be the machine's fault.
_WRITING = ("error writing", "error closing", "cannot write", "closing dependency", "opening dep")

# The user's own file and line for a location in the output, or None if the file is not theirs.
Locator = Callable[[Location, str], Location | None]


def findings_in(
    lines: Iterable[str], known: Knowledge, locate: Locator, advice: str
) -> list[Finding]:
    """A finding for each known kind of fault. If the first error is unknown, its fix is `advice`."""
    found: dict[object, Finding] = {}
    undefined: dict[str, None] = {}
    # What warnings point to counts only if something did fail.
    warned: dict[object, Finding] = {}
    errors, some_error, some_failure = 0, "", ""
    for message in read_messages(lines):
        text = message if isinstance(message, str) else f"{message.location.file}\n{message.whole}"
        if not (known.rocm or known.is_ours) and any(map(text.__contains__, ROCM_CLUES)):
            known = replace(known, rocm=True)
        if isinstance(message, Error):
            finding = _explain(message, known, locate, advice)
            # Unknown errors after the first error are mostly caused by it.
            if finding.code != Code.BUILD_ERROR or not errors:
                found.setdefault((finding.code, finding.location or finding.cause), finding)
            errors += 1
        elif not any(map(message.__contains__, SIGNS)) or failure_signs.is_harmless(message):
            continue
        elif fault := line_faults.explain_line(message):
            # The linker only warns of two runtimes, but the library then crashes.
            is_mild = failure_signs.is_warning(message) and fault.code != Code.DUPLICATE_RUNTIME
            if not is_mild or len(warned) < MOST_FINDINGS:
                (warned if is_mild else found).setdefault((fault.code, fault.cause), fault)
        elif failure_signs.is_warning(message):
            continue
        elif (symbol := line_faults.undefined_symbol_in(message)) and len(undefined) < 5:
            undefined[symbol] = None
        elif not some_error and failure_signs.states_error(message):
            some_error = message
        elif not some_failure and failure_signs.shows_failure(message):
            some_failure = message
        if len(found) >= MOST_FINDINGS or errors >= _MOST_ERRORS:
            break
    findings = [*found.values(), *map(symbols.explain_undefined, known.demangle(list(undefined)))]
    if not findings and (cause := some_error or some_failure):
        findings = [Finding(Code.BUILD_ERROR, cause[:500], advice)]
    return [*findings, *warned.values()] if findings else []


def _explain(error: Error, known: Knowledge, locate: Locator, advice: str) -> Finding:
    own = locate(error.location, error.source_line)
    finding = source_faults.explain(error, known, is_own=bool(own))
    # In a build of ours, the rest of an error at the project's own line quotes the project's text.
    is_users_text = own and known.is_ours and not error.text.startswith(_WRITING)
    if finding is None and not is_users_text and not error.text.startswith("static"):
        finding = line_faults.explain_line(error.text)
    used_from = next(filter(None, (locate(location, "") for location in error.callers)), None)
    if known.cross and not own and not used_from and _is_overlay_fault(error, finding):
        cause = f"torch's headers, as translated for the cross build, failed: {error.text}"
        fix = "Your code is not the cause. Check this file with a ROCm build of torch."
        places = (place.file for place in (error.location, *error.includers))
        outermost = [file for file in places if file.startswith("sys/")][-1:]
        return Finding(Code.CROSS_BUILD_LIMIT, cause, fix, header="".join(outermost))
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
