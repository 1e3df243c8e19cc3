"""The changes to a tree, as a diff for `git apply`."""

from __future__ import annotations

import difflib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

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
