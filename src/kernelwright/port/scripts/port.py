"""Ports a project's build scripts in memory. The rules propose edits, and runs of the script judge them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from kernelwright.base.checks import Code
from kernelwright.base.text import decode
from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.port.fix import without_overlaps
from kernelwright.port.model import Edit, Listed, Problem
from kernelwright.port.scan import as_manual_fix
from kernelwright.port.scripts.branches import Branches
from kernelwright.port.scripts.losses import cuda_only_macros, find_losses
from kernelwright.port.scripts.trials import Driver, Edited, RunScript, harm
from kernelwright.port.silence import without_silenced
from kernelwright.port.tree import Tree

# One fix can uncover another, as when the script then gets further on ROCm.
_MOST_ROUNDS = 8
# A file, and edits of it that are made or withdrawn together.
_Change = tuple[Path, tuple[Edit, ...]]
_Found = dict[Path, list[Problem]]


@dataclass(frozen=True)
class Ported:
    # It holds the edited scripts.
    tree: Tree
    # Those of them that the script which describes the project runs.
    main_edits: dict[Path, bytes] = field(default_factory=dict)
    # Their lines count as before the edits.
    done: list[Problem] = field(default_factory=list)
    # These need a person. Their lines count as after the edits.
    left: list[Problem] = field(default_factory=list)
    # What the script that describes the project defines for CUDA and not for ROCm.
    cuda_only_macros: dict[str, str] = field(default_factory=dict)
    # What the user may want to know, though there is nothing to change.
    notes: list[str] = field(default_factory=list)

    @property
    def still_listed(self) -> list[Problem]:
        """Those that were fixed, and of which the user is told all the same."""
        listed = (each.without_fix() for each in self.done if each.listed is Listed.ALWAYS)
        return [_moved(self.tree, each, forwards=True) for each in listed]

    def before_edits(self, problems: Iterable[Problem]) -> list[Problem]:
        return [_moved(self.tree, each, forwards=False) for each in problems]


def port_scripts(
    root: Path,
    main: Path | None,
    scripts: Sequence[Path],
    torch: tuple[int, int],
    run_script: RunScript,
) -> Ported:
    """`main` describes the project. Another script is run only if a rule finds something in it."""
    ported = Ported(Tree(root))
    others = list(scripts)
    if main:
        driver = Driver(main, run_script, is_main=True)
        used = {path for each in (CUDA, ROCM) for path, _, _ in driver.run(each, {}).reached}
        used.add(ported.tree.real(main))
        _port(ported, driver, [path for path in scripts if path in used], torch)
        ported.main_edits.update(ported.tree.changed)
        ported.cuda_only_macros.update(cuda_only_macros(driver, ported.main_edits, ported.tree))
        others = [path for path in scripts if path not in used]
    for path in others:
        if _proposed(ported.tree, path, torch):
            _port(ported, Driver(path, run_script, is_main=False), [path], torch)
    return ported


def _port(ported: Ported, driver: Driver, files: Sequence[Path], torch: tuple[int, int]) -> None:
    tree = ported.tree
    for _ in range(_MOST_ROUNDS):
        found = _found(tree, driver, files, torch)
        refused: dict[_Change, str] = {}
        kept = _try_in_order(tree, driver, found, refused)
        if not kept:
            break
        made = {path: {e for file, edits in kept if file == path for e in edits} for path in files}
        for path in filter(made.get, files):
            fixed = (each for each in found[path] if each.edits and made[path] >= set(each.edits))
            ported.done.extend(ported.before_edits(fixed))
            tree.edit(path, made[path])
    left = [
        as_manual_fix(each, refused[path, each.edits])
        if (path, each.edits) in refused
        else each.without_fix()
        for path, problems in found.items()
        for each in problems
    ]
    ported.left.extend(left)
    _add_losses(ported, driver, _edited(tree, files), left)
    if (edited := _edited(tree, files)) and (why := driver.why_unchecked()):
        names = ", ".join(map(tree.label, edited))
        ported.notes.append(f"The edits of {names} could not be checked by running it: {why}")


def _proposed(tree: Tree, path: Path, torch: tuple[int, int]) -> list[Problem]:
    # libcst is slow to import, and many projects have no script.
    from kernelwright.port.scripts.scan import script_problems

    text, obstacle = tree.text(path), tree.why_not_editable(path)
    problems = without_silenced(script_problems(text, tree.label(path), torch), text)
    return [as_manual_fix(each, obstacle) if obstacle and each.edits else each for each in problems]


def _found(tree: Tree, driver: Driver, files: Sequence[Path], torch: tuple[int, int]) -> _Found:
    """What the rules find, less what lies in a branch that ROCm never takes."""
    found = {path: _proposed(tree, path, torch) for path in files}
    edited = _edited(tree, files)
    rocm = driver.run(ROCM, edited)
    runs = [] if rocm.errors else [rocm]
    # Until ROCm gets past the tests for CUDA, CUDA's run shows where it will go.
    if rocm.errors or any(_is_gate(each) for path in files for each in found[path]):
        runs.append(driver.run(CUDA, edited))
    for path in filter(found.get, files):
        views = [Branches(path, tree.text(path), run) for run in runs]
        found[path] = [each for each in found[path] if any(_may_run(v, each) for v in views)]
    return found


def _is_gate(problem: Problem) -> bool:
    return problem.finding.code == Code.CUDA_DETECTION


def _may_run(branches: Branches, problem: Problem) -> bool:
    place = branches.at(problem.finding.line or 0, getattr(problem, "column", 0))
    return place is None or branches.may_run(place)


def _try_in_order(
    tree: Tree, driver: Driver, found: _Found, refused: dict[_Change, str]
) -> list[_Change]:
    """The tests for CUDA come first: only then does ROCm's run show which flags it meets."""
    before = _edited(tree, found)

    def harmless(kept: list[_Change], tried: Sequence[_Change]) -> list[_Change]:
        """`kept`, and those of `tried` that do no harm, which halving finds in few runs."""
        why = harm(driver, before, _with(tree, before, [*kept, *tried])) if tried else ""
        if not why:
            return [*kept, *tried]
        if len(tried) == 1:
            refused[tried[0]] = why
            return kept
        half = len(tried) // 2
        return harmless(harmless(kept, tried[:half]), tried[half:])

    gates, flags = (list(dict.fromkeys(_changes(found, of_gates))) for of_gates in (True, False))
    return harmless([], gates) or harmless([], flags)


