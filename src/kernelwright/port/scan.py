"""Applies every rule to a project's sources and build scripts."""

from __future__ import annotations

import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from kernelwright.port import rules
from kernelwright.port.code.file import File
from kernelwright.port.code.read import read_program
from kernelwright.port.model import Platform, Problem
from kernelwright.port.silence import without_silenced
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension

RULES: tuple[ModuleType, ...] = tuple(
    import_module(module.name)
    for module in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}.")
)


@dataclass(frozen=True)
class Subject:
    """What is to be ported, and to what."""

    tree: Tree
    platform: Platform
    extensions: Sequence[Extension]
    # The Python files that build extensions.
    scripts: Sequence[Path] = ()


@dataclass(frozen=True)
class Scanned:
    # By real path. Each file's problems are in the order of their lines.
    problems: dict[Path, list[Problem]]
    files: dict[Path, File]

    @property
    def all_problems(self) -> list[Problem]:
        return [problem for problems in self.problems.values() for problem in problems]


def scan(subject: Subject) -> Scanned:
    tree = subject.tree
    program = read_program(subject.extensions, tree, subject.platform)
    by_label = {file.label: file.path for file in program.files}
    found: dict[Path, list[Problem]] = {}
    for rule in RULES:
        for problem in rule.find(program):
            found.setdefault(by_label[problem.finding.file], []).append(problem)
    found |= {script: _of_script(subject, script) for script in subject.scripts}
    kept = {path: _kept(tree, path, found[path]) for path in sorted(found) if found[path]}
    return Scanned(kept, {file.path: file for file in program.files})


def _of_script(subject: Subject, script: Path) -> list[Problem]:
    # libcst is slow to import, and many projects have no script.
    from kernelwright.port.scripts.scan import script_problems

    tree = subject.tree
    return script_problems(tree.text(script), tree.label(script), subject.platform.torch)


def _kept(tree: Tree, path: Path, problems: list[Problem]) -> list[Problem]:
    problems = without_silenced(problems, tree.text(path))
    if reason := tree.why_not_editable(path):
        problems = [
            _for_a_person(each, reason) if each.is_mechanical else each for each in problems
        ]
    if path in tree.linked:
        reason = "it needs a header, and this file is compiled through a link in another folder"
        problems = [_for_a_person(each, reason) if each.needs else each for each in problems]
    return sorted(problems, key=lambda problem: problem.finding.line or 0)


def _for_a_person(problem: Problem, reason: str) -> Problem:
    fix = f"{problem.finding.fix} port.fix cannot make the edit: {reason}."
    return Problem(replace(problem.finding, fix=fix), problem.breaks_build)
