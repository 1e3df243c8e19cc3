"""A project that CMake builds. Reading one configures it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.text import read_if_present
from kernelwright.knowledge.backends import CUDA, Backend
from kernelwright.project.cmake.calls import CMakeCaller, find_caller, own_arguments
from kernelwright.project.cmake.errors import NAMES_ROCM
from kernelwright.project.cmake.flags import DEVICE_LANGUAGES
from kernelwright.project.cmake.targets import extensions_of, languages, left_out
from kernelwright.project.cmake_run import Configured
from kernelwright.project.model import DEVICE_SUFFIXES, NAME_THE_SOURCES, Project
from kernelwright.project.reader import Reader, ReadRequest
from kernelwright.project.script import findings
from kernelwright.project.script.reader import run_of_setup
from kernelwright.project.script_run import ScriptRun
from kernelwright.project.sources import own_files

# Not those of CMake itself and of the toolkits' packages.
_GPU_OPTION = re.compile(
    r"^(?!CMAKE_|CUDA_|HIP_)(\w*(?:CUDA|HIP|ROCM|GPU|BACKEND)\w*):(?:BOOL|STRING)=(\w*)$",
    re.MULTILINE,
)


def read(request: ReadRequest) -> Project | None:
    caller = _caller(request, request.backend)
    if caller is None:
        return None
    try:
        return _read(request, caller)
    except Failure as failure:
        if failure.status == "timeout":
            raise
        finding = next(_setup_errors(request), _in_project(failure.finding, caller, request))
        raise Failure(finding, log=failure.log) from None


def _why_ignored(request: ReadRequest) -> Iterator[Finding]:
    if caller := _caller(request, request.backend):
        name = _label(caller, request)
        cause = f"{name} was ignored: it builds no library."
        yield Finding(Code.PASSED_OVER, cause, NAME_THE_SOURCES, name)


READER = Reader(read, files=("CMakeLists.txt",), why_ignored=_why_ignored)


def _read(request: ReadRequest, caller: CMakeCaller) -> Project | None:
    backend = request.backend
    own = _attempt(request, caller, backend)
    found = set() if isinstance(own, Failure) else languages(own)
    lacks_kernels = backend.is_gpu and found.isdisjoint(DEVICE_LANGUAGES)
    # The CMakeLists.txt may lie beside the project's files, or above their folder.
    top = caller.call.source if request.root.is_relative_to(caller.call.source) else request.root
    suffixes = {path.suffix for path in own_files(top)} if lacks_kernels else set()
    on_cuda = None
    may_be_cuda = "CUDA" in found or (".cu" in suffixes and not _fails_in_rocm_code(own))
    if backend.hipifies and "HIP" not in found and may_be_cuda:
        for_cuda = _caller(request, CUDA) or caller
        on_cuda = _attempt(request, for_cuda, CUDA)
        if isinstance(on_cuda, Configured) and "CUDA" in languages(on_cuda):
            warning = _read_as_cuda(_label(caller, request), own, on_cuda, request.root)
            project = _project(request, for_cuda, on_cuda, [warning])
            return project and replace(project, origin=f"{project.origin}, as it builds for CUDA")
    if isinstance(own, Failure):
        raise on_cuda if isinstance(on_cuda, Failure) and own.finding.subject == "CUDA" else own
    warnings = []
    if lacks_kernels and suffixes & set(DEVICE_SUFFIXES):
        warnings.append(_no_kernels(_label(caller, request), own, on_cuda))
    return _project(request, caller, own, warnings)


def _fails_in_rocm_code(attempt: Configured | Failure) -> bool:
    """Whether a file that is written for ROCm too fails there, and not because CUDA is missing."""
    if not isinstance(attempt, Failure) or attempt.finding.subject == "CUDA":
        return False
    text = read_if_present(Path(attempt.finding.file)) if attempt.finding.file else ""
    return bool(NAMES_ROCM.search(re.sub("#.*", "", text)))


def _in_project(finding: Finding, caller: CMakeCaller, request: ReadRequest) -> Finding:
    file = finding.file and os.path.relpath(finding.file, request.root)
    return replace(finding, file=file or _label(caller, request))


def _read_as_cuda(
    name: str, on_rocm: Configured | Failure, on_cuda: Configured, root: Path
) -> Finding:
    what = "has no HIP source"
    if isinstance(on_rocm, Failure) and on_rocm.finding.subject == "CUDA":
        what = "fails because CUDA is missing"
    elif isinstance(on_rocm, Failure):
        what = f"does not configure (see {os.path.relpath(on_rocm.log or root, root)})"
    cause = f"On ROCm {name} {what}, so its CUDA build was hipified and tried instead."
    fix = "For its own build to work on ROCm, enable the HIP language and hipify the sources there."
    return Finding(Code.CUDA_DETECTION, cause, f"{fix} {_about_options(on_cuda)}".strip(), name)


def _no_kernels(name: str, own: Configured, on_cuda: Configured | Failure | None) -> Finding:
    cause = "CMake chose none of the project's GPU sources, so they are not checked."
    fix = _about_options(own) or NAME_THE_SOURCES
    if isinstance(on_cuda, Failure):
        cause, fix = f"{cause} {on_cuda.finding.cause}", on_cuda.finding.fix
    return Finding(Code.NO_KERNELS, cause, fix, name)


def _project(
    request: ReadRequest, caller: CMakeCaller, configured: Configured, warnings: list[Finding]
) -> Project | None:
    extensions = extensions_of(configured, caller, request.root, request.backend)
    origin = _label(caller, request) + (f", through {caller.name}" if caller.name else "")
    found = (
        *_setup_errors(request),
        *_unknown_options(request, caller),
        *_unused(request, configured, _label(caller, request)),
        *warnings,
    )
    setup = run_of_setup(request, request.backend) or ScriptRun()
    script = ScriptRun(opened=configured.inputs | setup.opened)
    project = Project(origin, extensions, warnings=found, script=script)
    return project if extensions else None


def _caller(request: ReadRequest, backend: Backend) -> CMakeCaller | None:
    return find_caller(replace(request, backend=backend), run_of_setup(request, backend))


def _attempt(request: ReadRequest, caller: CMakeCaller, backend: Backend) -> Configured | Failure:
    try:
        return request.configure(caller.call, backend)
    except Failure as failure:
        if failure.status == "timeout":
            raise
        return failure


def _setup_errors(request: ReadRequest) -> Iterator[Finding]:
    """CMake was then configured without the options that the script would have given it."""
    run = run_of_setup(request, request.backend) or ScriptRun()
    for error in run.errors:
        yield findings.script_error(error, request.root / "setup.py", run, request.backend)


def _unknown_options(request: ReadRequest, caller: CMakeCaller) -> Iterator[Finding]:
    run = run_of_setup(request, request.backend)
    if run and not (run.errors or caller.name or request.listed("cmake-args")):
        cause = "setup.py did not get as far as calling CMake, so its options for that are unknown."
        fix = "Give them in `cmake-args` under [tool.kernelwright]."
        yield Finding(Code.PASSED_OVER, cause, fix, "setup.py")


def _unused(request: ReadRequest, configured: Configured, name: str) -> Iterator[Finding]:
    own = {re.split("[:=]", word)[0] for word in own_arguments(request)}
    for variable in configured.unused_variables:
        # CMake's own are unused wherever their language is not enabled.
        if f"-D{variable}" in own and not variable.startswith("CMAKE_"):
            cause = f"{name} never reads {variable}, which `cmake-args` sets."
            fix = "Correct its name, or move it to the table of the backend that needs it."
            yield Finding(Code.PASSED_OVER, cause, fix, name)
    for target in left_out(configured):
        cause = f"The GPU sources of the target {target} are not checked: no extension links it."
        yield Finding(Code.PASSED_OVER, cause, NAME_THE_SOURCES, name)


def _about_options(configured: Configured) -> str:
    """Names the project's own options that may choose its GPU build."""
    cache = read_if_present(configured.folder / "CMakeCache.txt")
    options = [f"-D{name}={value}" for name, value in _GPU_OPTION.findall(cache)][:6]
    advice = f"`cmake-args` under [tool.kernelwright] can change its options: {' '.join(options)}."
    return advice if options else ""


def _label(caller: CMakeCaller, request: ReadRequest) -> str:
    return os.path.relpath(caller.call.source / "CMakeLists.txt", request.root)
