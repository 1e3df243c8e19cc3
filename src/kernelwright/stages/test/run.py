"""test.run: builds the project, then runs its own tests on a GPU, the emulator or the CPU."""

from __future__ import annotations

from collections.abc import Iterator

from kernelwright.backends import Backend
from kernelwright.builder import folders
from kernelwright.builder.plan import prepare_build
from kernelwright.checks import Artifact, Check
from kernelwright.errors import UsageError
from kernelwright.files import digest
from kernelwright.project.model import Extension
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PARTIAL_BUILD, Option
from kernelwright.workflow import auto, devices
from kernelwright.workflow.compile import Job, build_library
from kernelwright.workflow.jobs import for_each_job
from kernelwright.workflow.run import Run
from kernelwright.workflow.testing.command import run_tests
from kernelwright.workflow.testing.launches import with_watcher
from kernelwright.workflow.testing.packages import Built
from kernelwright.workflow.verify import static_checks

_EXAMPLE = '"pytest tests -k small"'
_COMMAND = Option(
    "command", str, f"The tests, such as {_EXAMPLE}. Default: gpu-tests, --script, else pytest."
)


@stage("test.run", options=(_COMMAND, *PARTIAL_BUILD))
def run_the_tests(run: Run, command: str | None = None) -> Iterator[Check]:
    """Build, then run the project's own tests on a GPU, or else on the emulator."""
    if command is not None and not command.strip():
        raise UsageError(f"--command needs a command, such as {_EXAMPLE}.")
    torch, backend = run.torch(), auto.main_backend(run)
    is_emulated = devices.would_emulate(run, backend, torch, has_code=True)
    is_watched = backend.is_gpu and torch.can_load(backend) and not is_emulated
    built: list[tuple[Extension, Artifact]] = []

    def work(job: Job) -> Iterator[Check]:
        extension = with_watcher(job.extension) if is_watched else job.extension
        with prepare_build(extension, job.target, run.build_options) as plan:
            if artifact := (yield from build_library(job, plan)):
                built.append((job.extension, artifact))
                yield from (c for c in static_checks(job, artifact, run.limits.probe) if c.failed)

    has_failed = False
    for check in for_each_job(run, work, [backend]):
        has_failed |= check.failed
        yield check
    check_id = f"test.run:{backend}:tests"
    if has_failed:
        yield Check(check_id, "skip", "not run: the build failed")
        return
    device = _device(run, backend, built, is_emulated=is_emulated)
    if isinstance(device, devices.NoDevice):
        yield device.check(check_id, "not run")
        return
    script = run.settings.script
    arguments = run.settings.config.get("gpu-tests") or ([script] if script else ["-m", "pytest"])
    argv = ["sh", "-c", command] if command else [run.python, *arguments]
    folder = run.build_dir / f"tests-{backend}-{digest(run.root, run.python)[:8]}"
    with folders.lock_folder(folder, run.root, 2 * run.limits.compile, run.progress):
        yield run_tests(run, check_id, argv, built, device, folder)


def _device(
    run: Run, backend: Backend, built: Built, *, is_emulated: bool
) -> devices.Device | devices.NoDevice:
    torch, libraries = run.torch(), [artifact for _, artifact in built]
    archs = list(dict.fromkeys(arch for library in libraries for arch in library.archs))
    if is_emulated:
        paths = [library.path for library in libraries]
        return devices.emulated_device(run, backend, torch, archs, paths, is_required=True)
    return devices.find_device(run, backend, torch, archs, not torch.can_load(backend))
