"""Writes a tree's changes to the disk: all or none, and with each file's owner and mode.

The journal is written first and removed last. In between, each file is drafted and then renamed.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.port import journal
from kernelwright.port.journal import Change
from kernelwright.port.tree import Tree


@dataclass(frozen=True)
class Completed:
    """What was done about a run that had been killed."""

    written: list[Path]
    # Changed by someone else since, and so left as they are.
    kept: list[Path]


def write_all(tree: Tree) -> None:
    """Any error puts the old files back."""
    changes = [Change(path, tree.originals[path], new) for path, new in tree.changed.items()]
    if not changes:
        return
    record = tree.root / journal.NAME
    started: list[Change] = []
    try:
        with _writing(record):
            _create(record, journal.encoded(tree.root, changes))
        for change in changes:
            with _writing(change.path):
                _draft(change, change.new)
        for change in changes:
            _require_as_read(change, tree.label(change.path))
            started.append(change)
            with _writing(change.path):
                _put_in_place(change)
    except BaseException:
        # If this fails too, the journal stays for the next run.
        for change in reversed(started):
            _undo(change)
        _clean_up(record, changes)
        raise
    _clean_up(record, changes)


def complete_killed_run(root: Path) -> Completed:
    """Write what the journal lists and the files still lack.

    Undoing would not be safe: a file that was fixed and then edited may need the new header.
    """
    changes = journal.read(root)
    completed = Completed([], [])
    for change in changes:
        found = _content(change.path)
        if change.path.parent.is_dir() and (found == change.old or _is_half_written(change)):
            _draft(change, change.new)
            _put_in_place(change)
            completed.written.append(change.path)
        elif found != change.new:
            completed.kept.append(change.path)
    _clean_up(root / journal.NAME, changes)
    return completed


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _require_as_read(change: Change, name: str) -> None:
    if _content(change.path) != change.old:
        cause = f"{name} changed while it was being fixed. No file was changed."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Run it again.", name))
    if change.old is not None and not os.access(change.path, os.W_OK):
        cause = f"{name} is read-only. No file was changed."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Make it writable.", name))


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"Cannot write {path}: {error.strerror}. No file was changed."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Fix that, and run it again.")) from None


def _draft(change: Change, content: bytes) -> None:
    change.draft.unlink(missing_ok=True)
    _create(change.draft, content, like=change.path if change.path.exists() else None)


def _create(path: Path, content: bytes, like: Path | None = None) -> None:
    """Make a file with the owner and permissions of another, or else with its folder's owner."""
    with path.open("xb") as file:
        # Only root may give a file away.
        with suppress(OSError):
            if like or os.geteuid() == 0:
                os.fchown(file.fileno(), *_owner(like or path.parent))
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if like:
        # This copies access control lists too. With the old time, no build would see the change.
        shutil.copystat(like, path)
        os.utime(path)


def _owner(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_uid, status.st_gid


def _put_in_place(change: Change) -> None:
    if _would_change_owner(change):
        change.path.write_bytes(change.draft.read_bytes())
        change.draft.unlink()
    else:
        change.draft.replace(change.path)


def _would_change_owner(change: Change) -> bool:
    """Whether the file must be overwritten, as when it is a colleague's that its group may write."""
    paths = change.path, change.draft
    return all(map(os.path.isfile, paths)) and _owner(change.path) != _owner(change.draft)


def _is_half_written(change: Change) -> bool:
    if not _would_change_owner(change):
        return False
    found = change.path.read_bytes()
    return change.new.startswith(found) or (change.old or b"").startswith(found)


def _undo(change: Change) -> None:
    found = _content(change.path)
    if found == change.old or not (found == change.new or _is_half_written(change)):
        return
    if change.old is None:
        change.path.unlink()
    else:
        _draft(change, change.old)
        _put_in_place(change)


def _clean_up(record: Path, changes: Sequence[Change]) -> None:
    # On a read-only file system even a missing file cannot be unlinked.
    for path in filter(os.path.lexists, (*(change.draft for change in changes), record)):
        path.unlink()
