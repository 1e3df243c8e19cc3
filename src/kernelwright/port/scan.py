"""Applies every rule to a project's sources."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path

from kernelwright.port import header_rules, rules
from kernelwright.port.code.file import File
from kernelwright.port.code.program import Program
from kernelwright.port.code.read import read_program
from kernelwright.port.compat.header import Header, read_header
from kernelwright.port.model import Listed, Platform, Problem
from kernelwright.port.rule_modules import found_by, rules_in
from kernelwright.port.silence import without_silenced
from kernelwright.port.tree import Tree
from kernelwright.port.triton.sources import TritonSources
from kernelwright.project.model import Extension

RULES = rules_in(rules)


@dataclass(frozen=True)
class Subject:
    """What is to be ported, and to what."""

    tree: Tree
    platform: Platform
    extensions: Sequence[Extension]

    @cached_property
    def triton(self) -> TritonSources:
        return TritonSources(self.tree)


@dataclass(frozen=True)
class Scanned:
    # By real path. Each file's problems are in the order of their lines.
    found: dict[Path, list[Problem]]
    program: Program
    # The compatibility headers that the sources include.
    headers: list[Header]

    @property
    def problems(self) -> dict[Path, list[Problem]]:
        """Those that the user is told of."""
        return {
            path: listed
            for path, problems in self.found.items()
            if (listed := [each for each in problems if each.listed is not Listed.NEVER])
        }

    @property
    def all_problems(self) -> list[Problem]:
        return [problem for problems in self.problems.values() for problem in problems]

    @cached_property
    def files(self) -> dict[Path, File]:
        return {file.path: file for file in self.program.files}


def scan(subject: Subject) -> Scanned:
    tree = subject.tree
    program = read_program(subject.extensions, tree, subject.platform)
    headers = [header for file in program.files if (header := read_header(tree, file.path))]
    by_label = {file.label: file for file in program.files}
    found: dict[Path, list[Problem]] = {}
    for problem in chain(
        *(found_by(rule, rule.find(tree, program, headers)) for rule in rules_in(header_rules)),
        *(found_by(rule, rule.find(program)) for rule in RULES),
    ):
        file = by_label[problem.finding.file or ""]
        if not _is_supplied(problem, file, headers):
            found.setdefault(file.path, []).append(problem)
    kept = {path: _kept(tree, path, found[path], headers) for path in sorted(found) if found[path]}
    return Scanned(_in_whole_groups(found, kept), program, headers)


def _is_supplied(problem: Problem, file: File, headers: Sequence[Header]) -> bool:
    """Whether all that it takes is parts of a header that the file already has."""
    if problem.edits or not problem.needs:
        return False
    having = {header.path for header in headers if header.parts.issuperset(problem.needs)}
    return bool(having) and any(each.path in having for each in file.companions)


def _kept(
    tree: Tree, path: Path, problems: list[Problem], headers: Sequence[Header]
) -> list[Problem]:
    not_editable = tree.why_not_editable(path)
    ends = (h.data.count(b"\n", 0, h.end_of_parts) for h in headers if h.path == path)
    last_line_of_parts = next(ends, 0)

    def obstacle(problem: Problem) -> str:
        if problem.needs and path in tree.linked:
            return "it needs a header, and this file is compiled through a link in another folder"
        if problem.needs and (problem.finding.line or 1) <= last_line_of_parts:
            return "it needs a part of this header, so it must stand below them"
        return ""

    kept = (
        as_manual_fix(each, reason)
        if each.is_mechanical and (reason := not_editable or obstacle(each))
        else each
        for each in without_silenced(problems, tree.text(path), tree.ignored)
    )
    return sorted(kept, key=lambda problem: problem.finding.line or 0)


def _in_whole_groups(
    found: dict[Path, list[Problem]], kept: dict[Path, list[Problem]]
) -> dict[Path, list[Problem]]:
    """Where one problem of a group was silenced or needs a manual fix, so do all the others."""
    fixable = {id(each) for problems in kept.values() for each in problems if each.is_mechanical}
    held_back = {
        each.group: each.finding.location
        for problems in found.values()
        for each in problems
        if each.group and id(each) not in fixable
    }
    reason = "it is right only together with one at {}, which is silenced or needs a manual fix"
    return {
        path: [
            as_manual_fix(each, reason.format(held_back[each.group]))
            if each.group in held_back and each.is_mechanical
            else each
            for each in problems
        ]
        for path, problems in kept.items()
    }


def as_manual_fix(problem: Problem, reason: str) -> Problem:
    fix = f"{problem.finding.fix} port.fix cannot make the edit: {reason}."
    return replace(problem.without_fix(), finding=replace(problem.finding, fix=fix))