def _changes(found: Mapping[Path, list[Problem]], of_gates: bool) -> Iterator[_Change]:
    for path, problems in found.items():
        chosen = without_overlaps(each for each in problems if _is_gate(each) == of_gates)
        yield from ((path, each.edits) for each in chosen)


def _edited(tree: Tree, files: Iterable[Path]) -> Edited:
    return {path: tree.changed[path] for path in files if path in tree.changed}


def _with(tree: Tree, edited: Edited, changes: Sequence[_Change]) -> Edited:
    copy = Tree(tree.root, changed=dict(edited))
    for path in {path for path, _ in changes}:
        copy.edit(path, {edit for file, edits in changes if file == path for edit in edits})
    return copy.changed


def _add_losses(ported: Ported, driver: Driver, edited: Edited, left: Sequence[Problem]) -> None:
    tree = ported.tree
    for loss in find_losses(driver, edited, tree):
        finding = loss.finding
        fails = finding.code == Code.SCRIPT_FAILED
        if loss.is_intended:
            ported.notes.append(f"{finding.location}: {finding.cause}")
        # A rule that has found the failure says more about it.
        elif not (fails and any(map(_is_gate, left))):
            text = tree.text(tree.real(tree.root / (finding.file or "")))
            ported.left.extend(without_silenced([Problem(finding, breaks_build=fails)], text))


def _moved(tree: Tree, problem: Problem, *, forwards: bool) -> Problem:
    """The problem at its line in the edited text, or back at that in the original."""
    finding = problem.finding
    path = tree.real(tree.root / (finding.file or ""))
    if path not in tree.changed or not finding.line:
        return problem
    texts = (decode(tree.originals[path] or b""), tree.text(path))
    # Many edits only indent.
    old, new = ([line.strip() for line in text.split("\n")] for text in texts)
    matcher = SequenceMatcher(None, *((old, new) if forwards else (new, old)), autojunk=False)
    for _, start, end, other_start, other_end in matcher.get_opcodes():
        if start < finding.line <= end:
            line = max(min(other_start + finding.line - start, other_end), 1)
            return replace(problem, finding=replace(finding, line=line))
    return problem
