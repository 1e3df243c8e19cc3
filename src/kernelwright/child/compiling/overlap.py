"""Runs a compile's passes, with the host pass beside the others when a core is idle.

The host pass takes longest, and needs the finished GPU code only at its end, to embed it.
Handed that code through a pipe, it can start at once.
"""

from __future__ import annotations

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from .commands import read_lines, run, timed, value_of
from .passes import Pass

_EMBED = "-fcuda-include-gpubinary"


def run_passes(passes: list[Pass], pipe: Path, jobs: int) -> tuple[int, bytes]:
    *device, host = passes
    if _EMBED not in host.argv or _steps_running() >= jobs:
        return _in_turn(passes)
    gpu_code = value_of(_EMBED, host.argv)
    early = Pass([str(pipe) if word == gpu_code else word for word in host.argv], host.source)
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(_in_turn, [early])
        content = b""
        try:
            code, said = _in_turn(device)
            content = b"" if code else Path(gpu_code).read_bytes()
        finally:
            _feed(pipe, content, started)
        host_code, host_said = started.result()
    return code or host_code, said + host_said


def _in_turn(passes: list[Pass]) -> tuple[int, bytes]:
    said = b""
    for each in passes:
        with timed(each.name):
            code, output = run(each.argv)
        said += output
        if code:
            return code, said
    return 0, said


def _feed(pipe: Path, content: bytes, reader: Future[tuple[int, bytes]]) -> None:
    # Never a blocking open: a pass that fails, or has no kernel to register, does not read it.
    while not reader.done():
        with suppress(OSError), os.fdopen(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb") as file:
            os.set_blocking(file.fileno(), True)
            file.write(content)
            return
        time.sleep(0.02)


def _steps_running() -> int:
    events = read_lines(Path("events.jsonl"))
    return len(events) - 2 * sum('"result"' in event for event in events)
