"""`kernelwright.load`, in the place of `torch.utils.cpp_extension.load`."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelwright.builder import includes
from kernelwright.builder.plan import missing_sources, planned
from kernelwright.checks import Check, Code, Finding
from kernelwright.errors import Failure, UsageError
from kernelwright.files import cache_of, digest, read_text
from kernelwright.machine.torch import find_torch
from kernelwright.progress import no_progress
from kernelwright.project.model import Extension
from kernelwright.project.scripts import extension_from
from kernelwright.report.terminal import Terminal, check_lines
from kernelwright.settings import Settings, read_settings
from kernelwright.stages.compiling import build_library
from kernelwright.stages.targets import Job, skew_check, target_for

# A process cannot unload a library, so changed sources get a new name, as they do in torch.
_versions: dict[str, list[str]] = {}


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
    try:
        settings = read_settings({"verbose": verbose})
        return _build_and_load(
            {**given, "sources": names, "kind": "load", "cwd": Path.cwd()}, settings
        )
    except Failure as failure:
        raise RuntimeError(_message(name, [failure.check("load")])) from None
    except UsageError as error:
        raise RuntimeError(f"Error building extension '{name}': {error}") from None


def _build_and_load(call: dict[str, Any], settings: Settings) -> ModuleType | str:
    torch = find_torch(settings)
    # The sources' own folder, so that the result does not depend on where Python was started.
    root = Path(
        os.path.commonpath([Path(s).absolute().parent for s in call["sources"]] or [call["cwd"]])
    )
    extension, refused = extension_from(
        call, Path(os.path.normpath(root)), "rocm" if torch.hip else "cuda"
    )
    backend = torch.backend if extension.has_device_code else "cpu"
    if extension.has_device_code and backend == "cpu":
        cause = f"{torch.title} cannot load GPU code."
        raise Failure(Finding(Code.WRONG_TORCH, cause, "Install a ROCm or CUDA build of torch."))
    for flag in refused:
        fix = "Pass it only when `torch.version.hip` is None."
        raise Failure(Finding(Code.NVCC_FLAG, f"hipcc refuses the nvcc option {flag}.", fix))
    for finding in missing_sources(extension):
        raise Failure(finding)
    extension = _versioned(replace(extension, translates_all_headers=True))
    chosen = call["build_directory"] or os.environ.get("TORCH_EXTENSIONS_DIR")
    output = Path(chosen).absolute() if chosen else cache_of("builds") / digest(root, call["name"])
    settings = replace(settings, root=extension.root, output=output)
    job = Job("load", extension, target_for(backend, settings, torch, extension.archs), backend)
    terminal = Terminal(sys.stderr)
    progress = terminal.progress if call["verbose"] else no_progress
    checks = [skew_check(job, torch, settings)]
    try:
        # Loaded while the folder is still ours, so that no other rank relinks it meanwhile.
        with planned(extension, job.target, settings, progress) as plan:
            checks += [] if checks[0].failed else build_library(job, plan, settings, progress)
            if any(check.failed for check in checks):
                raise RuntimeError(_message(call["name"], checks))
            if call["verbose"]:
                terminal.show(checks[-1])
            return _import(extension.name, checks[-1].artifacts[0].path, call["is_python_module"])
    finally:
        terminal.stop_progress()


def _versioned(extension: Extension) -> Extension:
    state = digest(repr(extension), sorted(includes.scan(extension).texts.values()))
    known = _versions.setdefault(extension.name, [])
    known += [] if known[-1:] == [state] else [state]
    name = extension.name + (f"_v{len(known) - 1}" if len(known) > 1 else "")
    return replace(extension, name=name, module=name)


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


def _message(name: str, checks: Sequence[Check]) -> str:
    failed = [check for check in checks if check.failed]
    lines = ["".join(text for text, _ in line) for check in failed for line in check_lines(check)]
    said = read_text(failed[0].log)[:4000] if failed[0].log else ""
    return "\n".join([f"Error building extension '{name}':", said, *lines])
