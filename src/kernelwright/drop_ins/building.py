"""What the drop-ins share: they build in the user's process, for its torch, and raise on failure."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Check, Code, Finding
from kernelwright.base.errors import Failure, StageEnded, UsageError
from kernelwright.base.text import read_if_present
from kernelwright.builder.plan import missing_sources
from kernelwright.building.compile import Job, build_library
from kernelwright.building.jobs import skew_check
from kernelwright.building.targets import target_for
from kernelwright.context.auto import drop_in_backend, extension_backend
from kernelwright.context.model import Context
from kernelwright.knowledge.shared_messages import PASS_TO_NVCC_ONLY
from kernelwright.machine.torch import Torch
from kernelwright.project.flags import DeviceFlags
from kernelwright.project.model import Extension
from kernelwright.project.script.declarations import extension_from
from kernelwright.project.script.origins import at_origins
from kernelwright.report.terminal import Terminal, check_lines


@contextmanager
def raising(kind: type[Exception], name: str) -> Iterator[None]:
    """Turn whatever stops the build of this extension into the exception that torch's would raise."""
    try:
        yield
    except Failure as failure:
        raise kind(_message(name, [failure.check("build")])) from None
    except StageEnded as ended:
        raise kind(_message(name, ended.checks)) from None
    except UsageError as error:
        raise kind(f"Error building extension '{name}': {error}") from None


def extension_for(
    call: Mapping[str, Any], root: Path, torch: Torch
) -> tuple[Extension, DeviceFlags]:
    """The extension that a call describes. Fails if this torch could not load it: no cross builds."""
    backend = drop_in_backend(torch)
    extension, flags = extension_from({**call, "torch": torch.version}, root, backend)
    if extension.has_device_code and not torch.backend.is_gpu:
        cause = f"{torch.title} cannot load GPU code."
        raise Failure(Finding(Code.WRONG_TORCH, cause, "Install a ROCm or CUDA build of torch."))
    if extension.has_device_code and flags.refused:
        cause = f"hipcc rejects the nvcc option {flags.refused[0]}."
        raise Failure(Finding(Code.NVCC_FLAG, cause, PASS_TO_NVCC_ONLY))
    if missing := missing_sources(extension):
        raise Failure(missing[0])
    return extension, flags


def job_for(extension: Extension, context: Context) -> Job:
    backend = extension_backend(extension, context.torch().backend)
    job = Job(context, extension, target_for(context, backend, extension.archs), backend.name)
    versions = skew_check(job)
    if versions.failed:
        raise StageEnded(versions)
    return job


@contextmanager
def built(job: Job, *, is_shown: bool) -> Iterator[Path]:
    """The library, while its folder is locked, so that no other process links it again."""
    terminal = Terminal(sys.stderr)
    if is_shown:
        job = replace(job, context=replace(job.context, progress=terminal.progress))
    try:
        with job.planned() as plan:
            checks = [at_origins(check, [job.extension]) for check in build_library(job, plan)]
            if any(check.failed for check in checks):
                raise StageEnded(*checks)
            if is_shown:
                terminal.show(checks[-1])
            yield plan.library
    finally:
        terminal.stop_progress()


def _message(name: str, checks: Sequence[Check]) -> str:
    failed = [check for check in checks if check.failed]
    lines = ["".join(text for text, _ in line) for check in failed for line in check_lines(check)]
    compiler_output = read_if_present(failed[0].log)[:4000] if failed[0].log else ""
    return "\n".join([f"Error building extension '{name}':", compiler_output, *lines])
