"""Makes the mechanical fixes in memory, until a scan finds no more of them."""

from __future__ import annotations

import os
from bisect import bisect_left, insort
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kernelwright.port.compat import header as compat
from kernelwright.port.includes import include_edit
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scan import Scanned, Subject, scan

# One fix can uncover another, as when it brings in code that an `#if` had left out.
_MOST_ROUNDS = 8


@dataclass(frozen=True)
class Fixed:
    done: list[Problem]
    # The last scan, of the fixed text. What it found needs a person.
    left: Scanned


def fix(subject: Subject) -> Fixed:
    """The changed files are then in `subject.tree`."""
    done: list[Problem] = []
    scanned = scan(subject)
    for _ in range(_MOST_ROUNDS):
        chosen = {path: _without_overlaps(each) for path, each in scanned.problems.items()}
        edits = {path: {e for p in problems for e in p.edits} for path, problems in chosen.items()}
        for path, edit in _for_the_header(subject, scanned, chosen):
            edits.setdefault(path, set()).add(edit)
        if not any(edits.values()):
            break
        for path in filter(edits.__getitem__, edits):
            subject.tree.edit(path, edits[path])
        done += (problem for problems in chosen.values() for problem in problems)
        scanned = scan(subject)
    # No edit of ours mends what is still found.
    left = {
        path: [replace(problem, edits=(), needs=()) for problem in problems]
        for path, problems in scanned.problems.items()
    }
    return Fixed(done, replace(scanned, problems=left))


def _without_overlaps(problems: Iterable[Problem]) -> list[Problem]:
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


def _for_the_header(
    subject: Subject, scanned: Scanned, chosen: Mapping[Path, list[Problem]]
) -> list[tuple[Path, Edit]]:
    """The edits that put what is needed in the compatibility header, and include that."""
    needing = {path: [p for p in problems if p.needs] for path, problems in chosen.items()}
    if not (users := [path for path in needing if needing[path]]):
        return []
    header = compat.place_for(subject.tree, scanned.files, users)
    needs = (need for path in users for problem in needing[path] for need in problem.needs)
    edits = [(header, edit) for edit in compat.additions(subject.tree, header, needs)]
    for path in set(users) - {header}:
        file = scanned.files[path]
        first_use = file.line_starts[(needing[path][0].finding.line or 1) - 1]
        # Within braces the header must come to nothing, so the outer file includes it first.
        for user, place in ((file, first_use), *file.nested_in):
            edit = include_edit(user, f'"{os.path.relpath(header, user.path.parent)}"', place)
            if edit and not subject.tree.why_not_editable(user.path):
                edits.append((user.path, edit))
    return edits
