"""The one place that chooses a device, and runs a program on it: a GPU, the emulator or the CPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kernelwright.base import process
from kernelwright.base.checks import Artifact, Check, skip_for_hardware, with_targets_not_run
from kernelwright.base.process import Environment
from kernelwright.base.results import Result
from kernelwright.builder.target import Target
from kernelwright.building.targets import target_for
from kernelwright.context.projects import python_only_project
from kernelwright.emulator.errors import EmulatorFailed, NotEmulated
from kernelwright.knowledge.backends import BACKENDS, ROCM, Backend
from kernelwright.machine import gpus
from kernelwright.machine.remote import GpuChoice, run_remote
from kernelwright.machine.torch import Torch

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from kernelwright.context.model import Context
    from kernelwright.emulator.prepare import Emulator

LIBRARY_VARIABLE = "KERNELWRIGHT_LIBRARY"


@dataclass(frozen=True)
class Device:
    # What torch calls it: `cpu`, or `cuda` for any GPU.
    torch_name: str
    description: str
    # The variables that make a program use this device and no other.
    env: Environment = field(default_factory=dict)
    emulator: Emulator | None = None
    # Replaces `process.run` for the GPU of a --run-with job.
    run_remotely: Callable[..., Result] | None = None
    # The targets of its GPUs, and those that the code to run was built for.
    archs: Sequence[str] = ()
    built: Sequence[str] = ()

    def run(self, argv: Sequence[object], **options: Unpack[process.Options]) -> Result:
        """`process.run` on this device."""

        def start(variables: Environment) -> Result:
            options["env"] = variables
            return (self.run_remotely or process.run)(argv, **options)

        variables = {**options.get("env", {}), **self.env, "KERNELWRIGHT_DEVICE": self.torch_name}
        emulator, limit, extra_time = self.emulator, options["limit"], options.get("extra_time")
        result = emulator.run(start, variables, limit, extra_time) if emulator else start(variables)
        return replace(result, targets_not_run=gpus.not_run(self.built, self.archs))


@dataclass(frozen=True)
class NoDevice:
    reason: str
    # Why the emulator could not be used instead, and whether that fails the check.
    emulator_error: NotEmulated | None = None
    is_failure: bool = False
    # The targets that the code to run was built for.
    built: Sequence[str] = ()

    def check(self, check_id: str, prefix: str = "compiled, not run") -> Check:
        check = skip_for_hardware(check_id, f"{prefix}: {self.reason}")
        check = with_targets_not_run(check, self.built)
        if self.emulator_error is None:
            return check
        check = replace(check, findings=(self.emulator_error.finding,), log=self.emulator_error.log)
        if self.is_failure or isinstance(self.emulator_error, EmulatorFailed):
            return replace(check, status="fail" if self.is_failure else "skip", skip_reason=None)
        return check


HOST = Device("cpu", "the CPU")


def find_device(
    context: Context,
    backend: Backend,
    torch: Torch | None,
    archs: Sequence[str] = (),
    cross: bool = False,
) -> Device | NoDevice:
    """The selected hardware of a backend. `archs` and `cross` describe the code that it must run."""
    if not backend.is_gpu:
        return HOST
    if cross and torch:
        return NoDevice(f"a cross build, which {torch.title} cannot load", built=archs)
    usable = context.survey().usable(backend, torch)
    if not usable:
        return NoDevice(f"no usable {backend.vendor} GPU", built=archs)
    chosen = gpus.select(usable, context.settings.selection)
    for gpu in chosen:
        if archs and not gpus.runs_on(archs, gpu.arch):
            return NoDevice(
                f"built for {', '.join(archs)}, but the GPU is a {gpu.arch}", built=archs
            )
    names = ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in chosen)
    kinds = [gpu.arch for gpu in chosen]
    if remote := context.remote:
        choice = GpuChoice(backend, torch, tuple(archs), context.settings.selection)
        start = partial(run_remote, remote, choice, context.limits.probe)
        description = f"{', '.join(kinds)} through {remote.title}"
        return Device("cuda", description, run_remotely=start, archs=kinds, built=archs)
    return Device("cuda", names, gpus.environment_for(chosen), archs=kinds, built=archs)


def would_emulate(
    context: Context, backend: Backend, torch: Torch | None, *, has_code: bool
) -> bool:
    """The meaning of --emulate. `has_code` is whether there is any kernel to run."""
    settings = context.settings
    if settings.emulate != "auto":
        return settings.emulate == "always" and backend.is_gpu
    is_wanted = backend is ROCM and has_code and not settings.require_gpu
    return is_wanted and not context.survey().usable(backend, torch)


def emulated_device(
    context: Context,
    backend: Backend,
    torch: Torch | None,
    archs: Sequence[str],
    libraries: Sequence[Path],
    *,
    is_required: bool = False,
) -> Device | NoDevice:
    """With `is_required`, the emulator's own limits fail, as they do under `--emulate always`."""
    # Imported here, so that a build that runs nothing does not pay for it.
    from kernelwright.emulator.prepare import prepare_emulator

    is_required |= context.settings.emulate == "always"
    try:
        if backend is not ROCM:
            cause = f"The emulator runs only AMD code, and this is for {backend.toolkit}."
            raise NotEmulated(cause, "Use --backend rocm, or drop --emulate always.")
        wanted = archs or ROCM.default_archs
        emulator = prepare_emulator(context, wanted, torch, libraries, is_required=is_required)
    except NotEmulated as error:
        return NoDevice(error.finding.cause, error, is_failure=is_required, built=archs)
    description = f"an emulated {emulator.arch}"
    return Device("cuda", description, emulator=emulator, archs=[emulator.arch], built=archs)


