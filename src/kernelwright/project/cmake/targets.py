"""Chooses the targets that are extensions, and gathers the sources of each."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kernelwright.knowledge.backends import Backend
from kernelwright.project.cmake.calls import CMakeCaller
from kernelwright.project.cmake.flags import (
    DEVICE_LANGUAGES,
    Paths,
    asked_for,
    compile_flags,
    link_flags,
    named_language,
    with_standard,
)
from kernelwright.project.cmake_run import Configured
from kernelwright.project.model import (
    Extension,
    HipifyCall,
    Placement,
    Source,
    Supplied,
    absolute,
    identifier,
)
from kernelwright.project.script.declarations import placement_of
from kernelwright.toolchain.host import without_launcher

Target = Mapping[str, Any]
_SHARED = ("MODULE_LIBRARY", "SHARED_LIBRARY")
_NO_HIPIFY = HipifyCall(is_made=False, searched=(), listed=(), tree=None)
_NAME_FLAG = "-DTORCH_EXTENSION_NAME="


@dataclass(frozen=True)
class _Compile:
    path: Path
    # As its compiler takes it, which need not be as CMake does.
    language: str
    # What its command says with `-x`.
    named_language: str
    group: Mapping[str, Any]
    compiler: str


def languages(configured: Configured) -> set[str]:
    """Those of the extensions' sources. `-x hip` counts, even for a compiler that will refuse it."""
    members = (each for target in _final(configured) for each in _members(target, configured))
    compiled = (source for each in members for source in _compiled(each, configured))
    return {"HIP" if each.named_language == "hip" else each.language for each in compiled}


def left_out(configured: Configured) -> Iterator[str]:
    """The project's own libraries with GPU sources that are part of no extension."""
    built = {m["id"] for target in _final(configured) for m in _members(target, configured)}
    for target in _own_libraries(configured):
        has_kernels = any(c.language in DEVICE_LANGUAGES for c in _compiled(target, configured))
        if has_kernels and target["id"] not in built:
            yield target["name"]


def extensions_of(
    configured: Configured, caller: CMakeCaller, root: Path, backend: Backend
) -> tuple[Extension, ...]:
    """For ROCm, those of a CUDA project are hipified, and lose nvcc's options."""
    paths = Paths(root, configured.folder, configured.installations)
    is_cuda = "CUDA" in languages(configured)

    def completed(source: Source, target: Target) -> Source:
        supplied = source.supplied
        if backend.hipifies and is_cuda:
            # What hipify writes needs torch's macros for ROCm, which no CUDA build defines.
            supplied |= Supplied.TORCH_GPU_FLAGS
        elif backend.hipifies and Supplied.TORCH_GPU_FLAGS in supplied:
            # A ROCm torch passes this on to the targets that link it.
            supplied |= Supplied.PIC
        if target["type"] not in _SHARED:
            # The builder links it as a shared library all the same.
            supplied |= Supplied.PIC
        return replace(source, supplied=supplied)

    def extension(target: Target) -> Extension:
        members = _members(target, configured)
        is_relocatable = any(each["name"] in configured.device_linked for each in members)
        listed = [
            (member, completed(source, target))
            for member in members
            for source in _sources(member, configured, paths, backend, is_relocatable)
        ]
        sources, generated, compiled_by = _one_file_each(listed)
        module = _module_name(target, sources)
        outputs = {
            absolute(paths.build, a["path"]) for m in members for a in m.get("artifacts", ())
        }
        archives = _archives(members, compiled_by, paths) if target["type"] in _SHARED else {}
        words = [w for each in members for w in link_flags(each, outputs, archives, paths, backend)]
        is_one_link = target["type"] in _SHARED and not any("link" in m for m in members[1:])
        if not is_one_link and (generated or any(map(_takes_whole_archives, members[1:]))):
            # In the project's own build, each library has a definition of its own.
            words.append("-Wl,--allow-multiple-definition")
        compiles = (each for member in members for each in _compiled(member, configured))
        return Extension(
            name=identifier(target["name"]),
            root=root,
            sources=tuple(sources),
            link_flags=tuple(words),
            archives=archives,
            module=module,
            is_imported=None if _file_name(target).startswith(f"{module}.") else False,
            hipify=None if is_cuda else _NO_HIPIFY,
            is_built_by_cmake=True,
            host_compiler=next((c.compiler for c in compiles if c.language == "CXX"), ""),
            placement=_placement(target, caller, root),
            generated={**configured.generated, **generated},
        )

    return tuple(map(extension, _final(configured)))


