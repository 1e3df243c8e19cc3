"""The one place that starts a process. Every command is an argument list with a time limit."""

from __future__ import annotations

import json
import os
import select
import shutil
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kernelwright.base.files import write_atomically
from kernelwright.base.results import Activity, Result
from kernelwright.base.text import read_if_present

PACKAGE = Path(__file__).parents[1]
GUARD = (sys.executable, str(Path(__file__).with_name("child") / "guard.py"))
# Extra seconds after a time limit, in which the guard inspects the processes and ends them.
_GRACE = 15.0
_LONGEST_STOP = 24 * 3600.0
_ANSWER = "kernelwright-answer "

Environment = Mapping[str, str | None]
_Returned = TypeVar("_Returned")
_recordings: list[list[Result]] = []


@dataclass(frozen=True)
class Limits:
    """The seconds that each kind of command may take. --timeout replaces all of them."""

    timeout: float | None = None

    @property
    def probe(self) -> float:
        return self.timeout or 60.0

    @property
    def compile(self) -> float:
        return self.timeout or 900.0

    @property
    def download(self) -> float:
        return self.timeout or 3600.0


@dataclass
class ExtraTime:
    """A file with the seconds that are added to a command's limit, for time that it spent waiting for us."""

    path: Path
    seconds: float = 0.0

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Stop the command's clock. What is done meanwhile must have time limits of its own."""
        started = time.monotonic()
        write_atomically(self.path, str(self.seconds + _LONGEST_STOP))
        try:
            yield
        finally:
            self.seconds += time.monotonic() - started
            write_atomically(self.path, str(self.seconds))


def seconds_in(extra_time: Path | str | None) -> float:
    return float((extra_time and read_if_present(Path(extra_time))) or 0)


def run(
    argv: Sequence[object],
    *,
    limit: float,
    cwd: Path | None = None,
    env: Environment | None = None,
    log: Path | None = None,
    with_errors: bool = True,
    tick: Callable[[], None] = lambda: None,
    patience: float | None = None,
    extra_time: Path | None = None,
) -> Result:
    """Run a command to its end or its limit. `env` changes variables; None unsets one.

    `tick` is called several times a second meanwhile. However this process ends, even by
    SIGKILL, the guard sees its input close and ends the command's whole tree.
    `patience` is for a command that needs more than half a second to obey SIGTERM.
    `extra_time` is the file of an `ExtraTime`.
    """
    ticks = running(
        argv,
        limit=limit,
        cwd=cwd,
        env=env,
        log=log,
        with_errors=with_errors,
        patience=patience,
        extra_time=extra_time,
    )
    return run_to_end(ticks, tick)


def run_to_end(
    work: Generator[object, None, _Returned], tick: Callable[[], None] = lambda: None
) -> _Returned:
    """What a generator returns. `tick` is called each time that it yields."""
    with closing(work):
        while True:
            try:
                next(work)
            except StopIteration as end:
                returned: _Returned = end.value
                return returned
            tick()


def running(
    argv: Sequence[object],
    *,
    limit: float,
    cwd: Path | None = None,
    env: Environment | None = None,
    log: Path | None = None,
    with_errors: bool = True,
    patience: float | None = None,
    extra_time: Path | None = None,
) -> Generator[None, None, Result]:
    """`run`, for a caller that is a generator itself. It yields where `run` calls `tick`.

    Closing it ends the command's whole tree.
    """
    words = [str(word) for word in argv]
    request = {"argv": words, "limit": limit, "cwd": cwd, "env": dict(env or {}), "log": log}
    request |= {"with_errors": with_errors, "patience": patience, "extra_time": extra_time}
    guard = subprocess.Popen(
        GUARD, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    )
    assert guard.stdin and guard.stdout
    started = time.monotonic()
    try:
        guard.stdin.write(json.dumps(request, default=str).encode())
        guard.stdin.write(b"\n")
        guard.stdin.flush()
        reply = yield from _read_all(guard.stdout.fileno(), started + limit + _GRACE, extra_time)
    finally:
        with suppress(OSError):
            guard.stdin.close()
        guard.stdout.close()
        try:
            guard.wait(_GRACE)
        except subprocess.TimeoutExpired:
            guard.kill()
    try:
        result = result_from(json.loads(reply), log)
    except ValueError:
        seconds = time.monotonic() - started
        code = guard.returncode or 1
        result = Result(words, code, "its guard process died", seconds, limit, seconds > limit)
    record(result)
    return result


@contextmanager
def recording() -> Iterator[list[Result]]:
    """Collect the result of every command that ends within the block."""
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def record(result: Result) -> None:
    for results in _recordings:
        results.append(result)


def result_from(fields: Mapping[str, Any], log: Path | None) -> Result:
    activity = tuple(Activity(**seen) for seen in fields["activity"])
    return Result(**{**fields, "activity": activity, "log": log})


def _read_all(pipe: int, deadline: float, extra_time: Path | None) -> Generator[None, None, bytes]:
    reply = bytearray()
    # Not select(), which fails in a process with over a thousand open files, such as a trainer.
    watcher = select.poll()
    watcher.register(pipe, select.POLLIN)
    # The caller may be busy until after the deadline. An answer that is waiting then still counts.
    while (is_ready := watcher.poll(100)) or time.monotonic() < deadline + seconds_in(extra_time):
        if not is_ready:
            yield
        elif chunk := os.read(pipe, 1 << 20):
            reply += chunk
        else:
            break
    yield
    return bytes(reply)


def child_command(python: Path | str, program: Path, request: object = None) -> list[str]:
    """The command for a program of a `child/` folder, which takes its request as JSON."""
    return [str(python), str(program), json.dumps(request, default=str)]


def answers(result: Result) -> list[Any]:
    """The JSON answers of a child program, without anything else that it printed."""
    found = []
    for line in result.output.split("\n"):
        if _ANSWER in line:
            with suppress(ValueError):
                found.append(json.loads(line.partition(_ANSWER)[2]))
    return found


def own_program(name: str) -> str | None:
    """A program that came with this package's dependencies, even if its venv is not active."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]
    return shutil.which(name, path=os.pathsep.join(folders)) or shutil.which(name)
