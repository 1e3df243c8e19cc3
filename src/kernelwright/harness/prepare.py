"""Builds what a command needs before it starts, and chooses its device."""

from __future__ import annotations

import re
from collections.abc import Generator, Iterator

from kernelwright.base.checks import Check, problem
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.building.jobs import for_each_job
from kernelwright.building.targets import target_for, target_warnings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.devices import choose
from kernelwright.harness.libraries import Libraries
from kernelwright.harness.loads import Loads
from kernelwright.knowledge.backends import Backend
from kernelwright.project.loaders import LoadingHints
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


def prepare(
    context: Context, name: str, *, has_command: bool
) -> Generator[Check, None, Loads | None]:
    """Yield the checks of the build. If the command cannot run, the last of them, `name`, says why."""
    torch, backend = context.torch(), auto.main_backend(context)
    hints = LoadingHints(context.root)
    only_loads = _only_loads(context, backend, hints, has_command=has_command)
    expects_kernels = only_loads and hints.has_device_code
    if only_loads:
        backend = auto.backend_for(context, has_device_code=expects_kernels)
    is_emulated = choose.would_emulate(context, backend, torch, has_code=True)
    is_watched = backend.is_gpu and torch.can_load(backend) and not is_emulated
    libraries = Libraries(is_watched, expects_kernels and backend.is_gpu)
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
        paths = libraries.paths
        device = choose.emulated_device(context, backend, torch, archs, paths, is_required=True)
    else:
        device = choose.find_device(context, backend, torch, archs, not torch.can_load(backend))
    if isinstance(device, choose.NoDevice):
        yield device.check(check_id, "not run")
        return None
    return Loads(context, backend, device, libraries)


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
        # A command may reach a loader that is in another package.
        return has_command or hints.has_loader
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
