"""The side of a program that answers the engine's `ChildServer`, in `engine/child_program.h`.

Standard input and output are one socket. Each message on it follows its size, in eight bytes.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# Starting again costs little beside this many seconds of other work.
_IDLE_SECONDS = 5
_SIZE_BYTES = 8


def serve(answer: Callable[..., str], parts: int) -> None:
    """Answer requests of `parts` messages, until the engine's process ends or stops asking."""
    _detach()
    engine = socket.socket(fileno=sys.stdin.fileno())
    engine.settimeout(_IDLE_SECONDS)
    with suppress(EOFError, OSError):
        while True:
            reply = os.fsencode(answer(*(_receive(engine) for _ in range(parts))))
            engine.sendall(len(reply).to_bytes(_SIZE_BYTES, "little") + reply)
    # Whoever reads the user's program's errors waits for this process too.
    os._exit(0)


def _detach() -> None:
    """The user's program must not wait for this one: as its child, or to close one of its pipes."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.closerange(3, max(int(each.name) for each in Path("/proc/self/fd").iterdir()) + 1)
    if os.fork():
        os._exit(0)


def _receive(engine: socket.socket) -> bytearray:
    return _receive_bytes(engine, int.from_bytes(_receive_bytes(engine, _SIZE_BYTES), "little"))


def _receive_bytes(engine: socket.socket, size: int) -> bytearray:
    message = bytearray(size)
    rest = memoryview(message)
    while rest:
        if not (count := engine.recv_into(rest)):
            raise EOFError
        rest = rest[count:]
    return message
