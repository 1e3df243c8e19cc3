"""A time limit for a user's own Python code. It pauses while our bounded steps run."""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Zero would switch the timer off.
_AT_ONCE = 0.001


class OutOfTime(BaseException):
    """Not an Exception, so that a retry loop in the user's code cannot swallow it."""


@dataclass
class TimeLimit:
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
            try:
                _stop_if_spent(self.seconds)
                # A huge number would overflow the timer.
                signal.setitimer(signal.ITIMER_REAL, min(self.seconds, 2**30))
                yield
            finally:
                self.seconds, _ = signal.setitimer(signal.ITIMER_REAL, 0)
                if previous is not None:
                    signal.signal(signal.SIGALRM, previous)


@contextmanager
def paused() -> Iterator[None]:
    """Stop a running timer for the block. Its first second counts, so that a polling loop ends."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    left, _ = signal.setitimer(signal.ITIMER_REAL, 0)
    if left:
        _stop_if_spent(left)
    started = time.monotonic()
    try:
        yield
    finally:
        if left:
            counted = min(time.monotonic() - started, 1.0)
            signal.setitimer(signal.ITIMER_REAL, max(left - counted, _AT_ONCE))


def _stop_if_spent(seconds: float) -> None:
    """Do not wait for the timer: a tight loop would pause it each time before it rings."""
    if seconds <= _AT_ONCE:
        signal.raise_signal(signal.SIGALRM)


def _interrupt(*_: object) -> None:
    raise OutOfTime
