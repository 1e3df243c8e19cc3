"""roctx.smoke: ROCTX through its library, through torch, and into a trace."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from kernelwright import process
from kernelwright.checks import Check, Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import read_text
from kernelwright.machine import gpus
from kernelwright.machine.torch import Torch, find_torch, torch_if_usable
from kernelwright.progress import Progress
from kernelwright.settings import Settings
from kernelwright.stages.outcomes import guarded, lacking_hardware, verdict
from kernelwright.stages.placement import usable_gpus
from kernelwright.stages.probes import bare_python
from kernelwright.stages.targets import probe_backend, toolchain_for
from kernelwright.stages.verify import run_failure

_LIBRARIES = ("libroctx64", "librocprofiler-sdk-roctx")
# Push, push, pop, pop, and one pop too many.
_DEPTHS = [0, 1, 1, 0, -1]
_MARKER = "kernelwright-marker"


def roctx_smoke(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Markers, by every way that this machine has to set them."""
    torch = torch_if_usable(settings)
    on_rocm = probe_backend(settings, torch) == "rocm"
    if on_rocm:
        yield from guarded("roctx.smoke:library", _through_libraries(torch, settings))
    yield from guarded("roctx.smoke:torch", _through_torch(settings))
    if on_rocm:
        yield from guarded("roctx.smoke:trace", _into_a_trace(torch, settings))


def _through_libraries(torch: Torch | None, settings: Settings) -> Iterator[Check]:
    toolchain = toolchain_for("rocm", settings, torch)
    folders = [*toolchain.library_dirs, *(torch.library_dirs if torch else ())]
    found = {
        name: [p for f in folders for p in sorted(f.glob(f"{name}.so*"))] for name in _LIBRARIES
    }
    if not any(found.values()):
        fix = "Install ROCm's roctracer or rocprofiler-sdk package."
        raise Failure(
            Finding(Code.MISSING_SDK_PART, f"{toolchain.root} has no ROCTX library.", fix)
        )
    for name, paths in found.items():
        for path in paths[:1]:
            check_id = f"roctx.smoke:{name}"
            command = bare_python(toolchain, "markers", {"library": path})
            result = process.run(command, limit=settings.probe_limit)
            if not result.ok:
                yield run_failure(check_id, result)
                continue
            (seen,) = process.answers(result)
            right = seen["depths"] == _DEPTHS and len(set(seen["ranges"])) == 2
            cause = f"{path} gave depths {seen['depths']}, not {_DEPTHS}, and ids {seen['ranges']}."
            findings = [] if right else [Finding(Code.RUN_FAILED, cause, "Reinstall that library.")]
            yield verdict(check_id, findings, "push, pop, mark, start, stop and nesting work")


def _through_torch(settings: Settings) -> Iterator[Check]:
    torch = find_torch(settings)
    if torch.backend == "cpu":
        yield lacking_hardware("roctx.smoke:torch", f"{torch.title} has no marker functions")
        return
    env = _selected(torch, settings)
    command = process.child_command(torch.python, "markers", {"on_gpu": bool(env)})
    result = process.run(command, limit=settings.probe_limit, env=env)
    outcomes = dict(process.answers(result))
    absent = [name for name, outcome in outcomes.items() if outcome == "absent"]
    # No released torch has the roctx names, so their absence is said, but is not a skipped check.
    notes = (f"this torch has no {' or '.join(absent)}",) if absent else ()
    for name, outcome in outcomes.items():
        check_id = f"roctx.smoke:{name}"
        if outcome == "ran":
            yield Check(check_id, "pass", "works", details=notes)
            notes = ()
        elif outcome == "needs a GPU":
            yield lacking_hardware(check_id, "not run: no usable GPU")
        elif outcome != "absent":
            fix = "Reinstall torch, with the marker library that it depends on."
            yield verdict(check_id, [Finding(Code.RUN_FAILED, f"{name} raised {outcome}", fix)], "")
    if not result.ok:
        yield run_failure("roctx.smoke:torch", result)


def _into_a_trace(torch: Torch | None, settings: Settings) -> Iterator[Check]:
    check_id = "roctx.smoke:trace"
    env = _selected(torch, settings) if torch and torch.hip else {}
    if not (torch and env):
        yield lacking_hardware(check_id, "not traced: torch has no AMD GPU to use")
        return
    own = toolchain_for("rocm", settings, torch).root / "bin"
    profiler = shutil.which("rocprofv3", path=own) or shutil.which("rocprofv3")
    if profiler is None:
        yield Check(check_id, "skip", "not traced: rocprofv3 is not installed")
        return
    with tempfile.TemporaryDirectory() as folder:
        traced = process.child_command(torch.python, "markers", {"on_gpu": True})
        command = [
            profiler,
            "--marker-trace",
            "--output-format",
            "csv",
            "-d",
            folder,
            "--",
            *traced,
        ]
        result = process.run(command, limit=settings.compile_limit, cwd=Path(folder), env=env)
        reached = any(_MARKER in read_text(trace) for trace in Path(folder).rglob("*marker*.csv"))
    if not result.ok:
        yield run_failure(check_id, result)
        return
    fix = (
        "Use the rocprofv3 of torch's own ROCm version; a wheel's profiler can clash with another."
    )
    lost = Finding(Code.RUN_FAILED, "torch's markers did not reach rocprofv3's trace.", fix)
    yield verdict(check_id, [] if reached else [lost], "torch's markers reach a rocprofv3 trace")


def _selected(torch: Torch, settings: Settings) -> process.Environment:
    usable = usable_gpus(torch.backend, torch, settings)
    return gpus.environment_for(gpus.select(usable, settings.selection)) if usable else {}
