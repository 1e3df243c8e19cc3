"""Findings about a setup.py or build.py, where its build would not be the one that is checked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.backends import ROCM, Backend
from kernelwright.checks import Code, Finding
from kernelwright.diagnose.wording import PASS_TO_NVCC_ONLY
from kernelwright.project import script_lines
from kernelwright.project.flags import DeviceFlags
from kernelwright.project.model import NAME_THE_SOURCES, ScriptRun
from kernelwright.toolchain.archs import backend_of

_ON_ROCM = "With a ROCm torch CUDA_HOME and torch.version.cuda are None, and there is no nvcc."
_BUILT_FROM = ("sources", "cpp_sources", "cuda_sources", "extra_cflags", "extra_cuda_cflags")
_TEST_FOR_ROCM = "Test ROCM_HOME or `torch.version.hip` too, and run nvcc only for CUDA."


def script_error(
    error: Mapping[str, Any], script: Path, run: ScriptRun, backend: Backend
) -> Finding:
    cause = f"{script.name} fails: {error['text']}"
    fix = f"Fix it, or install what it imports. Alternatively: {NAME_THE_SOURCES}"
    if backend is ROCM and script_lines.cuda_test(run.text):
        fix = f"{fix} {_ON_ROCM} If that is the cause: {_TEST_FOR_ROCM}"
    return Finding(Code.SCRIPT_FAILED, cause, fix, script.name, error["line"])


def read_as_cuda(script: Path, on_rocm: ScriptRun) -> Finding:
    """Why the script had to be read as on a CUDA machine."""
    line = script_lines.cuda_test(on_rocm.text)
    code, what = (
        Code.NO_KERNELS,
        "declares no GPU source, so the installation would hold no GPU code",
    )
    if on_rocm.errors:
        error = on_rocm.errors[0]
        code, what, line = Code.SCRIPT_FAILED, f"fails ({error['text']})", error["line"]
    cause = f"{_ON_ROCM} There {script.name} {what}. It was read as for CUDA instead."
    return Finding(code, cause, _TEST_FOR_ROCM, script.name, line, subject="CUDA_HOME")


def needs_a_gpu(script: Path, without_gpu: ScriptRun) -> Finding:
    what = "fails" if without_gpu.errors else "leaves out GPU sources"
    cause = (
        f"{script.name} {what} where torch.cuda.is_available() is false, as on a build host or in "
        "a container with no GPU. It was read as if there were a GPU."
    )
    fix = "Test `torch.version.hip or torch.version.cuda`, or add a variable such as FORCE_CUDA."
    line = script_lines.gpu_test(without_gpu.text)
    return Finding(Code.NO_KERNELS, cause, fix, script.name, line)


def own_targets(
    flags: Sequence[DeviceFlags], script: Path, run: ScriptRun, backend: Backend
) -> Iterator[Finding]:
    """Given any target flag, torch adds none of its own, and so ignores its variable."""
    named = dict.fromkeys(a for each in flags for a in each.archs if backend_of(a) is backend)
    variable = backend.arch_variable
    fix = f"Remove the flag. torch then takes the targets from {variable}, as kernelwright does."
    if any(each.is_native for each in flags):
        cause = (
            f"{script.name} asks for the target 'native', so its own build fails where there is no "
            "GPU. The flag was left out here."
        )
        line = script_lines.string_with(run.text, r"(^|=)native\b")
        yield Finding(Code.OWN_TARGET, cause, fix, script.name, line)
    elif named and variable not in run.variables:
        cause = (
            f"{script.name} names its own targets, {', '.join(named)}. Its own build is for those "
            f"alone, whatever --arch or {variable} asks for."
        )
        line = script_lines.string_with(run.text, "|".join(named))
        yield Finding(Code.OWN_TARGET, cause, fix, script.name, line)


def nvcc_flag(flag: str, script: Path, run: ScriptRun) -> Finding:
    cause = f"hipcc rejects the nvcc option {flag}, so the sources are compiled without it."
    name = flag.partition("=")[0]
    line = script_lines.string_with(run.text, r"(^|\s)" + re.escape(name))
    line = line or script_lines.argument_named(run.text, name)
    return Finding(Code.NVCC_FLAG, cause, PASS_TO_NVCC_ONLY, script.name, line, subject=flag)


def passed_over(script: Path, run: ScriptRun | None) -> Finding:
    """`run` is None for a script that was not run."""
    why, fix = "it mentions neither cpp_extension nor ext_modules", NAME_THE_SOURCES
    if run:
        why = "it declared no extension"
    if run and run.variables:
        why += f", after reading the variables {', '.join(run.variables[:20])}"
        fix = f"Set the variable that turns its build on. Alternatively: {fix}"
    cause = f"{script.name} was passed over, with its flags: {why}."
    return Finding(Code.PASSED_OVER, cause, fix, script.name)


def unreached_loads(script: Path, run: ScriptRun) -> Iterator[Finding]:
    """Calls of `load` that never ran: the script is stopped when it first uses a module."""
    reached = [each for each in run.declared if each["kind"] == "load" and each["lines"]]
    if not reached:
        return
    lines = {line for each in reached for line in each["lines"]}
    last = max(each["lines"][-1] for each in reached)
    # The script's own functions that have led to a load may do so again.
    helpers = {
        name for each in reached for name in each["called_from"] if not name.startswith("__")
    }
    calls = {
        *script_lines.loads(run.text),
        *script_lines.calls_of(run.text, helpers if run.stopped else ()),
    }
    fix = "Load every module before using one."
    for line in sorted(line for line in calls - lines if line > last):
        cause = "This call of `load` was not reached, so what it builds was not checked."
        yield Finding(Code.UNSUPPORTED, cause, fix, script.name, line)
    for loop in script_lines.loops(run.text):
        if any(line in loop for line in run.stopped) and any(line in loop for line in lines):
            cause = "The script was stopped in this loop, so any later load in it was not checked."
            yield Finding(Code.UNSUPPORTED, cause, fix, script.name, loop.start)


def replaced_loads(script: Path, run: ScriptRun) -> Iterator[Finding]:
    """torch builds each of several modules with one name, but a name is one extension here."""
    loads = [each for each in run.declared if each["kind"] == "load"]
    last = {each["name"]: each for each in loads}
    for each in loads:
        if any(last[each["name"]].get(key) != each.get(key) for key in _BUILT_FROM):
            cause = f"A later load is also named {each['name']}, so this one was not checked."
            line = each["lines"][-1] if each["lines"] else None
            yield Finding(Code.UNSUPPORTED, cause, "Give each its own name.", script.name, line)
