"""A project described by a setup.py or a build.py. Reading one runs it, as pip does."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright.backends import CUDA
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import read_text
from kernelwright.project.declarations import extension_from
from kernelwright.project.model import NAME_THE_SOURCES, Project, Reader, Request


def read(request: Request) -> Project | None:
    for script in (request.root / name for name in READER.files):
        if script.is_file() and may_build(script) and (project := _read_script(script, request)):
            return project
    return None


READER = Reader(read, files=("setup.py", "build.py"))


def may_build(script: Path) -> bool:
    """Whether a script could build an extension. Others are not run."""
    return bool(re.search(r"cpp_extension|ext_modules|kernelwright", read_text(script)))


def _read_script(script: Path, request: Request) -> Project | None:
    """None if the script builds no torch extension."""
    backend = request.backend
    declared = own = request.evaluate(script, backend)
    if backend.hipifies and not _builds_device_code(own):
        as_cuda = request.evaluate(script, CUDA)
        declared = as_cuda if _builds_device_code(as_cuda) else own
    wanted = [each for each in declared if each["kind"] in ("gpu", "cpu", "load")]
    errors = tuple(_script_error(each, script) for each in own if each["kind"] == "error")
    if not wanted:
        if errors:
            raise Failure(errors[0])
        if declared:
            raise Failure(_unsupported(script, declared[0]))
        return None
    made = [extension_from(each, script.parent, backend) for each in wanted]
    refused = dict.fromkeys(flag for _, dropped in made for flag in dropped)
    findings = tuple(_nvcc_flag(flag, script) for flag in refused)
    extensions = tuple({extension.name: extension for extension, _ in made}.values())
    project = Project(script.name, extensions, warnings=tuple(_unreached_loads(script, declared)))
    if declared is own:
        return replace(project, faults=(*errors, *findings))
    # An error on ROCm fails a script that mentions ROCm. For a CUDA-only script it is a warning.
    faults = errors if re.search(r"version\.hip|ROCM|IS_HIP", read_text(script)) else ()
    warnings = (*project.warnings, *findings, *(() if faults else errors))
    return replace(
        project, origin=f"{script.name}, as it builds for CUDA", warnings=warnings, faults=faults
    )


def _builds_device_code(declared: Sequence[Mapping[str, Any]]) -> bool:
    return any(re.search(r'\.(cu|hip)"', json.dumps(each.get("sources"))) for each in declared)


def _nvcc_flag(flag: str, script: Path) -> Finding:
    stem = flag.partition("=")[0]
    lines = (n for n, line in enumerate(read_text(script).splitlines(), 1) if stem in line)
    cause = f"hipcc rejects the nvcc option {flag}, so the sources are compiled without it."
    return Finding(
        Code.NVCC_FLAG,
        cause,
        "Pass it only when `torch.version.hip` is None.",
        script.name,
        next(lines, None),
        subject=flag,
    )


def _script_error(error: Mapping[str, Any], script: Path) -> Finding:
    fix = f"Fix it, or install what it imports. Alternatively: {NAME_THE_SOURCES}"
    cause = f"{script.name} fails: {error['text']}"
    return Finding(Code.SCRIPT_FAILED, cause, fix, script.name, error["line"])


def _unreached_loads(script: Path, declared: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    """Calls of `load` that never ran: the script is stopped when it first uses a module."""
    reached = [each["line"] for each in declared if each["kind"] == "load"]
    calls = re.finditer(
        r"^[^#\n]*(?:(?<![\w.])|cpp_extension\.|kernelwright\.)load\(", read_text(script), re.M
    )
    for line in (call.string.count("\n", 0, call.start()) + 1 for call in calls):
        if reached and line > max(reached):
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
