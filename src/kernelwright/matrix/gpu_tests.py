"""The last step of a session: the project's own tests, on a GPU or the emulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.backends import BACKENDS
from kernelwright.checks import Artifact, Check
from kernelwright.workflow.devices import NoDevice, device_for_library
from kernelwright.workflow.outcomes import apply_strict
from kernelwright.workflow.run import Run
from kernelwright.workflow.testing.command import run_tests
from kernelwright.workflow.testing.libraries import Libraries
from kernelwright.workflow.testing.loads import Loads

_STAGE = "gpu-tests"


def gpu_tests(run: Run, earlier: Sequence[Check]) -> Iterator[Check]:
    """Run the `gpu-tests` setting, if a device can run a library that build.full just made."""
    settings = run.settings
    built = [each for check in earlier if check.stage == "build.full" for each in check.artifacts]
    library = next((each for each in built if BACKENDS[each.backend].is_gpu), None)
    if not (settings.config.get("gpu-tests") and library):
        return
    for check in _run(replace(run, stage=_STAGE), library, built):
        check = apply_strict(check, strict=settings.strict, require_gpu=settings.require_gpu)
        yield replace(run.at_origins(check), stage=_STAGE)


def _run(run: Run, library: Artifact, built: Sequence[Artifact]) -> list[Check]:
    config, backend = run.settings.config, BACKENDS[library.backend]
    libraries = Libraries(run, is_watched=False)
    for extension in run.read_project(backend).extensions:
        # Those for the GPU come before those for the CPU.
        if own := next((each for each in built if each.path.stem == extension.name), None):
            libraries.add(extension, own)
    may_emulate = config.get("emulate-gpu-tests", False)
    device = device_for_library(run, library, may_emulate=may_emulate, paths=libraries.paths)
    if isinstance(device, NoDevice):
        return [device.check(_STAGE, "not run")]
    loads = Loads(run, backend, device, libraries)
    return run_tests(_STAGE, [run.python, *config["gpu-tests"]], loads)
