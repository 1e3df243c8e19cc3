"""A time limit for a user's own Python code. Waiting for our bounded steps does not count."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


class OutOfTime(BaseException):
    """Not an Exception, so that a retry loop in the user's code cannot swallow it."""


@dataclass
class Allowance:
    """The seconds that the code has left."""

    seconds: float
    # Whether SIGALRM is left to kill the process. Only that can stop code that is stuck in C.
    kills: bool = False

    @contextmanager
    def running(self) -> Iterator[None]:
        # Python runs signal handlers on the main thread only.
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        with paused():
            previous = None if self.kills else signal.signal(signal.SIGALRM, _interrupt)
            # Zero would switch the timer off, and a huge number would overflow it.
            signal.setitimer(signal.ITIMER_REAL, min(max(self.seconds, 0.001), 2**30))
            try:
                yield
            finally:
                self.seconds, _ = signal.setitimer(signal.ITIMER_REAL, 0)
                if previous is not None:
                    signal.signal(signal.SIGALRM, previous)


@contextmanager
def paused() -> Iterator[None]:
    """Stop the timer of a running allowance for the length of the block."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, left)


def _interrupt(*_: object) -> None:
    raise OutOfTime
