"""Makes the mechanical fixes in memory, until a scan finds no more of them."""

from __future__ import annotations

import os
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.base.checks import Code
from kernelwright.port.code.file import File
from kernelwright.port.compat.header import Header, header_for, own_names_in, updates
from kernelwright.port.compat.naming import renamed
from kernelwright.port.includes import include_edit
from kernelwright.port.model import Edit, Listed, Problem
from kernelwright.port.scan import Scanned, Subject, scan
from kernelwright.port.tree import Tree

# One fix can uncover another, as when it brings in code that an `#if` had left out.
_MAX_ROUNDS = 8


@dataclass(frozen=True)
class Fixed:
    done: list[Problem]
    # The last scan, of the fixed text. What it found needs a manual fix.
    left: Scanned


def fix(subject: Subject) -> Fixed:
    """The changed files are then in `subject.tree`."""
    done: list[Problem] = []
    scanned = scan(subject)
    for _ in range(_MAX_ROUNDS):
        chosen = _chosen(scanned)
        edits = _edits_for(subject.tree, scanned, chosen)
        if not any(edits.values()):
            break
        for path in filter(edits.__getitem__, edits):
            subject.tree.edit(path, edits[path])
        done += (problem for problems in chosen.values() for problem in problems)
        scanned = scan(subject)
    left = {path: list(problems) for path, problems in scanned.found.items()}
    for problem in done:
        if problem.listed is Listed.ALWAYS:
            path = subject.tree.real(subject.tree.root / (problem.finding.file or ""))
            left.setdefault(path, []).append(problem)
    # No edit of ours fixes what is still found.
    left = {path: [each.without_fix() for each in problems] for path, problems in left.items()}
    return Fixed(done, replace(scanned, found=left))


def _chosen(scanned: Scanned) -> dict[Path, list[Problem]]:
    """The problems to fix in this round. A group waits for the edits of conditions.

    These may bring in code that belongs to the group, or that stands against it.
    """
    problems = (each for found in scanned.found.values() for each in found)
    groups_wait = any(each.edits and each.finding.code == Code.ARCH_GUARD for each in problems)
    return {
        path: without_overlaps(each for each in found if not (groups_wait and each.group))
        for path, found in scanned.found.items()
    }


def without_overlaps(problems: Iterable[Problem]) -> list[Problem]:
    """The mechanical ones, less those that must wait until another's edit has been made."""
    chosen: list[Problem] = []
    taken: list[Edit] = []
    for problem in problems:
        if problem.is_mechanical and not any(_overlaps(edit, taken) for edit in problem.edits):
            chosen.append(problem)
            for edit in problem.edits:
                insort(taken, edit)
    return chosen


def _overlaps(edit: Edit, taken: Sequence[Edit]) -> bool:
    index = bisect_left(taken, edit)
    beside = taken[max(index - 1, 0) : index + 1]
    return any(each != edit and each.start < edit.end and edit.start < each.end for each in beside)


def _edits_for(
    tree: Tree, scanned: Scanned, chosen: Mapping[Path, list[Problem]]
) -> dict[Path, set[Edit]]:
    """The problems' own edits, and those that put what they need in a header and include that."""
    edits = {path: {e for p in problems for e in p.edits} for path, problems in chosen.items()}
    users = [path for path, problems in chosen.items() if any(each.needs for each in problems)]
    by_header: dict[Header, list[Path]] = {
        header: []
        for header in scanned.headers
        if any(each.updates_header for each in chosen.get(header.path, ()))
    }
    for path in users:
        # Two headers in one compile would define the same names.
        own = {each.path for each in scanned.files[path].companions}
        nearest = sorted(scanned.headers, key=lambda header: header.path not in own)
        by_header.setdefault(header_for(tree, nearest, users), []).append(path)
    for header, paths in by_header.items():
        names = own_names_in(header, scanned.program)
        for path in paths:
            edits[path] = {replace(each, text=renamed(each.text, names)) for each in edits[path]}
            first = next(each.finding.line or 1 for each in chosen[path] if each.needs)
            for user, edit in _includes(tree, header, scanned.files[path], first):
                edits.setdefault(user, set()).add(edit)
        needs = (need for path in paths for problem in chosen[path] for need in problem.needs)
        edits.setdefault(header.path, set()).update(updates(tree, header, scanned.program, needs))
    return edits


def _includes(tree: Tree, header: Header, file: File, line: int) -> Iterator[tuple[Path, Edit]]:
    # Within braces the header must come to nothing, so the outer file includes it first.
    for user, place in ((file, file.line_starts[line - 1]), *file.nested_in):
        edit = include_edit(user, f'"{os.path.relpath(header.path, user.path.parent)}"', place)
        if edit and user.path != header.path and not tree.why_not_editable(user.path):
            yield user.path, edit
