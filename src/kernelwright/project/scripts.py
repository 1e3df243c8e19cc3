"""A project described by a setup.py or a build.py. Reading one runs it, as pip does."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import read_text
from kernelwright.machine.torch import find_torch
from kernelwright.project import flags
from kernelwright.project.model import Extension, Project, Source, absolute, identifier
from kernelwright.settings import Settings
from kernelwright.toolchain import archs, cuda, rocm

NAME_THE_SOURCES = (
    "Name its sources in `sources` under [tool.kernelwright], with `include` and the flags."
)
# What a script is told where no toolchain of that backend is installed.
_ABSENT = {
    "rocm": ("/opt/rocm", "7.2.0"),
    "cuda": ("/usr/local/cuda", "12.8"),
    "cpu": (None, "0.0"),
}
# A chain of tasks asks several times, and each evaluation imports torch.
_evaluated: dict[str, list[dict[str, Any]]] = {}


def may_build(script: Path) -> bool:
    """Only a script that could build an extension is worth running."""
    return bool(re.search(r"cpp_extension|ext_modules|kernelwright", read_text(script)))


def read_script(script: Path, settings: Settings, backend: str) -> Project | None:
    """None if the script builds no torch extension."""
    declared = own = _evaluate(script, settings, backend)
    if backend == "rocm" and not _builds_device_code(own):
        as_cuda = _evaluate(script, settings, "cuda")
        declared = as_cuda if _builds_device_code(as_cuda) else own
    wanted = [each for each in declared if each["kind"] in ("gpu", "cpu", "load")]
    errors = tuple(_script_error(each, script) for each in own if each["kind"] == "error")
    if not wanted:
        for error in errors:
            raise Failure(error)
        _refuse_what_is_not_understood(script, declared)
        return None
    made = [extension_from(each, script.parent, backend) for each in wanted]
    refused = dict.fromkeys(flag for _, dropped in made for flag in dropped)
    findings = tuple(_nvcc_flag(flag, script) for flag in refused)
    extensions = tuple({extension.name: extension for extension, _ in made}.values())
    project = Project(script.name, extensions, warnings=tuple(_unreached_loads(script, declared)))
    if declared is own:
        return replace(project, faults=(*errors, *findings))
    # A script that knows of ROCm must work there; one that does not is merely being tried.
    faults = errors if re.search(r"version\.hip|ROCM|IS_HIP", read_text(script)) else ()
    warnings = (*project.warnings, *findings, *(() if faults else errors))
    return replace(
        project, origin=f"{script.name}, as it builds for CUDA", warnings=warnings, faults=faults
    )


def extension_from(
    declared: Mapping[str, Any], root: Path, backend: str
) -> tuple[Extension, tuple[str, ...]]:
    """The extension, and the flags that hipcc would refuse."""
    is_load = declared["kind"] == "load"
    here = Path(declared.get("cwd", root))
    host, device, link, folders = (
        _load_options(declared, backend) if is_load else _setup_options(declared, backend)
    )
    sorted_out = flags.sort_out(device, backend)
    names = [declared["sources"]] if isinstance(declared["sources"], str) else declared["sources"]
    sources = (Source(absolute(here, name), tuple(host)) for name in dict.fromkeys(names))
    extension = Extension(
        name=identifier(declared["name"]),
        root=root,
        sources=tuple(
            replace(source, flags=sorted_out.kept) if source.on_device else source
            for source in sources
            if backend != "cpu" or not source.on_device
        ),
        includes=tuple(absolute(here, name) for name in folders),
        link_flags=tuple(link),
        archs=flags.default_archs(sorted_out.archs),
        module=declared["name"].rpartition(".")[2],
        is_imported=bool(declared.get("is_python_module", True)) if is_load else None,
        needs_runtime=declared["kind"] == "gpu" or bool(declared.get("with_cuda")),
        translates_all_headers=not is_load,
    )
    return extension, sorted_out.refused


_Options = tuple[list[str], list[str], list[str], Sequence[str]]


def _load_options(declared: Mapping[str, Any], backend: str) -> _Options:
    def words(key: str) -> list[str]:
        # `load` joins its flags into a shell command, so one item may hold several, or quotes.
        try:
            return shlex.split(" ".join(declared.get(key) or ()))
        except ValueError as error:
            raise Failure(
                Finding(Code.BUILD_ERROR, f"{key} cannot be read: {error}.", "Correct it.")
            ) from None

    host = words("extra_cflags")
    device = [*(host if backend == "rocm" else ()), *words("extra_cuda_cflags")]
    return host, device, words("extra_ldflags"), declared.get("extra_include_paths") or ()


def _setup_options(declared: Mapping[str, Any], backend: str) -> _Options:
    macros = [
        f"-D{m[0]}" if m[1:] in ([], [None]) else f"-D{m[0]}={m[1]}"
        for m in declared["define_macros"]
    ]
    macros += [f"-U{name}" for name in declared["undef_macros"]]
    given = declared["extra_compile_args"]
    if declared["py_limited_api"] and "Py_LIMITED_API" not in str(given):
        macros.append("-DPy_LIMITED_API=0x030A0000")
    host, device = (
        (given.get("cxx", []), given.get("nvcc", [])) if isinstance(given, dict) else (given, given)
    )
    link = [*declared["extra_objects"], *(f"-L{folder}" for folder in declared["library_dirs"])]
    link += [*(f"-l{name}" for name in declared["libraries"]), *declared["extra_link_args"]]
    link += [f"-Wl,-rpath,{folder}" for folder in declared["runtime_library_dirs"]]
    device = list(map(flags.hipified, device)) if backend == "rocm" else device
    # setuptools passes on the optimisation flags that Python was built with.
    return ["-O2", "-DNDEBUG", *macros, *host], [*macros, *device], link, declared["include_dirs"]


def _builds_device_code(declared: Sequence[Mapping[str, Any]]) -> bool:
    return any(re.search(r'\.(cu|hip)"', json.dumps(each.get("sources"))) for each in declared)


def _nvcc_flag(flag: str, script: Path) -> Finding:
    stem = flag.partition("=")[0]
    lines = (n for n, line in enumerate(read_text(script).splitlines(), 1) if stem in line)
    cause = f"hipcc refuses the nvcc option {flag}; the sources were tried without it."
    return Finding(
        Code.NVCC_FLAG,
        cause,
        "Pass it only when `torch.version.hip` is None.",
        script.name,
        next(lines, None),
    )


def _script_error(error: Mapping[str, Any], script: Path) -> Finding:
    fix = f"Install what it imports, or mend it. Or else: {NAME_THE_SOURCES}"
    cause = f"{script.name} fails: {error['text']}"
    return Finding(Code.SCRIPT_FAILED, cause, fix, script.name, error["line"])


def _unreached_loads(script: Path, declared: Sequence[Mapping[str, Any]]) -> Iterator[Finding]:
    """The script is stopped when it first uses a module, since none was built."""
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


def _refuse_what_is_not_understood(script: Path, declared: Sequence[Mapping[str, Any]]) -> None:
    for each in declared:
        cmake = (script.parent / "CMakeLists.txt").exists()
        how = (
            "load_inline"
            if each["kind"] == "inline"
            else "CMake"
            if cmake
            else "a builder of its own"
        )
        cause = f"{script.name} builds with {how}, which is not supported."
        raise Failure(Finding(Code.UNSUPPORTED, cause, NAME_THE_SOURCES, script.name))


def _evaluate(script: Path, settings: Settings, backend: str) -> list[dict[str, Any]]:
    torch = find_torch(settings)
    own = torch.toolkit if torch.backend == backend else None
    home, version = _ABSENT[backend]
    env: dict[str, str | None] = {"PYTHONDONTWRITEBYTECODE": "1"}
    with suppress(Failure):
        if backend != "cpu":
            found = (
                rocm.choose(torch.site, settings.rocm, own)
                if backend == "rocm"
                else cuda.choose(torch.site, own)
            )
            home, version = str(found.compiler.parent.parent), found.version
            env |= found.env
    targets = [a for a in settings.archs or () if archs.backend_of(a) == backend]
    arch = (targets or archs.DEFAULTS.get(backend, ("cpu",)))[0]
    request = {"script": script, "backend": backend, "home": home, "version": version, "arch": arch}
    command = process.child_command(settings.python, "describe_script", request)
    key = json.dumps([command, read_text(script)])
    if key not in _evaluated:
        result = process.run(command, limit=settings.probe_limit, cwd=script.parent, env=env)
        if result.timed_out or not (result.ok or process.answers(result)):
            raise Failure.of(
                result, Code.SCRIPT_FAILED, f"{script.name} could not be run", NAME_THE_SOURCES
            )
        _evaluated[key] = process.answers(result)
    return _evaluated[key]
