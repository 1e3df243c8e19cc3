"""Keeps a pushed commit's build from passing on files that only this machine has."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_dir
from kernelwright.base.checks import Code, Finding
from kernelwright.base.files import link
from kernelwright.base.text import file_name
from kernelwright.builder.ledger.entries import Ledger
from kernelwright.builder.plan import Plan

# Any machine may have installed a library here.
_SYSTEM = (Path("/usr"), Path("/opt"))
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# Python and setuptools read these of every installed package, and an editable one is in its checkout.
_OF_A_PACKAGE = re.compile(r"\.pyc?$|\.(egg|dist)-info(/|$)")
_FIX = "Commit the file itself, and name it by a relative path that stays in the repository."


@dataclass(frozen=True)
class Checkout:
    """The copy of a pushed commit. All paths are real."""

    tree: Path
    # The folder with the copy and all that is built from it.
    home: Path
    # The user's own checkouts of the repository.
    worktrees: Sequence[Path]

    def is_in_a_worktree(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.worktrees))

    def is_the_systems(self, path: Path) -> bool:
        return any(map(path.is_relative_to, _SYSTEM)) and not self.is_in_a_worktree(path)


def outward_links(checkout: Checkout) -> dict[Path, Path]:
    """The commit's links that lead out of it, each with its target as it was committed."""
    found = {}
    for folder, inner, names in os.walk(checkout.tree):
        for path in filter(Path.is_symlink, (Path(folder, name) for name in (*inner, *names))):
            real = Path(os.path.realpath(path))
            if not (real.is_relative_to(checkout.tree) or checkout.is_the_systems(real)):
                found[path] = path.readlink()
    return found


@contextmanager
def broken(links: Mapping[Path, Path]) -> Iterator[None]:
    """Let the links lead nowhere, as on another machine. Scripts and CMake then see that too."""
    for path in links:
        link(path, "not-in-the-commit")
    try:
        yield
    finally:
        for path, target in links.items():
            link(path, target)


def blame_link(finding: Finding, links: Mapping[Path, Path], root: Path) -> Finding:
    """The finding, or one that names the link behind a missing header or source."""
    is_source = finding.code == Code.MISSING_SOURCE and finding.file
    missing = Path(finding.file or "") if is_source else Path(finding.header)
    for path, target in links.items():
        if path.name in missing.parts:
            cause = f"{os.path.relpath(path, root)} is a link to {target}, outside the commit."
            code = Code.MISSING_SOURCE if is_source else Code.MISSING_HEADER
            return replace(finding, code=code, cause=cause, fix=_FIX)
    return finding


def local_inputs(plan: Plan, opened: Iterable[str], checkout: Checkout) -> Iterator[Finding]:
    """What the compiler or linker read in a working tree, or by an absolute `#include`.

    `opened` are the real paths that CMake or a build script read, or tried to.
    Any other folder that a flag names is taken for an installed library.
    """
    outputs = (*(step.output for step in plan.compiles), plan.library.name)
    entries = filter(None, map(Ledger.open(plan.folder).entries.get, outputs))
    names = set().union(*{group for entry in entries for group in (entry.own, entry.shared)})
    absolute = {Path(os.path.realpath(file_name(n))) for n in plan.scan.headers if n[0] == "/"}
    installed = (checkout.home, cache_dir(), process.PACKAGE, *plan.links.values())
    tops = [Path(os.path.realpath(top)) for top in installed]
    # A repository may itself lie in an installation, such as a ROCm under /usr.
    tops = [top for top in tops if not any(each.is_relative_to(top) for each in checkout.worktrees)]

    @cache
    def is_installed(folder: Path) -> bool:
        if folder in checkout.worktrees or folder == folder.parent:
            return False
        is_marked = any(os.path.exists(folder / mark) for mark in _ENVIRONMENT_MARKS)  # noqa: PTH110
        return folder in tops or is_marked or is_installed(folder.parent)

    read = {os.path.realpath(plan.mirror.original(name) or plan.folder / name) for name in names}
    read |= {name for name in opened if not _OF_A_PACKAGE.search(name) and Path(name).is_file()}
    for path in map(Path, sorted(read)):
        is_named = path in absolute and not checkout.is_the_systems(path)
        if (is_named or checkout.is_in_a_worktree(path)) and not is_installed(path.parent):
            yield Finding(Code.MISSING_HEADER, f"The build reads {path}, outside the commit.", _FIX)
