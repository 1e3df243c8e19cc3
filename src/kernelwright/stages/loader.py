"""`--loader torch`: the project's real sources through torch's own `load`."""

from __future__ import annotations

import shlex
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.binary.device_code import read_device_code
from kernelwright.builder import torch_loader
from kernelwright.builder.plan import Plan, Step
from kernelwright.checks import Artifact, Check, Code, Finding
from kernelwright.diagnose import hangs
from kernelwright.diagnose.logs.findings import findings_in
from kernelwright.diagnose.logs.lines import clean_lines
from kernelwright.diagnose.logs.locate import locate_in_project
from kernelwright.diagnose.logs.messages import Location
from kernelwright.diagnose.logs.source_faults import Knowledge
from kernelwright.progress import Progress, Update
from kernelwright.project.model import Extension
from kernelwright.results import Result
from kernelwright.settings import Settings
from kernelwright.stages.targets import Job


def load_sets(
    job: Job, plan: Plan, sets: Mapping[str, Sequence[Step]], settings: Settings, progress: Progress
) -> Generator[Check, None, Artifact | None]:
    """One check for each set, by its id. Returns the library if the last set built."""
    target, artifact = job.target, None
    if target.cross and target.torch:
        reason = f"torch's loader cannot build for {target.backend} with {target.torch.title}"
        yield Check(job.id(), "skip", f"not built: {reason}; drop --loader to cross-build")
        return None
    home = torch_loader.copy_sources(plan)
    for check_id, steps in sets.items():
        progress(Update(doing=f"torch's load of {len(steps)} sources"))
        sources = [step.source for step in steps if step.source]
        whole = len(steps) == len(plan.compiles)
        arguments = torch_loader.load_arguments(plan, home, sources)
        request = {"function": "load", "arguments": arguments, "partial": not whole}
        result = torch_loader.run_loader(request, home / "build", target, settings, {})
        if not result.ok:
            yield failed_load(check_id, result, job.extension, rocm=target.backend == "rocm")
            return None
        if whole:
            library = home / "build" / f"{job.extension.name}.so"
            artifact = Artifact(library, target.backend, read_device_code(library).archs)
        summary = f"torch's own load builds it for {target.title}"
        made = (artifact,) if artifact else ()
        yield Check(check_id, "pass", summary, (), result.seconds, result.log, artifacts=made)
    return artifact


def failed_load(check_id: str, result: Result, extension: Extension, *, rocm: bool) -> Check:
    findings = tuple(build_findings(result, extension.root, rocm=rocm))
    summary = f"torch's loader {'does not end' if result.timed_out else 'fails'}"
    return Check(check_id, result.status, summary, findings, result.seconds, result.log)


def build_findings(result: Result, root: Path, *, rocm: bool = False) -> Iterator[Finding]:
    """Why someone else's build command failed or hung."""

    def locate(place: Location, source_line: str) -> Location | None:
        return locate_in_project(root, place, source_line)

    if result.timed_out:
        finding = hangs.explain_timeout(result)
        own = locate(Location(finding.file, 1), "") if finding.file else None
        yield replace(finding, file=own.file) if own else finding
    advice = f"Read the log at {result.log}, and reproduce it with: {shlex.join(result.argv)}"
    lines = clean_lines(result.output.splitlines())
    findings = findings_in(lines, Knowledge(rocm=rocm), locate, advice)
    yield from (
        findings
        if findings or result.timed_out
        else [Finding(Code.BUILD_ERROR, result.ending, advice)]
    )
