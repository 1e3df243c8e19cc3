"""A project as the builder sees it, whichever file described it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Flag, auto
from functools import cached_property
from pathlib import Path

from kernelwright.base.checks import Finding
from kernelwright.knowledge.backends import Backend
from kernelwright.project.script_run import ScriptRun

NAME_THE_SOURCES = (
    "Name its sources in `sources` under [tool.kernelwright], with `include` and the flags."
)
DEVICE_SUFFIXES = (".cu", ".hip")
SOURCE_SUFFIXES = (*DEVICE_SUFFIXES, ".cpp", ".cc", ".cxx", ".c")
# A file, and a line in it.
Origin = tuple[Path, int]


class Supplied(Flag):
    """What the builder adds to a source's flags. torch's loader adds all, and CMake what is asked."""

    NOTHING = 0
    TORCH_HEADERS = auto()
    # Those of the C++ frontend, such as <torch/torch.h>, which have a folder of their own.
    TORCH_API_HEADERS = auto()
    PYTHON_HEADERS = auto()
    TOOLKIT_HEADERS = auto()
    # Such as USE_ROCM.
    TORCH_GPU_FLAGS = auto()
    EXTENSION_NAME = auto()
    PIC = auto()


EVERYTHING = ~Supplied.NOTHING


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...] = ()
    # Whether the device compiler gets it, where that does not follow from its ending.
    is_device_code: bool | None = None
    # Its GPU targets, if those are not the whole library's.
    archs: tuple[str, ...] = field(default=(), compare=False)
    supplied: Supplied = EVERYTHING

    @cached_property
    def on_device(self) -> bool:
        if self.is_device_code is not None:
            return self.is_device_code
        return self.path.suffix in (*DEVICE_SUFFIXES, ".cuh")


@dataclass(frozen=True)
class Package:
    """The Python side of an extension, and what its metadata says."""

    name: str
    folder: Path
    version: int = 1
    license: str = ""
    depends: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = (".py", ".pyi")
    stable_abi: tuple[int, int] | None = None
    # Whether its ops are registered under TORCH_EXTENSION_NAME, whatever that is.
    takes_any_name: bool = False
    # The kernels of the Hub that it loads, each with a `repo-id` and a `version` or `revision`.
    kernel_depends: tuple[Mapping[str, str | int], ...] = ()
    # Whether its Python and data files are packaged as one archive.
    is_zipped: bool = False


@dataclass(frozen=True)
class Placement:
    """Where the project's own installation puts a library."""

    # Its dotted name, such as `package._C`, and what follows that in the name of its file.
    name: str
    suffix: str
    # The folder that holds the packages, then that of each package in the name, outermost first.
    folders: tuple[Path, ...]

    @property
    def path(self) -> Path:
        """The library's place in the source tree, as after `build_ext --inplace`."""
        return self.folders[-1] / (self.name.rpartition(".")[2] + self.suffix)


@dataclass(frozen=True)
class HipifyCall:
    """The call of hipify that a `CUDAExtension`, torch's `load` or kernel-builder makes."""

    # False where torch makes none, as for a `CppExtension`.
    is_made: bool
    # The folders in which it looks for an include, and those whose headers it may translate.
    searched: tuple[Path, ...]
    listed: tuple[Path, ...]
    # Most files in this folder may be translated: a setup.py's own, or `load`'s `build_directory`.
    tree: Path | None
    # Whether no file outside it may be, as for a setup.py.
    stays_in_tree: bool = False
    # The ending of the sources that it is given, if it does not get them all.
    source_suffix: str = ""


@dataclass(frozen=True)
class KernelGroup:
    """A group of sources in a build.toml, which may be meant for some GPUs or toolkits alone."""

    name: str
    sources: frozenset[Path]
    # As the file spells them. Empty for any.
    archs: tuple[str, ...]
    oldest_toolkit: tuple[int, int] | None


@dataclass(frozen=True)
class Bound:
    """The oldest or the newest torch or CUDA that a build.toml allows, and the key that says so."""

    key: str
    version: tuple[int, int]
    is_on_torch: bool
    is_upper: bool


