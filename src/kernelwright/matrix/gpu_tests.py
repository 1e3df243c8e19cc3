"""The last step of a session: the project's own tests, on a GPU or the emulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.base.checks import Artifact, Check
from kernelwright.context.model import Context
from kernelwright.context.outcomes import apply_strict
from kernelwright.context.projects import read_project
from kernelwright.devices.choose import NoDevice, device_for_library
from kernelwright.harness.libraries import Libraries
from kernelwright.harness.loads import Loads
from kernelwright.harness.verdict import run_tests
from kernelwright.knowledge.backends import BACKENDS

_STAGE = "gpu-tests"


def gpu_tests(context: Context, earlier: Sequence[Check]) -> Iterator[Check]:
    """Run the `gpu-tests` setting, if a device can run a library that build.full just made."""
    built = [each for check in earlier if check.stage == "build.full" for each in check.artifacts]
    library = next((each for each in built if BACKENDS[each.backend].is_gpu), None)
    if not (context.settings.config.gpu_tests and library):
        return
    for check in _run(replace(context, stage=_STAGE), library, built):
        check = apply_strict(check, context.settings)
        yield replace(context.at_origins(check), stage=_STAGE)


def _run(context: Context, library: Artifact, built: Sequence[Artifact]) -> list[Check]:
    config, backend = context.settings.config, BACKENDS[library.backend]
    libraries = Libraries(is_watched=False)
    for extension in read_project(context, backend).extensions:
        # Those for the GPU come before those for the CPU.
        if own := next((each for each in built if each.path.stem == extension.name), None):
            libraries.add(extension, own)
    may_emulate = config.emulate_gpu_tests
    device = device_for_library(context, library, may_emulate=may_emulate, paths=libraries.paths)
    if isinstance(device, NoDevice):
        return [device.check(_STAGE, "not run")]
    loads = Loads(context, backend, device, libraries)
    return run_tests(_STAGE, [context.python, *config.gpu_tests], loads)
