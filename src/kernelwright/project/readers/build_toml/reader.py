"""Turns a build.toml into a project."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from kernelwright.base.choices import one_of
from kernelwright.base.errors import NoProject, UsageError
from kernelwright.base.versions import Release
from kernelwright.knowledge.backends import BACKENDS, CPU, CUDA, ROCM, Backend
from kernelwright.project import flags
from kernelwright.project.model import (
    SOURCE_SUFFIXES,
    Bound,
    Extension,
    HipifyCall,
    KernelGroup,
    Package,
    Project,
    Source,
    absolute,
    identifier,
)
from kernelwright.project.reader import Reader, ReadRequest
from kernelwright.project.readers.build_toml.findings import (
    absent_files,
    absent_libraries,
    undeclared,
    without_targets,
)
from kernelwright.project.readers.build_toml.schema import (
    ROCM_ARCHS,
    Table,
    is_noarch,
    read_document,
    version_of,
)
from kernelwright.project.readers.python_only import python_only
from kernelwright.project.sources import left_out

_ARCH_KEYS = {ROCM: "rocm-archs", CUDA: "cuda-capabilities"}
_DEFINES = {
    ROCM: ("-DROCM_KERNEL", "-DUSE_ROCM=1"),
    CUDA: ("-DCUDA_KERNEL", "-DUSE_CUDA=1"),
    CPU: ("-DCPU_KERNEL",),
}
_REGISTRATION = """\
#pragma once
#include <Python.h>

// Each macro passes its arguments through one more expansion, so that a name may be a macro.
#define _CONCAT(A, B) A##B
#define CONCAT(A, B) _CONCAT(A, B)
#define _STRINGIFY(A) #A
#define STRINGIFY(A) _STRINGIFY(A)
#define TORCH_LIBRARY_EXPAND(...) TORCH_LIBRARY(__VA_ARGS__)
#define TORCH_LIBRARY_IMPL_EXPAND(...) TORCH_LIBRARY_IMPL(__VA_ARGS__)
#define STABLE_TORCH_LIBRARY_EXPAND(...) STABLE_TORCH_LIBRARY(__VA_ARGS__)
#define STABLE_TORCH_LIBRARY_IMPL_EXPAND(...) STABLE_TORCH_LIBRARY_IMPL(__VA_ARGS__)

// An empty module: importing it runs the registrations above.
#define REGISTER_EXTENSION(NAME)                                                      \\
  PyMODINIT_FUNC CONCAT(PyInit_, NAME)() {                                            \\
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, STRINGIFY(NAME), nullptr}; \\
    return PyModule_Create(&definition);                                              \\
  }
