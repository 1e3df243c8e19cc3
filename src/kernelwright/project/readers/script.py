"""A project described by a setup.py or a build.py. Reading one runs it, as pip does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright.backends import CUDA
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import read_text
from kernelwright.project import script_findings, script_lines
from kernelwright.project.declarations import extension_from
from kernelwright.project.model import (
    DEVICE_SUFFIXES,
    NAME_THE_SOURCES,
    Project,
    Reader,
    Request,
    ScriptRun,
)


def read(request: Request) -> Project | None:
    passed: list[Finding] = []
    for script in filter(_may_build, _scripts(request)):
        if project := _read_script(script, request):
            return replace(project, warnings=(*passed, *project.warnings))
        passed.append(script_findings.passed_over(script, _run(script, request)))
    return None


READER = Reader(read, files=("setup.py", "build.py"))


def passed_over(request: Request) -> Iterator[Finding]:
    """Why each script was not used, after `read` has found that none describes the project."""
    for script in _scripts(request):
        run = _run(script, request) if _may_build(script) else None
        yield script_findings.passed_over(script, run)


def _scripts(request: Request) -> Iterator[Path]:
    return filter(os.path.isfile, (request.root / name for name in READER.files))


def _may_build(script: Path) -> bool:
    """Whether a script could build an extension. Others are not run."""
    return bool(re.search(r"cpp_extension|ext_modules|kernelwright", read_text(script)))


def _run(script: Path, request: Request) -> ScriptRun:
    return request.evaluate(script, request.backend, True)


def _read_script(script: Path, request: Request) -> Project | None:
    """None if the script builds no torch extension."""
    backend = read_as = request.backend
    used = own = _run(script, request)
    if backend.hipifies and not _device_sources(own):
        as_cuda = request.evaluate(script, CUDA, True)
        if _device_sources(as_cuda):
            used, read_as = as_cuda, CUDA
    wanted = [each for each in used.declared if each["kind"] in ("gpu", "cpu", "load")]
    errors = tuple(script_findings.script_error(each, script, backend) for each in own.errors)
    if not wanted:
        if errors:
            raise Failure(errors[0])
        if used.declared:
            raise Failure(_unsupported(script, used.declared[0]))
        return None
    made = [extension_from(each, script.parent, backend) for each in wanted]
    refused = dict.fromkeys(flag for _, device_flags in made for flag in device_flags.refused)
    findings = tuple(script_findings.nvcc_flag(flag, script) for flag in refused)
    extensions = tuple({extension.name: extension for extension, _ in made}.values())
    warnings = [
        *_unreached_loads(script, used.declared),
        *script_findings.own_targets([flags for _, flags in made], script, used, backend),
    ]
    if {"is_available", "device_count"} & set(used.gpu_calls) and _device_sources(used):
        without_gpu = request.evaluate(script, read_as, False)
        if not _device_sources(without_gpu) >= _device_sources(used):
            warnings.append(script_findings.needs_a_gpu(script, without_gpu))
    if used is own:
        return Project(script.name, extensions, (), tuple(warnings), (*errors, *findings), own)
    # An error on ROCm fails a script that mentions ROCm. For a CUDA-only script it is a warning.
    faults = errors if re.search(r"version\.hip|ROCM|IS_HIP", read_text(script)) else ()
    reason = () if faults else (script_findings.read_as_cuda(script, own),)
    opened = None if own.opened is None or used.opened is None else own.opened | used.opened
    return Project(
        origin=f"{script.name}, as it builds for CUDA",
        extensions=extensions,
        warnings=(*reason, *warnings, *findings),
        faults=faults,
        script=replace(used, opened=opened),
    )


def _device_sources(run: ScriptRun) -> set[str]:
    given = (each.get("sources") or () for each in run.declared)
    names = (name for each in given for name in ([each] if isinstance(each, str) else each))
    return {name for name in names if name.endswith(DEVICE_SUFFIXES)}


def _unreached_loads(script: Path, declared: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    """Calls of `load` that never ran: the script is stopped when it first uses a module."""
    reached = [each["line"] for each in declared if each["kind"] == "load"]
    for line in script_lines.loads(script) if reached else ():
        if line > max(reached):
            cause = "This call of `load` was not reached, so what it builds was not checked."
            yield Finding(
                Code.UNSUPPORTED, cause, "Load every module before using one.", script.name, line
            )


def _unsupported(script: Path, declared: Mapping[str, Any]) -> Finding:
    if declared["kind"] == "inline":
        how = "load_inline"
    elif (script.parent / "CMakeLists.txt").exists():
        how = "CMake"
    else:
        how = "its own builder"
    cause = f"{script.name} builds with {how}, which is not supported."
    return Finding(Code.UNSUPPORTED, cause, NAME_THE_SOURCES, script.name)
