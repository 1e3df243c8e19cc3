"""The report files: JSON, and JUnit for CI servers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Check, Finding, Report
from kernelwright.base.errors import UsageError
from kernelwright.base.typed_json import to_json
from kernelwright.base.user_paths import is_stream, output_path, write_output

SCHEMA = 1
# How our JSON and our JUnit begin, without white space, which a formatter may have changed.
_REPORT_START = re.compile(
    rb'(\xef\xbb\xbf)?(\{"schema":1,"status":"\w+","checks":\['
    rb'|<\?xml[^>]*><testsuites><testsuitename="kernelwright"tests=)'
)
# Not compiled here, since its ranges take milliseconds and every task imports this module.
_NOT_IN_XML = "[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]"


def report_path(option: str) -> Path:
    path = output_path(option, "--report", _is_report)
    if path.suffix not in (".json", ".xml") and not is_stream(path):
        raise UsageError(f"--report must end in .json or .xml, not '{option}'.")
    return path


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_REPORT_START.match(b"".join(file.read(1000).split())))


def write_report(path: Path, checks: Sequence[Check]) -> None:
    text = as_junit(checks) if path.suffix == ".xml" else as_json(checks)
    write_output(path, f"{text}\n".encode())


def as_json(checks: Sequence[Check]) -> str:
    report = Report(tuple(checks))
    document = {
        "schema": SCHEMA,
        "status": report.status,
        "checks": [_check_record(check) for check in checks],
        "artifacts": report.artifacts,
    }
    return to_json(document, indent=2)


def _check_record(check: Check) -> dict[str, Any]:
    return {
        "id": check.id,
        "status": check.status,
        "summary": check.summary,
        "seconds": round(check.seconds, 3),
        "emulated": check.emulated,
        "log": check.log,
        "findings": [
            {name: getattr(finding, name) for name in ("code", "cause", "fix", "file", "line")}
            | ({"rule": finding.rule} if finding.rule else {})
            for finding in check.findings
        ],
        "details": check.details,
        "data": dict(check.data),
        "artifacts": check.artifacts,
    }


def as_junit(checks: Sequence[Check]) -> str:
    from xml.etree import ElementTree as Xml

    def add(parent: Xml.Element, tag: str, text: str = "", **attributes: str) -> Xml.Element:
        legal = {name: re.sub(_NOT_IN_XML, "\ufffd", value) for name, value in attributes.items()}
        element = Xml.SubElement(parent, tag, legal)
        element.text = re.sub(_NOT_IN_XML, "\ufffd", text) or None
        return element

    def count(status: str) -> str:
        return str(sum(check.status == status for check in checks))

    root = Xml.Element("testsuites")
    totals = {"failures": count("fail"), "errors": count("timeout"), "skipped": count("skip")}
    seconds = f"{sum(check.seconds for check in checks):.3f}"
    suite = add(
        root, "testsuite", name="kernelwright", tests=str(len(checks)), time=seconds, **totals
    )
    for check in checks:
        case = add(
            suite, "testcase", classname=check.stage, name=check.id, time=f"{check.seconds:.3f}"
        )
        if check.emulated:
            add(add(case, "properties"), "property", name="emulated", value="true")
        text = "\n".join(map(_finding_text, check.findings))
        if check.failed:
            kind = check.findings[0].code if check.findings else check.status
            tag = "failure" if check.status == "fail" else "error"
            add(case, tag, text, message=check.summary, type=kind)
        elif check.status == "skip":
            add(case, "skipped", message=check.summary)
        else:
            add(case, "system-out", "\n".join([check.summary, *check.details, text]).strip())
    Xml.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + Xml.tostring(root, encoding="unicode")


def _finding_text(finding: Finding) -> str:
    return f"{finding.location} [{finding.code}] {finding.cause}\nfix: {finding.fix}".strip()
