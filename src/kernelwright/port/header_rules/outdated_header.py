"""A `rocm_compat.h` whose parts are not as port.fix now writes them.

## What it does
Compares each part with the current one, and notices lines that were edited between its markers.

## Why is this bad?
An earlier release's warp functions can give wrong results.

## Fix
Rewrites the parts. Your own code outside the markers stays, and edited lines become comments.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from kernelwright.base.checks import Code, Finding
from kernelwright.base.program import PROGRAM
from kernelwright.port.code.program import Program
from kernelwright.port.compat.header import Header, updates
from kernelwright.port.model import Listed, Problem
from kernelwright.port.tree import Tree


def find(tree: Tree, program: Program, headers: Sequence[Header]) -> Iterator[Problem]:
    for header in headers:
        yield from _problems(tree, header, program)


def _problems(tree: Tree, header: Header, program: Program) -> Iterator[Problem]:
    edited = {part.start: part.name for part in header.marked if part.is_edited}
    for edit in (edits := updates(tree, header, program)):
        if edit.start in edited and edit.end > edit.start:
            cause = f"The part {edited[edit.start]} of this header was edited between its markers."
            fix = (
                "port.fix rewrites it, and keeps the edited lines below it as comments. "
                "Put what you still need outside the markers."
            )
            yield _problem(tree, header, edit.start, cause, fix, Listed.ALWAYS)
    if others := [edit.start for edit in edits if edit.start not in edited]:
        cause = "This header's parts are out of date."
        if any(part.name.startswith("warp32") for part in header.unmarked):
            cause = "An earlier port.fix wrote this header, and its warp functions can be wrong."
        fix = f"Run `{PROGRAM} port.fix --apply`, which keeps your own additions."
        yield _problem(tree, header, min(others), cause, fix, Listed.UNTIL_FIXED)


def _problem(
    tree: Tree, header: Header, place: int, cause: str, fix: str, listed: Listed
) -> Problem:
    line = header.data.count(b"\n", 0, place) + 1
    finding = Finding(Code.OUTDATED_PORT, cause, fix, tree.label(header.path), line)
    return Problem(finding, breaks_build=False, updates_header=True, listed=listed)
