"""Builds what a command needs before it starts, and chooses its device."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator
from dataclasses import replace

from kernelwright.base.checks import Check, problem
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.building.jobs import for_each_job
from kernelwright.building.targets import target_for, target_warnings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import python_only_project, read_project
from kernelwright.devices import choose
from kernelwright.diagnose.amd_access import unusable_amd_gpu
from kernelwright.harness.libraries import Libraries
from kernelwright.harness.loads import Loads
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.project import only
from kernelwright.project.loaders import LoadingHints
from kernelwright.project.model import PythonOnly
from kernelwright.project.script.findings import UNREACHED

_HIDES_OUR_PATH = re.compile(
    r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)\S*|\bpython[\d.]* -[a-zBO]*[IES][a-zA-Z]*\s"
)


def bash_command(command: str, example: str) -> list[str]:
    """The arguments for the text of --command."""
    if not command.strip():
        raise UsageError(f"--command needs a command, such as {example}.")
    if hiding := _HIDES_OUR_PATH.search(command):
        raise UsageError(
            f"--command: with `{hiding[0].strip()}` Python gets neither the built libraries nor the "
            "check of its end. Drop it, or add to the path, as in `PYTHONPATH=src:$PYTHONPATH`."
        )
    # Without pipefail, `python check.py | tee log` would have the status of `tee`.
    return ["bash", "-o", "pipefail", "-c", command]


def tests_command(context: Context) -> list[str]:
    """The `gpu-tests` setting, or else --script, or else pytest."""
    script = context.settings.script
    arguments = context.settings.config.gpu_tests or ([script] if script else ("-m", "pytest"))
    return [str(context.python), *map(str, arguments)]


def prepare(
    context: Context, name: str, *, has_command: bool
) -> Generator[Check, None, Loads | None]:
    """Yield the checks of the build. If the command cannot run, the last of them, `name`, says why."""
    torch, backend = context.torch(), auto.main_backend(context)
    if project := python_only_project(context, backend):
        return (yield from prepare_python_only(context, name, backend, project, is_required=True))
    hints, has_python_kernels = LoadingHints(context.root), context.python_kernels.are_written_out
    only_loads = _only_loads(context, backend, hints, has_command=has_command)
    expects_kernels = only_loads and hints.has_device_code
    if only_loads:
        backend = auto.backend_for(context, has_device_code=expects_kernels)
    if has_python_kernels and not (backend.is_gpu or context.settings.backend):
        summary = (
            "not run: the extension is host code, so the CPU was chosen; "
            "--backend rocm also runs the kernels in its Python"
        )
        yield Check(
            f"{context.stage}:{backend}:python", "skip", summary, skip_reason="not-applicable"
        )
    is_emulated = choose.would_emulate(context, backend, torch, has_code=True)
    is_watched = backend.is_gpu and torch.can_load(backend) and not is_emulated
    libraries = Libraries(
        is_watched, expects_kernels and backend.is_gpu, has_python_kernels and backend.is_gpu
    )
    check_id, has_failed = f"{context.stage}:{backend}:{name}", False
    checks = (
        _build_later(context, backend) if only_loads else _build_first(context, backend, libraries)
    )
    for check in checks:
        has_failed |= check.failed
        yield check
    if has_failed:
        yield Check(check_id, "skip", "not run: the build failed")
        return None
    archs = target_for(context, backend).archs if only_loads else libraries.archs
    if is_emulated:
        # Beside a library with no kernels, Python may still compile some.
        archs, paths = archs or target_for(context, backend).archs, libraries.paths
        device = choose.emulated_device(context, backend, torch, archs, paths, is_required=True)
    else:
        device = choose.find_device(context, backend, torch, archs, not torch.can_load(backend))
    if isinstance(device, choose.NoDevice):
        yield device.check(check_id, "not run")
        return None
    return Loads(context, backend, device, libraries)


def prepare_python_only(
    context: Context, name: str, backend: Backend, project: PythonOnly, *, is_required: bool
) -> Generator[Check, None, Loads | None]:
    """As `prepare`, with nothing to build. With `is_required` the emulator's own limits fail."""
    only.require_matches(context.settings.only, [])
    check_id = f"{context.stage}:{backend}:{name}"
    if not backend.is_gpu:
        summary = "not run: the project has no extension, and its kernels are for a GPU"
        yield Check(check_id, "skip", summary, skip_reason="not-applicable")
        return None
    if backend is ROCM and (causes := unusable_amd_gpu(context.survey())):
        yield problem(f"{context.stage}:{backend}:gpu", [each.finding for each in causes], "warn")
    libraries = Libraries(is_watched=False, has_python_kernels=True, python_only=project)
    device = choose.device_for_python(
        context, backend, project.archs, libraries.paths, is_required=is_required
    )
    if isinstance(device, choose.NoDevice):
        yield device.check(check_id, "not run")
        return None
    return Loads(context, backend, device, replace(libraries, is_watched=not device.emulator))


def _only_loads(
    context: Context, backend: Backend, hints: LoadingHints, *, has_command: bool
) -> bool:
    """Whether there is nothing to build before the tests call `load`."""
    try:
        project = read_project(context, backend)
    except Failure:
        # The build reports it.
        return False
    except NoProject:
        # A command may reach a loader that is in another package. But Triton's kernels must not
        # pass for a project whose extension was not found.
        return hints.has_loader or (has_command and not context.python_kernels.are_written_out)
    if not project.is_guess:
        return False
    return hints.has_loader and not hints.uses_library(project.extensions[0].name)


def _build_later(context: Context, backend: Backend) -> Iterator[Check]:
    yield Check(f"{context.stage}:{backend}", "pass", "nothing is built until the tests `load` it")
    if backend.is_gpu:
        yield from target_warnings(context, target_for(context, backend))


def _build_first(context: Context, backend: Backend, libraries: Libraries) -> Iterator[Check]:
    for check in for_each_job(context, libraries.build, [backend]):
        # A `load` that reading the script did not get to is built when it is called.
        findings = tuple(each for each in check.findings if each.subject != UNREACHED)
        if findings == check.findings:
            yield check
        elif findings:
            yield problem(check.id, findings, check.status)
