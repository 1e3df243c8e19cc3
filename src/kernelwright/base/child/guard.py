"""Runs one command under a time limit, and leaves none of its processes behind.

`guard.py` reads its request as a line of JSON on standard input, and prints the result as JSON.
When that input closes, the caller has died, so the command is ended.

`guard.py FILE` is the form that Ninja runs. The request is in FILE, and the limit in the
environment, so that changing the limit rebuilds nothing.
"""

from __future__ import annotations

import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

KEPT_HEAD = 4 << 20
KEPT_TAIL = 64 << 10
PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
READ_WRITE_FCNTL_FLOCK = ("0", "1", "72", "73")  # x86-64 system calls whose first argument is an fd
prctl = ctypes.CDLL(None).prctl


class Output:
    """The start and end of what a command prints, however much that is."""

    def __init__(self, log: str | None) -> None:
        self.head = bytearray()
        self.tail = b""
        self.size = 0
        self.log = None
        if log:
            with suppress(OSError):
                Path(log).parent.mkdir(parents=True, exist_ok=True)
                self.log = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        if len(self.head) < KEPT_HEAD:
            self._keep(chunk)
        else:
            self.tail = (self.tail + chunk)[-KEPT_TAIL:]

    def finish(self) -> str:
        if left_out := self.size - len(self.head) - len(self.tail):
            self._keep(f"\n[{left_out} bytes left out]\n".encode())
        self._keep(self.tail)
        return self.head.decode(errors="surrogateescape")

    def _keep(self, chunk: bytes) -> None:
        self.head += chunk
        # On a full disk the log is lost, but the result still carries the text.
        if self.log is not None:
            with suppress(OSError):
                os.write(self.log, chunk)


def descendants() -> list[Any]:
    import psutil

    return psutil.Process().children(recursive=True)


def waits_on(pid: int) -> str:
    """The kernel function that a process sleeps in, and the file concerned if there is one."""
    parts = []
    with suppress(OSError):
        parts.append(Path(f"/proc/{pid}/wchan").read_text().strip("0\n"))
    with suppress(OSError, ValueError):
        call, first, *_ = Path(f"/proc/{pid}/syscall").read_text().split()
        if call in READ_WRITE_FCNTL_FLOCK:
            parts.append(str(Path(f"/proc/{pid}/fd/{int(first, 16)}").readlink()))
    return " ".join(filter(None, parts))


def counters(process: Any) -> tuple[float, int]:
    """CPU seconds and major page faults so far."""
    fields = Path(f"/proc/{process.pid}/stat").read_bytes().rpartition(b")")[2].split()
    return sum(process.cpu_times()[:4]), int(fields[9])


def observe(interval: float = 0.4) -> list[dict[str, Any]]:
    import psutil

    before = {}
    for process in descendants():
        with suppress(psutil.Error, OSError):
            before[process] = counters(process)
    time.sleep(interval)
    seen = []
    for process, (cpu_before, faults_before) in before.items():
        with suppress(psutil.Error, OSError):
            cpu, faults = counters(process)
            seen.append(
                {
                    "argv": process.cmdline() or [process.name()],
                    "state": process.status(),
                    "cpu_share": (cpu - cpu_before) / interval,
                    "memory": process.memory_info().rss,
                    "page_ins": faults - faults_before,
                    "waits_on": waits_on(process.pid),
                    "cwd": process.cwd(),
                }
            )
    return seen


def has_children() -> bool:
    """Reap what has ended, and say whether anything is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def end_descendants(kill_delay: float) -> None:
    """Send SIGTERM, then SIGKILL. This process adopts orphans, so it finds them too."""
    for stop, wait in ((signal.SIGTERM, kill_delay), *[(signal.SIGKILL, 0.5)] * 6):
        if not has_children():
            return
        import psutil

        for process in descendants():
            with suppress(psutil.Error):
                process.send_signal(stop)
        deadline = time.monotonic() + wait
        while has_children() and time.monotonic() < deadline:
            time.sleep(0.01)


def extra_seconds(request: dict[str, Any]) -> float:
    with suppress(FileNotFoundError):
        return float(Path(path).read_bytes()) if (path := request.get("extra_time")) else 0
    return 0


def watch(
    child: subprocess.Popen[bytes], output: Output, request: dict[str, Any], alarms: list[int]
) -> bool:
    """Collect output until the command ends or one of `alarms` is readable. True on a timeout."""
    pipe = child.stdout.fileno() if child.stdout else -1
    sources = [pipe, *alarms] if child.stdout else alarms
    deadline = time.monotonic() + request["limit"]
    while child.poll() is None:
        if (late := time.monotonic() - deadline) > 0 and late > extra_seconds(request):
            return True
        is_ending = child.stdout and pipe not in sources
        ready = select.select(sources, [], [], 0.005 if is_ending else 0.1)[0]
        if any(alarm in ready for alarm in alarms):
            return False
        if pipe in ready:
            if chunk := os.read(pipe, 1 << 16):
                output.add(chunk)
            else:
                sources.remove(pipe)
    return False


def drain(pipe: int, output: Output) -> None:
    os.set_blocking(pipe, False)
    with suppress(BlockingIOError):
        for _ in range(32):
            output.add(os.read(pipe, 1 << 16))


def signal_alarm() -> int:
    """A descriptor that becomes readable when this process is told to stop."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda *_: None)
    return readable