def device_for_target(
    context: Context, target: Target, libraries: Sequence[Path] = (), *, has_code: bool = True
) -> Device | NoDevice:
    if would_emulate(context, target.backend, target.torch, has_code=has_code):
        return emulated_device(context, target.backend, target.torch, target.archs, libraries)
    return find_device(context, target.backend, target.torch, target.archs, target.cross)


def has_kernels(context: Context, library: Artifact) -> bool:
    """Whether there is any to run: the library's own, or those that the Python beside it compiles."""
    is_gpu = BACKENDS[library.backend].is_gpu
    return bool(library.archs) or (is_gpu and context.python_kernels.are_written_out)


def device_for_library(
    context: Context, library: Artifact, *, may_emulate: bool = True, paths: Sequence[Path] = ()
) -> Device | NoDevice:
    """`paths` are all the libraries that will run there, if there are more."""
    backend, torch = BACKENDS[library.backend], context.torch()
    has_code = has_kernels(context, library)
    if may_emulate and would_emulate(context, backend, torch, has_code=has_code):
        return emulated_device(context, backend, torch, library.archs, paths or [library.path])
    return find_device(context, backend, torch, library.archs, library.cross)


def device_for_python(
    context: Context,
    backend: Backend,
    project_archs: Sequence[str] | None,
    libraries: Sequence[Path] = (),
    *,
    is_required: bool = False,
) -> Device | NoDevice:
    """For kernels that Python compiles for whichever GPU it finds. Only the emulator needs hipcc."""
    torch = context.torch()
    if would_emulate(context, backend, torch, has_code=True):
        archs = target_for(context, backend, project_archs).archs
        return emulated_device(context, backend, torch, archs, libraries, is_required=is_required)
    if not torch.can_load(backend) and context.survey().usable(backend, torch):
        return NoDevice(f"{torch.title} cannot use the {backend.vendor} GPU")
    return find_device(context, backend, torch)


def device_for_backend(context: Context, backend: Backend) -> Device | NoDevice:
    torch, project = context.torch_if_usable(), python_only_project(context, backend)
    if project or (torch and context.python_kernels.are_written_out):
        return device_for_python(context, backend, project.archs if project else None)
    if would_emulate(context, backend, torch, has_code=False):
        return replace(
            emulated_device(context, backend, torch, context.settings.archs or (), ()), built=()
        )
    return find_device(context, backend, torch)
