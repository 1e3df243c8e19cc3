"""The last step of a session: the project's own tests, on a GPU or the emulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.backends import BACKENDS
from kernelwright.checks import Check
from kernelwright.workflow.devices import LIBRARY_VARIABLE, NoDevice, device_for_library
from kernelwright.workflow.outcomes import apply_strict
from kernelwright.workflow.run import Run
from kernelwright.workflow.run_checks import no_kernel_ran, run_check


def gpu_tests(run: Run, earlier: Sequence[Check]) -> Iterator[Check]:
    """Run the `gpu-tests` setting, if a device can run a library that build.full just made."""
    settings = run.settings
    words = settings.config.get("gpu-tests")
    built = (each for check in earlier if check.stage == "build.full" for each in check.artifacts)
    library = next((each for each in built if BACKENDS[each.backend].is_gpu), None)
    if not (words and library):
        return
    may_emulate = settings.config.get("emulate-gpu-tests", False)
    device = device_for_library(run, library, may_emulate=may_emulate)
    if isinstance(device, NoDevice):
        check = device.check("gpu-tests", "not run")
        check = apply_strict(check, strict=settings.strict, require_gpu=settings.require_gpu)
        yield replace(check, stage="gpu-tests")
        return
    result = device.run(
        [run.python, *words],
        limit=run.limits.compile,
        cwd=run.root,
        env={LIBRARY_VARIABLE: str(library.path)},
        log=library.path.parent / "logs/gpu-tests.log",
    )
    check = run_check("gpu-tests", result, result.last_line.strip("= "))
    if result.ok and result.emulation and not result.emulation.kernels:
        check = no_kernel_ran(check)
    check = apply_strict(check, strict=settings.strict, require_gpu=settings.require_gpu)
    yield replace(check, stage="gpu-tests")
