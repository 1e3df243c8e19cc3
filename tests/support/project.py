"""Small projects on disk, and the tool run on them as a user would run it."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from support.files import write_files
from support.forks import run_in_a_fork

# `python -m kernelwright`, made to say so if the task process imports torch. `finish` looks for that.
_WATCHED = """
import atexit, runpy, sys
atexit.register(lambda: "torch" in sys.modules and print("imported torch", file=sys.stderr))
runpy.run_module("kernelwright", run_name="__main__", alter_sys=True)
"""
TOOL = [sys.executable, "-c", _WATCHED]
INVOKE = [sys.executable, "-m", "invoke"]
_LIMIT = 1200


@dataclass(frozen=True)
class Run:
    code: int
    stdout: str
    stderr: str
    report: dict | None

    def __repr__(self):
        return f"exit {self.code}\n{self.output}"

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def statuses(self):
        return {check["id"]: check["status"] for check in self.report["checks"]}

    @property
    def findings(self):
        return [finding for check in self.report["checks"] for finding in check["findings"]]

    @property
    def codes(self):
        return [finding["code"] for finding in self.findings]

    @property
    def places(self):
        return [(finding["code"], finding["file"], finding["line"]) for finding in self.findings]

    @property
    def compiled(self):
        assert self.code == 0, self
        return sorted(f for c in self.report["checks"] for f in c["data"].get("compiled", ()))

    @property
    def library(self):
        assert self.code == 0, self
        return Path(self.report["artifacts"][0]["path"])

    def check(self, check_id):
        assert check_id in self.statuses, self
        return next(check for check in self.report["checks"] if check["id"] == check_id)


@dataclass
class Project:
    root: Path
    env: dict = field(default_factory=dict)

    def write(self, files):
        write_files(self.root, files)
        return self

    def configure(self, text):
        return self.write({"pyproject.toml": f"[tool.kernelwright]\n{text}\n"})

    def start(self, *words, program=TOOL, **env):
        """A new process. Use it, or `python`, where the start of the tool is under test."""
        variables = self._variables(env)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "errors": "replace"}
        return subprocess.Popen([*program, *map(str, words)], cwd=self.root, env=variables, **pipes)

    def run(self, *words, program=TOOL, **env):
        report = self.root.parent / f"report-{os.urandom(4).hex()}.json"
        asked = () if "--report" in words else ("--report", report)
        if program not in (TOOL, INVOKE):
            return finish(self.start(*words, *asked, program=program, **env), report)
        module = "kernelwright" if program == TOOL else "invoke"
        arguments, variables = [*map(str, (*words, *asked))], self._variables(env)
        return _checked(*run_in_a_fork(module, arguments, self.root, variables, _LIMIT), report)

    def python(self, *words, **env):
        return finish(self.start(*words, program=[sys.executable], **env))

    def invoke(self, *words, **env):
        return self.run(*words, program=INVOKE, **env)

    def _variables(self, env):
        return {name: str(value) for name, value in {**os.environ, **self.env, **env}.items()}


def finish(child, report=None):
    try:
        stdout, stderr = child.communicate(timeout=_LIMIT)
    finally:
        child.kill()
    return _checked(child.returncode, stdout, stderr, report)


def _checked(code, stdout, stderr, report):
    assert "Traceback" not in stderr, stderr
    assert "imported torch" not in stderr, "the task process must never import torch"
    assert "a bug in kernelwright" not in stdout + stderr, stdout + stderr
    document = json.loads(report.read_text()) if report and report.exists() else None
    return Run(code, stdout, stderr, document)


def without_root():
    """The tool's command, for a user to whom permissions apply."""
    if os.getuid():
        return TOOL
    if subprocess.run(["unshare", "--map-user=54321", "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here")
    return ["unshare", "--map-user=54321", *TOOL]


def in_terminal(project, *words, program=TOOL):
    """The lines that a command writes to a terminal of 80 columns, without their colours."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {name: value for name, value in os.environ.items() if name != "COLUMNS"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    shown = b""
    with subprocess.Popen(
        [*program, *map(str, words)], cwd=project.root, env={**env, "TERM": "xterm"}, **streams
    ):
        os.close(theirs)
        # Reading fails once the other end is closed.
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown.decode()).splitlines()
