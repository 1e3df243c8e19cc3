"""The compatibility header that port.fix adds to a project. It has only the parts that are needed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

from kernelwright.files import read_text
from kernelwright.port.model import Edit
from kernelwright.port.tree import Tree

_PARTS = Path(__file__).with_name("parts")
_FIRST_LINE = "// What these sources need in order to build for both CUDA and ROCm.\n"
_OPENING = f"""{_FIRST_LINE}#ifndef ROCM_COMPAT_H_
#define ROCM_COMPAT_H_

#ifdef USE_ROCM
#include <hip/hip_runtime.h>
#endif

"""
_CLOSING = "#endif  // ROCM_COMPAT_H_\n"


def place_for(tree: Tree, files: Iterable[Path], users: Sequence[Path]) -> Path:
    """The header that an earlier run added, or else a free name in the users' common folder."""
    named = (path for path in files if path.name.startswith("rocm_compat"))
    folder = Path(os.path.commonpath([user.parent for user in users]))
    names = (folder / f"rocm_compat{number if number > 1 else ''}.h" for number in count(1))
    ours = next((path for path in named if _is_ours(tree, path)), None)
    return ours or next(n for n in names if _is_ours(tree, n) or not os.path.lexists(n))


def additions(tree: Tree, header: Path, needs: Iterable[str]) -> Iterator[Edit]:
    """The edit that gives the header the parts that it lacks. They may have been edited since."""
    present = tree.text(header) if tree.has(header) else ""
    parts = (_text_of(need) for need in sorted(set(needs)))
    new = "".join(f"{part}\n" for part in parts if part.partition("\n")[0] not in present)
    if not present:
        yield Edit(0, 0, _OPENING + new + _CLOSING)
    elif new:
        end = present.encode(errors="surrogateescape").rfind(b"#endif")
        yield Edit(end, end, new)


def _is_ours(tree: Tree, path: Path) -> bool:
    return tree.has(path) and _FIRST_LINE in tree.text(path) and not tree.why_not_editable(path)


def _text_of(need: str) -> str:
    """A need is the name of a part, or `cuda_name=hip_name`."""
    name, _, hip_name = need.partition("=")
    if hip_name:
        return f"// hipify misses {name}.\n#ifdef USE_ROCM\n#define {name} {hip_name}\n#endif\n"
    return read_text(_PARTS / f"{name}.h")
