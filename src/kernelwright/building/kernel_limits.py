"""Applies a build.toml's limits on versions and GPU targets, as kernel-builder does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.versions import dotted
from kernelwright.builder.target import Target
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.machine.gpus import runs_on
from kernelwright.project.model import Extension, KernelGroup
from kernelwright.toolchain import archs


def within_limits(extension: Extension, target: Target) -> tuple[Extension, Target, list[str]]:
    """The sources and targets that remain, and a note for each kernel that is restricted."""
    _require_versions(extension, target)
    toolkit = target.toolchain.release
    too_new = [k for k in extension.kernels if k.oldest_toolkit and toolkit < k.oldest_toolkit]
    kernels = [kernel for kernel in extension.kernels if kernel not in too_new]
    notes = [
        f"{kernel.name} is left out: it needs CUDA {dotted(kernel.oldest_toolkit)}"
        for kernel in too_new
    ]
    dropped = {p for k in too_new for p in k.sources} - {p for k in kernels for p in k.sources}
    sources = [source for source in extension.sources if source.path not in dropped]
    on_device = {source.path for source in sources if source.on_device}
    kernels = [kernel for kernel in kernels if not on_device.isdisjoint(kernel.sources)]
    if any(kernel.archs for kernel in kernels):
        chosen, target, lacking = _choose_targets(kernels, target)
        sources = [
            replace(s, archs=tuple(sorted(chosen.get(s.path, ())))) if s.on_device else s
            for s in sources
        ]
        notes += lacking
    return replace(extension, sources=tuple(sources)), target, notes


def _require_versions(extension: Extension, target: Target) -> None:
    for bound in extension.bounds:
        assert target.torch
        found = target.torch.release if bound.is_on_torch else target.toolchain.release
        if found > bound.version if bound.is_upper else found < bound.version:
            name = "torch" if bound.is_on_torch else "CUDA"
            cause = (
                f"{bound.key} is {dotted(bound.version)}, so kernel-builder does not build with "
                f"{name} {dotted(found)}."
            )
            fix = (
                f"Use {'an older' if bound.is_upper else 'a newer'} {name}, or change {bound.key}."
            )
            raise Failure(Finding(Code.UNSUPPORTED, cause, fix, "build.toml"))


def _choose_targets(
    kernels: Sequence[KernelGroup], target: Target
) -> tuple[dict[Path, set[str]], Target, list[str]]:
    """The targets of each source and of the library, and notes on the kernels that lack one."""
    backend, notes = target.backend, []
    chosen: dict[Path, set[str]] = {}
    serving = {(k, arch): _serving(backend, k, arch) for k in kernels for arch in target.archs}
    if unserved := [a for a in target.archs if not any(serving[k, a] for k in kernels)]:
        listed = ", ".join(dict.fromkeys(name for kernel in kernels for name in kernel.archs))
        cause = f"kernel-builder builds no kernel for {unserved[0]}, only for {listed}."
        key = "rocm-archs" if backend is ROCM else "cuda-capabilities"
        fix = f"Choose one of those with --arch, or add it to `{key}`."
        raise Failure(Finding(Code.ARCH_MISSING, cause, fix, "build.toml"))
    for kernel in kernels:
        own = {each for arch in target.archs for each in serving[kernel, arch]}
        if lacking := [arch for arch in target.archs if not serving[kernel, arch]]:
            notes.append(f"{kernel.name} has no code for {', '.join(lacking)}")
        for path in kernel.sources:
            # The library needs the kernel's host code even so.
            chosen.setdefault(path, set()).update(own or _spelled(backend, kernel.archs[-1]))
    built = tuple(sorted({arch for found in serving.values() for arch in found}))
    return chosen, replace(target, archs=built), notes


def _serving(backend: Backend, kernel: KernelGroup, wanted: str) -> tuple[str, ...]:
    """The targets to compile the kernel for, so that it runs on the wanted one."""
    if not kernel.archs or wanted.partition(":")[0] in kernel.archs:
        return (wanted,)
    if backend is ROCM:
        return ()
    gpu = f"sm_{_capability(wanted)[0]}"
    fitting = [name for name in kernel.archs if runs_on(_spelled(backend, name), gpu)]
    return _spelled(backend, max(fitting, key=_capability)) if fitting else ()


def _capability(name: str) -> tuple[int, str]:
    """A key that sorts NVIDIA's targets from the oldest, with 9.0a after 9.0 and 9.0+PTX."""
    return int(re.sub(r"\D", "", name)), name


def _spelled(backend: Backend, name: str) -> tuple[str, ...]:
    return archs.canonical(backend, [name], "build.toml")
