"""Applies every rule to one Python file."""

from __future__ import annotations

from kernelwright.base.checks import Code, Finding
from kernelwright.port.scripts.gates import find_gates
from kernelwright.port.scripts.model import Script, ScriptProblem
from kernelwright.port.scripts.outline import outline_of
from kernelwright.port.scripts.rules import (
    cuda_gate,
    cuda_libraries,
    cuda_toolkit,
    cxx_standard,
    nvcc_flags,
    own_targets,
    prebuilt_wheel,
)
from kernelwright.port.scripts.syntax import Node, Tree
from kernelwright.port.scripts.trace import follow

RULES = (
    cuda_gate,
    cuda_toolkit,
    prebuilt_wheel,
    nvcc_flags,
    cuda_libraries,
    cxx_standard,
    own_targets,
)
# One gate may hide another, and each that is opened takes one more reading of the script.
_MOST_NESTED_GATES = 8


def script_problems(text: str, name: str, torch: tuple[int, int]) -> list[ScriptProblem]:
    """What keeps the file from building on ROCm with that release of torch. It is never run."""
    try:
        script = _read(text, name, torch)
        problems = [problem for rule in RULES for problem in rule.find(script)]
    except SyntaxError as error:
        return [_not_scanned(name, f"does not parse ({error.msg})", error.lineno)]
    except RecursionError:
        return [_not_scanned(name, "is nested too deep", None)]
    return sorted(problems, key=lambda problem: problem.finding.line or 0)


def _read(text: str, name: str, torch: tuple[int, int]) -> Script:
    outline = outline_of(Tree(text), torch)
    rocm = as_written = follow(outline, on_rocm=True)
    gates: dict[Node, str] = {}
    # A script that knows of ROCm and builds GPU code there means to leave out the rest.
    is_ported = outline.knows_rocm and not outline.gpu_builds.isdisjoint(rocm.reached)
    for _ in range(0 if is_ported else _MOST_NESTED_GATES):
        found = dict(find_gates(outline, rocm))
        if not found:
            break
        gates |= found
        rocm = follow(outline, on_rocm=True, opened=gates)
    return Script(name, outline, follow(outline, on_rocm=False), as_written, rocm, gates)


def _not_scanned(name: str, why: str, line: int | None) -> ScriptProblem:
    cause = f"{name} {why}, so it was not scanned."
    fix = "Correct it, or check its nvcc options and its tests for CUDA by hand."
    return ScriptProblem(Finding(Code.SCRIPT_FAILED, cause, fix, name, line), breaks_build=False)
