"""Tells test.run what a test runner did, and whether it reached its end.

An exit status cannot show the latter: C code may call `exit(0)` in the middle of the tests.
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
# What a process tells its children: that it was the first Python, has loaded a library, or is running tests.
_FIRST, _LOADED, _TESTING = (f"_KERNELWRIGHT_{name}" for name in ("FIRST", "LOADED", "TESTING"))
_MAX_TRACEBACK = 50_000


def answer(kind: str, **fields: object) -> None:
    """Each is written at once, so that a crash loses none. harness/counts.py reads them."""
    with (TRACES / "answers.jsonl").open("a", encoding="ascii") as file:
        file.write(json.dumps({"kind": kind, "process": os.getpid(), **fields}) + "\n")


def if_of_triton(traceback: str) -> str:
    """Only Triton's errors are explained from a test's traceback, so no other is kept."""
    return traceback[:_MAX_TRACEBACK] if "triton" in traceback.lower() else ""


class Checkpoint:
    """How far a runner has got. If its process does not clear this, the runner ended early."""

    def __init__(self) -> None:
        self.process, self.name, self.is_set = os.getpid(), os.urandom(8).hex(), False

    def set(self, cause: str | None, file: str | None = None, line: int | None = None) -> None:
        """Say what will have happened if the process goes no further."""
        self.is_set = cause is not None
        answer("checkpoint", name=self.name, cause=cause, file=file, line=line)

    def clear(self) -> None:
        # The end of a child that a test has forked is not the runner's.
        if self.is_set and os.getpid() == self.process:
            self.set(None)


_OF_PROCESS = Checkpoint()


def is_within_tests() -> bool:
    """What a test starts is not counted, and may end as it likes."""
    return _TESTING in os.environ


def start_tests() -> None:
    os.environ[_TESTING] = "1"


def end_tests() -> None:
    os.environ.pop(_TESTING, None)


def release_process() -> None:
    """For a runner that is the whole program, and knows its own end better."""
    _OF_PROCESS.clear()


def install(build_folder: str) -> None:
    """A runner is the Python that the command starts, and behind a launcher the first to load a library.

    Other Pythons are helpers of these, which may be stopped at any time.
    """
    own = str(os.getpid())
    # A shell starts a background job, such as a server for the tests, with SIGINT ignored.
    is_in_background = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    is_worker = "--multiprocessing-fork" in sys.orig_argv or "multiprocessing" in sys.orig_argv[-1]
    if is_in_background or is_worker or is_within_tests() or os.environ.get(_LOADED, own) != own:
        return
    cause = f"`{' '.join(['python', *sys.orig_argv[1:]])[:100]}` did not reach its end"
    if os.environ.setdefault(_FIRST, own) == own:
        _OF_PROCESS.set(cause)

    def watch(event: str, arguments: tuple[object, ...]) -> None:
        if event == "os.exec":
            # Programs that pip installs, such as cmake, start as a Python that replaces itself.
            _OF_PROCESS.clear()
        elif event in ("import", "ctypes.dlopen") and _LOADED not in os.environ:
            file = arguments[event == "import"]
            if isinstance(file, str | Path) and os.path.realpath(file).startswith(build_folder):
                os.environ[_LOADED] = own
                if os.getpid() == _OF_PROCESS.process and not is_within_tests():
                    _OF_PROCESS.set(cause)

    atexit.register(_OF_PROCESS.clear)
    sys.addaudithook(watch)
