"""Files that torch's hipify will write beside the sources, and that git does not ignore.

## What it does
Works out their names, and asks git about each.

## Why is this bad?
They show up in `git status` after each build for ROCm, and get committed by mistake.

## Fix
Adds patterns to `.gitignore` that match none of your own files.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.builder.hipify.rule import renamed
from kernelwright.machine.git import Git
from kernelwright.port.model import Edit, Problem
from kernelwright.port.scan import Scanned, Subject
from kernelwright.port.tree import Tree


def find(subject: Subject, scanned: Scanned, git: Git) -> Iterator[Problem]:
    # Only torch's own builds write beside the sources.
    in_place = (each for each in subject.extensions if not (each.copies or each.is_built_by_cmake))
    if not any(each.hipify and each.hipify.is_made for each in in_place):
        return
    tree, root = subject.tree, subject.tree.root
    own = (path for path in scanned.files.keys() - tree.generated if path.is_relative_to(root))
    outputs = [str(renamed(path, root).relative_to(root)) for path in own]
    # Without git or a repository there is nothing to ignore.
    with suppress(Failure):
        tracked = git("ls-files", "-z").split("\0")
        if listed := [name for name in git.not_ignored(outputs) if name not in tracked]:
            yield _problem(tree, listed, tracked)


def _problem(tree: Tree, outputs: Iterable[str], tracked: Collection[str]) -> Problem:
    """`tracked` are the project's own files, which no new line may match."""
    folders = {os.path.dirname(name) for name in tracked}  # noqa: PTH120
    lines = dict.fromkeys(sorted(_pattern_for(name, tracked, folders) for name in outputs))
    path = tree.real(tree.root / ".gitignore")
    present = tree.text(path).encode(errors="surrogateescape") if tree.has(path) else b""
    gap = "" if not present else "\n" if present.endswith(b"\n") else "\n\n"
    new = gap + "\n".join(["# What PyTorch's hipify writes in a build for ROCm", *lines, ""])
    cause = "A build for ROCm writes hipify's translations beside the sources, and git lists them."
    finding = Finding(Code.HIPIFY_OUTPUT, cause, f"Ignore {', '.join(lines)}.", ".gitignore")
    edits = () if tree.why_not_editable(path) else (Edit(len(present), len(present), new),)
    return Problem(finding, breaks_build=False, edits=edits)


def _pattern_for(name: str, tracked: Collection[str], tracked_folders: Collection[str]) -> str:
    folder = name.rpartition("/")[0]
    is_own = any(f"{each}/".startswith(f"{folder}/") for each in tracked_folders)
    if "hip" in folder.lower() and not is_own:
        return f"/{_escaped(folder)}/"
    for pattern in ("*.hip", "*_hip.*"):
        if fnmatchcase(name, pattern) and not any(fnmatchcase(own, pattern) for own in tracked):
            return pattern
    return f"/{_escaped(name)}"


def _escaped(name: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", name).replace("\n", "?")
