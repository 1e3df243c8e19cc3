"""The zip for a bug report: the report, the commands that ran, and their logs."""

from __future__ import annotations

import io
import json
import os
import shlex
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kernelwright.builder.folders import COMPILE_COMMANDS
from kernelwright.checks import Check
from kernelwright.errors import UsageError
from kernelwright.files import read_text, write_atomically
from kernelwright.report.document import as_json, writable_path
from kernelwright.report.redact import redact, redact_json, secret_values
from kernelwright.results import Result

# A longer argument is the request to a child program, which may hold source text.
_LONGEST_WORD = 1000
_LAST_LINES = 20


def bundle_path(option: str) -> Path:
    path = writable_path(option, "--bundle")
    if path.exists() and not (path.is_file() and _may_replace(path)):
        raise UsageError(f"--bundle: '{option}' exists and is not a zip file. Name another.")
    return path


def write_bundle(path: Path, checks: Sequence[Check], commands: Sequence[Result]) -> None:
    secrets = secret_values(os.environ)
    texts = {"commands.txt": "\n".join(map(_describe, commands))}
    documents = {"report.json": as_json(checks)}
    logs = [*(check.log for check in checks), *(command.log for command in commands)]
    for name, text in _logs([log for log in logs if log]):
        (documents if name.endswith(".json") else texts)[name] = text
    members = {name: redact(text, secrets) for name, text in texts.items()}
    for name, text in documents.items():
        members[name] = json.dumps(redact_json(json.loads(text), secrets), indent=2)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in sorted(members.items()):
            archive.writestr(_plain(name).decode(), _plain(text))
    write_atomically(path, content.getvalue())


def _may_replace(path: Path) -> bool:
    return path.stat().st_size == 0 or zipfile.is_zipfile(path)


def _logs(paths: Sequence[Path]) -> Iterator[tuple[str, str]]:
    """Each log that is not empty, and the compile commands of the builds that they belong to."""
    builds = [path.parent.parent for path in paths if path.parent.name == "logs"]
    for path in dict.fromkeys([*paths, *(folder / COMPILE_COMMANDS for folder in builds)]):
        folder = path.parent.parent if path.parent.name == "logs" else path.parent
        with suppress(OSError):
            if text := read_text(path):
                yield f"logs/{folder.name}/{path.name}", text


def _describe(result: Result) -> str:
    words = (word if len(word) <= _LONGEST_WORD else "[left out]" for word in result.argv)
    ending = "out of time" if result.timed_out else f"exit status {result.code}"
    lines = [f"$ {shlex.join(words)}", f"{ending} after {result.seconds:.1f} s"]
    if result.log:
        lines.append(f"log: {result.log}")
    elif not result.ok:
        # Redacted before it is cut, since a quoted line is known by the lines around it.
        lines += redact(result.output, ()).splitlines()[-_LAST_LINES:]
    return "\n".join([*lines, ""])


def _plain(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
