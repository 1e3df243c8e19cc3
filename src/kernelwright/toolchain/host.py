"""The host's C++ compiler, and Ninja."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure, UsageError
from kernelwright.knowledge.backends import CPU
from kernelwright.toolchain.model import Toolchain, banner

_LAUNCHERS = ("ccache", "sccache")


def compiler_words() -> list[str]:
    """$CXX as a command. A leading ccache or sccache is dropped: the build adds its own."""
    text = os.environ.get("CXX", "").strip() or "c++"
    try:
        words = [text] if shutil.which(text) else shlex.split(text)
    except ValueError as error:
        raise UsageError(f"CXX cannot be read as a command: {error}.") from None
    return without_launcher(words)


def without_launcher(words: list[str]) -> list[str]:
    return words[1:] if len(words) > 1 and Path(words[0]).name in _LAUNCHERS else words


def find_host(limit: float, name: str = "") -> Toolchain:
    """The compiler of this name, or else $CXX."""
    name = name or compiler_words()[0]
    if Path(name).resolve().name in _LAUNCHERS:
        name = Path(name).name
    # Skip the compiler-named symlinks to ccache that distributions put first on PATH.
    candidates = (shutil.which(name, path=folder) for folder in os.get_exec_path())
    found = next((c for c in candidates if c and Path(c).resolve().name not in _LAUNCHERS), None)
    if found is None:
        fix = "Install g++ (`apt install g++`, `dnf install gcc-c++`), or point CXX at a compiler."
        raise Failure(
            Finding(Code.HOST_TOOLCHAIN, f"The C++ compiler '{name}' was not found.", fix)
        )
    compiler = Path(found).absolute()
    host = Toolchain(CPU, compiler.parent.parent, compiler, "", "the host")
    version = re.search(r"\d+\.\d+\.\d+", banner(host, limit))
    return replace(host, version=version[0] if version else "(unknown version)")


def find_ninja() -> str:
    ninja = process.own_program("ninja")
    if ninja is None:
        raise Failure(
            Finding(Code.HOST_TOOLCHAIN, "Ninja was not found.", "Run `pip install ninja`.")
        )
    return ninja
