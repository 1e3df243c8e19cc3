"""test.run: builds the project, then runs its own tests on a GPU, the emulator or the CPU."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kernelwright.base.checks import Check, problem
from kernelwright.base.errors import Failure, NoProject, UsageError
from kernelwright.building.jobs import for_each_job
from kernelwright.building.targets import target_for, target_warnings
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.projects import read_project
from kernelwright.devices import choose
from kernelwright.knowledge.backends import Backend
from kernelwright.project.loaders import LoadingHints
from kernelwright.project.script.findings import UNREACHED
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD, Option
from kernelwright.stages.test.run.libraries import Libraries

_EXAMPLE = '"pytest tests -k small"'
_COMMAND = Option(
    "command", str, f"The tests, such as {_EXAMPLE}. Default: gpu-tests, --script, else pytest."
)
_HIDES_OUR_PATH = re.compile(
    r"\bPYTHONPATH=(?!\S*\$\{?PYTHONPATH)\S*|\bpython[\d.]* -[a-zBO]*[IES][a-zA-Z]*\s"
)


@stage("test.run", options=(_COMMAND, *PARTIAL_BUILD))
def run_the_tests(context: Context, command: str | None = None) -> Iterator[Check]:
    """Build, then run the project's own tests on a GPU, or else on the emulator."""
    # Imported here, since every task imports this module.
    from kernelwright.stages.test.run.command import run_tests
    from kernelwright.stages.test.run.loads import Loads

    if command is not None and not command.strip():
        raise UsageError(f"--command needs a command, such as {_EXAMPLE}.")
    if hiding := _HIDES_OUR_PATH.search(command or ""):
        raise UsageError(
            f"--command: with `{hiding[0].strip()}` Python gets neither the built libraries nor the "
            "check of its end. Drop it, or add to the path, as in `PYTHONPATH=src:$PYTHONPATH`."
        )
    torch, backend = context.torch(), auto.main_backend(context)
    script = context.settings.script
    arguments = context.settings.config.gpu_tests or ([script] if script else [])
    hints = LoadingHints(context.root)
    only_loads = _only_loads(context, backend, hints, has_command=bool(command or arguments))
    expects_kernels = only_loads and hints.has_device_code
    if only_loads:
        backend = auto.backend_for(context, has_device_code=expects_kernels)
    is_emulated = choose.would_emulate(context, backend, torch, has_code=True)
    is_watched = backend.is_gpu and torch.can_load(backend) and not is_emulated
    libraries = Libraries(is_watched, expects_kernels and backend.is_gpu)
    check_id, has_failed = f"test.run:{backend}:tests", False
    checks = (
        _build_later(context, backend) if only_loads else _build_first(context, backend, libraries)
    )
    for check in checks:
        has_failed |= check.failed
        yield check
    if has_failed:
        yield Check(check_id, "skip", "not run: the build failed")
        return
    archs = target_for(context, backend).archs if only_loads else libraries.archs
    if is_emulated:
        paths = libraries.paths
        device = choose.emulated_device(context, backend, torch, archs, paths, is_required=True)
    else:
        device = choose.find_device(context, backend, torch, archs, not torch.can_load(backend))
    if isinstance(device, choose.NoDevice):
        yield device.check(check_id, "not run")
        return
    # Without pipefail, `python check.py | tee log` would have the status of `tee`.
    shell = ["bash", "-o", "pipefail", "-c", command]
    argv = shell if command else [str(context.python), *map(str, arguments or ("-m", "pytest"))]
    yield from run_tests(check_id, argv, Loads(context, backend, device, libraries))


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
    yield Check(f"test.run:{backend}", "pass", "nothing is built until the tests `load` it")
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
