"""Chooses the targets that are extensions, and gathers the sources of each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from kernelwright.backends import Backend
from kernelwright.project.cmake.calls import Driver
from kernelwright.project.cmake.flags import Paths, compile_flags, link_flags
from kernelwright.project.declarations import placement_of
from kernelwright.project.model import (
    DEVICE_SUFFIXES,
    Configured,
    Extension,
    HipifyCall,
    Placement,
    Source,
    absolute,
    identifier,
)

Target = Mapping[str, Any]
_SHARED = ("MODULE_LIBRARY", "SHARED_LIBRARY")
_NO_HIPIFY = HipifyCall(is_made=False, searched=(), listed=(), tree=None)
_NAME_FLAG = "-DTORCH_EXTENSION_NAME="


def languages(configured: Configured) -> set[str]:
    """Those of the extensions' sources. FindCUDA's count as CUDA, and `-x hip` as HIP."""
    members = (each for target in _final(configured) for each in _members(target, configured))
    return {language for each in members for _, language, _ in _compiled(each)}


def extensions_of(
    configured: Configured, driver: Driver, root: Path, backend: Backend
) -> tuple[Extension, ...]:
    """For ROCm, those of a CUDA project are hipified, and lose nvcc's options."""
    paths = Paths(root, configured.folder, configured.installations)
    is_cuda = "CUDA" in languages(configured)

    def extension(target: Target) -> Extension:
        members = _members(target, configured)
        sources: dict[Path, Source] = {}
        for member in members:
            is_relocatable = any(each["name"] in configured.device_linked for each in members)
            flags_of: dict[tuple[int, str], tuple[str, ...]] = {}
            for name, language, group in _compiled(member):
                if (key := (id(group), language)) not in flags_of:
                    flags_of[key] = compile_flags(group, language, paths, backend, is_relocatable)
                path, on_device = absolute(driver.call.source, name), language in ("CUDA", "HIP")
                if backend.is_gpu or not on_device:
                    sources.setdefault(path, Source(path, flags_of[key], on_device))
        module = _module_name(target, list(sources.values()))
        outputs = {
            absolute(paths.build, a["path"]) for m in members for a in m.get("artifacts", ())
        }
        words = (word for each in members for word in link_flags(each, outputs, paths, backend))
        return Extension(
            name=identifier(target["name"]),
            root=root,
            sources=tuple(map(_without_name_flag, sources.values())),
            link_flags=tuple(words),
            module=module,
            is_imported=None if _file_name(target).startswith(f"{module}.") else False,
            hipify=None if is_cuda else _NO_HIPIFY,
            is_built_by_cmake=True,
            placement=_placement(target, driver, root),
        )

    return tuple(map(extension, _final(configured)))


def _final(configured: Configured) -> list[Target]:
    """The libraries that no other links. Static ones count only where there are no others."""
    libraries = [each for each in configured.targets if each["type"].endswith("_LIBRARY")]
    used = {m["id"] for each in libraries for m in _members(each, configured)[1:]}
    # What FetchContent brings lies in the build folder, or is built there under `_deps`.
    own = [
        t
        for t in libraries
        if t["id"] not in used and "_deps" not in Path(t["paths"]["build"]).parts
    ]
    return [t for t in own if t["type"] in _SHARED] or [t for t in own if any(_compiled(t))]


def _members(target: Target, configured: Configured) -> list[Target]:
    """The target, then the project's libraries that it links. They become one library."""
    by_id = {each["id"]: each for each in configured.targets}
    found = {target["id"]: target}
    pending = [target]
    while pending:
        current = pending.pop(0)
        for each in (by_id.get(one["id"]) for one in current.get("dependencies", ())):
            if each and each["id"] not in found and _links(current, each):
                found[each["id"]] = each
                pending.append(each)
    return list(found.values())


def _links(target: Target, other: Target) -> bool:
    """`add_dependencies` only orders two targets."""
    if other["type"] == "OBJECT_LIBRARY":
        return True
    if other["type"] not in ("STATIC_LIBRARY", "SHARED_LIBRARY"):
        return False
    fragments = target.get("link", {}).get("commandFragments")
    return fragments is None or any(_file_name(other) in each["fragment"] for each in fragments)


def _compiled(target: Target) -> Iterator[tuple[str, str, Mapping[str, Any]]]:
    """Each source's path, language and flags."""
    groups, sources = target.get("compileGroups", ()), target.get("sources", ())
    objects = " ".join(each["path"] for each in sources if each["path"].endswith(".cu.o"))
    for source in sources:
        name = source["path"]
        if "compileGroupIndex" in source:
            group = groups[source["compileGroupIndex"]]
            fragments = " ".join(f["fragment"] for f in group.get("compileCommandFragments", ()))
            is_hip = re.search(r"(^|\s)-x ?hip\b", fragments) or name.endswith(".hip")
            # A precompiled header is listed as a source too.
            if not os.path.basename(name).startswith("cmake_pch."):  # noqa: PTH119
                yield name, "HIP" if is_hip else group["language"], group
        elif name.endswith(DEVICE_SUFFIXES) and f"_generated_{Path(name).name}.o" in objects:
            host: Target = next((group for group in groups if group["language"] == "CXX"), {})
            yield name, "CUDA", {key: host.get(key, ()) for key in ("includes", "defines")}


def _file_name(target: Target) -> str:
    return str(target.get("nameOnDisk", target["name"]))


def _module_name(target: Target, sources: Sequence[Source]) -> str:
    flags = (flag for source in sources for flag in source.flags if flag.startswith(_NAME_FLAG))
    stem = _file_name(target).partition(".")[0]
    return next(flags, "").removeprefix(_NAME_FLAG) or identifier(stem)


def _without_name_flag(source: Source) -> Source:
    """The builder defines it."""
    return replace(source, flags=tuple(f for f in source.flags if not f.startswith(_NAME_FLAG)))


def _placement(target: Target, driver: Driver, root: Path) -> Placement | None:
    """Where the setup.py, or else CMake's `install`, puts the library in the wheel."""
    stem, dot, ending = _file_name(target).partition(".")
    folders = [each["path"] for each in target.get("install", {}).get("destinations", ())]
    folders = [re.sub(r".*/(site|dist)-packages(/|$)", "./", folder) for folder in folders]
    for declared in driver.declared:
        if re.split(r"[./]", declared["name"])[-1] in (stem, target["name"]):
            package = re.split(r"[./]", declared["name"])[:-1]
            name = ".".join([*package, stem])
            return placement_of({**declared, "name": name, "suffix": dot + ending}, root)
    for folder in folders if target["type"] in _SHARED else ():
        parts = Path(os.path.normpath(Path(driver.install_dir, folder))).parts
        if all(part.isidentifier() for part in parts):
            declared = {"name": ".".join([*parts, stem]), "suffix": dot + ending, "package_dir": {}}
            return placement_of(declared, root)
    return None
