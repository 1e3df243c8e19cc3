"""Turns the arguments of torch's `load`, `load_inline` or `CUDAExtension` into an Extension."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.files import OUTPUT_MARK
from kernelwright.base.versions import Release, release
from kernelwright.knowledge.backends import Backend
from kernelwright.project import flags
from kernelwright.project.model import (
    Extension,
    HipifyCall,
    Origin,
    Placement,
    Source,
    absolute,
    identifier,
)
from kernelwright.project.response_files import ResponseFiles
from kernelwright.project.script.evaluate import source_names
from kernelwright.project.script.inline import inline_files
from kernelwright.project.script.origins import index_of, origins_of


def extension_from(
    declared: Mapping[str, Any], root: Path, backend: Backend
) -> tuple[Extension, flags.DeviceFlags]:
    """The extension, and its device flags with those that were taken out."""
    is_load = declared["kind"] == "load"
    here = Path(declared.get("cwd", root))
    *given, folders = (
        _load_options(declared, backend) if is_load else _setup_options(declared, backend)
    )
    response_files = ResponseFiles(here)
    host, device, link = map(response_files.expand, given)
    device_flags = _device_flags(device, declared, backend)
    name = identifier(declared.get("build_name") or declared["name"])
    # torch writes these to its build folder, so no header of the project is beside them.
    inline = inline_files(declared) if "cpp_sources" in declared else {}
    pieces = {root / f"{name}.inline" / file: each for file, each in inline.items()}
    names = [*source_names(declared), *map(str, pieces)]
    packages = declared.get("copied_packages")
    names, folders = (_without_our_copies(each, here, root, packages) for each in (names, folders))
    sources = (Source(absolute(here, name), host) for name in dict.fromkeys(names))
    extension = Extension(
        name=name,
        root=root,
        sources=tuple(
            replace(source, flags=device_flags.kept) if source.on_device else source
            for source in sources
            if backend.is_gpu or not source.on_device
        ),
        includes=tuple(absolute(here, name) for name in folders),
        link_flags=link,
        archs=flags.default_archs(device_flags.archs),
        module=declared["name"].rpartition(".")[2],
        is_imported=bool(declared.get("is_python_module", True)) if is_load else None,
        needs_runtime=declared["kind"] == "gpu" or bool(declared.get("with_cuda")),
        response_files=tuple(response_files.read),
        placement=None if is_load else placement_of(declared, root),
        generated={path: "\n".join(each) for path, each in pieces.items()},
        origins=_origins(pieces, declared) if pieces else {},
    )
    if not declared.get("is_ours"):
        extension = replace(extension, hipify=_hipify_call(declared, extension, folders))
    return extension, device_flags


def _origins(
    pieces: Mapping[Path, Sequence[str]], declared: Mapping[str, Any]
) -> dict[Path, tuple[Origin, ...]]:
    file, line = declared["caller"]
    index = index_of([file, *declared["files"]])
    return {path: origins_of(each, index, (Path(file), line)) for path, each in pieces.items()}


def _device_flags(
    given: Sequence[str], declared: Mapping[str, Any], backend: Backend
) -> flags.DeviceFlags:
    if not (backend.hipifies and declared.get("dlink")):
        return flags.split_device_flags(given, backend)
    if _torch_release(declared) >= (2, 16):
        return flags.split_device_flags(flags.relocatable(given), backend)
    # An older torch would run hipcc with the options of nvcc's device link.
    split = flags.split_device_flags(given, backend)
    return replace(split, refused=(*split.refused, "dlink=True"))


def _without_our_copies(
    names: Sequence[str], here: Path, root: Path, packages: str | None
) -> list[str]:
    """A script that globs `**/*.cu` also finds the copies in our build folders.

    Those in `packages` stay: under test.run, a package that finds its own files finds these.
    """

    @cache
    def is_output(folder: Path) -> bool:
        if folder == root or str(folder) == packages or not folder.is_relative_to(root):
            return False
        return os.path.lexists(folder / OUTPUT_MARK) or is_output(folder.parent)

    return [name for name in names if not is_output(absolute(here, name).parent)]


def _hipify_call(
    declared: Mapping[str, Any], extension: Extension, folders: Sequence[str]
) -> HipifyCall:
    is_load = declared["kind"] == "load"
    tree = build_directory_of(declared, extension.root) if is_load else extension.root
    if tree is None:
        # hipify looks for these in the build folder, and torch's own holds none of them.
        folders = [folder for folder in folders if Path(folder).is_absolute()]
    top = tree or extension.root
    return HipifyCall(
        is_made=extension.has_device_code if is_load else declared["kind"] == "gpu",
        searched=tuple(absolute(top, folder) for folder in folders),
        # hipify compares paths as text, so it never recognises a header in a folder with `..`.
        listed=tuple(absolute(top, f) for f in folders if ".." not in Path(f).parts),
        tree=tree,
        stays_in_tree=not is_load,
    )


def build_directory_of(call: Mapping[str, Any], root: Path) -> Path | None:
    named = call.get("build_directory")
    return absolute(Path(call.get("cwd", root)), named) if named else None


def module_name(name: str, versions: list[str], state: str, *, is_new: bool = False) -> str:
    """A library cannot be unloaded, so a process gives a changed module a new name, as torch does.

    `versions` holds the states in which it has loaded this module so far, and is brought up to date.
    """
    if is_new or versions[-1:] != [state]:
        versions.append(state)
    return name + (f"_v{len(versions) - 1}" if len(versions) > 1 else "")


def placement_of(declared: Mapping[str, Any], root: Path) -> Placement:
    name, named = declared["name"].replace("/", "."), declared["package_dir"]
    parts = name.split(".")
    # setuptools finds a `src` layout by itself.
    found = "src" if (root / "src" / parts[0] / "__init__.py").is_file() else "."
    folders = [absolute(root, named.get("", found))]
    for depth, part in enumerate(parts[:-1], 1):
        folders.append(absolute(root, named.get(".".join(parts[:depth]), folders[-1] / part)))
    return Placement(name, declared["suffix"], tuple(folders))


# Host flags, device flags, link flags and include folders.
_Options = tuple[list[str], list[str], list[str], Sequence[str]]


def _load_options(declared: Mapping[str, Any], backend: Backend) -> _Options:
    def words(key: str) -> list[str]:
        # `load` joins its flags into a shell command, so one item may hold several, or quotes.
        try:
            return shlex.split(" ".join(declared.get(key) or ()))
        except ValueError as error:
            raise Failure(
                Finding(Code.BUILD_ERROR, f"{key} cannot be read: {error}.", "Correct it.")
            ) from None

    host, device, link = map(words, ("extra_cflags", "extra_cuda_cflags", "extra_ldflags"))
    if not declared.get("is_ours"):
        # torch runs the compilers in its build folder.
        folder = build_directory_of(declared, Path("/"))
        host, device, link = (flags.searching_from(folder, each) for each in (host, device, link))
    if backend.hipifies:
        # hipcc gets the host flags too. torch's own flags follow them, and so override them.
        shared = flags.without_macros(host, flags.HIPCC_MACROS)
        if _torch_release(declared) >= (2, 10):
            shared = flags.without_standard(shared)
        host, device = flags.without_macros(host, flags.HIP_MACROS), [*shared, *device]
    return host, device, link, declared.get("extra_include_paths") or ()


def _setup_options(declared: Mapping[str, Any], backend: Backend) -> _Options:
    macros = [
        f"-D{m[0]}" if m[1:] in ([], [None]) else f"-D{m[0]}={m[1]}"
        for m in declared["define_macros"]
    ]
    macros += [f"-U{name}" for name in declared["undef_macros"]]
    given = declared["extra_compile_args"]
    host, device = (
        (given.get("cxx", []), given.get("nvcc", [])) if isinstance(given, dict) else (given, given)
    )
    if backend.hipifies:
        # torch renames only what is under "nvcc", and not a list that both compilers get.
        device = list(map(flags.hipified, device)) if isinstance(given, dict) else device
        # torch's own macros come after `define_macros` and `undef_macros`, and so override them.
        host = [*flags.without_macros(macros, flags.HIP_MACROS), *host]
        device = [*flags.without_macros(macros, flags.HIPCC_MACROS), *device]
        device = _without_overridden_standard(device)
    else:
        host, device = [*macros, *host], [*macros, *device]
    host = _without_overridden_standard(host)
    if declared["py_limited_api"]:
        host, device = (_with_limited_api(each, declared) for each in (host, device))
    link = [*declared["extra_objects"], *(f"-L{folder}" for folder in declared["library_dirs"])]
    libraries = list(declared["libraries"])
    if backend.hipifies and _torch_release(declared) >= (2, 16):
        libraries += declared.get("dlink_libraries") or ()
    link += [*(f"-l{name}" for name in libraries), *declared["extra_link_args"]]
    link += [f"-Wl,-rpath,{folder}" for folder in declared["runtime_library_dirs"]]
    # setuptools passes on the optimisation flags that Python was built with.
    defaults = declared.get("host_defaults", ["-O2", "-DNDEBUG"])
    return [*defaults, *host], device, link, declared["include_dirs"]


def _without_overridden_standard(own: list[str]) -> list[str]:
    """BuildExtension appends its own standard unless it sees `-std=`, and it misses `--std=`."""
    return own if any(flag.startswith("-std=") for flag in own) else flags.without_standard(own)


def _with_limited_api(own: Sequence[str], declared: Mapping[str, Any]) -> list[str]:
    """BuildExtension appends the oldest Python that torch supports, whatever the script names."""
    oldest = "0x030A0000" if _torch_release(declared) >= (2, 10) else "0x03090000"
    return [*flags.without_macros(own, ["Py_LIMITED_API"]), f"-DPy_LIMITED_API={oldest}"]


def _torch_release(declared: Mapping[str, Any]) -> Release:
    return release(declared.get("torch")) or (0, 0)
