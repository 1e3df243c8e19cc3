"""Precompiles torch's headers for the commonest flags, before any project needs them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernelwright.base.checks import Check
from kernelwright.building.compile import compile_uncached, step_check
from kernelwright.building.probes import KERNELS, probe_extension
from kernelwright.building.targets import target_for
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import ROCM
from kernelwright.project.model import Source

# The lower PCHs in the chain of torch/extension.h also serve HIP files with torch/all.h or ATen/ATen.h.
_USUAL = (
    Source(KERNELS / "usual.cu", ("-O3",)),
    # A setup.py's host files get Python's own flags, and many add -O3.
    Source(KERNELS / "usual-O2.cpp", ("-O2", "-DNDEBUG")),
    Source(KERNELS / "usual-O3.cpp", ("-O3", "-DNDEBUG")),
)


def precompile_usual(context: Context, check_id: str) -> Iterator[Check]:
    context.torch()
    texts = {source.path: "#include <torch/extension.h>\n" for source in _USUAL}
    extension = replace(probe_extension("usual", ()), sources=_USUAL, generated=texts)
    options = replace(context.build_options, force_pch=True)
    plan, outcomes = compile_uncached(extension, target_for(context, ROCM), options, _USUAL)
    for source, outcome in zip(_USUAL, outcomes, strict=True):
        check = step_check(f"{check_id}:{source.path.name}", plan, outcome)
        summary = f"torch/extension.h {check.summary} with {' '.join(source.flags)}"
        yield replace(check, summary=summary)
