"""Runs CMake in a folder of ours, unless nothing that it depends on has changed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import (
    digest,
    read_if_present,
    read_record,
    remove,
    stamp,
    write_if_changed,
    write_record,
)
from kernelwright.progress import Progress, Update
from kernelwright.project.cmake.errors import configure_failure
from kernelwright.project.cmake.machine import Machine
from kernelwright.project.model import SOURCE_SUFFIXES, CMakeCall, Configured
from kernelwright.project.sources import own_files
from kernelwright.toolchain.host import find_ninja

# What child/describing/cmake_call.py writes for setuptools' build folder.
_BUILD_FOLDER = "<build>"
# A project's own build would choose these for its machine, and ours are those of this one.
_OURS = re.compile(r"-D(CMAKE_(MAKE_PROGRAM|CUDA_COMPILER|\w+_LAUNCHER)|Torch_DIR)[:=]")
_COMPILER_VARIABLES = ("CC", "CXX", "CUDAFLAGS", "HIPFLAGS", "CUDAHOSTCXX")
# No build lists such files, and they come and go all day.
_NOT_LISTED = (".pyc", ".so", ".log", ".json", ".xml", ".swp", "~")
_LOG = "configure.log"


def configure(
    call: CMakeCall, root: Path, machine: Machine, folder: Path, limit: float, progress: Progress
) -> Configured:
    """The caller must have locked `folder`."""
    cmake = process.own_program("cmake")
    if cmake is None:
        cause = "CMakeLists.txt was not read: CMake is not installed."
        raise Failure(Finding(Code.HOST_TOOLCHAIN, cause, "Run `pip install cmake`."))
    build, record = folder / "build", folder / "configured.json"
    own = (word.replace(_BUILD_FOLDER, str(folder)) for word in call.arguments)
    command = [cmake, "-S", str(call.source), "-B", str(build), "-G", "Ninja", "-Wno-dev"]
    command += [f"-D{name}={value}" for name, value in machine.variables.items()]
    command += [word for word in own if not _OURS.match(word)]
    # `file(GLOB)` makes the result depend on which files there are.
    names = [path for path in files_of(call, root) if not path.name.endswith(_NOT_LISTED)]
    key = digest(command, root, stamp(Path(cmake)), machine.env, names)
    before = read_record(record)
    if not (before and before["key"] == key and before["state"] == _state(before["state"], build)):
        progress(Update(doing="CMake configures the project"))
        remove(record)
        _start_afresh(build)
        log = folder / _LOG
        result = process.run(command, limit=limit, cwd=folder, env=machine.env, log=log)
        if not result.ok:
            raise configure_failure(result, call.source)
        write_record(record, {"key": key, "state": _state(_inputs(build, call.source), build)})
    targets = tuple(_targets(build))
    rules = read_if_present(build / "build.ninja")
    linked = frozenset(re.findall(r"CMakeFiles/([^/\s]+)\.dir/cmake_device_link", rules))
    _generate_sources(targets, build, machine, limit)
    return Configured(build, targets, machine.installations, linked)


def files_of(call: CMakeCall, root: Path) -> list[Path]:
    """The project's files. Its CMakeLists.txt may lie beside them, or above its folder."""
    top = call.source if root.is_relative_to(call.source) else root
    return list(own_files(top))


def unused_variables(configured: Configured) -> list[str]:
    """Those given with -D that no CMake code has read."""
    log = read_if_present(configured.folder.parent / _LOG)
    listed = re.search(r"variables were not used by the project:\n((?:\n|    .*\n)*)", log)
    return listed[1].split() if listed else []


def _start_afresh(build: Path) -> None:
    """CMake's cache would keep an option's old default. What FetchContent has downloaded stays."""
    for entry in build.glob("*"):
        if entry.name != "_deps":
            remove(entry)
    for kind in ("codemodel-v2", "cmakeFiles-v1"):
        write_if_changed(build / ".cmake/api/v1/query" / kind, "")


def _inputs(build: Path, source: Path) -> dict[str, list[str]]:
    """The files that CMake read, the folders of the sources, and the variables that it may use."""
    listed = [
        each for each in _reply(build, "cmakeFiles-v1")["inputs"] if "isGenerated" not in each
    ]
    texts = (read_if_present(source / each["path"]) for each in listed if "isCMake" not in each)
    variables = {name for text in texts for name in re.findall(r"ENV[{ ](\w+)", text)}
    files = {str(source / each["path"]) for each in listed}
    # A pattern may have found the sources through a link, or outside the project.
    sources = (source / each["path"] for target in _targets(build) for each in target["sources"])
    folders = {str(path.parent) for path in sources if not path.is_relative_to(build)}
    return {
        "files": sorted(files),
        "folders": sorted(folders),
        "variables": sorted({*variables, *_COMPILER_VARIABLES}),
    }


def _state(inputs: Mapping[str, Any], build: Path) -> dict[str, Any]:
    replies = sorted(build.glob(".cmake/api/v1/reply/*"))
    stamps = [stamp(path) for path in (*map(Path, inputs["files"]), *replies)]
    beside = (path for folder in inputs["folders"] for path in Path(folder).glob("*"))
    sources = sorted(path for path in beside if path.suffix in SOURCE_SUFFIXES)
    # Only a digest is stored, since a variable may hold a secret.
    now = digest(stamps, sources, [os.environ.get(name) for name in inputs["variables"]])
    return {**inputs, "digest": now}


def _reply(build: Path, kind: str) -> Any:
    replies = build / ".cmake/api/v1/reply"
    index = _load(max(replies.glob("index-*.json")))
    return _load(replies / index["reply"][kind]["jsonFile"])


def _targets(build: Path) -> Iterator[Mapping[str, Any]]:
    model = _reply(build, "codemodel-v2")
    for target in model["configurations"][0]["targets"]:
        yield _load(build / ".cmake/api/v1/reply" / target["jsonFile"])


def _load(path: Path) -> Any:
    return json.loads(os.fsdecode(path.read_bytes()))


def _generate_sources(
    targets: Sequence[Mapping[str, Any]], build: Path, machine: Machine, limit: float
) -> None:
    """Run the project's own commands that write sources or headers, and nothing that compiles."""
    utilities = {target["id"] for target in targets if target["type"] == "UTILITY"}

    def has_commands(target: Mapping[str, Any]) -> bool:
        made = [each["path"] for each in target["sources"] if each.get("isGenerated")]
        needed = {each["id"] for each in target.get("dependencies", ())}
        # FindCUDA compiles kernels with commands of this kind.
        is_find_cuda = any(name.endswith(".cu.o") for name in made)
        writes = any(not name.endswith(".o") for name in made) or needed & utilities
        return target["type"].endswith("_LIBRARY") and bool(writes) and not is_find_cuda

    goals = [f"cmake_object_order_depends_target_{t['name']}" for t in targets if has_commands(t)]
    if goals:
        log = build.parent / "generate.log"
        result = process.run(
            [find_ninja(), *goals], limit=limit, cwd=build, env=machine.env, log=log
        )
        if not result.ok:
            what = "A command of CMakeLists.txt that generates sources failed"
            raise Failure.of(result, Code.SCRIPT_FAILED, what, f"Read {log}.")
