"""The copy of the project that is compiled.

`tree/` stands for `/`, so every `..` and link leads where it does among the originals, and `src`
is a link to the project's folder in it. Files that the scan found are copies. Whatever else lies
beside them is a link to the original, so the compiler finds all that it would find there.
Links to folders exist only while compilers run, and lead nowhere for any other program. A script
that deletes `build/**` would follow them, and hatchling would leave their targets out of an sdist.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.files import link, remove
from kernelwright.base.progress import Progress, count_files
from kernelwright.base.stamps import stamp
from kernelwright.cpp.resolver import with_parents
from kernelwright.project.model import absolute


class Copy(NamedTuple):
    """A file of the mirror. `text` is called only if `key` is not that of the last copy."""

    key: str
    text: Callable[[], str]


@dataclass(frozen=True)
class Contents:
    """What a mirror holds, by the real paths of the originals."""

    copies: Mapping[str, Copy]
    # The project's own links, each with its target.
    links: Mapping[str, str]
    # Folders that must exist, even if they are empty: `#include "empty/../a.h"` needs one.
    folders: Collection[str]
    # Folders whose other entries become links to the originals, as do the folders below them.
    open_folders: Collection[str]
    # Whether the project's own build can see a file or folder. Others get no link.
    is_listed: Callable[[str], bool]


@dataclass(frozen=True)
class Mirror:
    # The build folder, and the project's.
    folder: Path
    root: Path

    @property
    def tree(self) -> str:
        return os.path.join(os.path.realpath(self.folder), "tree")

    def name(self, original: Path) -> str:
        """The name by which commands know a file or folder of the project."""
        top = f"{self.root}/".replace("//", "/")
        if f"{original}/".startswith(top):
            return f"src/{str(original)[len(top) :]}".rstrip("/")
        real = os.path.join(os.path.realpath(original.parent), original.name)
        return f"src/{os.path.relpath(real, os.path.realpath(self.root))}"

    def original(self, name: str) -> Path | None:
        """The user's own file, for a name that a compiler gave to one in the mirror."""
        real, tree = os.path.realpath(self.folder / name), self.tree
        if not (name.startswith("src/") or real.startswith(f"{tree}/")):
            return None
        real = real.removeprefix(tree)
        # Prefer the path as the user wrote it, through any link.
        spelled = absolute(self.root, name.removeprefix("src/"))
        return spelled if os.path.realpath(spelled) == real else Path(real)

    def is_copied(self, name: str) -> bool:
        """Whether a name leads to a copy, and not through a link to the original."""
        real = os.path.realpath(self.folder / name)
        return real.startswith(f"{self.tree}/") and os.path.isfile(real)

    def update(self, contents: Contents, progress: Progress) -> list[str]:
        """Content decides what is written again, so a `touch` or a checkout changes nothing.

        Return the folders that are left out, for `linked_to`.
        """
        tree, record = self.tree, self.folder / "mirror.json"
        before: Mapping[str, list[str]] = read_record(record) or {}
        present, left_out = _arrange(tree, contents, os.path.realpath(self.folder))
        link(self.folder / "src", f"tree{os.path.realpath(self.root)}")
        after = {}
        for count, (path, copy) in enumerate(contents.copies.items(), 1):
            after[path] = [copy.key, stamp(tree + path) if path in present else ""]
            if before.get(path) != after[path]:
                written = _write(tree + path, copy.text(), is_present=path in present)
                after[path] = [copy.key, stamp(written)]
                count_files(progress, "copying", count)
        if after != before:
            write_record(record, after)
        return left_out

    @contextmanager
    def linked_to(self, folders: Collection[str]) -> Iterator[None]:
        """If a killed build leaves these links behind, the next `update` removes them."""
        tree = self.tree
        # This leads to `/`, through a folder that only a process in the build folder finds.
        inner = os.path.realpath(self.root)
        top = f"/proc/self/cwd/tree{inner}" + "/.." * (tree + inner).count("/")
        try:
            for folder in folders:
                os.symlink(top + folder, tree + folder)
            yield
        finally:
            for folder in folders:
                with suppress(OSError):
                    os.unlink(tree + folder)


def _arrange(tree: str, contents: Contents, build_folder: str) -> tuple[set[str], list[str]]:
    """Make the folders and links, and remove all else but the copies.

    Return the copies that exist, and the originals' folders that were left out.
    It works from the top down and follows no link, so it never touches an original.
    """
    links: dict[str, dict[str, str]] = {}
    for path, target in contents.links.items():
        folder = os.path.dirname(path)
        links.setdefault(folder, {})[path] = os.path.relpath(target, folder)
    parents = {path.rpartition("/")[0] or "/" for path in contents.copies}
    folders = sorted(with_parents([*parents, *links, *contents.folders, *contents.open_folders]))
    taken, present = {*folders, *contents.copies}, set()
    below_open = tuple(f"{folder.rstrip('/')}/" for folder in contents.open_folders)
    left_out: list[str] = []
    for folder in folders:
        wanted = links.get(folder, {})
        is_open = folder in parents or f"{folder}/".startswith(below_open)
        for path in filter(contents.is_listed, _entries(folder)) if is_open else ():
            # A link that led back to the build folder would make a loop.
            if path in taken or path in wanted or f"{build_folder}/".startswith(f"{path}/"):
                continue
            if os.path.isdir(path):
                left_out.append(path)
            else:
                wanted[path] = path
        present |= _arrange_folder(tree, folder, contents.copies, taken, wanted)
    return present, left_out


def _arrange_folder(
    tree: str, folder: str, copies: Collection[str], taken: Collection[str], links: dict[str, str]
) -> set[str]:
    here, present = (tree + folder).rstrip("/"), set()
    if os.path.islink(here) or not os.path.isdir(here):
        remove(Path(here))
        os.mkdir(here)
    for entry in list(os.scandir(here)):
        path = entry.path.removeprefix(tree)
        if path in copies and entry.is_file(follow_symlinks=False):
            present.add(path)
        elif path in taken and path not in copies:
            continue
        elif path not in taken and entry.is_symlink() and os.readlink(entry) == links.get(path):
            del links[path]
        else:
            (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry)
    for path, target in links.items():
        if path not in taken:
            os.symlink(target, tree + path)
    return present


def _entries(folder: str) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        return [entry.path for entry in os.scandir(folder) if entry.name != ".git"]
    return []


def _write(path: str, text: str, *, is_present: bool) -> os.stat_result:
    if is_present:
        os.unlink(path)
    try:
        with open(path, "xb") as file:
            file.write(text.encode(errors="surrogateescape"))
            file.flush()
            return os.fstat(file.fileno())
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from error
