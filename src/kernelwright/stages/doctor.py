"""doctor and explain: every stage and one verdict, or the findings of someone's own build."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from kernelwright import process
from kernelwright.builder import folders
from kernelwright.checks import Check, Code, Finding, worst_status
from kernelwright.diagnose.logs.findings import ROCM_CLUES, SIGNS, findings_in
from kernelwright.diagnose.logs.lines import read_log
from kernelwright.diagnose.logs.locate import locate_in_project
from kernelwright.diagnose.logs.source_faults import Knowledge
from kernelwright.errors import Failure, NoProject, UsageError
from kernelwright.files import digest
from kernelwright.machine import torch_locks
from kernelwright.machine.torch import torch_if_usable
from kernelwright.program import PROGRAM
from kernelwright.progress import Progress, Update
from kernelwright.project.scripts import NAME_THE_SOURCES
from kernelwright.settings import Settings, existing_file
from kernelwright.stages import (
    build,
    environment,
    markers,
    narrowing,
    porting,
    probes,
    selection,
    skew,
)
from kernelwright.stages.loader import build_findings
from kernelwright.stages.locks import locks_check
from kernelwright.stages.outcomes import guarded, judged

# Each stage, with the one whose failure would leave it nothing to add.
_STAGES: dict[str, tuple[Callable[[Settings, Progress], Iterator[Check]], str | None]] = {
    "env.check": (environment.check_environment, None),
    "env.gpus": (selection.list_gpus, None),
    "env.skew": (skew.check_skew_before_build, None),
    "hip.compile": (probes.hip_compile, None),
    "ext.smoke": (probes.ext_smoke, None),
    "build.sources": (build.sources, None),
    "build.each": (porting.each, "build.sources"),
    "build.incremental": (narrowing.incremental, "build.each"),
    "build.full": (build.full, "build.incremental"),
    "roctx.smoke": (markers.roctx_smoke, None),
}


def doctor(settings: Settings, progress: Progress, command: str | None = None) -> Iterator[Check]:
    """Run every stage, or watch the user's own command, then name the first cause."""
    if command is not None and not command.strip():
        raise UsageError('--command needs a command, such as "python build.py".')
    checks: list[Check] = []
    for check in _watch(command, settings, progress) if command else _stages(settings, progress):
        checks.append(judged(check, settings))
        yield checks[-1]
    yield _verdict(checks)


def explain(settings: Settings, progress: Progress, log: str | None = None) -> Iterator[Check]:
    """The findings in a saved log."""
    if log is None:
        raise UsageError("Name the log to read with --log FILE.")
    path = existing_file(log, "--log")
    advice = (
        f"This is the first error in the log. `{PROGRAM} build.each` would narrow it to a file."
    )
    locate = partial(locate_in_project, settings.root)
    lines = read_log(path, SIGNS, ROCM_CLUES)
    findings = findings_in(lines, Knowledge(), locate, advice)
    summary = f"{len(findings)} found in {path.name}" if findings else f"no error in {path.name}"
    yield Check("explain", "fail" if findings else "pass", summary, tuple(findings))


def _stages(settings: Settings, progress: Progress) -> Iterator[Check]:
    obstacles: dict[str | None, str] = {}
    reported: set[Finding] = set()
    for name, (stage, needs) in _STAGES.items():
        try:
            if needs in obstacles:
                obstacles[name] = obstacles[needs]
                yield Check(name, "skip", f"not run: {obstacles[name]}")
                continue
            for check in guarded(name, stage(settings, progress)):
                if check.failed:
                    obstacles[name] = f"{name} failed"
                # One cause, such as a missing torch, would otherwise fail stage after stage.
                if check.failed and check.findings and reported.issuperset(check.findings):
                    check = Check(check.id, "skip", f"as above: {check.summary}")
                reported.update(check.findings if check.failed else ())
                yield check
        except NoProject as error:
            if (settings.root / "CMakeLists.txt").is_file():
                obstacles[name] = "the project could not be read"
                yield Failure(Finding(Code.UNSUPPORTED, str(error), NAME_THE_SOURCES)).check(name)
                continue
            obstacles[name] = f"{settings.root} holds no extension"
            yield Check(name, "skip", f"not run: {obstacles[name]}")


def _watch(command: str, settings: Settings, progress: Progress) -> Iterator[Check]:
    locks = locks_check("doctor:locks", torch_if_usable(settings), settings)
    yield locks
    if locks.failed:
        yield Check("doctor:command", "skip", "not run: it could wait on that lock for ever")
        return
    before = {lock.path for lock in torch_locks.find_locks(settings.root)}
    folder = folders.build_dir(settings) / f"command-{digest(settings.root)[:8]}"
    log = folders.claim(folder, settings.root) / "command.log"
    progress(Update(doing=command, line=f"running it, with its output in {log}"))
    try:
        result = process.run(
            ["sh", "-c", command],
            limit=settings.compile_limit,
            cwd=settings.root,
            env={"PYTHONUNBUFFERED": "1"},
            log=log,
        )
    finally:
        # Ending a build strands its lock, and the next one would then hang because of us.
        for lock in torch_locks.find_locks(settings.root):
            if lock.state == "stale" and lock.path not in before:
                lock.path.unlink(missing_ok=True)
    findings = () if result.ok else tuple(build_findings(result, settings.root))
    summary = "the command succeeded" if result.ok else f"the command failed: {result.ending}"
    yield Check("doctor:command", result.status, summary, findings, result.seconds, log)


def _verdict(checks: Sequence[Check]) -> Check:
    status = worst_status(checks)
    troubled = [c for c in checks if c.failed] or [c for c in checks if c.status == "warn"]
    if not troubled:
        skipped = sum(check.status == "skip" for check in checks)
        return Check("doctor", status, f"nothing is wrong; {skipped} checks could not run here")
    first = troubled[0]
    opening = "the first cause" if first.failed else "nothing failed; the first warning"
    summary = f"{opening} is in {first.id}: {first.summary}"
    return Check("doctor", status, summary, first.findings[:1], log=first.log)