def _sources(
    target: Target, configured: Configured, paths: Paths, backend: Backend, is_relocatable: bool
) -> Iterator[Source]:
    flags_of: dict[tuple[int, str], tuple[tuple[str, ...], Supplied]] = {}
    for each in _compiled(target, configured):
        language, on_device = each.language, each.language in DEVICE_LANGUAGES
        if (key := (id(each.group), language)) not in flags_of:
            own = compile_flags(each.group, language, paths, backend, is_relocatable)
            standard = configured.default_standards.get(each.group["language"])
            supplied = asked_for(each.group, configured.header_folders)
            # A GPU compiler finds its own toolkit.
            supplied |= Supplied.TOOLKIT_HEADERS if on_device else Supplied.NOTHING
            flags_of[key] = with_standard(own, language, standard), supplied
        if backend.is_gpu or not on_device:
            named = ("-x", "c++") if (language, each.named_language) == ("CXX", "c++") else ()
            own, supplied = flags_of[key]
            yield Source(each.path, (*named, *own), on_device, supplied=supplied)


def _one_file_each(
    listed: Sequence[tuple[Target, Source]],
) -> tuple[list[Source], dict[Path, str], dict[str, list[Path]]]:
    """The sources, the text of those that only include another, and the paths by target's id.

    Several targets may compile one file, but the builder knows a source by its path.
    """
    sources: dict[Path, Source] = {}
    generated = {}
    compiled_by: dict[str, list[Path]] = {}
    for target, source in listed:
        path = source.path
        if path in sources:
            path = path.with_name(f"{path.stem}.{identifier(target['name'])}{path.suffix}")
            generated[path] = f'#include "{source.path.name}"\n'
        sources[path] = replace(source, path=path)
        compiled_by.setdefault(target["id"], []).append(path)
    return list(sources.values()), generated, compiled_by


def _archives(
    members: Sequence[Target], compiled_by: Mapping[str, list[Path]], paths: Paths
) -> dict[Path, tuple[Path, ...]]:
    """Each static library's sources, without those that are linked in any case."""
    object_libraries = [each for each in members if each["type"] == "OBJECT_LIBRARY"]

    def held(library: Target) -> list[Path]:
        parts = (*(each for each in object_libraries if _links(library, each)), library)
        return [path for part in parts for path in compiled_by.get(part["id"], ())]

    linked = {path for each in members if each["type"] in _SHARED for path in held(each)}
    return {
        absolute(paths.build, each["artifacts"][0]["path"]): tuple(
            path for path in held(each) if path not in linked
        )
        for each in members
        if each["type"] == "STATIC_LIBRARY"
    }


def _takes_whole_archives(target: Target) -> bool:
    fragments = target.get("link", {}).get("commandFragments", ())
    return any("--whole-archive" in each["fragment"] for each in fragments)


def _own_libraries(configured: Configured) -> list[Target]:
    """What FetchContent brings is built under `_deps`."""
    libraries = (each for each in configured.targets if each["type"].endswith("_LIBRARY"))
    return [each for each in libraries if "_deps" not in Path(each["paths"]["build"]).parts]


def _final(configured: Configured) -> list[Target]:
    """Python's modules, and the libraries that neither link one nor are linked by another.

    Static ones count only where there are no others.
    """
    libraries = _own_libraries(configured)
    linked = {each["id"]: _members(each, configured)[1:] for each in libraries}
    used = {member["id"] for members in linked.values() for member in members}
    kept = [
        t
        for t in libraries
        if _is_named_as_module(t)
        or not (t["id"] in used or any(map(_is_named_as_module, linked[t["id"]])))
    ]
    shared = [t for t in kept if t["type"] in _SHARED]
    return shared or [t for t in kept if any(_compiled(t, configured))]


