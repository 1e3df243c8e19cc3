"""A project that CMake builds. Reading one configures it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace

from kernelwright.backends import CUDA, Backend
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.project import script_findings
from kernelwright.project.cmake.calls import Driver, find_driver
from kernelwright.project.cmake.targets import extensions_of, languages
from kernelwright.project.model import (
    DEVICE_SUFFIXES,
    NAME_THE_SOURCES,
    Configured,
    Project,
    Reader,
    Request,
    ScriptRun,
)
from kernelwright.project.readers.script import run_of_setup
from kernelwright.project.sources import own_files

_SET_OPTIONS = "Turn its GPU build on with `cmake-args` under [tool.kernelwright]."


def read(request: Request) -> Project | None:
    try:
        return _read(request)
    except Failure as failure:
        if failure.status == "timeout":
            raise
        return None


def _passed_over(request: Request) -> Iterator[Finding]:
    driver = _driver(request, request.backend)
    if driver is None:
        return
    name = _label(driver, request)
    try:
        _read(request)
    except Failure as failure:
        file = failure.finding.file
        yield replace(failure.finding, file=os.path.relpath(file, request.root) if file else name)
    else:
        cause = f"{name} was passed over: it builds no library."
        yield Finding(Code.PASSED_OVER, cause, NAME_THE_SOURCES, name)


READER = Reader(read, files=("CMakeLists.txt",), passed_over=_passed_over)


def _read(request: Request) -> Project | None:
    backend = request.backend
    driver = _driver(request, backend)
    if driver is None:
        return None
    own = _attempt(request, driver, backend)
    found = set() if isinstance(own, Failure) else languages(own)
    warnings = list(_setup_errors(request))
    if backend.is_gpu and not found & {"CUDA", "HIP"} and _has_kernels(driver):
        if backend.hipifies and (as_cuda := _as_cuda(request, own)):
            return as_cuda
        cause = f"CMake chose none of the project's GPU sources for {backend}."
        warnings.append(Finding(Code.NO_KERNELS, cause, _SET_OPTIONS, _label(driver, request)))
    if isinstance(own, Failure):
        raise own
    if backend.hipifies and "CUDA" in found:
        return _as_cuda(request, own)
    return _project(request, driver, own, warnings)


def _as_cuda(request: Request, on_rocm: Configured | Failure) -> Project | None:
    """The project's CUDA build, to be tried for ROCm. None if that has no kernels either."""
    driver = _driver(request, CUDA)
    if driver is None or not any(p.suffix == ".cu" for p in own_files(driver.call.source)):
        return None
    configured = request.configure(driver.call, CUDA)
    if "CUDA" not in languages(configured):
        return None
    name, what = _label(driver, request), "it has no HIP source"
    if isinstance(on_rocm, Failure):
        what = f"it does not configure (see {on_rocm.log})"
    cause = (
        f"{name} builds GPU code only with nvcc. For ROCm {what}, so it was read as for CUDA, and "
        "its sources are hipified and tried without nvcc's options."
    )
    fix = (
        "For its own build to work on ROCm, enable the HIP language and hipify the sources there. "
        f"If it has an option for that: {_SET_OPTIONS}"
    )
    warnings = [*_setup_errors(request), Finding(Code.CUDA_DETECTION, cause, fix, name)]
    project = _project(request, driver, configured, warnings)
    return project and replace(project, origin=f"{project.origin}, as it builds for CUDA")


def _project(
    request: Request, driver: Driver, configured: Configured, warnings: list[Finding]
) -> Project | None:
    extensions = extensions_of(configured, driver, request.root, request.backend)
    origin = _label(driver, request) + (f", through {driver.name}" if driver.name else "")
    project = Project(origin, extensions, warnings=tuple(warnings), script=ScriptRun())
    return project if extensions else None


def _driver(request: Request, backend: Backend) -> Driver | None:
    return find_driver(replace(request, backend=backend), run_of_setup(request, backend))


def _attempt(request: Request, driver: Driver, backend: Backend) -> Configured | Failure:
    try:
        return request.configure(driver.call, backend)
    except Failure as failure:
        if failure.status == "timeout":
            raise
        return failure


def _has_kernels(driver: Driver) -> bool:
    return any(path.suffix in DEVICE_SUFFIXES for path in own_files(driver.call.source))


def _setup_errors(request: Request) -> Iterator[Finding]:
    """CMake was then configured without the options that the script would have given it."""
    run = run_of_setup(request, request.backend)
    for error in run.errors if run else ():
        yield script_findings.script_error(error, request.root / "setup.py", request.backend)
    if run and not run.errors and not any(each["kind"] == "cmake" for each in run.declared):
        cause = (
            "setup.py did not get as far as calling CMake, so its options for CMake are unknown."
        )
        fix = "Give them in `cmake-args` under [tool.kernelwright]."
        yield from (
            ()
            if request.listed("cmake-args")
            else [Finding(Code.PASSED_OVER, cause, fix, "setup.py")]
        )


def _label(driver: Driver, request: Request) -> str:
    return os.path.relpath(driver.call.source / "CMakeLists.txt", request.root)
