"""Marks a test runner as running, so that test.run can tell if it never reached its end.

An exit status cannot show that: C code may call `exit(0)` in the middle of the tests.
"""

from __future__ import annotations

import atexit
import json
import os
import signal
import sys
from pathlib import Path

# Read at the start, since a test may clear the environment.
TRACES = Path(os.environ.get("_KERNELWRIGHT_TRACES", ""))


class Mark:
    """A file that is left behind unless its process clears it."""

    def __init__(self) -> None:
        self.process = os.getpid()
        self.path = TRACES / "running" / f"{self.process}-{os.urandom(4).hex()}"

    def set(self, cause: str, file: str | None = None, line: int | None = None) -> None:
        """Say what will have happened if the process goes no further."""
        self.path.write_text(json.dumps({"cause": cause, "file": file, "line": line}), "ascii")

    def clear(self) -> None:
        # The end of a child that a test has forked is not the runner's.
        if os.getpid() == self.process:
            self.path.unlink(missing_ok=True)


OF_PROCESS = Mark()


def install() -> None:
    """A runner is a Python that the test command starts. Its own children may end as they like."""
    own = str(os.getpid())
    is_child = os.environ.setdefault("_KERNELWRIGHT_RUNNER", own) != own
    # A shell starts a background job, such as a server for the tests, with SIGINT ignored.
    if is_child or signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        return
    OF_PROCESS.set(f"`{' '.join(['python', *sys.orig_argv[1:]])[:100]}` did not reach its end")
    atexit.register(OF_PROCESS.clear)
    # Programs that pip installs, such as cmake, start as a Python that replaces itself.
    sys.addaudithook(lambda event, _: OF_PROCESS.clear() if event == "os.exec" else None)
