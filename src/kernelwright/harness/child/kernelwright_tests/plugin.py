"""A pytest plugin that reports each test's outcome, and the end of the session."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Generator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pytest

from . import runner

# It is on the path only on the emulator.
pytest_plugins = ["kernelwright_hunt.plugin"] if find_spec("kernelwright_hunt") else []
# pytest's statuses for an interruption, an internal error and a usage error.
_CUT_SHORT = (2, 3, 4)


class Reporter:
    def __init__(self, root: Path) -> None:
        self.root = root
        runner.answer("runner")
        self.runs_tests, self.finished = False, 0
        self.checkpoint = runner.Checkpoint()
        self.checkpoint.set("pytest ended before its first test")
        if {"pytest", "py.test"} & {*Path(sys.argv[0]).parts[-2:]}:
            runner.release_process()
        runner.start_tests()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> None:
        self.runs_tests = not session.config.option.collectonly

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self.checkpoint.set(f"pytest ended in {nodeid}", *self.place_of(location))

    def pytest_runtest_logfinish(self) -> None:
        self.finished += 1

    # First, since another plugin may end the process here, to cut a slow exit short.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        # `pytest.exit` can end a session early with any status.
        left = (session.testscollected if self.runs_tests else 0) - self.finished
        runner.end_tests()
        if session.testsfailed or (left <= 0 and exitstatus not in _CUT_SHORT):
            self.checkpoint.clear()
        elif left > 0:
            self.checkpoint.set(
                f"pytest stopped with {left} of {session.testscollected} tests to go"
            )
        else:
            self.checkpoint.set(f"pytest stopped with status {exitstatus:d}")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed or report.skipped or (report.passed and report.when == "call"):
            self.write(report)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.write(report)

    def write(self, report: Any) -> None:
        failure = self.describe_failure(report) if report.failed else {}
        runner.answer("test", test=report.nodeid, outcome=report.outcome, **failure)

    def describe_failure(self, report: Any) -> dict[str, object]:
        """The error, and its line if that is in the test's own file. Else the test's first line."""
        file, line = self.place_of(report.location)
        crash = getattr(report.longrepr, "reprcrash", None)
        if crash and str(crash.path) == file:
            line = crash.lineno
        lines = crash.message.splitlines() if crash else str(report.longrepr).splitlines()[-1:]
        # A first line such as "Kernel compilation failed:" only announces the error.
        count = 2 if lines and lines[0].endswith(":") else 1
        message = " ".join(map(str.strip, lines[:count])).removeprefix("E ").strip()[:300]
        text = f"{getattr(report, 'python_traceback', report.longreprtext)}\n{report.capstderr}"
        return {
            "file": file,
            "line": line,
            "message": message,
            "traceback": runner.if_of_triton(text),
        }

    def place_of(self, location: Any) -> tuple[str, int | None]:
        name, index, _ = location
        return str(self.root / name), None if index is None else index + 1


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Generator[None, Any, None]:
    """pytest's own text depends on --tb. xdist passes the attribute on to its controller."""
    outcome = yield
    if call.excinfo and not outcome.excinfo and (report := outcome.get_result()).failed:
        report.python_traceback = "".join(traceback.format_exception(call.excinfo.value))


def pytest_addoption(parser: Any) -> None:
    # test.run sets this, and `-p no:cacheprovider` would make it an unknown option.
    parser.addini("cache_dir", "Cache directory path", default=".pytest_cache")


def pytest_sessionstart(session: Any) -> None:
    config = session.config
    # xdist's workers report through their controller.
    if not (hasattr(config, "workerinput") or runner.is_within_tests()):
        config.pluginmanager.register(Reporter(config.rootpath))