def start(request: dict[str, Any]) -> subprocess.Popen[bytes]:
    """An interactive command takes our place in the caller's process group, which has the terminal."""
    streams, group = request.get("streams"), os.getpgrp()
    if streams:
        os.setpgid(0, 0)

    def in_child() -> None:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        os.setpgid(0, group) if streams else os.setsid()

    environment = {**os.environ, **request.get("env", {})}
    errors = subprocess.STDOUT if request.get("with_errors", True) else subprocess.DEVNULL
    return subprocess.Popen(
        request["argv"],
        cwd=request.get("cwd"),
        env={name: value for name, value in environment.items() if value is not None},
        stdin=streams[0] if streams else subprocess.DEVNULL,
        stdout=streams[1] if streams else subprocess.PIPE,
        stderr=None if streams else errors,
        preexec_fn=in_child,
    )


def run_command(request: dict[str, Any], lifelines: list[int]) -> dict[str, Any]:
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    alarms = [signal_alarm(), *lifelines]
    output = Output(request.get("log"))
    started = time.monotonic()
    timed_out, activity = False, []
    try:
        child = start(request)
    except OSError as error:
        where = "" if Path(request.get("cwd") or ".").is_dir() else f" in {request['cwd']}"
        output.add(
            f"cannot run {request['argv'][0]}{where}: {error.strerror}\n".encode(errors="replace")
        )
        code = 127
    else:
        timed_out = watch(child, output, request, alarms)
        activity = observe() if timed_out else []
        code = -signal.SIGTERM if child.returncode is None else child.returncode
        end_descendants(request.get("kill_delay") or 0.5)
        if child.stdout:
            drain(child.stdout.fileno(), output)
    return {
        "argv": request["argv"],
        "code": code,
        "output": output.finish(),
        "seconds": time.monotonic() - started,
        "limit": request["limit"],
        "timed_out": timed_out,
        "activity": activity,
    }


def announce(event: dict[str, Any]) -> None:
    """Tell the task process, which follows this file while Ninja runs."""
    with suppress(OSError), Path("events.jsonl").open("ab", buffering=0) as events:
        events.write(json.dumps(event).encode() + b"\n")


def run_step(request: dict[str, Any]) -> int:
    run = json.loads(os.environ["_KERNELWRIGHT_STEP"])
    request["limit"] = run["limit"]
    if request["compiles"]:
        request["argv"] = [*run["launcher"], *request["argv"]]
    announce({"output": request["output"]})
    result = run_command(request, [])
    if result["code"] == 0 and not Path(request["output"]).exists():
        result.update(code=1, output=result["output"] + "\nerror: the command wrote no output\n")
    if result["code"]:
        Path(request["output"]).unlink(missing_ok=True)
        # Ninja prints this. On a full disk there is no log, so it is the only record of the error.
        print(ascii(result["output"][-2000:]), flush=True)
    announce(
        {"output": request["output"], "result": {**result, "output": result["output"][-2000:]}}
    )
    return 1 if result["code"] else 0


def main() -> int:
    if len(sys.argv) > 1:
        return run_step(json.loads(Path(sys.argv[1]).read_bytes()))
    result = run_command(json.loads(sys.stdin.buffer.readline()), [sys.stdin.fileno()])
    with suppress(BrokenPipeError), os.fdopen(os.dup(1), "w") as answer:
        json.dump(result, answer)
    return 0


if __name__ == "__main__":
    # Every command waits for its guard to end, so leave without Python's slow tidying up.
    os._exit(main())
