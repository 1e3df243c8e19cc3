"""Gives parts of one compile to the cores that no other step uses."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from .commands import read_lines, run, value_of
from .passes import Pass
from .protocol import StepFiles

T = TypeVar("T")
_EMBED = "-fcuda-include-gpubinary"
# For about this long a core looks idle between the end of one step and the start of the next.
_BETWEEN_STEPS = 0.2


def on_idle_cores(tasks: Sequence[Callable[[], T]], jobs: int) -> list[T]:
    """Do the tasks in turn. A core that is idle, or falls idle meanwhile, starts the next early."""
    started: list[Future[T]] = []
    with ThreadPoolExecutor(len(tasks) or 1) as pool:
        for task in tasks:
            was_idle = True
            while busy := [each for each in started if not each.done()]:
                is_idle = _steps_running() + len(busy) <= jobs
                if is_idle and was_idle:
                    break
                was_idle = is_idle
                wait(busy, _BETWEEN_STEPS, FIRST_COMPLETED)
            started.append(pool.submit(task))
    return [each.result() for each in started]


def run_passes(passes: list[Pass], files: StepFiles, jobs: int) -> tuple[int, bytes]:
    """The host pass takes longest, and needs the finished GPU code only at its end, to embed it.

    So with an idle core it starts at once, and reads that code from a pipe.
    """
    *device, host = passes
    if _EMBED not in host.argv or _steps_running() >= jobs:
        return _run_in_order(passes, files)
    gpu_code, pipe = value_of(_EMBED, host.argv), Path(f"{files.stem}.pipe")
    early = Pass([str(pipe) if word == gpu_code else word for word in host.argv], host.source)
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(_run_in_order, [early], files)
        content = b""
        try:
            code, printed = _run_in_order(device, files)
            content = b"" if code else Path(gpu_code).read_bytes()
        finally:
            _feed(pipe, content, started)
        host_code, host_output = started.result()
    return code or host_code, printed + host_output


def _run_in_order(passes: list[Pass], files: StepFiles) -> tuple[int, bytes]:
    printed = b""
    for each in passes:
        with files.timed(each.name):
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
