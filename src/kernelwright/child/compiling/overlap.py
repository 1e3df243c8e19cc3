"""Runs a compile's passes, with the host pass beside the others when a core is idle.

The host pass takes longest, and needs the finished GPU code only at its end, to embed it.
It reads that code from a pipe, so it can start at once.
"""

from __future__ import annotations

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .commands import Timings, read_lines, run, value_of
from .passes import Pass

_EMBED = "-fcuda-include-gpubinary"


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
