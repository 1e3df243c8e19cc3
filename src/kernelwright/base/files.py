"""Writing, linking, removing and walking files."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

# The file that each folder of the tool's own holds.
OUTPUT_MARK = ".kernelwright"


def write_atomically(path: Path, content: str | bytes) -> None:
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.draft")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_if_changed(path: Path, text: str) -> None:
    with suppress(OSError):
        if path.read_bytes() == text.encode(errors="surrogateescape"):
            return
    write_atomically(path, text)


def link(path: Path, target: Path | str) -> None:
    """Make `path` a symbolic link to `target`, unless it is that already."""
    with suppress(OSError):
        if path.readlink() == Path(target):
            return
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(path)
    path.symlink_to(target)


def remove(path: Path) -> None:
    """Remove a file, link or folder of ours, never following a link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def walk_following_links(
    folder: Path, avoided: Sequence[Path], skip: Callable[[Path], bool] = lambda _: False
) -> Iterator[Path]:
    """All below a folder as an import sees it, each folder before its entries.

    It leaves out the folders that lead into a loop, or that hold one of the `avoided` real paths.
    """
    avoided = [*avoided, folder.resolve()]
    for entry in folder.iterdir():
        if not os.path.isdir(entry):  # noqa: PTH112 (never raises)
            yield entry
        elif not (skip(entry) or any(each.is_relative_to(entry.resolve()) for each in avoided)):
            yield entry
            yield from walk_following_links(entry, avoided, skip)


def name_in_project(path: Path | str, root: Path) -> str | None:
    """A file's name from the root. None if it is outside, or belongs to an installed package."""
    file, top = Path(os.path.realpath(path)), os.path.realpath(root)
    if not file.is_relative_to(top):
        return None
    name = file.relative_to(top)
    return None if {"site-packages", "dist-packages"} & {*name.parts} else str(name)


def size_of(path: Path) -> int:
    total = path.stat().st_size if path.is_file() else 0
    for folder, _, names in os.walk(path):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{folder}/{name}").st_size
    return total


def can_create(path: Path) -> bool:
    existing = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    return os.access(existing, os.W_OK | os.X_OK) and existing.is_dir()
