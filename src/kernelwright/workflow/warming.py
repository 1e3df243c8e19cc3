"""Precompiles torch's headers for the commonest flags, before any project needs them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from kernelwright.backends import ROCM
from kernelwright.checks import Check
from kernelwright.project.model import Source
from kernelwright.workflow.compile import compile_afresh, step_check
from kernelwright.workflow.probes import KERNELS, probe_extension
from kernelwright.workflow.run import Run
from kernelwright.workflow.targets import target_for

# The layers under torch/extension.h also serve HIP files with torch/all.h or ATen/ATen.h.
_USUAL = (
    Source(KERNELS / "usual.cu", ("-O3",)),
    # A setup.py's host files get Python's own flags, and many add -O3.
    Source(KERNELS / "usual-O2.cpp", ("-O2", "-DNDEBUG")),
    Source(KERNELS / "usual-O3.cpp", ("-O3", "-DNDEBUG")),
)


def precompile_usual(run: Run, check_id: str) -> Iterator[Check]:
    run.torch()
    texts = {source.path: "#include <torch/extension.h>\n" for source in _USUAL}
    extension = replace(probe_extension("usual", ()), sources=_USUAL, generated=texts)
    options = replace(run.build_options, warms=True)
    plan, outcomes = compile_afresh(extension, target_for(run, ROCM), options, _USUAL)
    for source, outcome in zip(_USUAL, outcomes, strict=True):
        check = step_check(f"{check_id}:{source.path.name}", plan, outcome)
        summary = f"torch/extension.h {check.summary} with {' '.join(source.flags)}"
        yield replace(check, summary=summary)
