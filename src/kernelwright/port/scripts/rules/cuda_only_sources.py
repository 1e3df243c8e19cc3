"""An extension or a source that the script declares for CUDA, and not for ROCm.

## What it does
Compares the two runs of the script, after the edits, and names the test that decides the difference.
A script that asks for the GPU's compute capability is compared with CUDA's 8.0 and 9.0. What it
leaves out by its own test for ROCm gets only a note.

## Why is this bad?
ROCm's build succeeds without those kernels, and their sources are not scanned.
"""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.base.checks import Code, Finding
from kernelwright.port.model import Problem
from kernelwright.port.scripts.model import Examples, Script, unchanged

_FIX = (
    "Let ROCm pass that test, and run port.fix again for the sources that this brings in. If they "
    "are only for NVIDIA's GPUs, say so with `and not torch.version.hip`."
)


def find(script: Script) -> Iterator[Problem]:
    for loss in (each for each in script.losses if each.names and not each.is_intended):
        fix = _FIX if loss.test else "Declare it for ROCm too, and run port.fix again."
        finding = Finding(Code.NO_KERNELS, loss.cause(script.file), fix, script.name, loss.line)
        yield Problem(finding, breaks_build=False)


EXAMPLES: Examples = (
    ('if float(torch.version.cuda or 0) >= 11:\n    sources.append("bf16.cu")\n', None),
    unchanged('if not torch.version.hip:\n    sources.append("tensor_cores.cu")\n'),
)
