"""`kernelwright.BuildExtension`, a drop-in replacement for torch's."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from setuptools.errors import CompileError
from torch.utils import cpp_extension

from kernelwright.base.cache import cache_of
from kernelwright.base.files import write_atomically
from kernelwright.base.stamps import digest
from kernelwright.context.model import Context
from kernelwright.context.settings import read_settings
from kernelwright.drop_ins.building import built, extension_for, job_for, raising
from kernelwright.machine.torch import Torch
from kernelwright.project.model import SOURCE_SUFFIXES, Extension

_GPU_LIBRARIES = ("amdhip64", "c10_hip", "torch_hip", "cudart", "c10_cuda", "torch_cuda")
# `CppExtension` and `CUDAExtension` add these, and so does our builder.
_TORCH_LIBRARIES = ("c10", "torch", "torch_cpu", "torch_python", *_GPU_LIBRARIES)


class BuildExtension(cpp_extension.BuildExtension):
    """Builds each `CUDAExtension` and `CppExtension`. torch builds all others, such as SYCL's."""

    extensions: list[Any]

    def build_extensions(self) -> None:
        every = self.extensions
        self.check_extensions_list(every)
        for extension in filter(_is_ours_to_build, every):
            # An extension with `optional=True` may fail.
            with self._filter_build_errors(extension):
                self.build_extension(extension)
        try:
            self.extensions = [each for each in every if not _is_ours_to_build(each)]
            if self.extensions:
                super().build_extensions()
        finally:
            self.extensions = every

    def build_extension(self, ext: Any) -> None:
        if not _is_ours_to_build(ext):
            super().build_extension(ext)
            return
        root = Path.cwd()
        with raising(CompileError, ext.name):
            # In the project's own build folder it would be taken for the result of `build.full`.
            output = cache_of("builds") / digest(root, "setuptools")
            context = Context(
                read_settings({"project": str(root)}), stage="build_ext", output=output
            )
            extension, flags = extension_for(
                self._declared(ext, context.torch()), root, context.torch()
            )
            # Given any target flag, torch adds none of its own.
            context = replace(
                context, settings=replace(context.settings, archs=flags.exact_archs or None)
            )
            job = job_for(self._with_link_defaults(extension), context)
            with built(job, is_shown=True) as library:
                path = Path(self.get_ext_fullpath(ext.name))
                write_atomically(path, library.read_bytes())
                path.chmod(library.stat().st_mode)

    def _declared(self, ext: Any, torch: Torch) -> dict[str, Any]:
        """The arguments that the script gave `CUDAExtension`, and those of this command."""
        is_gpu = any(name in _GPU_LIBRARIES for name in ext.libraries)
        device = "cuda" if is_gpu else "cpu"
        added = {*cpp_extension.include_paths(device), *cpp_extension.library_paths(device)}
        given = ext.extra_compile_args

        def own(folders: Iterable[str]) -> list[str]:
            names = map(os.fspath, folders)
            return [name for name in names if name not in added and name != torch.python_include]

        libraries = [*ext.libraries, *self.libraries]
        if self.distribution.has_c_libraries():
            libraries += self.get_finalized_command("build_clib").get_library_names() or ()
        return {
            **vars(ext),
            "kind": "gpu" if is_gpu else "cpu",
            "sources": sorted(
                _before_hipify(ext.sources) if is_gpu else map(os.fspath, ext.sources)
            ),
            "include_dirs": own([*ext.include_dirs, *self.include_dirs]),
            "library_dirs": own([*ext.library_dirs, *self.compiler.library_dirs]),
            "libraries": [name for name in libraries if name not in _TORCH_LIBRARIES],
            "runtime_library_dirs": [*ext.runtime_library_dirs, *(self.rpath or ())],
            "define_macros": [list(macro) for macro in (*(self.define or ()), *ext.define_macros)],
            "undef_macros": [*(self.undef or ()), *ext.undef_macros],
            "extra_objects": [*map(os.fspath, ext.extra_objects), *(self.link_objects or ())],
            "dlink": isinstance(given, dict) and "nvcc_dlink" in given,
            "host_defaults": [*self.compiler.compiler_so[1:], *(["-g"] if self.debug else ())],
            "package_dir": {},
            "suffix": "",
        }

    def _with_link_defaults(self, extension: Extension) -> Extension:
        """setuptools links with the flags that Python was built with, and with LDFLAGS."""
        flags = (flag for flag in self.compiler.linker_so[1:] if flag != "-shared")
        return replace(extension, link_flags=(*flags, *extension.link_flags))


def _is_ours_to_build(ext: Any) -> bool:
    return "c10" in ext.libraries and all(
        Path(name).suffix in (*SOURCE_SUFFIXES, ".cuh") for name in ext.sources
    )


def _before_hipify(sources: Iterable[str]) -> list[str]:
    """The original sources. With a ROCm torch, `CUDAExtension` has replaced them with hipified ones.

    The builder hipifies them again, so that its findings name the user's own files.
    """
    from torch.utils.hipify.hipify_python import HIPIFY_FINAL_RESULT

    originals = {
        result.hipified_path: name
        for name, result in HIPIFY_FINAL_RESULT.items()
        # A script that runs hipify itself has passed the translation on as a source.
        if result.hipified_path not in HIPIFY_FINAL_RESULT
    }
    return [originals.get(os.path.abspath(name), os.fspath(name)) for name in sources]  # noqa: PTH100
