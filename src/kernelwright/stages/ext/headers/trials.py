"""Tries smaller headers in the build's copy of a project, and times the files with and without."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwright.base.checks import Check
from kernelwright.building.compile import compile_uncached
from kernelwright.building.targets import target_for
from kernelwright.context.auto import extension_backend
from kernelwright.context.model import Context
from kernelwright.knowledge.backends import Backend
from kernelwright.project import only
from kernelwright.project.model import Extension
from kernelwright.stages.ext.headers.proposals import IncludeEdit, IncludeGroup, edited, groups_in

# For each group, by its number, the edits to compile it with.
_Trial = Mapping[int, Sequence[IncludeEdit]]


def advice(context: Context, backend: Backend, extensions: Sequence[Extension]) -> Iterator[Check]:
    """A check for each group of sources that might do without a large header."""
    chosen = {s for each in extensions for s in only.chosen_sources(each, context.settings.only)}
    found = groups_in(extensions, context.torch().folder / "include")
    groups = [group for group in found if any(m.source in chosen for m in group.members)]
    compiled: dict[int, tuple[Sequence[IncludeEdit], float]] = {}
    for turn in range(max((len(group.proposals) for group in groups), default=0)):
        left = (n for n, group in enumerate(groups) if turn < len(group.proposals))
        trial = {n: groups[n].proposals[turn] for n in left if n not in compiled}
        seconds = _seconds(context, backend, groups, trial)
        compiled |= {n: (trial[n], took) for n, took in seconds.items()}
    before = _seconds(context, backend, groups, dict.fromkeys(compiled, ()))
    for number, group in enumerate(groups):
        yield _check(context.stage, group, compiled.get(number), before.get(number))


def _seconds(
    context: Context, backend: Backend, groups: list[IncludeGroup], trial: _Trial
) -> dict[int, float]:
    """The time of each group whose sources all compile with its edits."""
    members = [(number, member) for number in trial for member in groups[number].members]
    texts = {path: text for _, member in members for path, text in member.texts.items()}
    changes: dict[Path, list[IncludeEdit]] = {}
    for edit in (edit for edits in trial.values() for edit in edits):
        changes.setdefault(edit.path, []).append(edit)
    changed = {path: edited(texts[path], edits) for path, edits in changes.items()}
    seconds, failed = dict.fromkeys(trial, 0.0), set()
    for extension in {member.extension.name: member.extension for _, member in members}.values():
        own = [(number, m.source) for number, m in members if m.extension is extension]
        # Under another name, the project's own build folder stays as it is.
        copy = replace(
            extension,
            name=f"{extension.name}_headers",
            module=extension.module or extension.name,
            generated={**extension.generated, **changed},
        )
        target = target_for(context, extension_backend(extension, backend), extension.archs)
        options = replace(context.build_options, pch=False)
        _, outcomes = compile_uncached(copy, target, options, [source for _, source in own])
        for (number, _), outcome in zip(own, outcomes, strict=True):
            seconds[number] += outcome.seconds
            if outcome.failed:
                failed.add(number)
    return {number: took for number, took in seconds.items() if number not in failed}


def _check(
    stage: str,
    group: IncludeGroup,
    compiled: tuple[Sequence[IncludeEdit], float] | None,
    before: float | None,
) -> Check:
    label = group.members[0].extension.label
    check_id = f"{stage}:{label(group.proposals[0][0].path)}"
    names = list(dict.fromkeys(label(member.source.path) for member in group.members))
    subject = names[0] if len(names) == 1 else f"{len(names)} sources"
    if compiled is None:
        return Check(check_id, "pass", f"{subject} did not compile with a smaller header")
    edits, after = compiled
    instead = f"instead of {before:.0f} s" if before else "though not as written"
    details: list[str] = []
    for edit in edits:
        action = f"replace the include of {edit.header} with" if edit.header else "add at the top"
        details += [f"{label(edit.path)}:{edit.line}: {action}", *(f"  {s}" for s in edit.lines)]
    return Check(
        check_id,
        "pass",
        f"with these lines, {subject} compiled in {after:.0f} s {instead}",
        details=tuple(details),
        data={"sources": names, "seconds_before": before, "seconds_after": after},
    )