"""


def read(request: ReadRequest) -> Project | None:
    root, backend, path = request.root, request.backend, request.root / "build.toml"
    if not path.is_file():
        return None
    document, unknown = read_document(path)
    if is_noarch(document):
        return _noarch(request, document, path)
    general, binding, kernels = document["general"], document["torch"], document["kernel"]
    own = _kernels_for(backend, kernels)
    uses_cuda_kernels = backend.hipifies and not own
    groups = _kernels_for(CUDA, kernels) if uses_cuda_kernels else own
    origin = "build.toml, as it builds for CUDA" if uses_cuda_kernels and groups else "build.toml"
    stable_abi = _stable_abi(binding, backend, path)
    common = ["-O3", "-DNDEBUG", "-DPy_LIMITED_API=0x03090000", *_DEFINES[backend]]
    if version := stable_abi:
        common.append(f"-DTORCH_TARGET_VERSION={version[0] << 56 | version[1] << 48:#018x}")
    members = [*groups.values(), binding] if groups else []
    sources = {s.path: s for group in members for s in _sources(root, group, backend, common)}
    limited = tuple(_kernel(name, group, backend, path) for name, group in own.items())
    extension = Extension(
        name=f"_{identifier(general['name'])}_{backend}",
        root=root,
        sources=tuple(sources.values()),
        archs=_archs(limited),
        generated={root / "torch-ext/registration.h": _REGISTRATION},
        # kernel-builder tells hipify of no include folder.
        hipify=HipifyCall(True, (), (), root, stays_in_tree=True, source_suffix=".cu"),
        is_built_by_cmake=True,
        package=_package(general, binding, backend, stable_abi, path),
        kernels=limited,
        bounds=tuple(_bounds(general, binding, backend, stable_abi, path)),
        listed=frozenset(_listed(request, binding, kernels)),
    )
    declared = general.get("backends") or [group["backend"] for group in kernels.values()]
    backends = tuple(
        b for b in BACKENDS.values() if b.name in declared and _kernels_for(b, kernels)
    )
    named = dict.fromkeys(absolute(root, name) for g in members for name in g.get("src", ()))
    skipped = filter(None, (left_out(path, root) for path in named if not path.is_dir()))
    absent = absent_libraries(root, groups.values(), request.listed("include"))
    unbuilt = [undeclared(backend)] if groups and backend not in backends else []
    warnings = (*unknown, *unbuilt, *absent, *skipped)
    errors = (*absent_files(named, extension), *without_targets(own))
    return Project(origin, (extension,), backends, warnings, errors)


READER = Reader(read, files=("build.toml",))


def _noarch(request: ReadRequest, document: Table, path: Path) -> Project:
    backend, table = request.backend, document.get("torch-noarch", {})
    package = _package(document["general"], table, backend, None, path)
    archs = _archs([_kernel("noarch", table, backend, path)])
    if project := python_only(request, "build.toml", package, archs):
        return project
    raise NoProject(
        f"{path} has no [torch] table, so it builds no torch extension. Its Python has no Triton "
        "kernel either, and does not call torch.compile."
    )


def _kernels_for(backend: Backend, kernels: Mapping[str, Table]) -> dict[str, Table]:
    return {name: kernel for name, kernel in kernels.items() if kernel["backend"] == backend.name}


def _listed(request: ReadRequest, binding: Table, kernels: Mapping[str, Table]) -> Iterator[Path]:
    """What kernel-builder copies for any backend, and what the settings add, such as CUTLASS."""
    root = request.root
    names = [name for group in (binding, *kernels.values()) for name in group.get("src", ())]
    words = (*request.listed("cxx-flags"), *request.listed("device-flags"))
    names += (re.sub(r"^-(I|isystem|iquote|idirafter|include|imacros)", "", w) for w in words)
    paths = (absolute(root, name) for name in (*names, *request.listed("include")) if name)
    yield from filter(os.path.lexists, paths)
    if endings := tuple(f".{ending}" for ending in binding.get("pyext", ())):
        yield from (path for path in root.glob("torch-ext/**/*") if path.name.endswith(endings))


def _kernel(name: str, group: Table, backend: Backend, path: Path) -> KernelGroup:
    archs = group.get(_ARCH_KEYS.get(backend, ""), ())
    if backend is ROCM:
        archs = [arch for arch in archs if arch in ROCM_ARCHS]
    elif invalid := [arch for arch in archs if not re.fullmatch(r"\d\d?\.\d[af]?(\+PTX)?", arch)]:
        raise UsageError(f'{path}: cuda-capabilities are written as "9.0", not {invalid[0]!r}.')
    oldest = group.get("cuda-minver") if backend is CUDA else None
    return KernelGroup(
        name=f"[kernel.{name}]",
        sources=frozenset(absolute(path.parent, each) for each in group.get("src", ())),
        archs=tuple(archs),
        oldest_toolkit=None if oldest is None else version_of(oldest, "cuda-minver", path),
    )


def _bounds(
    general: Table, binding: Table, backend: Backend, stable_abi: Release | None, path: Path
) -> Iterator[Bound]:
    if stable_abi:
        yield Bound("torch.stable-abi", stable_abi, is_on_torch=True, is_upper=False)
    given = {f"torch.{key}": binding.get(key) for key in ("minver", "maxver")}
    for key in ("minver", "maxver") if backend is CUDA else ():
        # Edition 2 has the second spelling.
        given[f"general.cuda.{key}"] = general.get("cuda", {}).get(key)
        given[f"general.cuda-{key}"] = general.get(f"cuda-{key}")
    for key, text in given.items():
        if text is not None:
            yield Bound(
                key, version_of(text, key, path), key.startswith("torch"), key.endswith("maxver")
            )


def _package(
    general: Table, binding: Table, backend: Backend, stable_abi: Release | None, path: Path
) -> Package:
    layout = general.get("build-layout", "files")
    own = general.get("cuda", {}) if backend is CUDA else {}
    kernels = (*general.get("kernel-depends", ()), *own.get("kernel-depends", ()))
    if any("repo-id" not in k or ("version" in k) == ("revision" in k) for k in kernels):
        raise UsageError(
            f"{path}: each item of kernel-depends needs a repo-id, and either a version or a revision."
        )
    return Package(
        name=general["name"].replace("_", "-"),
        folder=path.parent / "torch-ext" / identifier(general["name"]),
        version=general.get("version", 1),
        license=general.get("license", ""),
        depends=(*general.get("python-depends", ()), *own.get("python-depends", ())),
        kernel_depends=kernels,
        suffixes=tuple(f".{suffix}" for suffix in ("py", "pyi", *binding.get("pyext", ()))),
        stable_abi=stable_abi,
        takes_any_name=True,
        is_zipped=one_of(layout, ("files", "zip"), f"{path}: general.build-layout") == "zip",
    )


def _stable_abi(binding: Table, backend: Backend, path: Path) -> Release | None:
    given = binding.get("stable-abi")
    version = given.get(backend.name) if isinstance(given, dict) else given
    return None if version is None else version_of(version, "stable-abi", path)


def _sources(root: Path, group: Table, backend: Backend, common: Sequence[str]) -> Iterator[Source]:
    folders = [*group.get("include", ()), *(["csrc"] if (root / "csrc").is_dir() else [])]
    shared = [*common, *(f"-I{absolute(root, name)}" for name in folders)]
    written_for = BACKENDS.get(group.get("backend", ""))
    # As in kernel-builder, the cxx-flags of a ROCm kernel are read but never applied.
    host = [] if written_for is ROCM else group.get("cxx-flags", [])
    device = [*group.get("hip-flags", ()), *group.get("cuda-flags", ())]
    if written_for is CUDA and backend.hipifies:
        device = [*flags.split_device_flags(device, backend).kept]
    elif written_for is CUDA:
        device.append("-DENABLE_FP8")
    for name in group.get("src", ()):
        source = Source(absolute(root, name))
        if source.path.suffix in SOURCE_SUFFIXES:
            own = device if source.on_device else ["-fno-gnu-unique", *host]
            yield Source(source.path, (*shared, *own))


def _archs(kernels: Sequence[KernelGroup]) -> tuple[str, ...]:
    """The targets that every kernel supports, or if there is none, those that any does."""
    lists = [[arch.removesuffix("+PTX") for arch in k.archs] for k in kernels if k.archs]
    named = [arch for archs in lists for arch in archs]
    return flags.default_archs([a for a in named if all(a in archs for archs in lists)] or named)
