"""`kernelwright.load` and `kernelwright.load_inline`, drop-in replacements for torch's."""

from __future__ import annotations

import importlib.util
import os
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelwright.base.cache import cache_of
from kernelwright.base.stamps import checksum, digest
from kernelwright.builder.mirror import includes
from kernelwright.context.model import Context
from kernelwright.context.settings import read_settings
from kernelwright.drop_ins.building import built, extension_for, job_for, raising
from kernelwright.emulator.errors import NotEmulated
from kernelwright.emulator.records import record_lack
from kernelwright.project.script.declarations import module_name

# The versions of each extension that this process has loaded.
_loaded_versions: dict[str, list[str]] = {}
# The checksum of each library that was loaded, by its path.
_loaded_libraries: dict[Path, str] = {}


def load(
    name: str,
    sources: str | Sequence[str],
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[str] | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> ModuleType | str:
    """Build and load an extension. Arguments and result are those of torch's `load`.

    Raises RuntimeError, with the cause and its fix, if it does not build.
    """
    given: dict[str, Any] = dict(locals())
    import torch.utils.cpp_extension

    names = [
        os.fspath(s) for s in ([sources] if isinstance(sources, str | os.PathLike) else sources)
    ]
    if is_standalone or with_sycl or any(source.endswith(".sycl") for source in names):
        return torch.utils.cpp_extension.load(**given)  # type: ignore[no-any-return]
    # The sources' own folder, so that the result does not depend on where Python was started.
    folders = [Path(source).absolute().parent for source in names] or [Path.cwd()]
    root = Path(os.path.normpath(os.path.commonpath(folders)))
    return _build_and_load({**given, "sources": names}, root)


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    sycl_sources: str | Sequence[str] | None = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[str] | None = None,
    build_directory: str | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
) -> ModuleType | str:
    """Build and load an extension from strings. Arguments and result are those of torch's.

    Raises RuntimeError, with the cause, its line in the calling file and its fix, if it does not build.
    """
    given: dict[str, Any] = dict(locals())
    import torch.utils.cpp_extension

    if sycl_sources or with_sycl:
        return torch.utils.cpp_extension.load_inline(**given)  # type: ignore[no-any-return]
    stack = traceback.extract_stack()[:-1]
    # A notebook cell or the REPL has no file.
    files = [Path(frame.filename).absolute() for frame in stack if os.path.isfile(frame.filename)]  # noqa: PTH113
    caller = Path(stack[-1].filename).absolute()
    root = caller.parent if caller in files else Path.cwd()
    own = [str(file) for file in files if file.is_relative_to(root)]
    return _build_and_load({**given, "caller": [caller, stack[-1].lineno], "files": own}, root)


def _build_and_load(given: dict[str, Any], root: Path) -> ModuleType | str:
    call = {**given, "kind": "load", "cwd": Path.cwd(), "is_ours": True}
    chosen = call["build_directory"] or os.environ.get("TORCH_EXTENSIONS_DIR")
    with raising(RuntimeError, call["name"]):
        settings = replace(read_settings({"verbose": call["verbose"]}), root=root)
        output = (
            Path(chosen).absolute() if chosen else cache_of("builds") / digest(root, call["name"])
        )
        context = Context(settings, stage="load", output=output)
        extension, _ = extension_for(call, root, context.torch())
        lack = f"`load` cannot build the GPU code of {extension.name}"
        if extension.has_device_code and record_lack(lack):
            fix = "Run this code with test.run, which builds what it loads."
            raise NotEmulated(f"On the emulator, {lack}.", fix)
        job = job_for(extension, context)
        # The include scan detects most changes. Any other shows as a library with a new checksum.
        state = digest(repr(extension), includes.scan(extension).digest())
        versions = _loaded_versions.setdefault(extension.name, [])
        for is_new in (False, True):
            name = module_name(extension.name, versions, state, is_new=is_new)
            job = replace(job, extension=replace(extension, name=name, module=name))
            with built(job, is_shown=call["verbose"]) as library:
                content = checksum(library)
                if _loaded_libraries.setdefault(library, content) == content:
                    return _import(name, library, call["is_python_module"])
    raise AssertionError("a new version has a new path")


def _import(name: str, library: Path, is_python_module: bool) -> ModuleType | str:
    import torch

    if not is_python_module:
        torch.ops.load_library(str(library))
        return str(library)
    spec = importlib.util.spec_from_file_location(name, library)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
