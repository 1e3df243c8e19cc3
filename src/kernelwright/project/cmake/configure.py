"""Runs CMake in a folder of ours, as in a new clone.

No result is kept for the next task. CMake does not say what `file(READ)`, `if(EXISTS)`, `find_*`
or `execute_process` looked at, so nothing could tell when a result is out of date.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, require_ok
from kernelwright.base.files import write_if_changed
from kernelwright.base.progress import Progress, Update
from kernelwright.base.text import read_if_present
from kernelwright.project.cmake import build_folder, scripted_compiles
from kernelwright.project.cmake.errors import configure_failure
from kernelwright.project.cmake.machine import Machine
from kernelwright.project.cmake_run import CMakeCall, Configured
from kernelwright.toolchain.host import find_ninja

# What project/script/child/describing/cmake_call.py writes for setuptools' build folder.
_BUILD_FOLDER = "<build>"
_REPLIES = ".cmake/api/v1/reply"
# A project's own build would choose these for its machine, and ours are those of this one.
_OURS = re.compile(
    r"-D(CMAKE_(MAKE_PROGRAM|CUDA_COMPILER|EXPORT_COMPILE_COMMANDS|\w+_LAUNCHER)|Torch_DIR)[:=]"
)


def configure(
    call: CMakeCall,
    machine: Machine,
    folder: Path,
    copy: Path | None,
    limit: float,
    progress: Progress,
) -> Configured:
    """The caller must have locked `folder`. `copy` holds the project, if that is a pushed commit."""
    cmake = process.own_program("cmake")
    if cmake is None:
        cause = "CMakeLists.txt was not read: CMake is not installed."
        raise Failure(Finding(Code.HOST_TOOLCHAIN, cause, "Run `pip install cmake`."))
    build, log = folder / "build", folder / "configure.log"
    own = (word.replace(_BUILD_FOLDER, str(folder)) for word in call.arguments)
    command = [cmake, "-S", str(call.source), "-B", str(build), "-G", "Ninja", "-Wno-dev"]
    command += build_folder.trace_options(build)
    command += [f"-D{name}={value}" for name, value in machine.variables.items()]
    command += [word for word in own if not _OURS.match(word)]
    own_env = {name: text.replace(_BUILD_FOLDER, str(folder)) for name, text in call.env}
    env = {**machine.env, **{k: v for k, v in own_env.items() if machine.env.get(k) is None}}
    progress(Update(doing="CMake configures the project"))
    build_folder.clear(build, copy, cmake, limit)
    for kind in ("codemodel-v2", "cmakeFiles-v1"):
        write_if_changed(build / ".cmake/api/v1/query" / kind, "")
    result = process.run(command, limit=limit, cwd=folder, env=env, log=log)
    if not result.ok:
        raise configure_failure(result, call.source)
    targets = tuple(_targets(build))
    _generate_sources(targets, build, env, limit)
    rules = read_if_present(build / "build.ninja")
    scripted = scripted_compiles.read_commands(rules, cmake, limit)
    return Configured(
        build,
        call.source,
        tuple(scripted_compiles.with_commands(each, call.source, scripted) for each in targets),
        machine.installations,
        machine.header_folders,
        device_linked=frozenset(re.findall(r"CMakeFiles/([^/\s]+)\.dir/cmake_device_link", rules)),
        commands=_commands(build),
        default_standards=dict(_default_standards(build)),
        generated=build_folder.generated_code(build),
        unused_variables=_unused_variables(read_if_present(log)),
        inputs=_inputs(build, call.source),
    )


def _targets(build: Path) -> Iterator[Mapping[str, Any]]:
    for target in _reply(build, "codemodel-v2")["configurations"][0]["targets"]:
        yield _load(build / _REPLIES / target["jsonFile"])


def _inputs(build: Path, source: Path) -> frozenset[str]:
    listed = _reply(build, "cmakeFiles-v1")["inputs"]
    theirs = (each for each in listed if not (each.get("isCMake") or each.get("isGenerated")))
    return frozenset(os.path.realpath(source / each["path"]) for each in theirs)


def _reply(build: Path, kind: str) -> Any:
    index = _load(max((build / _REPLIES).glob("index-*.json")))
    return _load(build / _REPLIES / index["reply"][kind]["jsonFile"])


def _load(path: Path) -> Any:
    return json.loads(os.fsdecode(path.read_bytes()))


def _commands(build: Path) -> dict[Path, str]:
    database = build / "compile_commands.json"
    entries = _load(database) if database.exists() else []
    return {Path(each["file"]): each["command"] for each in entries}


def _default_standards(build: Path) -> Iterator[tuple[str, str]]:
    for file in build.glob("CMakeFiles/*/CMake*Compiler.cmake"):
        text = read_if_present(file)
        yield from re.findall(r'set\(CMAKE_(\w+)_STANDARD_COMPUTED_DEFAULT "(\d+)"', text)


def _unused_variables(log: str) -> tuple[str, ...]:
    listed = re.search(r"variables were not used by the project:\n((?:\n|    .*\n)*)", log)
    return tuple(listed[1].split()) if listed else ()


def _generate_sources(
    targets: Sequence[Mapping[str, Any]], build: Path, env: process.Environment, limit: float
) -> None:
    """Run the project's own commands that write sources or headers, and not its compiles."""
    utilities = {target["id"] for target in targets if target["type"] == "UTILITY"}

    def has_commands(target: Mapping[str, Any]) -> bool:
        made = [each["path"] for each in target["sources"] if each.get("isGenerated")]
        needed = {each["id"] for each in target.get("dependencies", ())}
        # FindCUDA and FindHIP compile kernels with commands of this kind.
        compiles = any(re.search(r"_generated_.*\.o$", name) for name in made)
        writes = any(not name.endswith(".o") for name in made) or needed & utilities
        return target["type"].endswith("_LIBRARY") and bool(writes) and not compiles

    goals = [f"cmake_object_order_depends_target_{t['name']}" for t in targets if has_commands(t)]
    if goals:
        log = build.parent / "generate.log"
        result = process.run([find_ninja(), *goals], limit=limit, cwd=build, env=env, log=log)
        what = "A command of CMakeLists.txt that generates sources failed"
        require_ok(result, Code.SCRIPT_FAILED, what, f"Read {log}.")
