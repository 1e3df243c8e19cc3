"""Gives parts of one compile to the cores that no other step uses.

The host pass takes longest, and needs the finished GPU code only at its end, to embed it.
It reads that code from a pipe, so it can start at once.
"""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from .commands import Timings, read_lines, run, value_of
from .passes import Pass

T = TypeVar("T")
_EMBED = "-fcuda-include-gpubinary"
# For about this long a core looks idle between the end of one step and the start of the next.
_BETWEEN_STEPS = 0.2


def share_out(tasks: Sequence[Callable[[], T]], jobs: int) -> list[T]:
    """Do the tasks in turn. A core that is idle, or falls idle meanwhile, takes some of them."""
    waiting, all_taken = deque(enumerate(tasks)), threading.Event()
    results: dict[int, T] = {}

    def work(other_cores: int) -> None:
        idle_before = True
        while waiting:
            idle = not other_cores or _steps_running() + other_cores <= jobs
            if idle and idle_before:
                try:
                    number, task = waiting.popleft()
                except IndexError:
                    return
                if not waiting:
                    all_taken.set()
                results[number] = task()
            else:
                all_taken.wait(_BETWEEN_STEPS)
            idle_before = idle

    def work_or_stop(other_cores: int) -> None:
        try:
            work(other_cores)
        finally:
            waiting.clear()

    with ThreadPoolExecutor(len(tasks) or 1) as pool:
        list(pool.map(work_or_stop, range(len(tasks))))
    return [results[number] for number in range(len(tasks))]


def run_passes(passes: list[Pass], pipe: Path, jobs: int, timings: Timings) -> tuple[int, bytes]:
    *device, host = passes
    if _EMBED not in host.argv or _steps_running() >= jobs:
        return _run_in_order(passes, timings)
    gpu_code = value_of(_EMBED, host.argv)
    early = Pass([str(pipe) if word == gpu_code else word for word in host.argv], host.source)
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(_run_in_order, [early], timings)
        content = b""
        try:
            code, printed = _run_in_order(device, timings)
            content = b"" if code else Path(gpu_code).read_bytes()
        finally:
            _feed(pipe, content, started)
        host_code, host_output = started.result()
    return code or host_code, printed + host_output


def _run_in_order(passes: list[Pass], timings: Timings) -> tuple[int, bytes]:
    printed = b""
    for each in passes:
        with timings.measure(each.name):
            code, output = run(each.argv)
        printed += output
        if code:
            return code, printed
    return 0, printed


def _feed(pipe: Path, content: bytes, reader: Future[tuple[int, bytes]]) -> None:
    # A blocking open could hang: a host pass that fails, or has no kernel, never opens the pipe.
    while not reader.done():
        with suppress(OSError), os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as file:
            os.set_blocking(file.fileno(), True)
            file.write(content)
            return
        time.sleep(0.02)


def _steps_running() -> int:
    events = read_lines(Path("events.jsonl"))
    return len(events) - 2 * sum('"result"' in event for event in events)
