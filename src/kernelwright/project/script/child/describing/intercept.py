"""Replaces whatever would compile, or run hipify on the project's own files."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType
from typing import Any

from .answers import Finished, answer
from .cmake_call import report_cmake_call
from .watch import Watch

EXTENSION_FIELDS = (
    *("name", "sources", "include_dirs", "define_macros", "undef_macros", "libraries"),
    *("library_dirs", "extra_compile_args", "extra_link_args", "extra_objects", "py_limited_api"),
    *("runtime_library_dirs", "dlink", "dlink_libraries", "declared_at"),
)


class NotBuilt(ModuleType):
    """Stands for the module that `load` would return. Using it ends the script."""

    def __getattr__(self, name: str) -> Any:
        # Python's own machinery looks for such names in every module.
        raise AttributeError(name) if name.startswith("__") else Finished


def lines_in(script: str, stack: Iterable[traceback.FrameSummary]) -> list[int | None]:
    return [frame.lineno for frame in stack if frame.filename == script]


def file_suffix(extension: Any, commands: dict[str, Any]) -> str:
    """What setuptools would put after the module's name. Some packages load the file by name."""
    import setuptools

    # torch keeps this option inside the command's class, which may be any subclass of the script's.
    with suppress(Exception):
        if commands["build_ext"](setuptools.Distribution()).no_python_abi_suffix:
            return ".so"
    return ".abi3.so" if getattr(extension, "py_limited_api", False) else EXTENSION_SUFFIXES[0]


def intercept(loaded: list[object], watch: Watch, script: str) -> None:
    """Each call of `load` or `load_inline` is also added to `loaded`."""
    import setuptools
    from torch.utils import cpp_extension

    def load(original: Any, is_ours: bool, /, *given: Any, **options: Any) -> NotBuilt:
        arguments = inspect.signature(original).bind(*given, **options).arguments
        stack = traceback.extract_stack()[:-1]
        own = [frame for frame in stack if watch.is_own(frame.filename)]
        caller = own[-1:] or stack[-1:]
        call = {"kind": "load", "is_ours": is_ours, **_context()}
        call.update(lines=lines_in(script, stack), called_from=[frame.name for frame in own])
        call.update(declared_at=watch.own_lines(traceback.walk_stack(sys._getframe())))
        call.update(caller=[caller[0].filename, caller[0].lineno], files=watch.own_files())
        loaded.append(call)
        answer(call | arguments)
        # Many modules put themselves there as they are loaded, and loaders then import them by name.
        sys.modules.setdefault(arguments["name"], module := NotBuilt(arguments["name"]))
        return module

    loaders = {name: vars(cpp_extension)[name] for name in ("load", "load_inline")}
    vars(cpp_extension).update(
        {name: partial(load, original, False) for name, original in loaders.items()},
        CUDAExtension=partial(_extension, "gpu", watch),
        CppExtension=partial(_extension, "cpu", watch),
    )
    vars(setuptools)["setup"] = vars(__import__("distutils.core").core)["setup"] = _setup
    with suppress(ImportError):
        vars(__import__("skbuild"))["setup"] = _scikit_build_setup
    ours = sys.modules["kernelwright"] = ModuleType("kernelwright")
    vars(ours).update(
        {name: partial(load, original, True) for name, original in loaders.items()},
        BuildExtension=cpp_extension.BuildExtension,
    )


def _context() -> dict[str, Any]:
    import torch

    # Which of a script's flags take effect depends on torch's version.
    return {"torch": str(torch.__version__), "cwd": Path.cwd()}


def _extension(
    kind: str, watch: Watch, /, name: str, sources: Any, *more: Any, **options: Any
) -> Any:
    import setuptools

    libraries = options.pop("dlink_libraries", None)
    dlink = bool(options.pop("dlink", False) or libraries)
    made = setuptools.Extension(name, [os.fspath(s) for s in sources], *more, **options)
    vars(made).update(kind=kind, declared_at=watch.own_lines(traceback.walk_stack(sys._getframe())))
    if kind == "gpu":
        vars(made).update(dlink=dlink, dlink_libraries=libraries)
    return made


def _setup(**options: Any) -> None:
    extensions, commands = options.get("ext_modules") or (), options.get("cmdclass") or {}
    for extension in extensions:
        fields = {field: getattr(extension, field, None) for field in EXTENSION_FIELDS}
        fields["package_dir"] = options.get("package_dir") or {}
        fields["suffix"] = file_suffix(extension, commands)
        answer({"kind": getattr(extension, "kind", "other"), **fields, **_context()})
    has_own_builder = extensions and "build_ext" in commands
    if has_own_builder and not any(hasattr(extension, "kind") for extension in extensions):
        report_cmake_call(options)
    raise Finished


def _scikit_build_setup(**options: Any) -> None:
    source = ["-S", options.get("cmake_source_dir") or "."]
    arguments = ["-DSKBUILD=TRUE", *options.get("cmake_args", ()), *source]
    install_dir = options.get("cmake_install_dir") or ""
    answer({"kind": "cmake", "arguments": arguments, "install_dir": install_dir, **_context()})
    raise Finished
