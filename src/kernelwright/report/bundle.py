"""The zip for a bug report: the report, the commands that ran, and their logs.

Users post it publicly, so only the output of our own probes is included in full. Of anything that
ran the project's code it has the lines that led to findings, masked.
"""

from __future__ import annotations

import io
import json
import os
import re
import shlex
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.results import Result
from kernelwright.base.text import read_text
from kernelwright.base.user_paths import output_path, write_output
from kernelwright.builder.folders import COMPILE_COMMANDS
from kernelwright.building.failed_commands import output_findings
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.report.document import as_json
from kernelwright.report.masks import MASK, mask_command, mask_file, mask_output, mask_own

_REPORT, _COMMANDS = "report.json", "commands.txt"
# How the ids of the checks of the machine start. A bare `env.skew` is a failure to read the project.
_PROBE_CHECKS = ("env.check", "env.gpus", "env.skew:", "hip.compile", "ext.smoke", "roctx.smoke")
_PROBE_PROGRAMS = ("torch_facts.py", "gpu_list.py", "python_symbols.py", "markers.py")
_FRAME = re.compile(r'File "([^"]+\.py)", line (\d+)')
_LAST_LINES = 20


@dataclass(frozen=True)
class Bundle:
    option: str
    built_in_stages: Collection[str]
    run_with: tuple[str, ...]

    def path(self) -> Path:
        return output_path(self.option, "--bundle", _is_bundle)

    def write(self, checks: Sequence[Check], commands: Sequence[Result]) -> None:
        shared, probe_logs = [], set()
        for check, is_probe in self._with_origin(checks):
            shared.append(check if is_probe else self._masked(check))
            if is_probe:
                probe_logs.add(check.log)
        members = {
            _REPORT: json.dumps(_masked_strings(json.loads(as_json(shared))), indent=2),
            _COMMANDS: "\n".join(map(self._describe, commands)),
        }
        logs = [each.log for each in checks if each.log] + [c.log for c in commands if c.log]
        passed = {command.log for command in commands if command.ok}
        for log in dict.fromkeys(logs):
            if log in probe_logs:
                members[_member(log)] = mask_own(_text_of(log))
            elif log not in passed:
                members[_member(log)] = _evidence(_text_of(log))
        for folder in dict.fromkeys(log.parent.parent for log in logs if log.parent.name == "logs"):
            members[_member(folder / COMPILE_COMMANDS)] = _compile_commands(folder)
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, text in sorted(members.items()):
                if text or name == _COMMANDS:
                    archive.writestr(_plain(name).decode(), _plain(text))
        # The path is checked again, since the command may have written a file there.
        write_output(self.path(), content.getvalue())

    def _with_origin(self, checks: Sequence[Check]) -> Iterator[tuple[Check, bool]]:
        """Each check, and whether it is a probe's, with no output of the user's programs in it."""
        unseen = set(self.built_in_stages)
        for stage, group in groupby(checks, key=lambda check: check.stage):
            for check in group:
                is_probe = stage in unseen and check.id.startswith(_PROBE_CHECKS)
                if self.run_with:
                    prefix, program = shlex.join(self.run_with), shlex.quote(self.run_with[0])
                    # A check that blames the prefix quotes its output, and has that for a log.
                    is_probe &= check.status == "pass" or f"`{program}" not in check.summary
                    summary = check.summary.replace(f"`{prefix}`", f"`{program} {MASK}`")
                    check = replace(check, summary=summary) if is_probe else check
                yield check, is_probe
            # A user's stage can call one of ours again, and change its checks.
            unseen.discard(stage)

    def _masked(self, check: Check) -> Check:
        findings = tuple(map(_masked_finding, check.findings))
        if check.stage and check.stage not in self.built_in_stages:
            findings = tuple(replace(finding, cause=MASK) for finding in findings)
            return Check(check.stage, check.status, MASK, findings, check.seconds)
        is_cause = any(finding.cause.startswith(check.summary) for finding in check.findings)
        summary = findings[0].cause if is_cause else mask_output(check.summary)
        return replace(check, summary=summary, findings=findings, details=(), data={})

    def _describe(self, result: Result) -> str:
        words = mask_command(result.argv)
        if self.run_with and tuple(result.argv[: len(self.run_with)]) == self.run_with:
            words[1 : len(self.run_with)] = [MASK]
        ending = "out of time" if result.timed_out else f"exit status {result.code}"
        lines = [f"$ {' '.join(words)}", f"{ending} after {result.seconds:.1f} s"]
        if result.log:
            lines.append(f"log: {result.log}")
        elif not result.ok and not any(map(_is_probe, result.argv)):
            lines += _evidence(result.output).splitlines()
        elif not result.ok:
            lines += mask_own(result.output).splitlines()[-_LAST_LINES:]
        return "\n".join([*lines, ""])


def _is_bundle(path: Path) -> bool:
    with (
        suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
        zipfile.ZipFile(path) as old,
    ):
        others = [name for name in old.namelist() if not name.startswith("logs/")]
        return sorted(others) == [_COMMANDS, _REPORT]
    return False


def _masked_finding(finding: Finding) -> Finding:
    """Without its fix, which follows from the code, and may quote a command."""
    # A cause takes words out of their line's quotes. For these two it may be any last line.
    is_quote = finding.evidence or finding.code in (Code.BUILD_ERROR, Code.RUN_FAILED)
    cause = mask_output(finding.evidence if is_quote else finding.cause) or MASK
    code = finding.code if finding.code in list(Code) else MASK
    return Finding(code, cause, MASK, finding.file and mask_file(finding.file), finding.line)


def _masked_strings(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked_strings(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked_strings(item) for item in value]
    return mask_own(value) if isinstance(value, str) else value


def _evidence(output: str) -> str:
    """The lines that led to findings, after the places that a traceback names."""
    findings = output_findings(clean_lines(output.splitlines()), None, "")
    frames = _FRAME.findall(output)[-_LAST_LINES:]
    places = [f"at {file}:{line}" for file, line in frames if os.path.isfile(file)]  # noqa: PTH113
    lines = dict.fromkeys(mask_output(each.evidence) for each in findings if each.evidence)
    return "".join(f"{line}\n" for line in (*places, *lines))


def _compile_commands(folder: Path) -> str:
    with suppress(ValueError, KeyError, TypeError):  # There is none, or it is not ours.
        entries = json.loads(_text_of(folder / COMPILE_COMMANDS))
        places = ("directory", "file", "output")
        masked = [
            {**{key: entry[key] for key in places}, "arguments": mask_command(entry["arguments"])}
            for entry in entries
        ]
        return json.dumps(masked, indent=2)
    return ""


def _member(path: Path) -> str:
    folder = path.parent.parent if path.parent.name == "logs" else path.parent
    return f"logs/{folder.name}/{path.name}"


def _text_of(path: Path) -> str:
    with suppress(OSError):
        return read_text(path) if path.is_file() else ""
    return ""


def _plain(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _is_probe(word: str) -> bool:
    return Path(word).is_relative_to(process.PACKAGE) and Path(word).name in _PROBE_PROGRAMS
