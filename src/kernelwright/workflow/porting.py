"""The work of port.scan and port.fix, as checks."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from kernelwright.builder.plan import missing_sources
from kernelwright.checks import Check, Code, Finding, problem
from kernelwright.errors import Failure
from kernelwright.port import hipify_output, patch
from kernelwright.port.fix import fix
from kernelwright.port.listing import checks_by_cause
from kernelwright.port.model import Problem
from kernelwright.port.scan import Scanned, Subject, scan
from kernelwright.program import PROGRAM
from kernelwright.project.model import Project
from kernelwright.workflow.git import Git
from kernelwright.workflow.port_subject import (
    build_scripts,
    project_to_port,
    subject_of,
    targets_of,
)

if TYPE_CHECKING:
    from kernelwright.workflow.run import Run


def scan_project(run: Run) -> Iterator[Check]:
    project, subject = _prepare(run)
    scanned = scan(subject)
    problems = [*scanned.all_problems, *_hipify_output(run, subject, scanned)]
    problems += _only_seen_by_running(project, problems)
    yield from _gaps(run, project, subject)
    yield from checks_by_cause(run.stage, problems, may_fail=True)
    places = {each.finding for each in problems}
    for_a_person = {each.finding for each in problems if not each.is_mechanical}
    lines = sum(len(file.line_starts) - 1 for file in scanned.files.values())
    summary = f"read {_counted(len(scanned.files), 'file')} of {_counted(lines, 'line')}"
    summary += f", from {project.origin}; "
    summary += f"{len(places)} to change" if places else "found nothing"
    if mechanical := len(places - for_a_person):
        summary += f", {mechanical} of them with `{PROGRAM} port.fix --apply`"
    data = {"files": len(scanned.files), "lines": lines, "places": len(places)}
    yield Check(run.stage, "pass", summary, data={**data, "mechanical": mechanical})


def fix_project(run: Run, *, apply: bool) -> Iterator[Check]:
    project, subject = _prepare(run)
    tree, fixed = subject.tree, fix(subject)
    done, left = list(fixed.done), fixed.left.all_problems
    for each in _hipify_output(run, subject, fixed.left):
        (done if each.edits else left).append(each)
        if each.edits:
            tree.edit(tree.real(tree.root / ".gitignore"), each.edits)
    diff = b"" if apply else patch.as_diff(tree, _top_of(tree.root))
    if apply:
        patch.write_all(tree)
        # Running the edited script shows whether it now declares a build for ROCm.
        left += _only_seen_by_running(project_to_port(run), left)
    else:
        left += _only_seen_by_running(project, [*done, *left])
    yield from _gaps(run, project, subject)
    yield from checks_by_cause(run.stage, left, may_fail=False)
    names = [tree.label(path) for path in sorted(tree.changed)]
    summary = "nothing to fix mechanically"
    if names:
        edits = _counted(len({each.finding for each in done}), "change")
        summary = (
            f"{'made' if apply else 'the diff makes'} {edits} in {_counted(len(names), 'file')}"
        )
    if left:
        places = _counted(len({each.finding for each in left}), "place")
        summary += f"; left {places}, above, for a person"
        summary += " (lines count as after the diff)" if diff else ""
    data = {"files": names, "diff": diff.decode(errors="surrogateescape")}
    yield Check(run.stage, "pass", summary, details=tuple(names), data=data)


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _prepare(run: Run) -> tuple[Project, Subject]:
    project = project_to_port(run)
    targets, scripts = targets_of(run, project), build_scripts(run.root)
    return project, subject_of(run, project.extensions, targets, scripts)


def _gaps(run: Run, project: Project, subject: Subject) -> Iterator[Check]:
    """What could not be looked at."""
    findings = [each for each in project.warnings if each.code == Code.PASSED_OVER]
    findings += (finding for each in project.extensions for finding in missing_sources(each))
    if subject.platform.renames is None:
        cause = "Without torch, the names and headers that its hipify misses were not looked for."
        findings.append(Finding(Code.NO_TORCH, cause, "Install any torch, or use --python."))
    if findings:
        yield problem(f"{run.stage}:project", findings, "warn")


def _only_seen_by_running(project: Project, found: Sequence[Problem]) -> list[Problem]:
    """A script may build its flags in a way that no rule can follow."""
    seen = {(each.finding.file, each.finding.code) for each in found}

    def is_new(finding: Finding) -> bool:
        is_about_rocm = finding.subject == "CUDA_HOME" or finding.code == Code.SCRIPT_FAILED
        return (finding.file, Code.CUDA_DETECTION if is_about_rocm else finding.code) not in seen

    return [
        Problem(finding, breaks_build=finding in project.faults or finding.code == Code.NVCC_FLAG)
        for finding in (*project.faults, *project.warnings)
        if finding.code != Code.PASSED_OVER and is_new(finding)
    ]


def _hipify_output(run: Run, subject: Subject, scanned: Scanned) -> Iterator[Problem]:
    """Only torch's own builds write beside the sources."""
    if not any(each.hipify and each.hipify.is_made for each in subject.extensions):
        return
    git, root = Git(run.root, run.limits.probe), subject.tree.root
    outputs = hipify_output.outputs_for(root, scanned.files.keys() - subject.tree.generated.keys())
    # Without git or a repository there is nothing to ignore.
    with suppress(Failure):
        tracked = git("ls-files", "-z").split("\0")
        if listed := [name for name in git.not_ignored(outputs) if name not in tracked]:
            yield hipify_output.not_ignored(subject.tree, listed, tracked)


def _top_of(root: Path) -> Path:
    """In a repository, `git apply` takes names from its top, wherever it is run."""
    return next((f for f in (root, *root.parents) if os.path.lexists(f / ".git")), root)
