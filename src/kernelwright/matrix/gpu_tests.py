"""The last step of a session: the project's own tests, on a GPU or the emulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kernelwright.base.checks import Artifact, Check
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import apply_strict
from kernelwright.context.projects import python_only_project, read_project
from kernelwright.devices.choose import NoDevice, device_for_library
from kernelwright.harness.libraries import Libraries
from kernelwright.harness.loads import Loads
from kernelwright.harness.prepare import prepare_python_only, tests_command
from kernelwright.harness.verdict import run_tests
from kernelwright.knowledge.backends import BACKENDS

_STAGE = "gpu-tests"


def gpu_tests(context: Context, earlier: Sequence[Check]) -> Iterator[Check]:
    """Run the `gpu-tests` setting, if a device can run what build.full has just checked."""
    if not context.settings.config.gpu_tests:
        return
    built = [each for check in earlier if check.stage == "build.full" for each in check.artifacts]
    library = next((each for each in built if BACKENDS[each.backend].is_gpu), None)
    staged = replace(context, stage=_STAGE)
    for check in _run(staged, library, built) if library else _run_without_extension(staged):
        check = apply_strict(check, context.settings)
        yield replace(context.at_origins(check), stage=_STAGE)


def _run_without_extension(context: Context) -> Iterator[Check]:
    backend = auto.preferred_backend(context)
    project = python_only_project(context, backend)
    # Without a `verify` script, build.full has run them.
    if not (project and project.verify and backend.is_gpu):
        return
    if not context.settings.config.emulate_gpu_tests:
        context = replace(context, settings=replace(context.settings, emulate="never"))
    steps = prepare_python_only(context, "tests", backend, project, is_required=False)
    if loads := (yield from steps):
        yield from run_tests(_STAGE, tests_command(context), loads)


def _run(context: Context, library: Artifact, built: Sequence[Artifact]) -> list[Check]:
    config, backend = context.settings.config, BACKENDS[library.backend]
    libraries = Libraries(
        is_watched=False, has_python_kernels=context.python_kernels.are_written_out
    )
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
