"""A project described by a setup.py, a build.py or --script. Reading one runs it, as pip does."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.base.stamps import digest
from kernelwright.base.text import read_text
from kernelwright.knowledge.backends import CUDA, Backend
from kernelwright.project.model import DEVICE_SUFFIXES, NAME_THE_SOURCES, Project
from kernelwright.project.reader import Reader, ReadRequest
from kernelwright.project.script import findings as script_findings
from kernelwright.project.script.declarations import extension_from, module_name
from kernelwright.project.script.evaluate import source_names
from kernelwright.project.script_run import ScriptRun

_BUILT_FROM = (
    *("sources", "cpp_sources", "cuda_sources", "functions", "extra_cflags", "extra_cuda_cflags"),
    *("extra_ldflags", "extra_include_paths", "build_directory", "with_cuda", "is_python_module"),
)


def read(request: ReadRequest) -> Project | None:
    ignored: list[Finding] = []
    for script in filter(_may_build, _scripts(request)):
        if _leaves_it_to_cmake(script, request):
            continue
        if project := _read_script(script, request):
            return replace(project, warnings=(*ignored, *project.warnings))
        ignored.append(script_findings.ignored(script, _run(script, request)))
    return None


def read_named(request: ReadRequest, script: Path) -> Project:
    """The project that the script named by the user describes."""
    name = os.path.relpath(script, request.root)
    run = _run(script, request)
    if script.parent != request.root and any(each["kind"] != "load" for each in run.declared):
        folder = shlex.quote(str(script.parent))
        raise UsageError(f"{name} sets up a project of its own. Use `--project {folder}`.")

    def labelled(finding: Finding) -> Finding:
        return replace(finding, file=name) if finding.file == script.name else finding

    try:
        project = _read_script(script, request)
    except Failure as failure:
        raise Failure(labelled(failure.finding)) from None
    if project is None:
        raise NoProject(f"{name} ran without calling `load` or `load_inline`.")
    warnings, errors = (tuple(map(labelled, each)) for each in (project.warnings, project.errors))
    return replace(project, warnings=warnings, errors=errors)


def run_of_setup(request: ReadRequest, backend: Backend) -> ScriptRun | None:
    """What the setup.py does for a backend, if there is one and it could build an extension."""
    script = request.root / "setup.py"
    is_there = script in _scripts(request) and _may_build(script)
    return request.evaluate(script, backend, True) if is_there else None


def _why_ignored(request: ReadRequest) -> Iterator[Finding]:
    for script in _scripts(request):
        if not _leaves_it_to_cmake(script, request):
            run = _run(script, request) if _may_build(script) else None
            yield script_findings.ignored(script, run)


READER = Reader(read, files=("setup.py", "build.py"), why_ignored=_why_ignored)


def _scripts(request: ReadRequest) -> Iterator[Path]:
    return filter(os.path.isfile, (request.root / name for name in READER.files))


def _may_build(script: Path) -> bool:
    """Whether a script could build an extension. Others are not run."""
    return bool(re.search(r"cpp_extension|ext_modules|kernelwright|skbuild", read_text(script)))


def _leaves_it_to_cmake(script: Path, request: ReadRequest) -> bool:
    text = read_text(script)
    if script.name != "setup.py" or not re.search("cmake|skbuild", text, re.IGNORECASE):
        return False
    run = _run(script, request) if _may_build(script) else ScriptRun()
    kinds = {each["kind"] for each in run.declared}
    # One that fails, or gives up before it calls CMake, would have called it had it gone on.
    would_call = (script.parent / "CMakeLists.txt").is_file() and not (
        kinds & {"gpu", "cpu", "load"} or re.search(r"(CUDA|Cpp)Extension\(", text)
    )
    return "cmake" in kinds or would_call


def _run(script: Path, request: ReadRequest) -> ScriptRun:
    return request.evaluate(script, request.backend, True)


def _read_script(script: Path, request: ReadRequest) -> Project | None:
    """None if the script builds no torch extension."""
    backend = read_as = request.backend
    used = own = _run(script, request)
    if backend.hipifies and not _device_sources(own):
        as_cuda = request.evaluate(script, CUDA, True)
        if _device_sources(as_cuda):
            used, read_as = as_cuda, CUDA
    wanted = [each for each in used.declared if each["kind"] in ("gpu", "cpu", "load")]
    errors = tuple(script_findings.script_error(each, script, own, backend) for each in own.errors)
    if not wanted:
        if errors:
            raise Failure(errors[0])
        if used.declared:
            raise Failure(_unsupported(script))
        return None
    made = [extension_from(each, request.root, backend) for each in _with_versions(wanted)]
    faults_of_calls = (
        finding
        for each, (extension, flags) in zip(wanted, made, strict=True)
        for finding in script_findings.declaration_faults(each, extension, flags, backend, used)
    )
    findings = tuple(dict.fromkeys(faults_of_calls))
    extensions = tuple({extension.name: extension for extension, _ in made}.values())
    warnings = [
        *script_findings.unreached_loads(script, used),
        *script_findings.own_targets([flags for _, flags in made], script, used, backend),
    ]
    if {"is_available", "device_count"} & set(used.gpu_calls) and _device_sources(used):
        without_gpu = request.evaluate(script, read_as, False)
        if not _device_sources(without_gpu) >= _device_sources(used):
            warnings.append(script_findings.needs_a_gpu(script, without_gpu))
    if used is own:
        return Project(script.name, extensions, (), tuple(warnings), (*errors, *findings), own)
    # An error on ROCm fails a script that mentions ROCm. For a CUDA-only script it is a warning.
    errors = errors if own.mentions_rocm else ()
    reason = () if errors else (script_findings.read_as_cuda(script, own),)
    return Project(
        origin=f"{script.name}, as it builds for CUDA",
        extensions=extensions,
        warnings=(*reason, *warnings, *findings),
        errors=errors,
        script=replace(used, opened=own.opened | used.opened),
    )


def _with_versions(declarations: Sequence[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """torch builds each of several different loads that share a name."""
    versions: dict[str, list[str]] = {}
    for each in declarations:
        name, state = each["name"], digest([each.get(key) for key in _BUILT_FROM])
        if each["kind"] == "load":
            name = module_name(name, versions.setdefault(name, []), state)
        yield {**each, "name": name}


def _device_sources(run: ScriptRun) -> set[str]:
    names = (name for each in run.declared for name in source_names(each))
    inline = (each["name"] for each in run.declared if each.get("cuda_sources"))
    return {*(name for name in names if name.endswith(DEVICE_SUFFIXES)), *inline}


def _unsupported(script: Path) -> Finding:
    cause = f"{script.name} builds with its own builder, which is not supported."
    return Finding(Code.UNSUPPORTED, cause, NAME_THE_SOURCES, script.name)
