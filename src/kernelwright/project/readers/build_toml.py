"""A project described by the `build.toml` of Hugging Face's kernel-builder, editions 2 to 6."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.choices import one_of, suggestion
from kernelwright.base.errors import UsageError
from kernelwright.base.versions import Release, release
from kernelwright.knowledge.backends import BACKENDS, CPU, CUDA, ROCM, Backend
from kernelwright.project import flags
from kernelwright.project.config import read_toml, validate
from kernelwright.project.model import (
    SOURCE_SUFFIXES,
    Bound,
    Extension,
    HipifyCall,
    Kernel,
    Package,
    Project,
    Reader,
    Request,
    Source,
    absolute,
    identifier,
)
from kernelwright.project.sources import left_out

_LISTS = (
    "src",
    "include",
    "depends",
    "cxx-flags",
    "hip-flags",
    "cuda-flags",
    "rocm-archs",
    "cuda-capabilities",
    "pyext",
)
_DEPENDS = {
    "python-depends": [str],
    "kernel-depends": [{"repo-id": str, "version": int, "revision": str}],
}
_SCHEMA = {
    "general": {
        "name": str,
        "version": int,
        "edition": int,
        "license": str,
        "backends": [str],
        "build-layout": str,
        **_DEPENDS,
        "cuda": _DEPENDS,
    },
    "torch": {key: [str] for key in _LISTS},
    "kernel": {"*": {"backend": str, "language": str, **{key: [str] for key in _LISTS}}},
}
_NEWEST_EDITION = 6
# From this edition on, a kernel names its `language`, such as cpp-rocm, and no `backend`.
_LANGUAGE_EDITION = 6
# The keys that edition 6 allows in each table.
_GENERAL_KEYS = (
    *("name", "version", "edition", "license", "upstream", "source", "backends", "build-layout"),
    *("hub", "cuda", "neuron", "tpu", "xpu", *_DEPENDS),
)
_TORCH_KEYS = ("src", "include", "pyext", "cxx-flags", "minver", "maxver", "stable-abi")
_KERNEL_KEYS = ("language", "src", "include", "depends", "cxx-flags")
_LANGUAGE_KEYS = {
    "cpp-cpu": (),
    "cpp-cuda": ("cuda-capabilities", "cuda-flags", "cuda-minver"),
    "cpp-metal": (),
    "cpp-rocm": ("rocm-archs", "hip-flags"),
    "cpp-xpu": ("sycl-flags",),
}
_INSTEAD = "Name the sources in `sources` under [tool.kernelwright] instead."
# kernel-builder silently drops any other target, and many files still name gfx940.
_ROCM_ARCHS = (
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1030",
    "gfx1100",
    "gfx1101",
    "gfx1200",
    "gfx1201",
)
_ARCH_KEYS = {ROCM: "rocm-archs", CUDA: "cuda-capabilities"}
_DEFINES = {
    ROCM: ("-DROCM_KERNEL", "-DUSE_ROCM=1"),
    CUDA: ("-DCUDA_KERNEL", "-DUSE_CUDA=1"),
    CPU: ("-DCPU_KERNEL",),
}
# For each library in `depends`, a path that its include folder has, and the table to name that in.
_LIBRARIES = {
    "cutlass": ("cutlass/cutlass.h", "tool.kernelwright.cuda"),
    "torch-stable-abi-shim": ("torch_stable_abi_shim", "tool.kernelwright"),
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

Table = Mapping[str, Any]


def read(request: Request) -> Project | None:
    root, backend, path = request.root, request.backend, request.root / "build.toml"
    if not path.is_file():
        return None
    document = read_toml(path)
    validate(document, _SCHEMA, "", path, closed=False)
    _require_supported(document, path)
    general, binding, kernels = document["general"], document["torch"], document.get("kernel", {})
    unknown: list[Finding] = []
    if general.get("edition", 0) >= _LANGUAGE_EDITION:
        kernels = {name: _with_backend(name, kernel, path) for name, kernel in kernels.items()}
        unknown += _unknown_keys(document)
    elif any("backend" not in kernel for kernel in kernels.values()):
        raise UsageError(
            f"{path}: each kernel needs a `backend` in editions 2 to 5, or a `language` with "
            f"`edition = 6` under [general]. Edition 1 is not supported. {_INSTEAD}"
        )
    own = _kernels_for(backend, kernels)
    is_borrowed = backend.hipifies and not own
    groups = _kernels_for(CUDA, kernels) if is_borrowed else own
    origin = "build.toml, as it builds for CUDA" if is_borrowed and groups else "build.toml"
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
    odd = filter(None, (left_out(path, root) for path in named if not path.is_dir()))
    absent = _absent_libraries(root, groups.values(), request.listed("include"))
    undeclared = [_undeclared(backend)] if groups and backend not in backends else []
    warnings = (*unknown, *undeclared, *absent, *odd)
    faults = (*_absent_files(named, extension), *_without_targets(own))
    return Project(origin, (extension,), backends, warnings, faults)


READER = Reader(read, files=("build.toml",))


def _kernels_for(backend: Backend, kernels: Mapping[str, Table]) -> dict[str, Table]:
    return {name: kernel for name, kernel in kernels.items() if kernel["backend"] == backend.name}


def _undeclared(backend: Backend) -> Finding:
    cause = f"build.toml does not declare a {backend} build, so kernel-builder would make none."
    fix = f'Have "{backend}" in `backends`, and a [kernel] table for {backend} with its sources.'
    return Finding(Code.UNSUPPORTED, cause, fix, "build.toml")


def _listed(request: Request, binding: Table, kernels: Mapping[str, Table]) -> Iterator[Path]:
    """What kernel-builder copies for any backend, and what the settings add, such as CUTLASS."""
    root = request.root
    names = [name for group in (binding, *kernels.values()) for name in group.get("src", ())]
    words = (*request.listed("cxx-flags"), *request.listed("device-flags"))
    names += (re.sub(r"^-(I|isystem|iquote|idirafter|include|imacros)", "", w) for w in words)
    paths = (absolute(root, name) for name in (*names, *request.listed("include")) if name)
    yield from filter(os.path.lexists, paths)
    if endings := tuple(f".{ending}" for ending in binding.get("pyext", ())):
        yield from (path for path in root.glob("torch-ext/**/*") if path.name.endswith(endings))


def _absent_files(named: Iterable[Path], extension: Extension) -> Iterator[Finding]:
    """The builder itself reports the sources among them."""
    for path in named:
        is_there = os.path.lexists(path) or path in extension.generated
        if not is_there and path.suffix not in SOURCE_SUFFIXES:
            cause = f"A `src` lists {extension.label(path)}, which does not exist."
            fix = "Restore the file, or take it off the list."
            yield Finding(Code.MISSING_SOURCE, cause, fix, "build.toml")


def _without_targets(kernels: Mapping[str, Table]) -> Iterator[Finding]:
    for name, kernel in kernels.items():
        if kernel.get("rocm-archs") and set(kernel["rocm-archs"]).isdisjoint(_ROCM_ARCHS):
            cause = f"kernel-builder supports none of the rocm-archs of [kernel.{name}]."
            fix = f"Choose from {', '.join(_ROCM_ARCHS)}."
            yield Finding(Code.ARCH_UNKNOWN, cause, fix, "build.toml")


def _kernel(name: str, group: Table, backend: Backend, path: Path) -> Kernel:
    archs = group.get(_ARCH_KEYS.get(backend, ""), ())
    if backend is ROCM:
        archs = [arch for arch in archs if arch in _ROCM_ARCHS]
    elif odd := [arch for arch in archs if not re.fullmatch(r"\d\d?\.\d[af]?(\+PTX)?", arch)]:
        raise UsageError(f'{path}: cuda-capabilities are written as "9.0", not {odd[0]!r}.')
    oldest = group.get("cuda-minver") if backend is CUDA else None
    return Kernel(
        name=f"[kernel.{name}]",
        sources=frozenset(absolute(path.parent, each) for each in group.get("src", ())),
        archs=tuple(archs),
        oldest_toolkit=None if oldest is None else _version(oldest, "cuda-minver", path),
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
                key, _version(text, key, path), key.startswith("torch"), key.endswith("maxver")
            )


def _version(text: object, key: str, path: Path) -> Release:
    """Its major and minor. "13" is 13.0."""
    version = release(f"{text}.0") if isinstance(text, str) else None
    if version is None:
        raise UsageError(f'{path}: {key} must be a version such as "2.10", not {text!r}.')
    return version


def _require_supported(document: Table, path: Path) -> None:
    general = document.get("general", {})
    if "name" not in general:
        raise UsageError(f"{path}: [general] has no name.")
    if general.get("edition", 0) > _NEWEST_EDITION:
        raise UsageError(
            f"{path} is of edition {general['edition']}, and only editions 2 to "
            f"{_NEWEST_EDITION} are supported. {_INSTEAD}"
        )
    if "torch" not in document:
        raise UsageError(
            f"{path} has no [torch] table, so it builds no torch extension. {_INSTEAD}"
        )


def _with_backend(name: str, kernel: Table, path: Path) -> Table:
    """A kernel of edition 6 as earlier editions write it, less the keys of other languages."""
    if "language" not in kernel:
        example = f"cpp-{kernel.get('backend', ROCM)}"
        raise UsageError(
            f"{path}: [kernel.{name}] has no language. Since edition 6 it takes the place of "
            f'`backend`, as in `language = "{example}"`.'
        )
    if kernel["language"].startswith("rust-"):
        raise UsageError(f"{path}: [kernel.{name}] is in Rust, which a [torch] project cannot use.")
    language = one_of(kernel["language"], _LANGUAGE_KEYS, f"{path}: kernel.{name}.language")
    known = {key: kernel[key] for key in _keys_of(kernel) if key in kernel}
    return {**known, "backend": language.removeprefix("cpp-")}


def _keys_of(kernel: Table) -> tuple[str, ...]:
    return (*_KERNEL_KEYS, *_LANGUAGE_KEYS[kernel["language"]])


def _unknown_keys(document: Table) -> Iterator[Finding]:
    """kernel-builder rejects these. They only warn here, since it adds keys within an edition."""
    kernels = document.get("kernel", {}).items()
    tables = (
        ("The file", document, ("general", "torch", "kernel")),
        ("[general]", document["general"], _GENERAL_KEYS),
        ("[torch]", document["torch"], _TORCH_KEYS),
        *((f"[kernel.{name}]", kernel, _keys_of(kernel)) for name, kernel in kernels),
    )
    for title, table, known in tables:
        for key in (key for key in table if key not in known):
            cause = f"{title} has the key '{key}', which edition 6 does not allow. It was ignored."
            yield Finding(Code.UNSUPPORTED, cause, suggestion(key, known), "build.toml")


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
    return None if version is None else _version(version, "stable-abi", path)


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


def _archs(kernels: Sequence[Kernel]) -> tuple[str, ...]:
    """The targets that every kernel supports, or if there is none, those that any does."""
    lists = [[arch.removesuffix("+PTX") for arch in k.archs] for k in kernels if k.archs]
    named = [arch for archs in lists for arch in archs]
    return flags.default_archs([a for a in named if all(a in archs for archs in lists)] or named)


def _absent_libraries(
    root: Path, groups: Iterable[Table], includes: Sequence[str]
) -> Iterator[Finding]:
    """The header libraries that kernel-builder would supply, and that no include folder has."""
    wanted = {name for group in groups for name in group.get("depends", ())}
    for name in sorted(wanted):
        sign, table = _LIBRARIES.get(name.partition("_")[0], ("", ""))
        if sign and not any((root / folder / sign).exists() for folder in includes):
            yield Finding(
                Code.UNSUPPORTED,
                f"The kernel depends on {name}, which kernelwright does not download.",
                f"Check it out, and add its include folder to `include` under [{table}].",
                "build.toml",
            )
