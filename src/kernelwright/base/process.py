"""The one place that starts a process. Every command is an argument list with a time limit.

A child program takes its request as one JSON argument, and gives each answer as one line of JSON.
It prints that line after `kernelwright-answer`. Where the user's code or Ninja owns the output,
which may be cut short or interleaved, it appends the line to a file instead.
"""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from kernelwright.base.cache import without_shell_characters
from kernelwright.base.files import write_atomically
from kernelwright.base.results import Result
from kernelwright.base.text import read_if_present
from kernelwright.base.typed_json import convert, to_json

if TYPE_CHECKING:
    from typing_extensions import Required, Unpack

PACKAGE = Path(__file__).parents[1]
GUARD = (sys.executable, str(Path(__file__).with_name("child") / "guard.py"))
# On PYTHONPATH, it starts our plugins that are also there.
SITECUSTOMIZE = Path(__file__).with_name("child") / "startup"
# Extra seconds after a time limit, in which the guard inspects the processes and ends them.
_GRACE = 15.0
_LONGEST_STOP = 24 * 3600.0
_ANSWER = "kernelwright-answer "

Environment = Mapping[str, str | None]
_recordings: list[list[Result]] = []


class Options(TypedDict, total=False):
    limit: Required[float]
    cwd: Path | None
    # Changes to the variables. None unsets one.
    env: Environment
    log: Path | None
    # False to discard standard error.
    with_errors: bool
    # Called several times a second while the command runs.
    tick: Callable[[], None]
    # The seconds between SIGTERM and SIGKILL, if half a second is too short.
    kill_delay: float
    # The file of an `ExtraTime`.
    extra_time: Path | None
    # Gives it this process's own input, output and terminal. Ctrl-C is then the command's affair.
    is_interactive: bool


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


def run(argv: Sequence[object], **options: Unpack[Options]) -> Result:
    """Run a command to its end or its limit.

    However this process ends, even by SIGKILL, the guard sees its input close and ends the
    command's whole tree.
    """
    tick = options.pop("tick", lambda: None)
    keys = _terminal_keys_ignored() if options.get("is_interactive") else nullcontext()
    with keys, closing(running(argv, **options)) as work:
        while True:
            try:
                next(work)
            except StopIteration as end:
                result: Result = end.value
                return result
            tick()


def running(argv: Sequence[object], **options: Unpack[Options]) -> Generator[None, None, Result]:
    """`run`, for a caller that is a generator itself. It yields where `run` calls `tick`.

    Closing it ends the command's whole tree.
    """
    words, limit = [str(word) for word in argv], options["limit"]
    # The guard's own input and output are its pipes to us, so ours reach it under other numbers.
    streams = [os.dup(0), os.dup(1)] if options.get("is_interactive") else []
    fields = {"argv": words, "env": dict(options.get("env", {})), "streams": streams}
    request = to_json({**options, **fields})
    guard = subprocess.Popen(
        GUARD,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        pass_fds=streams,
        start_new_session=not streams,
    )
    for stream in streams:
        os.close(stream)
    assert guard.stdin and guard.stdout
    started = time.monotonic()
    try:
        guard.stdin.write(f"{request}\n".encode())
        guard.stdin.flush()
        deadline = started + limit + _GRACE
        reply = yield from _read_all(guard.stdout.fileno(), deadline, options.get("extra_time"))
    finally:
        with suppress(OSError):
            guard.stdin.close()
        guard.stdout.close()
        try:
            guard.wait(_GRACE)
        except subprocess.TimeoutExpired:
            guard.kill()
    try:
        return finished(json.loads(reply), options.get("log"))
    except ValueError:
        seconds = time.monotonic() - started
        code = guard.returncode or 1
        died = Result(words, code, "its guard process died", seconds, limit, seconds > limit)
        return finished(vars(died), None)


@contextmanager
def _terminal_keys_ignored() -> Iterator[None]:
    """With a handler, since a command would inherit SIG_IGN."""
    keys = (signal.SIGINT, signal.SIGQUIT)
    previous = {key: signal.signal(key, lambda *_: None) for key in keys}
    try:
        yield
    finally:
        for key, handler in previous.items():
            signal.signal(key, handler)


@contextmanager
def recording() -> Iterator[list[Result]]:
    """Collect the result of every command that ends within the block."""
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def finished(fields: Mapping[str, Any], log: Path | None) -> Result:
    """The result that a guard has reported. Each open `recording` gets it too."""
    result = convert({**fields, "log": log}, Result)
    for results in _recordings:
        results.append(result)
    return result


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
    return [str(python), str(program), to_json(request)]


def own_module_command(module: str) -> list[str]:
    """The command that calls `main` of one of our modules, from a process with any environment."""
    names = ("PATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "LC_CTYPE")
    env = ["/usr/bin/env", "-i", *(f"{n}={os.environ[n]}" for n in names if n in os.environ)]
    start = f"import sys; sys.path[:] = {sys.path!a}; from {module} import main; main()"
    return [*env, sys.executable, "-I", "-B", "-c", start]


def answers(result: Result) -> list[Any]:
    """The JSON answers of a child program, without anything else that it printed."""
    found = []
    for line in result.output.split("\n"):
        if _ANSWER in line:
            with suppress(ValueError):
                found.append(json.loads(line.partition(_ANSWER)[2]))
    return found


def prepend(search_path: str | None, *folders: Path) -> str:
    # Such a list has no way to quote a colon.
    ours = (without_shell_characters(f) if os.pathsep in str(f) else f for f in folders)
    return os.pathsep.join([*map(str, ours), *filter(None, [search_path])])


def own_program(name: str) -> str | None:
    """A program that came with this package's dependencies, even if its venv is not active."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent)]
    return shutil.which(name, path=os.pathsep.join(folders)) or shutil.which(name)
