"""ext.smoke: builds small extensions with torch's own `load` and `load_inline`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import without_shell_characters
from kernelwright.base.checks import Check
from kernelwright.base.files import write_if_changed
from kernelwright.base.progress import Update
from kernelwright.base.text import read_text
from kernelwright.builder import folders
from kernelwright.builder.execute import execute
from kernelwright.builder.plan import folder_for, prepare_build
from kernelwright.builder.target import Target
from kernelwright.builder.torch_loader import TORCH_LOAD
from kernelwright.building.compile import step_check
from kernelwright.building.jobs import no_extension
from kernelwright.building.probes import KERNELS, probe_extension
from kernelwright.building.targets import target_for
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures
from kernelwright.context.projects import python_only_project
from kernelwright.devices.choose import HOST, Device, NoDevice, device_for_target
from kernelwright.devices.run_checks import run_check
from kernelwright.devices.torch_loader import failed_load, run_loader
from kernelwright.knowledge.backends import CPU
from kernelwright.registry.declare import stage
from kernelwright.registry.options import EMULATE, PROBE


@dataclass(frozen=True)
class _Probe:
    name: str
    files: tuple[str, ...]
    function: str = "load"
    is_python_module: bool = False
    # The probe computes x + y + extra.
    extra: int = 0


_CPU_PROBE = _Probe("cpu", ("torch_cpu.cpp",))
_DEVICE_PROBES = (
    _Probe("add", ("torch_add.cu",), is_python_module=True),
    _Probe("minimal", ("torch_minimal.cpp", "torch_minimal.cu"), "load_inline", extra=1),
)


@stage("ext.smoke", options=(*PROBE, EMULATE), part_of="doctor", order=50)
def smoke(context: Context) -> Iterator[Check]:
    """Build small extensions with torch's own loader."""
    context.torch()  # Without a torch there is nothing to try, so fail at once.
    # It takes minutes, which doctor must not spend on what the project has no use for.
    if context.will_build and python_only_project(context, auto.preferred_backend(context)):
        yield no_extension("ext.smoke", "not tried")
        return
    yield from catch_failures(
        "ext.smoke:cpu", _load_probe(context, _CPU_PROBE, target_for(context, CPU))
    )
    backend = auto.probe_backend(context)
    if not backend.is_gpu:
        return
    target = target_for(context, backend)
    if target.cross:
        yield from _cross_build_probes(context, target)
        return
    for probe in _DEVICE_PROBES:
        yield from catch_failures(f"ext.smoke:{probe.name}", _load_probe(context, probe, target))


def _load_probe(context: Context, probe: _Probe, target: Target) -> Iterator[Check]:
    check_id, extension = f"ext.smoke:{probe.name}", probe_extension(probe.name, probe.files)
    device = device_for_target(context, target)
    # With --run-with the probe is built here, and then loaded there.
    here = device if isinstance(device, Device) and not device.run_remotely else None
    folder = folder_for(extension.name, target, context.build_dir, context.root)
    with folders.lock_folder(folder, context.root, 2 * context.limits.compile, context.progress):
        context.progress(Update(doing=f"torch's {probe.function} of the {probe.name} probe"))
        arguments = {"name": extension.name, "is_python_module": probe.is_python_module}
        request = {
            "function": probe.function,
            "arguments": arguments | _source_arguments(probe, folder),
            "device": here and here.torch_name,
            "extra": probe.extra,
        }
        result = run_loader(request, folder, target, here or HOST, context.build_options)
    built = f"built by torch's {probe.function}"
    if not result.ok:
        yield failed_load(check_id, result, extension.root, target)
    elif here:
        yield run_check(check_id, result, f"{built}; right on {here.description}")
    else:
        yield Check(check_id, "pass", built, log=result.log)
        library, log = folder / f"{extension.name}.so", folder / "run.log"
        yield _run_built(context, probe, extension.name, library, device, log)


def _source_arguments(probe: _Probe, folder: Path) -> dict[str, object]:
    texts = [read_text(KERNELS / file) for file in probe.files]
    if probe.function == "load_inline":
        return {"cpp_sources": texts[0], "cuda_sources": texts[1], "no_implicit_headers": True}
    # Use a copy, since torch's hipify writes beside the source.
    write_if_changed(folder / probe.files[0], texts[0])
    return {"sources": str(without_shell_characters(folder) / probe.files[0])}


def _cross_build_probes(context: Context, target: Target) -> Iterator[Check]:
    # One plan for both, so that their files compile in parallel.
    extension = probe_extension("cross", [file for probe in _DEVICE_PROBES for file in probe.files])
    with prepare_build(extension, target, context.build_options) as plan:
        compiled = execute(plan, plan.compiles)
        for probe in _DEVICE_PROBES:
            check_id = f"ext.smoke:{probe.name}"
            own = [outcome for outcome in compiled if outcome.step.label in probe.files]
            link = plan.link_step([outcome.step for outcome in own])
            if not any(outcome.failed for outcome in own):
                own += execute(plan, [link])
            if failed := [outcome for outcome in own if outcome.failed]:
                yield step_check(check_id, plan, failed[0])
                continue
            summary = f"cross-built for {target.title}, since this torch's loader cannot do that"
            yield Check(check_id, "pass", summary, seconds=sum(outcome.seconds for outcome in own))
            library, log = plan.folder / link.output, plan.folder / f"logs/{probe.name}.log"
            device = device_for_target(context, target, [library])
            yield _run_built(context, probe, extension.name, library, device, log)


def _run_built(
    context: Context,
    probe: _Probe,
    module: str,
    library: Path,
    device: Device | NoDevice,
    log: Path,
) -> Check:
    check_id = f"ext.smoke:{probe.name}:run"
    if isinstance(device, NoDevice):
        return device.check(check_id)
    name = module if probe.is_python_module else f"kernelwright_{probe.name}"
    request = {
        "library": library,
        "arguments": {"name": name, "is_python_module": probe.is_python_module},
        "device": device.torch_name,
        "extra": probe.extra,
    }
    command = process.child_command(context.python, TORCH_LOAD, request)
    result = device.run(command, limit=context.limits.probe, log=log)
    return run_check(check_id, result, f"right on {device.description}")
