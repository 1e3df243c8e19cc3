"""Works out, without loading anything, what the dynamic linker would fail to find."""

from __future__ import annotations

import os
import re
import shutil
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwright.base import process
from kernelwright.base.checks import Code
from kernelwright.base.errors import Failure, require_ok
from kernelwright.base.text import read_if_present
from kernelwright.binary import elf
from kernelwright.binary.elf import Library

_PYTHON_SYMBOLS = Path(__file__).with_name("child") / "python_symbols.py"
_SYSTEM_FOLDERS = (
    "/usr/lib/x86_64-linux-gnu",
    "/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/lib64",
    "/usr/lib",
)
_FROM_THE_INTERPRETER = re.compile(r"_?Py[A-Z_]")


@dataclass(frozen=True)
class Unmet:
    libraries: tuple[str, ...]
    symbols: tuple[str, ...]
    # Each version that is missing, with the library that lacks it. Its symbols are not listed.
    versions: Mapping[str, Path]
    # For a missing library, another version of it that is there.
    other_versions: Mapping[str, Path]
    # The file that would load for each library that was searched for symbols.
    found: Mapping[str, Path]


def unmet_needs(library: Library, folders: Sequence[Path], loaded: Sequence[str] = ()) -> Unmet:
    """`folders` are searched first; `loaded` names libraries that the process will hold anyway."""
    search = [*folders, *library.run_paths, *_system_search_path()]
    symbols = {name for name in library.undefined if not _FROM_THE_INTERPRETER.match(name)}
    missing = []
    versions: dict[str, Path] = {}
    found: dict[str, Path] = {}
    # Each name, and whether its absence stops the load. Otherwise it only supplies symbols.
    queue = deque([*((name, True) for name in library.needed), *((name, False) for name in loaded)])
    settled = set()
    while queue:
        name, is_required = queue.popleft()
        if name in settled or not (symbols or is_required):
            continue
        for path in _candidates(name, search):
            # Like the dynamic linker, skip a file of that name for another architecture.
            with suppress(Failure), elf.opened(path) as provider:
                symbols -= _exported(provider, symbols) if symbols else set()
                if wanted := set(library.versions_needed.get(name, ())):
                    versions |= dict.fromkeys(sorted(wanted - _versions(provider)), path)
                further, run_paths = elf.dependencies(provider, path)
                search += [folder for folder in run_paths if folder not in search]
                # torch loads its own libraries' dependencies itself, so they are not required here.
                queue += [(need, is_required and path.parent not in folders) for need in further]
                found[name] = path
                settled.add(name)
                break
        if is_required and name not in settled:
            missing.append(name)
            settled.add(name)
    unexplained = sorted(name for name in symbols if library.undefined[name] not in versions)
    others = {name: path for name in missing for path in _other_versions(name, search)}
    return Unmet(tuple(missing), tuple(unexplained), versions, others, found)


def lacking_in_python(library: Library, python: Path, limit: float) -> list[str]:
    """The functions of Python's C API that a library needs, and that this interpreter does not have."""
    wanted = [name for name in library.undefined if _FROM_THE_INTERPRETER.match(name)]
    if not wanted:
        return []
    result = process.run(process.child_command(python, _PYTHON_SYMBOLS, wanted), limit=limit)
    require_ok(result, Code.WRONG_PYTHON, f"{python} could not list its symbols", "Check --python.")
    return [name for answer in process.answers(result) for name in answer]


def demangle(names: Sequence[str], limit: float = 60.0) -> list[str]:
    """Readable C++ names, or the names as they are where c++filt is missing."""
    readable = list(names)
    mangled = [i for i, name in enumerate(names) if re.fullmatch(r"_Z[\w.$]{1,4000}", name)]
    for start in range(0, len(mangled) if shutil.which("c++filt") else 0, 200):
        batch = mangled[start : start + 200]
        result = process.run(["c++filt", *(names[i] for i in batch)], limit=limit)
        if not result.ok:
            break
        for index, line in zip(batch, result.output.splitlines(), strict=False):
            readable[index] = line
    return readable


def _candidates(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    # ROCm wheels store libamdhip64.so.7 as libamdhip64.so, which is matched by its soname.
    bare = re.sub(r"\.so\..*", ".so", name)
    for folder in list(folders):
        if os.path.isfile(folder / name):  # noqa: PTH113 (a name may be too long for the OS)
            yield folder / name
        elif bare != name and os.path.isfile(folder / bare) and _soname(folder / bare) == name:  # noqa: PTH113
            yield folder / bare


def _other_versions(name: str, folders: Sequence[Path]) -> Iterator[Path]:
    """The best match comes last."""
    if stem := re.fullmatch(r"([\w+-]{1,99}\.so)\.[\d.]+", name):
        for folder in reversed(folders):
            with suppress(OSError):
                yield from sorted(folder.glob(f"{stem[1]}*"), key=str, reverse=True)


def _soname(path: Path) -> str | None:
    with suppress(Failure), elf.opened(path) as library:
        for dynamic in library.iter_sections("SHT_DYNAMIC"):
            for tag in dynamic.iter_tags("DT_SONAME"):
                return str(tag.soname)
    return None


def _exported(provider: Any, names: set[str]) -> set[str]:
    # Through the hash table: libtorch has too many symbols to read them all.
    for kind in ("SHT_GNU_HASH", "SHT_HASH"):
        for table in provider.iter_sections(kind):
            symbols = ((name, table.get_symbol(name)) for name in names)
            return {name for name, s in symbols if s is not None and s["st_shndx"] != "SHN_UNDEF"}
    return set()


def _versions(provider: Any) -> set[str]:
    tables = provider.iter_sections("SHT_GNU_verdef")
    return {next(names).name for table in tables for _, names in table.iter_versions()}


def _system_search_path() -> list[Path]:
    configured = "\n".join(map(read_if_present, sorted(Path("/etc/ld.so.conf.d").glob("*.conf"))))
    variable = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    listed = re.findall(r"^/\S+", configured, re.MULTILINE)
    return [Path(folder) for folder in (*variable, *listed, *_SYSTEM_FOLDERS) if folder]
