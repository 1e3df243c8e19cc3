"""A pytest plugin that reports each test's outcome at once, so that a crash loses none."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any


class Reporter:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.path = Path(os.environ["_KERNELWRIGHT_TRACES"], "reports.jsonl")
        self.path.touch()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            self.write(report)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.write(report)

    def write(self, report: Any) -> None:
        record = {"process": os.getpid(), "test": report.nodeid, "outcome": report.outcome}
        if report.failed:
            record |= self.describe_failure(report)
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def describe_failure(self, report: Any) -> dict[str, object]:
        """The error, and its line if that is in the test's own file. Else the test's first line."""
        name, index, _ = report.location
        file, line = self.root / name, None if index is None else index + 1
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash and Path(crash.path) == file:
            line = crash.lineno
        lines = crash.message.splitlines() if crash else str(report.longrepr).splitlines()[-1:]
        message = "".join(lines[:1]).removeprefix("E ").strip()[:300]
        return {"file": str(file), "line": line, "message": message}


def pytest_addoption(parser: Any) -> None:
    # test.run sets this, and `-p no:cacheprovider` would make it an unknown option.
    parser.addini("cache_dir", "Cache directory path", default=".pytest_cache")


def pytest_configure(config: Any) -> None:
    # xdist's workers report through their controller. A pytest that a test starts is not counted.
    if not hasattr(config, "workerinput") and "PYTEST_CURRENT_TEST" not in os.environ:
        config.pluginmanager.register(Reporter(config.rootpath))
