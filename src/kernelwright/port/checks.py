"""The work of port.scan and port.fix, as checks."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check, Code, Finding, problem
from kernelwright.base.graphs import grouped
from kernelwright.base.locks import lock_file
from kernelwright.base.program import PROGRAM
from kernelwright.builder.plan import missing_sources
from kernelwright.context.model import Context
from kernelwright.machine.git import Git
from kernelwright.port import journal, patch, project_rules
from kernelwright.port.apply import Completed, complete_killed_run, write_all
from kernelwright.port.fix import fix
from kernelwright.port.model import Problem
from kernelwright.port.rule_modules import found_by, rules_in
from kernelwright.port.scan import Scanned, Subject, scan
from kernelwright.port.scripts.port import Ported
from kernelwright.port.silence import without_silenced
from kernelwright.port.subject import ported_scripts, project_to_port, subject_of, targets_of
from kernelwright.port.tree import Tree
from kernelwright.project.model import Project


def scan_project(context: Context) -> Iterator[Check]:
    if journal.is_pending(context.root):
        yield _pending(context)
    scripts, project, subject = _prepare(context)
    scanned = scan(subject)
    of_scripts = [*scripts.left, *_only_seen_by_running(project, scripts)]
    problems = [*scanned.all_problems, *_of_project_rules(context, subject, scanned)]
    problems += sorted([*scripts.done, *scripts.before_edits(of_scripts)], key=_place)
    yield from _gaps(context, project, subject)
    yield from _notes(context, scripts)
    yield from _checks_by_cause(context.stage, problems, may_fail=True)
    places = {each.finding for each in problems}
    manual = {each.finding for each in problems if not each.is_mechanical}
    with_triton = subject.triton.texts.values()
    lines = sum(len(file.line_starts) - 1 for file in scanned.files.values())
    lines += sum(len(text.splitlines()) for text in with_triton)
    files = len(scanned.files) + len(with_triton)
    summary = f"read {_counted(files, 'file')} of {_counted(lines, 'line')}"
    summary += f", from {project.origin}; "
    summary += f"{len(places)} to change" if places else "found nothing"
    if mechanical := len(places - manual):
        summary += f", {mechanical} of them with `{PROGRAM} port.fix --apply`"
    data = {"files": files, "lines": lines, "places": len(places)}
    yield Check(context.stage, "pass", summary, data={**data, "mechanical": mechanical})


def fix_project(
    context: Context, *, apply: bool, write_diff: Callable[[bytes], None]
) -> Iterator[Check]:
    root = context.root.resolve()
    writes = apply or journal.is_pending(root)
    with (
        lock_file(root, context.limits.compile, "another port.fix", context.progress)
        if writes
        else nullcontext()
    ):
        if writes and journal.is_pending(root):
            yield _completed(context, complete_killed_run(root))
        yield from _fix(context, apply=apply, write_diff=write_diff)


def _fix(context: Context, *, apply: bool, write_diff: Callable[[bytes], None]) -> Iterator[Check]:
    scripts, project, subject = _prepare(context)
    tree, fixed = subject.tree, fix(subject)
    done, left = [*scripts.done, *fixed.done], [*fixed.left.all_problems, *scripts.left]
    left += [*scripts.still_listed, *_only_seen_by_running(project, scripts)]
    for each in _of_project_rules(context, subject, fixed.left):
        (done if each.edits else left).append(each)
        if each.edits:
            tree.edit(tree.real(tree.root / each.finding.location), each.edits)
    diff = b"" if apply else patch.as_diff(tree, _top_of(tree.root))
    if apply:
        write_all(tree)
        # Findings in the strings of `load_inline` name lines of the script, which may have moved.
        if scripts.done and any(each.origins for each in project.extensions):
            project_to_port(context)
    yield from _gaps(context, project, subject)
    yield from _notes(context, scripts)
    yield from _checks_by_cause(context.stage, left, may_fail=False)
    yield from _to_be_copied(context, subject)
    names = [tree.label(path) for path in sorted(tree.changed)]
    summary = "nothing to fix mechanically"
    if names:
        edits = _counted(len({each.finding for each in done}), "change")
        summary = (
            f"{'made' if apply else 'the diff makes'} {edits} in {_counted(len(names), 'file')}"
        )
    if left:
        places = len({each.finding for each in left})
        summary += f"; {_counted(places, 'place')} above need{'s' * (places == 1)} a manual fix"
        summary += " (lines count as after the diff)" if diff else ""
    write_diff(diff)
    data = {"files": names, "diff": diff.decode(errors="surrogateescape")}
    yield Check(context.stage, "pass", summary, details=tuple(names), data=data)


def _checks_by_cause(stage: str, problems: Sequence[Problem], *, may_fail: bool) -> Iterator[Check]:
    """Those that will not compile come first."""
    groups = grouped(((not p.breaks_build, p.finding.code, p.finding.cause), p) for p in problems)
    seen: Counter[str] = Counter()
    for (compiles, code, cause), group in sorted(groups.items(), key=lambda item: item[0][:2]):
        seen[code] += 1
        findings = tuple(dict.fromkeys(each.finding for each in group))
        manual = {each.finding for each in group if not each.is_mechanical}
        mechanical = len(findings) - len(manual)
        check = Check(
            f"{stage}:{code}" + (f":{seen[code]}" if seen[code] > 1 else ""),
            "fail" if may_fail and not compiles else "warn",
            cause,
            findings,
            data={"mechanical": mechanical, "breaks_build": not compiles},
        )
        share = "all" if not manual else str(mechanical)
        note = f"port.fix can fix {'it' if len(findings) == 1 else f'{share} of these {len(findings)}'}"
        yield replace(check, details=(note,)) if mechanical else check


def _place(found: Problem) -> tuple[str, int]:
    return found.finding.file or "", found.finding.line or 0


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _prepare(context: Context) -> tuple[Ported, Project, Subject]:
    """The scripts are ported first, since their edits decide which sources ROCm builds, and how."""
    scripts, project = ported_scripts(context)
    subject = subject_of(context, project.extensions, targets_of(context, project), scripts.tree)
    platform = replace(subject.platform, cuda_only_macros=scripts.cuda_only_macros)
    return scripts, project, replace(subject, platform=platform)


def _pending(context: Context) -> Check:
    cause = "A `port.fix --apply` has not finished, so only some files may have its edits."
    fix = f"If it is not running any more, run `{PROGRAM} port.fix --apply` to complete it."
    finding = Finding(Code.FILE_SYSTEM, cause, fix, journal.NAME)
    return problem(f"{context.stage}:journal", [finding], "warn")


def _completed(context: Context, completed: Completed) -> Check:
    def labels(paths: Sequence[Path]) -> tuple[str, ...]:
        return tuple(os.path.relpath(path, context.root.resolve()) for path in paths)

    summary = (
        f"completed a run that had been killed: wrote {_counted(len(completed.written), 'file')}"
    )
    if completed.kept:
        summary += f", and kept your later changes to {', '.join(labels(completed.kept))}"
    return Check(f"{context.stage}:journal", "pass", summary, details=labels(completed.written))


def _notes(context: Context, scripts: Ported) -> Iterator[Check]:
    if scripts.notes:
        summary = f"{_counted(len(scripts.notes), 'note')} on the build scripts"
        yield Check(f"{context.stage}:scripts", "pass", summary, details=tuple(scripts.notes))


def _to_be_copied(context: Context, subject: Subject) -> Iterator[Check]:
    """A loader that copies a list of files does not know of a new header."""
    tree = subject.tree
    new = [tree.label(path) for path, before in tree.originals.items() if before is None]
    headers = [name for name in new if name.endswith(".h")]
    if headers and (names := [each.name for each in subject.extensions if each.copies]):
        cause = f"The loader of {', '.join(names)} compiles copies, and {headers[0]} is new."
        fix = "If the loader lists the files that it copies, add this one where it is included."
        finding = Finding(Code.MISSING_HEADER, cause, fix, headers[0])
        yield problem(f"{context.stage}:copies", [finding], "warn")


def _gaps(context: Context, project: Project, subject: Subject) -> Iterator[Check]:
    """What could not be looked at."""
    findings = [each for each in project.warnings if each.code == Code.PASSED_OVER]
    findings += (finding for each in project.extensions for finding in missing_sources(each))
    findings += subject.triton.unparsed()
    if subject.platform.renames is None:
        cause = "Without torch, the names and headers that its hipify misses were not looked for."
        findings.append(Finding(Code.NO_TORCH, cause, "Install any torch, or use --python."))
    if findings:
        yield problem(f"{context.stage}:project", findings, "warn")


def _only_seen_by_running(project: Project, scripts: Ported) -> Iterator[Problem]:
    """A script may build its flags in a way that no rule can follow."""
    seen = {(each.finding.file, each.finding.code) for each in scripts.left}
    silenced = {(each.finding.location, each.finding.code) for each in scripts.silenced}
    # The run names the call's line for an option that another module holds.
    options = {each.finding.subject for each in scripts.silenced} - {""}

    def is_new(finding: Finding) -> bool:
        if finding.subject.partition("=")[0] in options:
            return False
        codes = {code for file, code in seen if file == finding.file}
        if finding.subject == "CUDA_HOME" or finding.code == Code.SCRIPT_FAILED:
            return codes.isdisjoint((Code.CUDA_DETECTION, Code.SCRIPT_FAILED, finding.code))
        return finding.code == Code.NO_KERNELS or finding.code not in codes

    for finding in filter(is_new, (*project.errors, *project.warnings)):
        if finding.code != Code.PASSED_OVER and (finding.location, finding.code) not in silenced:
            breaks_build = finding in project.errors or finding.code == Code.NVCC_FLAG
            yield from _unless_silenced(scripts.tree, Problem(finding, breaks_build))


def _of_project_rules(context: Context, subject: Subject, scanned: Scanned) -> Iterator[Problem]:
    git = Git(context.root, context.limits.probe)
    for rule in rules_in(project_rules):
        for each in found_by(rule, rule.find(subject, scanned, git)):
            yield from _unless_silenced(subject.tree, each)


def _unless_silenced(tree: Tree, found: Problem) -> list[Problem]:
    path = tree.real(tree.root / (found.finding.file or ""))
    return without_silenced([found], tree.text(path) if tree.has(path) else "", tree.ignored)


def _top_of(root: Path) -> Path:
    """In a repository, `git apply` takes names from its top, wherever it is run."""
    return next((f for f in (root, *root.parents) if os.path.lexists(f / ".git")), root)
