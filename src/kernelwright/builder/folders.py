"""Where output goes. Each folder that the tool makes is marked, and only those are removed."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelwright.base.cache import cache_of
from kernelwright.base.errors import UsageError
from kernelwright.base.files import OUTPUT_MARK, can_create, link, remove, write_if_changed
from kernelwright.base.locks import lock_file
from kernelwright.base.progress import Progress
from kernelwright.base.stamps import digest
from kernelwright.base.text import read_if_present
from kernelwright.base.user_paths import user_path

# Part of each build folder's name, so that two versions of this tool never misread each other's.
# Raise it when the folder's layout or records change, or an object gets a new kind of input.
FORMAT = 3
COMPILE_COMMANDS = "compile_commands.json"
_LOCK = ".lock"
_EDITOR_LINK = re.compile(rf"editor-[0-9a-f]{{8}}/{COMPILE_COMMANDS}")
# It names our two files alone, since the folder may hold the user's too.
_TOP_IGNORE = f"# Written by kernelwright.\n/.gitignore\n/{COMPILE_COMMANDS}\n"


def build_dir(root: Path) -> Path:
    if chosen := os.environ.get("KERNELWRIGHT_BUILD_DIR"):
        folder = user_path(chosen).absolute()
        if not can_create(folder):
            raise UsageError(f"KERNELWRIGHT_BUILD_DIR is {chosen}, which is not a writable folder.")
        return folder
    return cache_of("builds") / digest(root) if has_moved_to_cache(root) else own_build_dir(root)


def own_build_dir(root: Path) -> Path:
    return root / "build" / "kernelwright"


def has_moved_to_cache(root: Path) -> bool:
    return not (os.environ.get("KERNELWRIGHT_BUILD_DIR") or can_create(own_build_dir(root)))


def owner(root: Path, folder: Path) -> str:
    """An id for the project. It stays the same if the project moves together with its output."""
    return "." if folder.is_relative_to(root) else digest(root)


def mark(folder: Path, root: Path) -> None:
    write_if_changed(folder / OUTPUT_MARK, owner(root, folder))


def is_ours(folder: Path, root: Path) -> bool:
    is_marked = not folder.is_symlink() and os.access(folder / OUTPUT_MARK, os.R_OK)
    return is_marked and (folder / OUTPUT_MARK).read_bytes() == owner(root, folder).encode()


def claim(folder: Path, root: Path) -> Path:
    _require_unused(folder)
    mark(folder, root)
    # The parent folder may hold the user's files, so the .gitignore cannot go there.
    write_if_changed(folder / ".gitignore", "*\n")
    return folder


def _require_unused(folder: Path) -> None:
    """Refuse a folder with the user's files, which `clean` would remove once it is marked."""
    # Nobody else chooses a name that ends in a digest, so such a folder has only lost its mark.
    if not folder.is_dir() or (
        re.search(r"-[0-9a-f]{8}$", folder.name) and not folder.is_symlink()
    ):
        return
    names = [entry.name for entry in folder.iterdir() if not entry.name.endswith(".draft")]
    if OUTPUT_MARK not in names and set(names) - {_LOCK}:
        raise UsageError(
            f"{folder} holds files that kernelwright did not write. Move it away, or set "
            "KERNELWRIGHT_BUILD_DIR to another folder."
        )


@contextmanager
def lock_folder(folder: Path, root: Path, limit: float, progress: Progress) -> Iterator[Path]:
    """Lock one of the project's build folders, creating and marking it if necessary."""
    with lock_file(folder / _LOCK, limit, "another build of this project", progress):
        yield claim(folder, root)


def editor_folder(output: Path, root: Path) -> Path:
    return output / f"editor-{digest(owner(root, output))[:8]}"


def link_for_editor(folder: Path) -> None:
    """Link to the editor folder's commands from the folder above it.

    A file of the user's stays, and no link is made that git would list as untracked.
    """
    top, ignore = folder.parent / COMPILE_COMMANDS, folder.parent / ".gitignore"
    if os.path.lexists(top) and not _is_editor_link(top):
        return
    if not os.path.lexists(ignore):
        write_if_changed(ignore, _TOP_IGNORE)
    if {"*", COMPILE_COMMANDS, f"/{COMPILE_COMMANDS}"} & {*read_if_present(ignore).splitlines()}:
        link(top, f"{folder.name}/{COMPILE_COMMANDS}")


def _is_editor_link(path: Path) -> bool:
    return path.is_symlink() and bool(_EDITOR_LINK.fullmatch(str(path.readlink())))


def _unlink_for_editor(output: Path) -> None:
    """A link that still leads somewhere belongs to another project with the same output folder."""
    top, ignore = output / COMPILE_COMMANDS, output / ".gitignore"
    if _is_editor_link(top) and not top.exists():
        top.unlink()
    with suppress(OSError):
        if not _is_editor_link(top) and read_if_present(ignore) == _TOP_IGNORE:
            ignore.unlink()


def claimed(output: Path, root: Path) -> list[Path]:
    marks = sorted(output.glob(f"*/{OUTPUT_MARK}"))
    return [found.parent for found in marks if is_ours(found.parent, root)]


def clean(output: Path, root: Path, limit: float, progress: Progress) -> list[Path]:
    packages = (found.parent for found in root.glob(f"build/torch*/{OUTPUT_MARK}"))
    folders = list(
        dict.fromkeys([*claimed(output, root), *(p for p in packages if is_ours(p, root))])
    )
    for folder in folders:
        with lock_folder(folder, root, limit, progress):
            # Remove the mark and the lock last, so that an interrupted clean can be run again.
            for entry in sorted(
                folder.iterdir(), key=lambda e: (e.name == _LOCK, e.name == OUTPUT_MARK)
            ):
                remove(entry)
            with suppress(OSError):
                folder.rmdir()
    _unlink_for_editor(output)
    if folders and not os.environ.get("KERNELWRIGHT_BUILD_DIR"):
        with suppress(OSError):
            output.rmdir()
            (root / "build").rmdir()
    return folders