@dataclass(frozen=True)
class Extension:
    name: str
    root: Path
    sources: tuple[Source, ...]
    includes: tuple[Path, ...] = ()
    link_flags: tuple[str, ...] = ()
    archs: tuple[str, ...] = ()
    verify: Path | None = None
    uses_torch: bool = True
    # TORCH_EXTENSION_NAME, where that is not the name: `_C` for `package._C`.
    module: str = ""
    # Whether Python imports it under that name. If None, it does if there is a module in it.
    is_imported: bool | None = False
    # Whether host sources alone call the GPU runtime.
    needs_runtime: bool = False
    # What torch's own build would give hipify. With None, all that the sources reach is translated.
    hipify: HipifyCall | None = None
    # CMake, and so kernel-builder, passes neither torch's __*_NO_HALF_* defines nor the one that
    # brings pybind11.
    is_built_by_cmake: bool = False
    # The compiler of its host sources, where the project chooses one in place of $CXX.
    host_compiler: str = ""
    package: Package | None = None
    placement: Placement | None = None
    kernels: tuple[KernelGroup, ...] = ()
    bounds: tuple[Bound, ...] = ()
    # The files and folders that its own build is given, if that cannot see all the others.
    listed: frozenset[Path] | None = None
    # The static libraries in `link_flags` that are made of some of its sources, each with those.
    archives: Mapping[Path, tuple[Path, ...]] = field(default_factory=dict)
    # Files that some of its flags came from.
    response_files: tuple[Path, ...] = ()
    # Files that the project's own build system would write; they exist only in the build's copy.
    generated: Mapping[Path, str] = field(default_factory=dict)
    # For those that `load_inline` makes of strings, where the user wrote each line.
    origins: Mapping[Path, tuple[Origin, ...]] = field(default_factory=dict, repr=False)
    # For files that a loader copies elsewhere before it calls `load`, the project's own.
    copies: Mapping[Path, Path] = field(default_factory=dict, repr=False)

    @property
    def has_device_code(self) -> bool:
        return self.needs_runtime or any(source.on_device for source in self.sources)

    def is_own(self, source: Source) -> bool:
        """Whether it is a file of the project's, or a copy of one."""
        path = self.copies.get(source.path, source.path)
        is_inside = path.is_relative_to(self.root) and "site-packages" not in path.parts
        return is_inside and path not in self.generated

    def label(self, path: Path) -> str:
        """A file's name as the user knows it: relative to the project."""
        path = self.copies.get(path, path)
        inside = str(path).removeprefix(f"{self.root}/")
        return os.path.relpath(path, self.root) if inside[0] == "/" else inside


@dataclass(frozen=True)
class PythonOnly:
    """What it takes to run a project that has no extension, only kernels such as Triton's."""

    # The folders that its packages are imported from.
    search: tuple[Path, ...]
    package: Package | None
    archs: tuple[str, ...]
    verify: Path | None


@dataclass(frozen=True)
class Project:
    """What a project builds for one backend."""

    origin: str
    extensions: tuple[Extension, ...]
    # The backends that it says it supports; empty if it does not say.
    backends: tuple[Backend, ...] = ()
    warnings: tuple[Finding, ...] = ()
    # Problems that would fail the project's own build. Its sources can still be compiled.
    errors: tuple[Finding, ...] = ()
    # The run of its build script, if one describes it. Of CMake's run only the files are known.
    script: ScriptRun | None = None
    # Whether no file says what is built, so that its extension is only what its folders hold.
    is_guess: bool = False
    # Set if, and only if, it has no extensions.
    python_only: PythonOnly | None = None

    @property
    def has_device_code(self) -> bool:
        return bool(self.python_only) or any(each.has_device_code for each in self.extensions)


def absolute(root: Path, name: str | Path) -> Path:
    """An absolute path without `..`. Links are kept, since includes are found beside the link."""
    return Path(os.path.normpath(root / name))


def identifier(text: str) -> str:
    name = re.sub(r"\W", "_", text, flags=re.ASCII)
    return name if name[:1].isalpha() or name[:1] == "_" else f"_{name}"
