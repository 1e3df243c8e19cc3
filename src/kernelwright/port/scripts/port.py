"""Ports a project's build scripts in memory. The rules propose edits, and runs of the script judge them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.text import decode
from kernelwright.base.versions import Release
from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.port.fix import without_overlaps
from kernelwright.port.model import Edit, Listed, Problem
from kernelwright.port.scan import as_manual_fix
from kernelwright.port.scripts.branches import Branches
from kernelwright.port.scripts.losses import Loss, cuda_only_macros, find_losses
from kernelwright.port.scripts.model import Script
from kernelwright.port.scripts.scan import script_problems
from kernelwright.port.scripts.trials import (
    Driver,
    Edited,
    RunScript,
    extensions_of,
    harm,
    is_refused,
)
from kernelwright.port.silence import without_silenced
from kernelwright.port.tree import Tree
from kernelwright.project.script_run import ScriptRun

# One fix can uncover another, as when the script then gets further on ROCm.
_MAX_ROUNDS = 8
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
    # These need a manual fix. Their lines count as after the edits.
    left: list[Problem] = field(default_factory=list)
    # What the rules found, and a comment or the `ignore` setting then silenced.
    silenced: list[Problem] = field(default_factory=list)
    # What the script that describes the project defines for CUDA and not for ROCm.
    cuda_only_macros: dict[str, str] = field(default_factory=dict)
    # What the user may want to know, though there is nothing to change.
    notes: list[str] = field(default_factory=list)

    @property
    def still_listed(self) -> list[Problem]:
        """Those that were fixed, and are still reported."""
        listed = (each.without_fix() for each in self.done if each.listed is Listed.ALWAYS)
        return [_moved(self.tree, each, forwards=True) for each in listed]

    def before_edits(self, problems: Iterable[Problem]) -> list[Problem]:
        return [_moved(self.tree, each, forwards=False) for each in problems]


def port_scripts(
    tree: Tree,
    main: Path | None,
    scripts: Sequence[Path],
    torch: Release,
    run_script: RunScript,
) -> Ported:
    """`main` describes the project. Another script is run only if a rule finds something in it."""
    ported, used = Ported(tree), []
    if main:
        driver = Driver(main, run_script, is_main=True)
        reached = (path for each in (CUDA, ROCM) for path, _, _ in driver.run(each, {}).reached)
        used = [path for path in dict.fromkeys([tree.real(main), *reached]) if tree.has(path)]
        driver = replace(driver, files=used)
        _ScriptPort(tree, driver, torch).port(ported)
        ported.main_edits.update(tree.changed)
        ported.cuda_only_macros.update(cuda_only_macros(driver, ported.main_edits))
    for path in (each for each in scripts if each not in used):
        driver = Driver(path, run_script, is_main=False, files=[path])
        not_run = replace(driver, run_script=lambda *_: ScriptRun())
        if _ScriptPort(tree, not_run, torch).found({})[path]:
            _ScriptPort(tree, driver, torch).port(ported)
    return ported


@dataclass(frozen=True)
class _ScriptPort:
    """The port of one script, with the modules that it imports."""

    tree: Tree
    driver: Driver
    torch: Release

    @property
    def edited(self) -> Edited:
        return {path: data for path, data in self.tree.changed.items() if path in self.driver.files}

    def port(self, ported: Ported) -> None:
        refused: dict[_Change, str] = {}
        for _ in range(_MAX_ROUNDS):
            found = self.found(self.edited)
            # Only once ROCm gets past the tests for CUDA does its run show which flags it meets.
            gates, flags = _changes(found, of_gates=True), _changes(found, of_gates=False)
            kept = self._harmless([], gates, refused) or self._harmless([], flags, refused)
            for path, made in _by_file(kept).items():
                fixed = (each for each in found[path] if each.edits and made >= set(each.edits))
                ported.done.extend(ported.before_edits(fixed))
                self.tree.edit(path, made)
            if not kept:
                break
        losses = find_losses(self.driver, self.edited, by_capability=True)
        left = [
            as_manual_fix(each, why)
            if (why := refused.get((path, each.edits)))
            else each.without_fix()
            for path, problems in self.found(self.edited, losses, ported.silenced).items()
            for each in problems
        ]
        # A rule that has found the failure says more about it.
        is_explained = any(_is_gate(each) and each.breaks_build for each in left)
        ported.left.extend([*left, *([] if is_explained else self._failure())])
        for loss in (each for each in losses if each.is_intended and each.names):
            cause = loss.cause(self.driver.file(loss.path, self.edited))
            ported.notes.append(f"{self.tree.label(loss.path)}:{loss.line}: {cause}")
        if self.edited and (why := self.driver.why_unchecked()):
            names = ", ".join(map(self.tree.label, self.edited))
            ported.notes.append(f"The edits of {names} could not be checked by running it: {why}")

    def found(
        self,
        edited: Edited,
        losses: Sequence[Loss] | None = None,
        silenced: list[Problem] | None = None,
    ) -> _Found:
        """Problems that are silenced are left out, and added to `silenced`."""
        driver, found = self.driver, {}
        losses = find_losses(driver, edited) if losses is None else losses
        runs, original = [driver.run(each, edited) for each in (CUDA, ROCM)], driver.run(ROCM, {})
        is_ported = original.mentions_rocm and any(
            e["kind"] in ("gpu", "load") for e in original.declared
        )
        for path in driver.files:
            file, own = driver.file(path, edited), [each for each in losses if each.path == path]
            cuda, rocm = (Branches(path, file, run) for run in runs)
            script = Script(self.tree.label(path), file, self.torch, cuda, rocm, own, is_ported)
            obstacle = self.tree.why_not_editable(path)
            problems = script_problems(script)
            kept = without_silenced(problems, file.text, self.tree.ignored)
            if silenced is not None:
                silenced += set(problems) - set(kept)
            found[path] = [as_manual_fix(e, obstacle) if obstacle and e.edits else e for e in kept]
        return found

    def _harmless(
        self, kept: list[_Change], tried: list[_Change], refused: dict[_Change, str]
    ) -> list[_Change]:
        """`kept`, and those of `tried` that do no harm, which halving finds in few runs."""
        after = self._with(self.edited, [*kept, *tried])
        if not (why := tried and harm(self.driver, self.edited, self._past_failures(after))):
            return [*kept, *tried]
        if len(tried) == 1:
            refused[tried[0]] = why
            return kept
        half = len(tried) // 2
        return self._harmless(self._harmless(kept, tried[:half], refused), tried[half:], refused)

    def _past_failures(self, edited: Edited) -> Edited:
        """With the edits of the next rounds, if these make ROCm fail until then.

        A test that now accepts ROCm may lead it to a call of nvcc, which can be skipped in turn.
        """
        for _ in range(0 if self.driver.run(ROCM, self.edited).errors else _MAX_ROUNDS):
            fails = self.driver.run(ROCM, edited).errors
            if not (changes := fails and _changes(self.found(edited), of_gates=True)):
                break
            edited = self._with(edited, changes)
        return edited

    def _with(self, edited: Edited, changes: Sequence[_Change]) -> Edited:
        copy = Tree(self.tree.root, changed=dict(edited))
        for path, edits in _by_file(changes).items():
            copy.edit(path, edits)
        return copy.changed

    def _failure(self) -> list[Problem]:
        cuda, rocm = (self.driver.run(each, self.edited) for each in (CUDA, ROCM))
        if not rocm.errors or is_refused(rocm) or cuda.errors or not extensions_of(cuda):
            return []
        path, error = self.driver.files[0], rocm.errors[0]
        cause = f"On ROCm {self.tree.label(path)} fails ({error['text']}), but not for CUDA."
        fix = "Skip that, or choose what ROCm needs, when `torch.version.hip` is set."
        finding = Finding(Code.SCRIPT_FAILED, cause, fix, self.tree.label(path), error["line"])
        problem = Problem(finding, breaks_build=True)
        return without_silenced([problem], self.tree.text(path), self.tree.ignored)


def _is_gate(problem: Problem) -> bool:
    return problem.finding.code == Code.CUDA_DETECTION


def _changes(found: _Found, *, of_gates: bool) -> list[_Change]:
    changes = (
        (path, each.edits)
        for path, problems in found.items()
        for each in without_overlaps(p for p in problems if _is_gate(p) == of_gates)
    )
    return list(dict.fromkeys(changes))


def _by_file(changes: Iterable[_Change]) -> dict[Path, set[Edit]]:
    edits: dict[Path, set[Edit]] = {}
    for path, own in changes:
        edits.setdefault(path, set()).update(own)
    return edits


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
