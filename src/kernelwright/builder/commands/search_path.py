"""The folders in which a compiler looks for headers, and the flags that name them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cached
from kernelwright.toolchain.host import compiler_words
from kernelwright.toolchain.model import Toolchain

FORCING_FLAGS = ("-include", "-imacros", "--include", "--imacros", "--pre-include")
_FOLDER_FLAGS = ("-I", "-isystem", "-iquote", "-idirafter", "--include-directory", "--include-path")
_JOINED = re.compile(
    rf"({'|'.join(_FOLDER_FLAGS)}|(?:{'|'.join(FORCING_FLAGS)})(?!-))(=?)(.+)", re.DOTALL
)
_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")
_STANDARD_FOLDERS = (Path("/usr/include"), Path("/usr/local/include"))
# The include folder of ROCm, and that of CUDA, holds one of these.
_TOOLKIT_HEADERS = ("hip/hip_version.h", "cuda_runtime_api.h")


def map_paths(flags: Iterable[str], change: Callable[[str, str], str]) -> list[str]:
    """The flags, with `change(flag, path)` applied to each path of an include flag."""
    changed, words = [], iter(flags)
    for word in words:
        if word in (*_FOLDER_FLAGS, *FORCING_FLAGS):
            changed += [word, change(word, next(words, "."))]
        elif word.startswith("-Wp,"):
            changed.append(",".join(map_paths(word.split(","), change)))
        elif joined := _JOINED.fullmatch(word):
            changed.append(joined[1] + joined[2] + change(joined[1], joined[3]))
        else:
            changed.append(word)
    return changed


def paths_in(flags: Iterable[str]) -> tuple[list[str], list[str]]:
    """The folders that flags add to the search, and the files that they include by force."""
    folders: list[str] = []
    forced: list[str] = []

    def note(flag: str, name: str) -> str:
        (forced if flag in FORCING_FLAGS else folders).append(name)
        return name

    map_paths(flags, note)
    return folders, forced


def is_installed(path: Path, root: Path, installations: Sequence[Path]) -> bool:
    """Whether a path is in torch, a toolkit or the system, whose headers hipify must not touch."""
    toolkits = (
        folder
        for folder in (path, *path.parents)
        if not folder.is_relative_to(root)
        and any(os.path.exists(folder / name) for name in _TOOLKIT_HEADERS)  # noqa: PTH110
    )
    tops = (*_STANDARD_FOLDERS, *installations, *toolkits)
    return any(path.is_relative_to(top) and not root.is_relative_to(top) for top in tops)


def from_variables() -> list[str]:
    listed = (os.environ[name].split(":") for name in _VARIABLES if os.environ.get(name))
    return [folder for folders in listed for folder in folders if folder.startswith("/")]


def built_in(host: Toolchain, limit: float) -> dict[str, list[str]]:
    """The folders that the host compiler searches by default, under `headers` and `libraries`."""

    def ask() -> dict[str, list[str]]:
        command = [host.compiler, *compiler_words()[1:], "-E", "-v", "-x", "c++", "/dev/null"]
        env = dict.fromkeys((*_VARIABLES, "LIBRARY_PATH"))
        output = process.run(command, limit=limit, env={**env, "LC_ALL": "C"}).output
        listed = output.partition("search starts here")[2].partition("End of search list")[0]
        absent = re.findall(r'^ignoring nonexistent directory "(/.*)"', output, re.MULTILINE)
        libraries = "".join(re.findall(r"^LIBRARY_PATH=(.*)", output, re.MULTILINE))
        return {
            "headers": [*re.findall(r"^ (/.*)", listed, re.MULTILINE), *absent],
            "libraries": [folder for folder in libraries.split(":") if folder],
        }

    return cached("folders", [host.stamps, compiler_words()], ask)
