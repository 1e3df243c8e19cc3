"""ext.headers: what each of torch's headers costs to compile, and who pays."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from kernelwright.builder import includes
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import planned
from kernelwright.checks import Check
from kernelwright.errors import NoProject
from kernelwright.files import remove
from kernelwright.machine.torch import find_torch
from kernelwright.progress import Progress
from kernelwright.project.model import Extension, Source
from kernelwright.project.read import read_project
from kernelwright.settings import Settings
from kernelwright.stages.compiling import step_check
from kernelwright.stages.probes import KERNELS, probe_extension
from kernelwright.stages.targets import configured_target, probe_backend


@dataclass(frozen=True)
class _Tier:
    name: str
    measured: tuple[str, ...]
    # The includes that put a file in this tier, unless it is in a dearer one.
    members: str


_TIERS = (
    _Tier("extension", ("torch/extension.h",), r"torch/(extension|all|torch|python|script)\.h"),
    _Tier("aten", ("ATen/ATen.h",), r"ATen/(ATen|Functions|cuda/CUDAContext)\.h|torch/types\.h"),
    _Tier("minimal", ("ATen/core/Tensor.h", "torch/library.h"), r"ATen/.*|c10/.*|torch/library\.h"),
    _Tier("stable", ("torch/csrc/stable/library.h", "torch/csrc/stable/tensor.h"), r"torch/.*"),
    _Tier("none", (), r""),
)


def headers(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Compile a file that holds nothing but the includes of each tier."""
    torch = find_torch(settings)
    backend = probe_backend(settings, torch)
    target = configured_target(backend, settings, torch)
    payers = _payers(settings, backend)
    texts = {
        KERNELS / f"{tier.name}{suffix}": "".join(f"#include <{h}>\n" for h in tier.measured) + "\n"
        for tier in _TIERS
        for suffix in ((".cpp",) if backend == "cpu" else (".cu", ".cpp"))
    }
    sources = tuple(Source(path, ("-O3",)) for path in texts)
    extension = replace(probe_extension("headers", ()), sources=sources, generated=texts)
    # A cache would measure itself.
    settings = replace(settings, pch=False, use_launcher=False)
    with planned(extension, target, settings, progress) as plan:
        remove(plan.folder / "obj")
        outcomes = execute(plan, plan.compiles, settings, progress)
    for outcome in outcomes:
        name, _, suffix = outcome.step.label.partition(".")
        kind = "device" if suffix == "cu" else "host"
        check = step_check(f"ext.headers:{name}:{kind}", plan, outcome)
        measured = next(tier.measured for tier in _TIERS if tier.name == name)
        paying = payers.get((name, kind), [])
        summary = f"{' and '.join(measured) or 'no torch header'}, in each {kind} file:"
        if not check.failed:
            check = replace(check, summary=summary, details=tuple(paying), data={"files": paying})
        yield check


def _payers(settings: Settings, backend: str) -> dict[tuple[str, str], list[str]]:
    payers: dict[tuple[str, str], list[str]] = {}
    with suppress(NoProject):
        for extension in read_project(settings, backend).extensions:
            for source, tier in _tiers_of(extension):
                kind = "device" if source.on_device else "host"
                payers.setdefault((tier, kind), []).append(extension.label(source.path))
    return payers


def _tiers_of(extension: Extension) -> Iterator[tuple[Source, str]]:
    found = includes.scan(extension)
    for source in extension.sources:
        text = "\n".join(found.texts[path] for path in found.reach(source.path))
        named = re.findall(r"^\s*#\s*include\s*[<\"]([^>\"]+)", text, re.MULTILINE)
        fitting = (t.name for t in _TIERS if any(re.fullmatch(t.members, name) for name in named))
        yield source, next(fitting, "none")
