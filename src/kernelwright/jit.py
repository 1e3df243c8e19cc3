"""`kernelwright.load`, a replacement for `torch.utils.cpp_extension.load`."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from kernelwright.backends import CPU, CUDA
from kernelwright.builder import includes
from kernelwright.builder.plan import missing_sources, prepare_build
from kernelwright.checks import Check, Code, Finding
from kernelwright.diagnose.wording import PASS_TO_NVCC_ONLY
from kernelwright.emulator.errors import NotEmulated
from kernelwright.emulator.records import record_lack
from kernelwright.errors import Failure, UsageError
from kernelwright.files import cache_of, checksum, digest, read_if_present
from kernelwright.machine.torch import Torch
from kernelwright.project.declarations import extension_from
from kernelwright.project.model import Extension
from kernelwright.report.terminal import Terminal, check_lines
from kernelwright.settings import read_settings
from kernelwright.workflow.compile import Job, build_library
from kernelwright.workflow.jobs import skew_check
from kernelwright.workflow.run import Run
from kernelwright.workflow.targets import target_for

# The versions of each extension that this process has loaded. A library cannot be unloaded, so
# changed sources get a new name, as they do in torch.
_loaded_versions: dict[str, list[str]] = {}
# The content of each library that was loaded, by its path.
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
    try:
        call = {**given, "sources": names, "kind": "load", "cwd": Path.cwd(), "is_ours": True}
        return _build_and_load(call, Run(read_settings({"verbose": verbose}), stage="load"))
    except Failure as failure:
        raise RuntimeError(_message(name, [failure.check("load")])) from None
    except UsageError as error:
        raise RuntimeError(f"Error building extension '{name}': {error}") from None


def _build_and_load(call: dict[str, Any], run: Run) -> ModuleType | str:
    torch, terminal = run.torch(), Terminal(sys.stderr)
    # The sources' own folder, so that the result does not depend on where Python was started.
    root = Path(
        os.path.commonpath([Path(s).absolute().parent for s in call["sources"]] or [call["cwd"]])
    )
    extension = _extension_to_build(call, Path(os.path.normpath(root)), torch)
    chosen = call["build_directory"] or os.environ.get("TORCH_EXTENSIONS_DIR")
    run = replace(
        run,
        settings=replace(run.settings, root=extension.root),
        output=Path(chosen).absolute()
        if chosen
        else cache_of("builds") / digest(root, call["name"]),
        progress=terminal.progress if call["verbose"] else run.progress,
    )
    backend = torch.backend if extension.has_device_code else CPU
    job = Job(run.stage, extension, target_for(run, backend, extension.archs), backend.name)
    versions = skew_check(job, torch, None, allowed=False)
    if versions.failed:
        raise RuntimeError(_message(call["name"], [versions]))
    # The scan foresees most changes. After any other, the library differs from the one loaded.
    state = digest(repr(extension), includes.scan(extension).digest())
    try:
        for is_new in (False, True):
            job = replace(job, extension=_with_version_in_name(extension, state, is_new=is_new))
            # Import while the folder is still locked, so that no other rank relinks the library.
            with prepare_build(job.extension, job.target, run.build_options) as plan:
                checks = list(build_library(job, plan))
                if any(check.failed for check in checks):
                    raise RuntimeError(_message(call["name"], checks))
                content = checksum(plan.library)
                if _loaded_libraries.setdefault(plan.library, content) == content:
                    if call["verbose"]:
                        terminal.show(checks[-1])
                    return _import(job.extension.name, plan.library, call["is_python_module"])
        raise AssertionError("a new version has a new path")
    finally:
        terminal.stop_progress()


def _extension_to_build(call: dict[str, Any], root: Path, torch: Torch) -> Extension:
    # A CPU torch reads the call as CUDA, so that device sources are noticed and not left out.
    backend = torch.backend if torch.backend.is_gpu else CUDA
    extension, flags = extension_from({**call, "torch": torch.version}, root, backend)
    if extension.has_device_code and not torch.backend.is_gpu:
        cause = f"{torch.title} cannot load GPU code."
        raise Failure(Finding(Code.WRONG_TORCH, cause, "Install a ROCm or CUDA build of torch."))
    lack = f"`load` cannot build the GPU code of {extension.name}"
    if extension.has_device_code and record_lack(lack):
        raise NotEmulated(f"On the emulator, {lack}.", "Call it from a build.py, and use test.run.")
    if refused := flags.refused:
        cause = f"hipcc rejects the nvcc option {refused[0]}."
        raise Failure(Finding(Code.NVCC_FLAG, cause, PASS_TO_NVCC_ONLY))
    if missing := missing_sources(extension):
        raise Failure(missing[0])
    return extension


def _with_version_in_name(extension: Extension, state: str, *, is_new: bool) -> Extension:
    known = _loaded_versions.setdefault(extension.name, [])
    if is_new or known[-1:] != [state]:
        known.append(state)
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
    compiler_output = read_if_present(failed[0].log)[:4000] if failed[0].log else ""
    return "\n".join([f"Error building extension '{name}':", compiler_output, *lines])
