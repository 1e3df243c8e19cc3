"""A project described by the `build.toml` of Hugging Face's kernel-builder, editions 2 to 5."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.backends import BACKENDS, CPU, CUDA, ROCM, Backend
from kernelwright.checks import Code, Finding
from kernelwright.config import read_toml, validate
from kernelwright.errors import UsageError
from kernelwright.project import flags
from kernelwright.project.model import (
    SOURCE_SUFFIXES,
    Extension,
    Package,
    Project,
    Reader,
    Request,
    Source,
    absolute,
    identifier,
)
from kernelwright.project.sources import left_out
from kernelwright.versions import release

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
_SCHEMA = {
    "general": {
        "name": str,
        "version": int,
        "edition": int,
        "license": str,
        "backends": [str],
        "python-depends": [str],
    },
    "torch": {key: [str] for key in _LISTS},
    "kernel": {"*": {"backend": str, **{key: [str] for key in _LISTS}}},
}
_NEWEST_EDITION = 5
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
    groups = _kernels_for(backend, kernels)
    origin = "build.toml"
    if backend.hipifies and not groups:
        groups = _kernels_for(CUDA, kernels)
        origin += ", as it builds for CUDA" if groups else ""
    stable_abi = _stable_abi(binding, backend, path)
    common = ["-O3", "-DNDEBUG", "-DPy_LIMITED_API=0x03090000", *_DEFINES[backend]]
    if version := release(stable_abi):
        common.append(f"-DTORCH_TARGET_VERSION={version[0] << 56 | version[1] << 48:#018x}")
    members = [*groups, binding] if groups else []
    sources = {s.path: s for group in members for s in _sources(root, group, backend, common)}
    python_name = identifier(general["name"])
    extension = Extension(
        name=f"_{python_name}_{backend}",
        root=root,
        sources=tuple(sources.values()),
        includes=tuple(
            root / name
            for name in ("torch-ext", "csrc")
            if name == "torch-ext" or (root / name).is_dir()
        ),
        archs=_archs(groups, backend),
        generated={root / "torch-ext/registration.h": _REGISTRATION},
        for_kernel_builder=True,
        package=Package(
            name=general["name"].replace("_", "-"),
            folder=root / "torch-ext" / python_name,
            version=general.get("version", 1),
            license=general.get("license", ""),
            depends=tuple(general.get("python-depends", ())),
            suffixes=tuple(f".{suffix}" for suffix in ("py", "pyi", *binding.get("pyext", ()))),
            stable_abi=release(stable_abi),
            takes_any_name=True,
        ),
    )
    declared = general.get("backends") or [group["backend"] for group in kernels.values()]
    backends = tuple(
        b for b in BACKENDS.values() if b.name in declared and _kernels_for(b, kernels)
    )
    named = (absolute(root, name) for group in members for name in group.get("src", ()))
    odd = filter(None, (left_out(path, root) for path in named if not path.is_dir()))
    warnings = (*_absent_cutlass(root, groups, request.listed("include")), *odd)
    return Project(origin, (extension,), backends, warnings)


READER = Reader(read, files=("build.toml",))


def _kernels_for(backend: Backend, kernels: Mapping[str, Table]) -> list[Table]:
    return [kernel for kernel in kernels.values() if kernel["backend"] == backend.name]


def _require_supported(document: Table, path: Path) -> None:
    general, kernels = document.get("general", {}), document.get("kernel", {})
    instead = "Name the sources in `sources` under [tool.kernelwright] instead."
    if "name" not in general:
        raise UsageError(f"{path}: [general] has no name.")
    if general.get("edition", 0) > _NEWEST_EDITION or any(
        "backend" not in k for k in kernels.values()
    ):
        raise UsageError(
            f"{path}: only editions 2 to 5 are supported, in which each kernel names a backend. {instead}"
        )
    if "torch" not in document:
        raise UsageError(f"{path} has no [torch] table, so it builds no torch extension. {instead}")


def _stable_abi(binding: Table, backend: Backend, path: Path) -> str | None:
    given = binding.get("stable-abi")
    version = given.get(backend.name) if isinstance(given, dict) else given
    if version is not None and not (isinstance(version, str) and release(version)):
        raise UsageError(f'{path}: stable-abi must be a version such as "2.10", not {version!r}.')
    return version


def _sources(root: Path, group: Table, backend: Backend, common: Sequence[str]) -> Iterator[Source]:
    shared = [*common, *(f"-I{absolute(root, name)}" for name in group.get("include", ()))]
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


def _archs(groups: Sequence[Table], backend: Backend) -> tuple[str, ...]:
    """Targets that every kernel supports."""
    key = _ARCH_KEYS.get(backend, "")
    lists = [
        [re.sub(r"\+PTX$", "", arch) for arch in group[key]] for group in groups if key in group
    ]
    shared = [arch for arch in (lists[0] if lists else ()) if all(arch in other for other in lists)]
    return flags.default_archs([a for a in shared if backend is not ROCM or a in _ROCM_ARCHS])


def _absent_cutlass(
    root: Path, groups: Sequence[Table], includes: Sequence[str]
) -> Iterator[Finding]:
    wanted = {
        name for group in groups for name in group.get("depends", ()) if name.startswith("cutlass")
    }
    if not any((root / folder / "cutlass/cutlass.h").exists() for folder in includes):
        fix = (
            "Check it out, and add its include folder to `include` under [tool.kernelwright.cuda]."
        )
        for name in sorted(wanted):
            yield Finding(
                Code.UNSUPPORTED,
                f"The kernel depends on {name}, which kernelwright does not download.",
                fix,
                "build.toml",
            )
