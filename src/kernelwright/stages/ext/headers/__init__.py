"""ext.headers: what torch's headers cost, which files pay, and which could pay less."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kernelwright.base.checks import Check
from kernelwright.base.errors import NoProject
from kernelwright.builder.mirror import includes
from kernelwright.building.compile import compile_uncached, step_check
from kernelwright.building.probes import KERNELS, probe_extension
from kernelwright.building.targets import target_for
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.knowledge.backends import Backend
from kernelwright.project import only
from kernelwright.project.model import Extension, Source
from kernelwright.registry.declare import stage
from kernelwright.registry.options import ONLY, PROBE, SCRIPT
from kernelwright.stages.ext.headers.trials import advice


@dataclass(frozen=True)
class _Tier:
    name: str
    measured: tuple[str, ...]
    # The includes that put a file in this tier, unless it is in a slower one.
    members: str


_TIERS = (
    _Tier("extension", ("torch/extension.h",), r"torch/(extension|all|torch|python|script)\.h"),
    _Tier("aten", ("ATen/ATen.h",), r"ATen/(ATen|Functions|cuda/CUDAContext)\.h|torch/types\.h"),
    _Tier("minimal", ("ATen/core/Tensor.h", "torch/library.h"), r"ATen/.*|c10/.*|torch/library\.h"),
    _Tier("stable", ("torch/csrc/stable/library.h", "torch/csrc/stable/tensor.h"), r"torch/.*"),
    _Tier("none", (), r""),
)


@stage("ext.headers", options=(*PROBE, SCRIPT, ONLY))
def headers(context: Context) -> Iterator[Check]:
    """Measure the compile time of torch's headers, and find smaller ones for your files."""
    context.torch()  # Without a torch there is nothing to measure, so fail at once.
    backend = auto.probe_backend(context)
    if context.settings.only:
        project = read_project(context, backend)
        only.require_matches(context.settings.only, [project])
        nothing = Check("ext.headers", "pass", "these files have no large header to replace")
        yield from list(advice(context, backend, project.extensions)) or [nothing]
        return
    extensions: Sequence[Extension] = ()
    with suppress(NoProject):
        extensions = read_project(context, backend).extensions
    yield from _costs(context, backend, extensions)
    yield from advice(context, backend, extensions)


def _costs(context: Context, backend: Backend, extensions: Sequence[Extension]) -> Iterator[Check]:
    target, users = target_for(context, backend), _files_by_tier(extensions)
    # For each tier, files that have nothing but its includes.
    tiers = {
        Source(KERNELS / f"{tier.name}{suffix}", ("-O3",)): tier
        for tier in _TIERS
        for suffix in ((".cu", ".cpp") if backend.is_gpu else (".cpp",))
    }
    texts = {
        source.path: "".join(f"#include <{name}>\n" for name in tier.measured) + "\n"
        for source, tier in tiers.items()
    }
    extension = replace(probe_extension("headers", ()), sources=tuple(tiers), generated=texts)
    # A precompiled header would hide the very time that is measured.
    options = replace(context.build_options, pch=False)
    plan, outcomes = compile_uncached(extension, target, options, extension.sources)
    for (source, tier), outcome in zip(tiers.items(), outcomes, strict=True):
        kind = "device" if source.on_device else "host"
        check = step_check(f"ext.headers:{tier.name}:{kind}", plan, outcome)
        files = users.get((tier.name, source.on_device), [])
        summary = f"{' and '.join(tier.measured) or 'no torch header'}, in each {kind} file:"
        if not check.failed:
            check = replace(check, summary=summary, details=tuple(files), data={"files": files})
        yield check


def _files_by_tier(extensions: Sequence[Extension]) -> dict[tuple[str, bool], list[str]]:
    """The project's sources, by tier and by whether they are device code."""
    files: dict[tuple[str, bool], list[str]] = {}
    for extension in extensions:
        found = includes.scan(extension)
        for source in extension.sources:
            named = {name for file in found.reach(source.path) for name in found.headers_of(file)}
            tiers = (t.name for t in _TIERS if any(re.fullmatch(t.members, name) for name in named))
            key = next(tiers, "none"), source.on_device
            files.setdefault(key, []).append(extension.label(source.path))
    return files
