"""A `rocm_compat.h` that no `src` of a `build.toml` lists.

## What it does
Looks for the header among the files of each kernel.

## Why is this bad?
kernel-builder copies only the files that are listed, so its build would fail.

## Fix
Adds it to the list.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from kernelwright.base.checks import Code, Finding
from kernelwright.machine.git import Git
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.tree import Tree
from kernelwright.project.model import Extension


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    tree = subject.tree
    for extension in (each for each in subject.extensions if each.listed is not None):
        listed = set(map(tree.real, extension.listed or ()))
        for path in dict.fromkeys(header.path for header in scanned.headers):
            if listed.isdisjoint((path, *path.parents)):
                name = tree.label(path)
                cause = f"No `src` lists {name}, so kernel-builder would not have it."
                fix = "Add it to the `src` of a kernel."
                finding = Finding(Code.MISSING_HEADER, cause, fix, "build.toml")
                yield Problem(finding, breaks_build=True, edits=_insertion(tree, extension, name))


def _insertion(tree: Tree, extension: Extension, name: str) -> tuple[Edit, ...]:
    """Puts the name before that of a source, on a line of its own if that has one."""
    path = tree.real(tree.root / "build.toml")
    text = "" if tree.why_not_editable(path) else tree.text(path)
    for source in extension.sources:
        literal = rf"""(["'])(\./)?{re.escape(extension.label(source.path))}\2"""
        if found := re.search(rf"^([^#\n]*?){literal}", text, re.MULTILINE):
            gap = " " if found[1].strip() else f"\n{found[1]}"
            place = len(text[: found.end(1)].encode(errors="surrogateescape"))
            return (Edit(place, place, f"{json.dumps(name, ensure_ascii=False)},{gap}"),)
    return ()
