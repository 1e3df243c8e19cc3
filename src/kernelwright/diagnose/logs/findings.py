"""Findings from what a build or a program printed."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache

from kernelwright.base.checks import Code, Finding
from kernelwright.diagnose.logs import (
    compile_errors,
    failure_lines,
    runtime_errors,
    target_errors,
    tool_errors,
    undefined,
)
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.messages import Error, Location, read_messages

# Enough for every place in a real project, and few enough to print.
_MAX_FINDINGS = 1000
_MAX_WARNINGS = 30
# Later errors are knock-on errors, and reading them all could take an hour.
_MAX_ERRORS = 10_000
ROCM_KEYWORDS = (
    *("hipcc", "USE_ROCM", "offload-arch", "for gfx", "/rocm", "/ROCm", "amd_detail", "_hip."),
    *(".hip:", ".hip ", ".hip.", ".hip\n"),
)
_ISOLATED_TORCH = re.compile(r"(?:build-env-|/builds-v\d+/)\S{1,200}/site-packages/torch/")
_ISOLATED = Finding(
    Code.WRONG_TORCH,
    "The build did not use your torch, but one that was installed in an isolated environment. "
    "From the default index, that is the latest for CUDA.",
    "Install the build's requirements, then pass `--no-build-isolation` to pip or uv, or "
    "`--no-isolation` to `python -m build`.",
)
_FROM_ANOTHER_TORCH = (Code.WRONG_TORCH, Code.TOOLKIT_SKEW, Code.MISSING_SDK_PART)
# The only errors at a line of the project that the machine can cause.
_IO_ERRORS = ("error writing", "error closing", "cannot write", "closing dependency", "opening dep")
_NOT_FROM_OVERLAY = (Code.MISSING_SDK_PART, Code.HOST_TOOLCHAIN, Code.DISK_FULL, Code.CXX_STANDARD)

# The user's own file and line for a location in the output, or None if the file is not theirs.
Locator = Callable[[Location, str], Location | None]
_Findings = dict[object, Finding]


@cache
def keywords() -> list[str]:
    """Text that has none of these holds no finding. The most common come first."""
    # The three literals are for `_update_facts`: a compiler's command, and an isolated environment.
    found = [*failure_lines.KEYWORDS, " -std=", "build-env-", "/builds-v"]
    found += (*target_errors.KEYWORDS, *undefined.KEYWORDS)
    found += set().union(*(each.keywords for each in (tool_errors.RULES, *runtime_errors.GROUPS)))
    # A keyword that contains another one adds nothing.
    return [w for w in dict.fromkeys(found) if not any(o in w for o in found if o != w)]


def findings_in(
    lines: Iterable[str], facts: BuildFacts, locate: Locator, advice: str
) -> list[Finding]:
    """A finding for each recognised error. If the first error is not recognised, its fix is `advice`."""
    collected = _Collector()
    for message in read_messages(lines):
        facts = facts if facts.is_ours else _update_facts(facts, message)
        if isinstance(message, Error):
            finding = _explain(message, facts, locate, advice)
            collected.take_error(replace(finding, evidence=message.heading))
        elif any(map(message.__contains__, keywords())):
            collected.take_line(failure_lines.evidence_in(message), facts)
        count = sum(map(len, (collected.found, *collected.at_runtime)))
        if count >= _MAX_FINDINGS or collected.errors >= _MAX_ERRORS:
            break
    findings = [*collected.found.values(), *collected.symbols.findings(facts, locate)]
    findings += collected.runtime_findings or ([] if findings else collected.unrecognised(advice))
    if findings and facts.is_isolated:
        is_cause = findings[0].code in _FROM_ANOTHER_TORCH
        findings.insert(0 if is_cause else len(findings), _ISOLATED)
    return [*findings, *collected.warned.values()] if findings else []


@dataclass
class _Collector:
    found: _Findings = field(default_factory=dict)
    # The findings of each group of `runtime_errors.GROUPS`.
    at_runtime: tuple[_Findings, ...] = field(default_factory=lambda: ({}, {}, {}))
    # Findings from warnings, which are reported only if something failed.
    warned: _Findings = field(default_factory=dict)
    symbols: undefined.UndefinedSymbols = field(default_factory=undefined.UndefinedSymbols)
    errors: int = 0
    first_cause: str = ""
    # The first unrecognised line that states an error, and the first that shows a failure.
    first_error: str = ""
    first_failure: str = ""

    def take_error(self, finding: Finding) -> None:
        self.errors += 1
        self.first_cause = self.first_cause or finding.cause
        # Unrecognised errors after the first are mostly knock-on errors. Keep only its repeats.
        if finding.code == Code.BUILD_ERROR and finding.cause != self.first_cause:
            return
        # One flag causes all the errors from an old standard or another toolkit's headers.
        if finding.code in (Code.CXX_STANDARD, Code.TOOLKIT_SKEW):
            self.found.setdefault(finding.code, finding)
        elif finding.code != Code.CROSS_BUILD_LIMIT or Code.CXX_STANDARD not in self.found:
            key = (finding.code, finding.location or finding.cause, finding.subject)
            self.found.setdefault(key, finding)

    def take_line(self, line: str, facts: BuildFacts) -> None:
        is_warning = failure_lines.is_warning(line)
        if finding := tool_errors.explain_line(line, facts):
            is_warning = is_warning and not tool_errors.counts_in_warning(finding)
            self._keep(finding, line, self.found, is_warning)
            return
        # Our own builds run only compilers, and a compiler's crash is not a runtime error.
        groups = () if facts.is_ours else runtime_errors.GROUPS
        for rules, kept in zip(groups, self.at_runtime, strict=False):
            if finding := rules.explain(line, facts):
                self._keep(finding, line, kept, is_warning)
                return
        if is_warning or self.symbols.take(line) or self.at_runtime[-1]:
            return
        if not self.first_error and failure_lines.states_error(line):
            self.first_error = line
        elif not self.first_failure and failure_lines.shows_failure(line):
            self.first_failure = line

    def _keep(self, finding: Finding, line: str, kept: _Findings, is_warning: bool) -> None:
        if not is_warning or len(self.warned) < _MAX_WARNINGS:
            findings = self.warned if is_warning else kept
            findings.setdefault((finding.code, finding.cause), replace(finding, evidence=line))

    @property
    def runtime_findings(self) -> list[Finding]:
        causes, api_errors, _ = self.at_runtime
        return list((causes or api_errors).values())

    def unrecognised(self, advice: str) -> list[Finding]:
        """The first unrecognised error, and the crash that followed it."""
        crashes = list(self.at_runtime[-1].values())[:1]
        line = self.first_error or ("" if crashes else self.first_failure)
        error = Finding(Code.BUILD_ERROR, line[:500], advice, evidence=line)
        return [error, *crashes] if line else crashes


def _update_facts(facts: BuildFacts, message: Error | str) -> BuildFacts:
    """Add what a log shows about someone else's build: its vendor, tools and latest command."""
    text = message if isinstance(message, str) else f"{message.location.file}\n{message.whole}"
    if not facts.rocm and any(map(text.__contains__, ROCM_KEYWORDS)):
        facts = replace(facts, rocm=True)
    if not facts.is_cmake and "CMakeFiles/" in text:
        facts = replace(facts, is_cmake=True)
    if not facts.is_isolated and "site-packages/torch/" in text and _ISOLATED_TORCH.search(text):
        facts = replace(facts, is_isolated=True)
    is_command = isinstance(message, str) and " -std=" in message
    return facts.with_command(text) if is_command else facts


def _explain(error: Error, facts: BuildFacts, locate: Locator, advice: str) -> Finding:
    own = locate(error.location, error.source_line)
    used_from = next(filter(None, (locate(location, "") for location in error.callers)), None)
    error = replace(error, own=own, written=_line_at(own or used_from, facts))
    finding = compile_errors.explain(error, facts)
    # In our own build, any other error at a line of the project may quote the project's text.
    quotes_project = own and facts.is_ours and not error.text.startswith(_IO_ERRORS)
    if finding is None and not quotes_project and not error.text.startswith("static"):
        finding = tool_errors.explain_line(error.text, facts)
    if facts.cross and not own and not used_from and _is_overlay_error(error, finding):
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


def _line_at(location: Location | None, facts: BuildFacts) -> str:
    lines = facts.lines_of(location.file) if location else ()
    return lines[location.line - 1][:2000] if location and 0 < location.line <= len(lines) else ""


def _is_overlay_error(error: Error, finding: Finding | None) -> bool:
    if finding and finding.code in _NOT_FROM_OVERLAY:
        return False
    in_torch = "sys/torch/" in error.location.file and finding is not None
    return "sys/overlay/" in error.location.file or in_torch
