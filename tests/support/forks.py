"""Runs the tool in a fork of a process that has imported it, which saves most of a short run."""

import io
import json
import os
import re
import selectors
import signal
import socket
import subprocess
import sys
import weakref
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import get_ident

# These take effect when Python starts, so a fork has them only if its server had.
_READ_AT_START = re.compile(r"PYTHON|LANG|LC_|LD_(?!DEBUG)")


class _Server:
    def __init__(self, module, variables):
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        program = Path(__file__).with_name("fork_server.py")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, program, module, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                cwd="/",
                env=dict(variables),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
            )
        weakref.finalize(self, _stop, self.channel, self.process)

    def answer(self):
        with suppress(ConnectionError):
            if number := self.channel.recv(32):
                return int(number)
        raise RuntimeError(f"The fork server died: {self.process.stderr.read().decode()}")


def _stop(channel, process):
    channel.close()
    process.kill()
    process.communicate()


@lru_cache(maxsize=4)
def _server(module, variables, _thread):
    return _Server(module, variables)


def _read_to_the_end(pipes, limit):
    data = {pipe: bytearray() for pipe in pipes}
    with selectors.DefaultSelector() as unfinished:
        for pipe in pipes:
            unfinished.register(pipe, selectors.EVENT_READ)
        while unfinished.get_map():
            ready = unfinished.select(limit)
            assert ready, f"no output and no end in {limit} s"
            for key, _ in ready:
                data[key.fd] += (chunk := os.read(key.fd, 1 << 16))
                if not chunk:
                    unfinished.unregister(key.fd)
    return [io.TextIOWrapper(io.BytesIO(data[pipe]), errors="replace").read() for pipe in pipes]


def run_in_a_fork(module, words, cwd, env, limit):
    """The exit status, output and errors of `python -m MODULE WORDS`."""
    at_start = frozenset(item for item in env.items() if _READ_AT_START.match(item[0]))
    server = _server(module, at_start, get_ident())
    request = {"words": words, "cwd": str(cwd.resolve()), "env": env}
    ours, theirs = zip(os.pipe(), os.pipe(), strict=True)
    socket.send_fds(server.channel, [json.dumps(request).encode()], theirs)
    for pipe in theirs:
        os.close(pipe)
    fork = server.answer()
    try:
        stdout, stderr = _read_to_the_end(ours, limit)
    except BaseException:
        os.kill(fork, signal.SIGKILL)
        raise
    finally:
        code = server.answer()
        for pipe in ours:
            os.close(pipe)
    return code, stdout, stderr
