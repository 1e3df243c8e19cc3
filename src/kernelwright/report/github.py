"""Findings as GitHub Actions annotations, which appear at their line of a pull request."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from kernelwright.base.checks import Check
from kernelwright.base.user_paths import current_folder

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotation_lines(check: Check, root: Path) -> Iterator[str]:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or current_folder()).resolve()
    level = "error" if check.failed else "warning" if check.status == "warn" else "notice"
    for finding in check.findings:
        file = finding.file and os.path.relpath(root / finding.file, workspace)
        properties = {"file": file, "line": finding.line, "title": finding.code}
        listed = ",".join(
            f"{k}={str(v).translate(_IN_PROPERTY)}" for k, v in properties.items() if v
        )
        message = f"{finding.cause}\nfix: {finding.fix}"
        yield f"::{level} {listed}::{message.translate(_IN_MESSAGE)}"
