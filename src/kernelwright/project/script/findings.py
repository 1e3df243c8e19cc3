"""Findings about a setup.py or build.py, where its build would not be the one that is checked."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from kernelwright.base.checks import Code, Finding
from kernelwright.base.program import PROGRAM
from kernelwright.base.text import read_if_present
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.knowledge.shared_messages import PASS_TO_NVCC_ONLY
from kernelwright.project.flags import DeviceFlags
from kernelwright.project.model import NAME_THE_SOURCES, Extension, Origin, absolute
from kernelwright.project.python_file import last_name, lines_of, parsed, text_of
from kernelwright.project.script.loads import is_load, leading_to_load
from kernelwright.project.script_run import ScriptRun
from kernelwright.toolchain.archs import backend_of

# The subject of a finding about a `load` that reading the script did not get to.
UNREACHED = "load"
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)
_ON_ROCM = "With a ROCm torch CUDA_HOME and torch.version.cuda are None, and there is no nvcc."
_TEST_FOR_ROCM = "Test ROCM_HOME or `torch.version.hip` too, and run nvcc only for CUDA."


def script_error(
    error: Mapping[str, Any], script: Path, run: ScriptRun, backend: Backend
) -> Finding:
    cause = f"{script.name} fails: {error['text']}"
    fix = f"Fix it, or install what it imports. Alternatively: {NAME_THE_SOURCES}"
    if backend is ROCM and _cuda_line(run):
        fix = f"{fix} {_ON_ROCM} If that is the cause: {_TEST_FOR_ROCM}"
    return Finding(Code.SCRIPT_FAILED, cause, fix, script.name, error["line"])


def read_as_cuda(script: Path, on_rocm: ScriptRun) -> Finding:
    """Why the script had to be read as on a CUDA machine."""
    line = _cuda_line(on_rocm)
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
    file, asks = parsed(without_gpu.text), ("torch.cuda.is_available", "torch.cuda.device_count")
    line = file.first_line(lambda node: file.name_of(node) in asks)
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
        line = _string_line(run, r"(^|=)native\b")
        yield Finding(Code.OWN_TARGET, cause, fix, script.name, line)
    elif named and variable not in run.variables:
        cause = (
            f"{script.name} names its own targets, {', '.join(named)}. Its own build is for those "
            f"alone, whatever --arch or {variable} asks for."
        )
        line = _string_line(run, "|".join(named))
        yield Finding(Code.OWN_TARGET, cause, fix, script.name, line)


def declaration_faults(
    declared: Mapping[str, Any],
    extension: Extension,
    flags: DeviceFlags,
    backend: Backend,
    run: ScriptRun | None = None,
) -> Iterator[Finding]:
    """What would fail torch's own build of an extension, though its sources can be compiled."""

    def at(name: str) -> tuple[str | None, int | None]:
        path, line = _place_of(name, declared.get("declared_at") or (), run)
        return extension.label(path) if path else None, line

    for flag in flags.refused:
        cause = f"hipcc rejects the nvcc option {flag}, so the sources are compiled without it."
        place = at(flag.partition("=")[0])
        yield Finding(Code.NVCC_FLAG, cause, PASS_TO_NVCC_ONLY, *place, subject=flag)
    if backend.hipifies and _breaks_hipify(declared, extension):
        cause = (
            "On ROCm torch's `load` fails for a relative `build_directory` that holds sources: "
            "hipify puts that path before their names twice."
        )
        fix = "Make the path absolute, as with `os.path.abspath`."
        yield Finding(Code.HIPIFY_MISS, cause, fix, *at("build_directory"))


def _breaks_hipify(declared: Mapping[str, Any], extension: Extension) -> bool:
    named, call = declared.get("build_directory"), extension.hipify
    if not (named and call and call.tree and call.is_made) or call.tree == absolute(
        call.tree, named
    ):
        return False
    # `load_inline` writes its strings there.
    return bool(extension.generated) or any(call.tree in s.path.parents for s in extension.sources)


def _place_of(
    name: str, stack: Sequence[Origin], run: ScriptRun | None
) -> tuple[Path | None, int | None]:
    """Where an option or argument is written: in a call of this stack, or else in one of its files."""
    texts = {run.path.resolve(): run.text} if run and run.path else {}
    for path in {Path(file): None for file, _ in stack if Path(file) not in texts}:
        texts[path] = read_if_present(path)
    calls = [(Path(file), line) for file, line in stack]
    for path, call_line in (*calls, *((path, None) for path in texts)):
        if line := _option_line(texts[path], name, call_line):
            return path, line
    return calls[0] if calls else (next(iter(texts), None), None)


def _option_line(text: str, name: str, call_line: int | None) -> int | None:
    """A string with this option, or else an argument of this name. Given a line, in a call there."""
    nodes = parsed(text).nodes
    if call_line:
        calls = (n for n in nodes if isinstance(n, ast.Call) and call_line in lines_of(n))
        nodes = [node for call in calls for node in ast.walk(call)]
    pattern = re.compile(r"(^|\s)" + re.escape(name))
    strings = [n.lineno for n in nodes if isinstance(n, ast.expr) and pattern.search(text_of(n))]
    arguments = (n.lineno for n in nodes if isinstance(n, ast.keyword) and n.arg == name)
    return min(strings or arguments, default=None)


def _string_line(run: ScriptRun, pattern: str) -> int | None:
    return parsed(run.text).first_line(lambda node: re.search(pattern, text_of(node)))


def _cuda_line(run: ScriptRun) -> int | None:
    return parsed(run.text).first_line(parsed(run.text).needs_cuda)


def ignored(script: Path, run: ScriptRun | None) -> Finding:
    """`run` is None for a script that was not run."""
    why, fix = "it mentions neither cpp_extension nor ext_modules", NAME_THE_SOURCES
    if run:
        why = "it declared no extension"
    if run and run.variables:
        why += f", after reading the variables {', '.join(run.variables[:20])}"
        fix = f"Set the variable that turns its build on. Alternatively: {fix}"
    cause = f"{script.name} and its flags were ignored: {why}."
    return Finding(Code.PASSED_OVER, cause, fix, script.name)


def unreached_loads(script: Path, run: ScriptRun) -> Iterator[Finding]:
    """Calls of `load` that never ran: the script is stopped when it first uses a module."""
    reached = [each for each in run.declared if each["kind"] == "load" and each["lines"]]
    if not reached:
        return
    lines = {line for each in reached for line in each["lines"]}
    last = max(each["lines"][-1] for each in reached)
    files = {name for each in reached for name in each["files"] if name.endswith(".py")}
    file = parsed(run.text)
    helpers = leading_to_load(
        [file, *(parsed(read_if_present(Path(name))) for name in files)],
        {name for each in reached for name in each["called_from"]},
    )
    calls = {
        call.lineno
        for call in file.every(ast.Call)
        if is_load(file, call) or (run.stopped and last_name(call.func) in helpers)
    }
    fix = f"Load every module before using one, or use `{PROGRAM} test.run`, which builds each."
    for line in sorted(line for line in calls - lines if line > last):
        cause = "This call of `load` was not reached, so what it builds was not checked."
        yield Finding(Code.UNSUPPORTED, cause, fix, script.name, line, subject=UNREACHED)
    for loop in (lines_of(node) for node in file.nodes if isinstance(node, _LOOPS)):
        if any(line in loop for line in run.stopped) and any(line in loop for line in lines):
            cause = "The script was stopped in this loop, so any later load in it was not checked."
            yield Finding(Code.UNSUPPORTED, cause, fix, script.name, loop.start, subject=UNREACHED)
