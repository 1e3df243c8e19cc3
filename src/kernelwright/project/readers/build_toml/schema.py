"""Reads the file, and checks its keys and values against its edition."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.choices import one_of, suggestion
from kernelwright.base.errors import UsageError
from kernelwright.base.versions import Release, release
from kernelwright.knowledge.backends import ROCM
from kernelwright.project.config import Text, Texts, TomlTable, read_toml, validate

_NEWEST_EDITION = 6
# From this edition on, a kernel names its `language`, such as cpp-rocm, and no `backend`.
_LANGUAGE_EDITION = 6
# The keys that edition 6 allows in each table.
_GENERAL_KEYS = (
    *("name", "version", "edition", "license", "upstream", "source", "backends", "build-layout"),
    *("hub", "cuda", "neuron", "tpu", "xpu", "python-depends", "kernel-depends"),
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
ROCM_ARCHS = (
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

Table = Mapping[str, Any]


class _KernelDependency(TomlTable, frozen=True):
    repo_id: Text = ""
    version: int = 0
    revision: Text = ""


class _Dependencies(TomlTable, frozen=True):
    python_depends: Texts = ()
    kernel_depends: tuple[_KernelDependency, ...] = ()


class _General(_Dependencies, frozen=True):
    name: Text = ""
    version: int = 0
    edition: int = 0
    license: Text = ""
    backends: Texts = ()
    build_layout: Text = ""
    cuda: _Dependencies = _Dependencies()


class _SourceGroup(TomlTable, frozen=True):
    backend: Text = ""
    language: Text = ""
    src: Texts = ()
    include: Texts = ()
    depends: Texts = ()
    cxx_flags: Texts = ()
    hip_flags: Texts = ()
    cuda_flags: Texts = ()
    rocm_archs: Texts = ()
    cuda_capabilities: Texts = ()
    pyext: Texts = ()


class _BuildToml(TomlTable, frozen=True):
    general: _General = _General()
    torch: _SourceGroup = _SourceGroup()
    torch_noarch: _SourceGroup = _SourceGroup()
    kernel: dict[str, _SourceGroup] | None = None


def read_document(path: Path) -> tuple[Table, list[Finding]]:
    """The file, with a `backend` in each kernel as before edition 6, and its unknown keys."""
    document = read_toml(path)
    validate(document, _BuildToml, path)
    _require_supported(document, path)
    general, kernels = document["general"], document.get("kernel", {})
    unknown: list[Finding] = []
    if is_noarch(document):
        return document, unknown
    if general.get("edition", 0) >= _LANGUAGE_EDITION:
        kernels = {name: _with_backend(name, kernel, path) for name, kernel in kernels.items()}
        unknown += _unknown_keys(document)
    elif any("backend" not in kernel for kernel in kernels.values()):
        raise UsageError(
            f"{path}: each kernel needs a `backend` in editions 2 to 5, or a `language` with "
            f"`edition = 6` under [general]. Edition 1 is not supported. {_INSTEAD}"
        )
    return {**document, "kernel": kernels}, unknown


def is_noarch(document: Table) -> bool:
    """Whether it packages Python alone. Up to edition 3, a file with no table for torch does."""
    is_universal = document["general"].get("universal") is True
    has_binding = not {"torch", "tvm-ffi"}.isdisjoint(document)
    return not document.get("kernel") and (is_universal or not has_binding)


def version_of(text: object, key: str, path: Path) -> Release:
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
    if "torch" not in document and not is_noarch(document):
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
