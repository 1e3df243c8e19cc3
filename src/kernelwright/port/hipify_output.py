"""The files that torch's hipify writes beside the sources, and the lines that have git ignore them."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.builder.hipify.rule import renamed
from kernelwright.port.model import Edit, Problem
from kernelwright.port.tree import Tree


def outputs_for(root: Path, files: Iterable[Path]) -> list[str]:
    return [
        str(renamed(path, root).relative_to(root)) for path in files if path.is_relative_to(root)
    ]


def not_ignored(tree: Tree, outputs: Iterable[str], tracked: Collection[str]) -> Problem:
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
