"""Where output goes. Each folder that the tool makes is marked, and only those are removed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kernelwright.errors import UsageError
from kernelwright.files import (
    cache_of,
    can_create,
    digest,
    locked,
    read_text,
    remove,
    user_path,
    write_if_changed,
)
from kernelwright.progress import Progress
from kernelwright.settings import Settings

_MARK = ".kernelwright"
_LOCK = ".lock"


def build_dir(settings: Settings) -> Path:
    if settings.output:
        return settings.output
    if chosen := os.environ.get("KERNELWRIGHT_BUILD_DIR"):
        folder = user_path(chosen).absolute()
        if not can_create(folder):
            raise UsageError(f"KERNELWRIGHT_BUILD_DIR is {chosen}, which is no writable folder.")
        return folder
    own = settings.root / "build" / "kernelwright"
    return own if can_create(own) else cache_of("builds") / digest(settings.root)


def owner(root: Path, folder: Path) -> str:
    """Names the project, in a way that survives its being moved together with its output."""
    return "." if folder.is_relative_to(root) else digest(root)


def mark(folder: Path, root: Path) -> None:
    write_if_changed(folder / _MARK, owner(root, folder))


def is_ours(folder: Path, root: Path) -> bool:
    return not folder.is_symlink() and read_text(folder / _MARK) == owner(root, folder)


def claim(folder: Path, root: Path) -> Path:
    mark(folder, root)
    # Here and not one level up: the build folder may be one that holds the user's files too.
    write_if_changed(folder / ".gitignore", "*\n")
    return folder


@contextmanager
def occupied(folder: Path, root: Path, limit: float, progress: Progress) -> Iterator[Path]:
    """Have one of the project's output folders alone."""
    with locked(folder / _LOCK, limit, "another build of this project", progress):
        yield claim(folder, root)


def claimed(settings: Settings) -> list[Path]:
    marks = sorted(build_dir(settings).glob(f"*/{_MARK}"))
    return [found.parent for found in marks if is_ours(found.parent, settings.root)]


def clean(settings: Settings, progress: Progress) -> list[Path]:
    root = settings.root
    packages = (found.parent for found in root.glob(f"build/torch*/{_MARK}"))
    folders = list(dict.fromkeys([*claimed(settings), *(p for p in packages if is_ours(p, root))]))
    for folder in folders:
        with occupied(folder, root, settings.compile_limit, progress):
            # The mark goes late, so that an interrupted clean can be finished, and the lock last.
            for entry in sorted(folder.iterdir(), key=lambda e: (e.name == _LOCK, e.name == _MARK)):
                remove(entry)
            with suppress(OSError):
                folder.rmdir()
    if folders and not os.environ.get("KERNELWRIGHT_BUILD_DIR"):
        with suppress(OSError):
            build_dir(settings).rmdir()
            (root / "build").rmdir()
    return folders
