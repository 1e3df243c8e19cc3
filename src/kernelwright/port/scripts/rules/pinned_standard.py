"""A pinned C++ standard.

## What it does
Finds `-std=c++11`, `c++14` and `c++17` among the options, unless torch's version chooses it.

## Why is this bad?
torch passes the standard that its headers need only if none is given, and it has raised that
three times. The finding is an error if the installed torch needs a newer one, and else a warning.

## Fix
Leaves the option out on ROCm. CUDA's build keeps it, and port.fix says so if it is too old there.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from kernelwright.base.checks import Code
from kernelwright.port.model import Listed, Problem
from kernelwright.port.scripts.edits import drop_on_rocm
from kernelwright.port.scripts.model import Examples, Script, unchanged
from kernelwright.port.scripts.syntax import ScriptFile, is_ordering
from kernelwright.project.python_file import text_of

_PIN = re.compile(r"--?std=(c|gnu)\+\+(11|14|17)")
# The first release of torch whose headers reject each standard, and the standard that it needs.
_REJECTED_FROM = {"11": ((1, 5), 14), "14": ((2, 1), 17), "17": ((2, 14), 20)}
_FIX = "Remove the option. torch then passes the standard that it needs."
_STAYS_FOR_CUDA = "port.fix drops it on ROCm alone, so CUDA's build still has it."


def find(script: Script) -> Iterator[Problem]:
    file = script.file
    for node in script.strings("extra_compile_args", "extra_cflags", "extra_cuda_cflags"):
        pin = _PIN.fullmatch(text_of(node))
        if not pin or not isinstance(node, ast.Constant) or _follows_torch(file, node):
            continue
        release, needed = _REJECTED_FROM[pin[2]]
        is_too_old, is_rocm_only = script.torch >= release, _is_rocm_only(script, node)
        cause = (
            f"{pin[0]} is too old for torch {release[0]}.{release[1]} and later, whose headers "
            f"need at least C++{needed}."
        )
        # torch's own choice has no GNU extensions, which the sources may use.
        changes = drop_on_rocm(file, node, is_rocm_only=is_rocm_only) if pin[1] == "c" else ()
        fix = _FIX if pin[1] == "c" else f"Use -std=gnu++{max(needed, 17)} or later."
        breaks_cuda = bool(changes) and is_too_old and not is_rocm_only
        fix = f"{fix} {_STAYS_FOR_CUDA}" if breaks_cuda else fix
        found = script.problem(
            node, Code.CXX_STANDARD, cause, fix, changes, breaks_build=is_too_old
        )
        yield replace(found, listed=Listed.ALWAYS) if breaks_cuda else found


def _follows_torch(file: ScriptFile, node: ast.expr) -> bool:
    """Whether the script chooses the standard by torch's version."""
    orderings = (n for test in file.tests_around(node) for n in file.inputs(test) if is_ordering(n))
    compared = (file.name_of(node) for each in orderings for node in file.inputs(each))
    return "torch.__version__" in compared


def _is_rocm_only(script: Script, node: ast.expr) -> bool:
    """A test of several things might let another version of CUDA get here."""
    choice = script.cuda.deciding(node)
    is_simple = choice and not isinstance(choice.test, ast.BoolOp)
    return bool(choice and is_simple and script.file.tests_for_rocm(choice.test))


EXAMPLES: Examples = (
    (
        'flags = ["-std=c++14", "-O3"]\n',
        'flags = [*([] if torch.version.hip else ["-std=c++14"]), "-O3"]\n',
    ),
    (
        'flags = ["-O3", "-std=c++11", "-std=c++17"] if torch.version.hip else []\n',
        'flags = ["-O3"] if torch.version.hip else []\n',
    ),
    (
        'flags.append("-std=c++14")\n',
        'if not torch.version.hip:\n    flags.append("-std=c++14")\n',
    ),
    ('if torch.version.hip:\n    flags.append("-std=c++14")\n', None),
    ('flags = ["-Xcompiler", "-std=c++14"]\n', None),
    ('flags = ["-std=c++14", "-O3"]\nflags[1] = "-O2"\n', None),
    unchanged('flags = ["-std=c++17" if torch.__version__ < "2.14" else "-std=c++20"]\n'),
    unchanged('flags = ["-std=c++17"] if sys.platform == "win32" else []\n'),
)
