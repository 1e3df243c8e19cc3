"""The program that a --run-with job runs. It lists the job's GPUs, or runs a command on them."""

from __future__ import annotations

import json
import select
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import write_atomically
from kernelwright.knowledge.backends import BACKENDS
from kernelwright.machine import gpus
from kernelwright.machine.remote import STARTED
from kernelwright.machine.survey import GpuSurvey, survey_local
from kernelwright.machine.torch import find_torch


def main() -> None:
    path = Path(sys.argv[1])
    try:
        request = json.loads(path.read_bytes())
    except OSError as error:
        sys.exit(f"The job cannot read {path}: {error.strerror}.")
    print(STARTED, flush=True)
    try:
        reply = {"value": _answer(request)}
    except Failure as failure:
        finding = failure.finding
        texts = [finding.cause, finding.fix]
        reply = {"failure": {"code": finding.code, "texts": texts, "status": failure.status}}
    except KeyboardInterrupt:
        sys.exit(130)
    write_atomically(path.with_suffix(".reply"), json.dumps(reply, default=str))


def _answer(request: Mapping[str, Any]) -> Any:
    limit = request["probe_limit"]
    torch = find_torch(Path(request["python"]), limit) if request["python"] else None
    survey = survey_local(torch, limit)
    if "command" not in request:
        return survey.record
    command = request["command"]
    env = {**command["env"], **gpus.environment_for(_choose(survey, request))}
    return asdict(process.run(**{**command, "env": env}, tick=_end_if_abandoned))


def _choose(survey: GpuSurvey, request: Mapping[str, Any]) -> list[gpus.Gpu]:
    backend, archs = BACKENDS[request["backend"]], request["archs"]
    usable = survey.usable(backend, survey.torch)
    chosen = gpus.select(usable, gpus.Selection(**request["selection"])) if usable else []
    if not chosen or (archs and not all(gpus.runs_on(archs, gpu.arch) for gpu in chosen)):
        given = ", ".join(gpu.arch for gpu in chosen) or f"no usable {backend.vendor} GPU"
        cause = f"This job was given {given}, unlike the job that listed the GPUs."
        fix = "Ask for one kind of GPU in --run-with, for example by its partition."
        raise Failure(Finding(Code.GPU_SELECTION, cause, fix))
    return chosen


def _end_if_abandoned() -> None:
    """Exit if nobody reads stdout any more. Killing a prefix such as ssh does not end its job."""
    watcher = select.poll()
    watcher.register(sys.stdout, 0)
    if watcher.poll(0):
        sys.exit(1)


if __name__ == "__main__":
    main()
