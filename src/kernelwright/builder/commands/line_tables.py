"""Line tables in GPU sources, by which the emulator's findings name the user's own line."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from kernelwright.builder.target import Target
from kernelwright.knowledge.backends import ROCM

# `-Wp,` hands an option to the compiler proper, past the driver. AMD's driver must not see a -g,
# since it then has registers spilled for a debugger's sake, which changes the instructions.
_OPTIONS = ("-Wp,-debug-info-kind=line-tables-only,-dwarf-version=4", "-fdebug-compilation-dir=.")
_VARIABLE = "HIPCC_COMPILE_FLAGS_APPEND"
_CLANG_VARIABLE = "CCC_OVERRIDE_OPTIONS"
# A project that chooses its own level of debug information keeps it, even none.
_OWN_DEBUG_INFO = re.compile(r"-g([0-3]|gdb[0-3]?|dwarf(-\d)?|line-tables-only)?")


def variables(target: Target, argv: Sequence[str], links: Mapping[str, Path]) -> dict[str, str]:
    """What makes hipcc add line tables, if this GPU source's code may be emulated.

    Its host code gets them too, for the lines of launches and of HIP's calls.
    The options travel in a variable, because ccache would refuse some and hash the paths in others.
    """
    may_be_emulated = target.backend is ROCM and (target.cross or target.torch is None)
    given = os.environ.get(_VARIABLE, "")
    if not may_be_emulated or any(map(_OWN_DEBUG_INFO.fullmatch, [*argv, *given.split()])):
        return {}
    # clang finds its own headers by absolute paths, which must not end up in the object.
    maps = {
        f"-fdebug-prefix-map={folder}=sys/{name}": None
        for name, path in links.items()
        for folder in (path, path.resolve())
    }
    if target.toolchain.is_plain_clang:
        # `#` keeps clang quiet, and `+` appends a word. Nothing can quote a space.
        edits = [f"+{each}" for each in (*_OPTIONS, *maps) if " " not in each]
        own = os.environ.get(_CLANG_VARIABLE, "").removeprefix("#")
        return {_CLANG_VARIABLE: " ".join(["#", *edits, own])}
    return {_VARIABLE: f"{shlex.join([*_OPTIONS, *maps])} {given}".strip()}
