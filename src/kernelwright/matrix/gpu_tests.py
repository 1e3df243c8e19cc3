"""The last step of a session: the project's own tests, on a GPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.backends import BACKENDS
from kernelwright.checks import Check
from kernelwright.workflow.devices import LIBRARY_VARIABLE, NoDevice, device_for_library
from kernelwright.workflow.failed_commands import run_failure
from kernelwright.workflow.run import Run


def gpu_tests(run: Run, earlier: Sequence[Check]) -> Iterator[Check]:
    """Run the `gpu-tests` setting, if a GPU can run a library that build.full just made."""
    words = run.settings.config.get("gpu-tests")
    built = (each for check in earlier if check.stage == "build.full" for each in check.artifacts)
    library = next((each for each in built if BACKENDS[each.backend].is_gpu), None)
    if not (words and library):
        return
    device = device_for_library(run, library)
    if isinstance(device, NoDevice):
        return
    result = device.run(
        [run.python, *words],
        limit=run.limits.compile,
        cwd=run.root,
        env={LIBRARY_VARIABLE: str(library.path)},
        log=library.path.parent / "logs/gpu-tests.log",
    )
    passed = Check("gpu-tests", "pass", result.last_line, (), result.seconds, result.log)
    yield replace(passed if result.ok else run_failure("gpu-tests", result), stage="gpu-tests")
