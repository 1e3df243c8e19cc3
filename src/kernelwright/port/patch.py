"""The changes to a tree: as a diff for `git apply`, or written to the disk, all or none."""

from __future__ import annotations

import difflib
import io
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.port.tree import Tree


def as_diff(tree: Tree, top: Path) -> bytes:
    """Files are named from `top`."""
    return b"".join(line for path in sorted(tree.changed) for line in _of_file(tree, path, top))


def _of_file(tree: Tree, path: Path, top: Path) -> Iterator[bytes]:
    name, old = os.fsencode(path.relative_to(top)), tree.originals[path]
    old_name, new_name = _quoted(b"a/" + name), _quoted(b"b/" + name)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    if old is None:
        old_name = b"/dev/null"
        yield b"new file mode 100644\n"
    # Only \n ends a line for git.
    sides = (io.BytesIO(side).readlines() for side in (old or b"", tree.changed[path]))
    for line in difflib.diff_bytes(
        difflib.unified_diff, next(sides), next(sides), old_name, new_name
    ):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    if re.fullmatch(rb"[\w./+@=,-]+", name):
        return name
    return b'"%s"' % re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], name)


def write_all(tree: Tree) -> None:
    """Write each file beside its place, then rename them all. Any error puts the old ones back."""
    with ExitStack() as cleanup, ExitStack() as undo:
        drafts = {path: _draft(path, content, cleanup) for path, content in tree.changed.items()}
        kept = {p: _draft(p, old, cleanup) for p, old in tree.originals.items() if old is not None}
        for path, old in tree.originals.items():
            _require_as_read(tree, path, old)
        for path, draft in drafts.items():
            if path in kept:
                undo.callback(kept[path].replace, path)
            else:
                undo.callback(path.unlink, missing_ok=True)
            draft.replace(path)
        undo.pop_all()


def _draft(path: Path, content: bytes, cleanup: ExitStack) -> Path:
    draft = path.with_name(f".{os.urandom(6).hex()}.draft")
    try:
        draft.touch(exist_ok=False)
        cleanup.callback(draft.unlink, missing_ok=True)
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
    except OSError as error:
        cause = f"Cannot write {path}: {error.strerror}. No file was changed."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Mend that, and run it again.")) from None
    return draft


def _require_as_read(tree: Tree, path: Path, old: bytes | None) -> None:
    name = tree.label(path)
    if (path.read_bytes() if path.exists() else None) != old:
        cause = f"{name} changed while it was being fixed. No file was changed."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Run it again.", name))
    if old is not None and not os.access(path, os.W_OK):
        cause = f"{name} is read-only. No file was changed."
        raise Failure(Finding(Code.FILE_SYSTEM, cause, "Make it writable.", name))
