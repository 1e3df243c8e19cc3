"""Runs commands through the prefix of --run-with, such as `srun --gpus 1`, each as its own job.

The request and the reply are files, so the prefix needs no quoting.
"""

from __future__ import annotations

import json
import os
import shlex
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import remove, write_atomically
from kernelwright.base.progress import Progress, Update
from kernelwright.base.results import Result
from kernelwright.base.stamps import digest
from kernelwright.base.text import read_if_present
from kernelwright.base.typed_json import to_json
from kernelwright.knowledge.backends import CUDA, Backend
from kernelwright.machine.gpus import Selection
from kernelwright.machine.survey import GpuSurvey, survey_from
from kernelwright.machine.torch import Torch

if TYPE_CHECKING:
    from typing_extensions import Unpack

STARTED = "kernelwright: the job has started"
MAX_QUEUE_TIME = 24 * 3600.0
# Seconds added to a command's own limit, for the job to choose its GPUs and to reply.
_MARGIN = 30.0
# The seconds between SIGTERM and SIGKILL, in which srun must tell its scheduler to end the job.
_KILL_DELAY = 10.0
_FIX = (
    "Try that prefix with `hostname`. The job must get a GPU, this environment, "
    "and this Python and the build folder at the same paths."
)
# Cached, since each survey costs a wait in the scheduler's queue.
_surveys: dict[str, GpuSurvey] = {}


@dataclass(frozen=True)
class Remote:
    prefix: tuple[str, ...]
    # The folder for each job's request and reply. Both machines must see it.
    folder: Path
    progress: Progress

    @property
    def title(self) -> str:
        return f"`{shlex.join(self.prefix)}`"


@dataclass(frozen=True)
class GpuChoice:
    """How a job chooses its GPUs. Each chooses again, since its allocation may differ from the last."""

    backend: Backend
    torch: Torch | None
    archs: tuple[str, ...]
    selection: Selection


def survey_remote(remote: Remote, torch: Torch | None, limit: float) -> GpuSurvey:
    key = digest(remote.prefix, torch and torch.identity, dict(os.environ))
    if key not in _surveys:
        request = {"python": torch and torch.python, "probe_limit": limit}
        # The job may have to import torch, and then to run each program that lists GPUs.
        survey = survey_from(_submit(remote, request, 4 * limit, lambda: None), torch)
        if not (survey.amd_archs or survey.topology.withheld or survey.visible(CUDA)):
            cause = f"A job that {remote.title} starts has no GPU."
            fix = "Ask for one in --run-with, as in `srun --gpus 1`."
            raise Failure(Finding(Code.NO_GPU, cause, fix))
        _surveys[key] = survey
    return _surveys[key]


def run_remote(
    remote: Remote,
    choice: GpuChoice,
    probe_limit: float,
    argv: Sequence[object],
    **options: Unpack[process.Options],
) -> Result:
    """Like `process.run`, on the GPUs of a job. `limit` counts from the start of that job."""
    tick, limit = options.pop("tick", lambda: None), options["limit"]
    request = {
        "python": choice.torch and choice.torch.python,
        "probe_limit": probe_limit,
        "backend": choice.backend.name,
        "archs": choice.archs,
        "selection": choice.selection,
        "command": {**options, "argv": argv, "cwd": options.get("cwd") or Path.cwd()},
    }
    reply = _submit(remote, request, limit + probe_limit, tick)
    return process.finished(reply, options.get("log"))


def _submit(
    remote: Remote, request: Mapping[str, Any], limit: float, tick: Callable[[], None]
) -> Any:
    """Start a job, wait for it, and return its reply. The log is kept only if there is none."""
    path = remote.folder / f"job-{os.urandom(6).hex()}.request"
    reply_file, log = path.with_suffix(".reply"), path.with_suffix(".log")
    write_atomically(path, to_json(request))
    command = [*remote.prefix, sys.executable, "-m", "kernelwright.machine.remote_job", path]
    options = request.get("command", {})
    is_interactive = options.get("is_interactive", False)
    watch = _watcher(remote, log, limit + _MARGIN, options.get("extra_time"), tick)
    try:
        result = process.run(
            command,
            limit=MAX_QUEUE_TIME + limit,
            log=log,
            tick=tick if is_interactive else watch,
            kill_delay=_KILL_DELAY,
            is_interactive=is_interactive,
        )
        reply = read_if_present(reply_file)
    finally:
        remove(path)
        remove(reply_file)
    if not reply:
        ending = "lost its job" if STARTED in result.output else "started no job"
        raise Failure.of(result, Code.RUN_FAILED, f"{remote.title} {ending}", _FIX)
    remove(log)
    answer = json.loads(reply)
    if failure := answer.get("failure"):
        raise Failure(Finding(Code(failure["code"]), *failure["texts"]), status=failure["status"])
    return answer["value"]


def _watcher(
    remote: Remote, log: Path, limit: float, extra_time: Path | None, tick: Callable[[], None]
) -> Callable[[], None]:
    """A function that shows the wait in the queue, and ends a job that has started and hangs."""
    deadline, shown = None, ""

    def watch() -> None:
        nonlocal deadline, shown
        if deadline is None:
            output = read_if_present(log)
            if STARTED in output:
                deadline = time.monotonic() + limit
                remote.progress(Update(doing=f"running through {remote.title}"))
            else:
                last = output.rpartition("\n")[0].rpartition("\n")[2]
                new = last if last != shown else ""
                remote.progress(Update(doing=f"waiting for {remote.title}", line=new))
                shown = last
        elif time.monotonic() > deadline + process.seconds_in(extra_time):
            cause = f"The job of {remote.title} started, but did not reply within {limit:g} s."
            fix = "Its machine may be stuck or out of reach. Ask the scheduler about it."
            raise Failure(Finding(Code.TIMEOUT, cause, fix), status="timeout", log=log)
        tick()

    return watch