def _is_named_as_module(target: Target) -> bool:
    return target["type"] in _SHARED and not _file_name(target).startswith("lib")


def _members(target: Target, configured: Configured) -> list[Target]:
    """The target, then the project's libraries that it links. They become one library."""
    unused = {each["id"]: each for each in configured.targets if each is not target}
    members = [target]
    for member in members:
        for needed in (each["id"] for each in member.get("dependencies", ())):
            if needed in unused and _links(member, unused[needed]):
                members.append(unused.pop(needed))
    return members


def _links(target: Target, other: Target) -> bool:
    """`add_dependencies` only orders two targets."""
    fragments = [each["fragment"] for each in target.get("link", {}).get("commandFragments", ())]
    if other["type"] == "OBJECT_LIBRARY":
        names = (*fragments, *(each["path"] for each in target["sources"]))
        return any(f"CMakeFiles/{other['name']}.dir/" in name for name in names)
    if other["type"] not in ("STATIC_LIBRARY", "SHARED_LIBRARY"):
        return False
    return "link" not in target or any(_file_name(other) in each for each in fragments)


def _compiled(target: Target, configured: Configured) -> Iterator[_Compile]:
    groups = target["compileGroups"]
    named = list(map(named_language, groups))
    for source in (each for each in target["sources"] if "compileGroupIndex" in each):
        path, index = absolute(configured.source, source["path"]), source["compileGroupIndex"]
        command = configured.commands.get(path, "")
        compiler = command and without_launcher(shlex.split(command.partition(" -")[0]))[0]
        language, chosen = groups[index]["language"], named[index]
        chosen = chosen or ("c++" if " -x c++ " in command else "")
        if language == "CXX" and _takes_as_hip(compiler, path, chosen):
            language = "HIP"
        # A precompiled header is listed as a source too.
        if not path.name.startswith("cmake_pch."):
            yield _Compile(path, language, chosen, groups[index], compiler)


def _takes_as_hip(compiler: str, source: Path, named_language: str) -> bool:
    """Whether CMake's C++ compiler compiles a source for the GPU. GCC never does."""
    if Path(compiler).name.startswith("hipcc"):
        return named_language in ("hip", "")
    is_clang = "clang" in Path(compiler).name or "clang" in Path(compiler).resolve().name
    return is_clang and (named_language or source.suffix[1:]) == "hip"


def _file_name(target: Target) -> str:
    return str(target.get("nameOnDisk", target["name"]))


def _module_name(target: Target, sources: Sequence[Source]) -> str:
    flags = (flag for source in sources for flag in source.flags if flag.startswith(_NAME_FLAG))
    stem = _file_name(target).partition(".")[0]
    return next(flags, "").removeprefix(_NAME_FLAG) or identifier(stem)


def _placement(target: Target, caller: CMakeCaller, root: Path) -> Placement | None:
    """Where the setup.py, or else CMake's `install`, puts the library in the wheel."""
    stem, dot, ending = _file_name(target).partition(".")
    folders = [each["path"] for each in target.get("install", {}).get("destinations", ())]
    for declared in caller.declared:
        if re.split(r"[./]", declared["name"])[-1] in (stem, target["name"]):
            package = re.split(r"[./]", declared["name"])[:-1]
            name = ".".join([*package, stem])
            return placement_of({**declared, "name": name, "suffix": dot + ending}, root)
    for given in folders if target["type"] in _SHARED else ():
        folder = re.sub(r".*/(site|dist)-packages(/|$)", "./", given)
        parts = Path(os.path.normpath(Path(caller.install_dir, folder))).parts
        named = {"name": ".".join([*parts, stem]), "suffix": dot + ending}
        placement = placement_of({**named, "package_dir": caller.package_dir}, root)
        # Without a wheel, a folder such as `lib` is one of the system's, and no Python package.
        is_pythons = caller.name or folder != given or _is_named_as_module(target)
        is_package = is_pythons or (placement.folders[-1] / "__init__.py").is_file()
        if is_package and all(part.isidentifier() for part in parts):
            return placement
    return None
