"""roctx.smoke: tries ROCTX through its library, through torch, and in a trace."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Check, Code, Finding, pass_unless, problem, skip_for_hardware
from kernelwright.base.errors import Failure
from kernelwright.base.results import Result
from kernelwright.base.text import read_text
from kernelwright.building.failed_commands import run_failure
from kernelwright.building.probes import bare_python
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.devices.choose import HOST, Device, find_device
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine.torch import Torch
from kernelwright.registry.declare import stage
from kernelwright.registry.options import SELECTION, TOOLCHAIN

_MARKERS = Path(__file__).with_name("child") / "markers.py"
_LIBRARIES = ("libroctx64", "librocprofiler-sdk-roctx")
# The nesting depths after push, push, pop, pop, and one pop too many.
_DEPTHS = [0, 1, 1, 0, -1]
_MARKER = "kernelwright-marker"


@stage(
    "roctx.smoke",
    options=(*TOOLCHAIN, *SELECTION),
    part_of=("doctor", "matrix"),
    order=100,
    gpu_only=True,
)
def smoke(context: Context) -> Iterator[Check]:
    """Try ROCTX and NVTX markers."""
    has_roctx = auto.probe_backend(context) is ROCM
    if has_roctx:
        yield from catch_failures("roctx.smoke:library", _through_libraries(context))
    yield from catch_failures("roctx.smoke:torch", _through_torch(context))
    if has_roctx:
        yield from catch_failures("roctx.smoke:trace", _into_a_trace(context))


def _through_libraries(context: Context) -> Iterator[Check]:
    toolchain, torch = context.toolchain(ROCM), context.torch_if_usable()
    search_path = [*toolchain.library_dirs, *(torch.library_dirs if torch else ())]
    found = {
        name: [p for f in search_path for p in sorted(f.glob(f"{name}.so*"))] for name in _LIBRARIES
    }
    if not any(found.values()):
        fix = "Install ROCm's roctracer or rocprofiler-sdk package."
        raise Failure(
            Finding(Code.MISSING_SDK_PART, f"{toolchain.root} has no ROCTX library.", fix)
        )
    for name, paths in found.items():
        if paths:
            path, check_id = paths[0], f"roctx.smoke:{name}"
            command = bare_python(toolchain, _MARKERS, {"library": path})
            result = process.run(command, limit=context.limits.probe)
            if not result.ok:
                yield run_failure(check_id, result)
                continue
            (seen,) = process.answers(result)
            right = seen["depths"] == _DEPTHS and len(set(seen["ranges"])) == 2
            cause = f"{path} gave depths {seen['depths']}, not {_DEPTHS}, and ids {seen['ranges']}."
            findings = [] if right else [Finding(Code.RUN_FAILED, cause, "Reinstall that library.")]
            yield pass_unless(check_id, findings, "push, pop, mark, start, stop and nesting work")


def _through_torch(context: Context) -> Iterator[Check]:
    torch = context.torch()
    if not torch.backend.is_gpu:
        yield skip_for_hardware("roctx.smoke:torch", f"{torch.title} has no marker functions")
        return
    gpu = find_device(context, torch.backend, torch)
    command = process.child_command(torch.python, _MARKERS, {"on_gpu": isinstance(gpu, Device)})
    result = (gpu if isinstance(gpu, Device) else HOST).run(command, limit=context.limits.probe)
    outcomes = dict(process.answers(result))
    absent = [name for name, outcome in outcomes.items() if outcome == "absent"]
    # No released torch has the roctx functions, so their absence is a note and not a skip.
    notes = (f"this torch has no {' or '.join(absent)}",) if absent else ()
    for name, outcome in outcomes.items():
        check_id = f"roctx.smoke:{name}"
        if outcome == "ran":
            yield Check(check_id, "pass", "works", details=notes)
            notes = ()
        elif outcome == "needs a GPU":
            yield skip_for_hardware(check_id, "not run: no usable GPU")
        elif outcome != "absent":
            fix = "Reinstall torch, with the marker library that it depends on."
            yield problem(check_id, [Finding(Code.RUN_FAILED, f"{name} raised {outcome}", fix)])
    if not result.ok:
        yield run_failure("roctx.smoke:torch", result)


def _into_a_trace(context: Context) -> Iterator[Check]:
    check_id = "roctx.smoke:trace"
    torch = context.torch_if_usable()
    gpu = find_device(context, ROCM, torch) if torch else None
    if not (torch and isinstance(gpu, Device)):
        yield skip_for_hardware(check_id, "not traced: torch has no AMD GPU to use")
        return
    profiler = _own_profiler(torch)
    if profiler is None:
        reason = (
            "the ROCm that this torch loads has no rocprofv3, and another's would clash with it"
        )
        yield Check(check_id, "skip", f"not traced: {reason}", skip_reason="not-applicable")
        return
    log = context.log_file("roctx-trace")
    # Beside the log, where a job of --run-with can write too.
    with tempfile.TemporaryDirectory(dir=log.parent) as folder:
        traced = process.child_command(torch.python, _MARKERS, {"on_gpu": True})
        options = ["--marker-trace", "--output-format", "csv", "-d", folder]
        command = [profiler, *options, "--", *traced]
        result = gpu.run(command, limit=context.limits.probe, cwd=Path(folder), log=log)
        reached = any(_MARKER in read_text(trace) for trace in Path(folder).rglob("*marker*.csv"))
    if error := _trace_error(result, reached=reached):
        fix = (
            "Builds and tests do not depend on it. To profile, repair that ROCm's rocprofiler-sdk."
        )
        finding = Finding(Code.RUN_FAILED, f"Under {profiler}, {error}", fix)
        yield replace(problem(check_id, [finding], "warn"), log=log)
    else:
        yield Check(check_id, "pass", f"torch's markers reach a trace of {profiler}", log=log)


def _own_profiler(torch: Torch) -> str | None:
    """The rocprofv3 beside the runtime that torch loads. A wheel that bundles ROCm has none."""
    runtime = torch.hip_runtime
    if runtime is None or runtime.is_relative_to(torch.folder.resolve()):
        return None
    lib = next((folder for folder in runtime.parents if folder.name in ("lib", "lib64")), None)
    return shutil.which("rocprofv3", path=lib.parent / "bin") if lib else None


def _trace_error(result: Result, *, reached: bool) -> str:
    if not result.ok:
        return f"torch failed: {result.ending}"
    for name, outcome in process.answers(result):
        if outcome not in ("ran", "absent"):
            return f"{name} raised {outcome}"
    return "" if reached else "torch's markers did not reach the trace."
