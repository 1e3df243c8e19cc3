"""Preprocesses a file's preamble, to learn which headers it brings in and which macros they see."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import store
from .commands import read_depfile
from .passes import NAME_MACRO, Pass
from .protocol import Part, Preamble

# torch's umbrella headers, each of which has all of the one before it.
_UMBRELLAS = ("ATen/ATen.h", "torch/all.h", "torch/extension.h")
_SCRIPT = "torch/script.h"
_HAS_INCLUDE = re.compile(rb'__has_include\w*\s*\(\s*["<]([^">\n]+)')
_CHANGED = re.compile(rb"#[ \t]*(define|undef)[ \t]+(\w+)")
_ONLY_WORDS = bytes(code if re.match(rb"\w", bytes([code])) else 32 for code in range(256))
_OWN_FILES = ["first.h", "rest.h", "words"]


@dataclass(frozen=True)
class PreambleFacts:
    # Whether the preamble's first part may be precompiled, and whether all of it may.
    allows_first: bool = False
    allows_all: bool = False
    # Those of torch's umbrella headers that the first part brings in, smallest first.
    umbrellas: list[str] = field(default_factory=list)
    # The macros and include folders of the command that the first part depends on.
    macros: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    # The names that the headers' `#include` and `__has_include` look for.
    names: list[str] = field(default_factory=list)


def describe(each: Pass, preamble: Preamble, folder: Path) -> store.Made:
    write_lines(folder / "first.h", [*preamble.first.lines, '#include "rest.h"'])
    write_lines(folder / "rest.h", preamble.rest.lines)
    passed, output = store.run_compiler(each.listing_includes("first.h", "inputs.d"), folder)
    read = [os.path.normpath(n) if n[:2] == "./" else n for n in _depfile(folder, passed)]
    inputs = [name for name in read if name not in _OWN_FILES]
    if not passed or "rest.h" not in read:
        return inputs, _OWN_FILES, vars(PreambleFacts())
    # The compiler lists the files in the order in which it first read them.
    early = [name for name in read[: read.index("rest.h")] if name not in _OWN_FILES]
    first = _read(folder, early, output)
    rest = _read(folder, inputs[len(early) :], output)
    own = _words([*preamble.first.lines, *preamble.rest.lines, *_values(each)])
    (folder / "words").write_text(f" {' '.join(first.words | rest.words | own)} ")
    return inputs, _OWN_FILES, vars(_summarise(each, preamble, first, rest))


def mentions(entry: store.StoreEntry, macros: Sequence[str]) -> bool:
    """Whether the preamble, its headers or the command use one of `macros`."""
    words = (entry.folder / "words").read_text() if macros else ""
    return any(f" {macro} " in words for macro in macros)


def macros_of(lines: Iterable[str]) -> set[str]:
    """The macros that these lines define or undefine."""
    return set(re.findall(r"^#(?:define|undef) (\w+)", "\n".join(lines), re.M))


def holds_any(folder: str, names: Iterable[str]) -> bool:
    """Whether an include folder has a file by one of the names."""
    present = set(os.listdir(folder)) if Path(folder).is_dir() else set()  # noqa: PTH208
    return any(name.partition("/")[0] in present and Path(folder, name).is_file() for name in names)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


@dataclass(frozen=True)
class _HeaderText:
    """What the text of some headers says, inside any `#if` or comment too."""

    included: set[str]
    # The names in `__has_include`.
    probed: set[str]
    words: set[str]
    defined: set[str]
    undefined: set[str]


def _depfile(folder: Path, passed: bool) -> list[str]:
    found = read_depfile(folder / "inputs.d")
    (folder / "inputs.d").unlink(missing_ok=True)
    return found if passed else [name for name in found if (folder / name).is_file()]


def _read(folder: Path, inputs: list[str], output: bytes) -> _HeaderText:
    listed = os.fsdecode(output).partition("search starts here")[2]
    tops = {os.path.realpath(folder / top) + "/" for top in re.findall(r"^ (\S.*)$", listed, re.M)}
    parents = {name.rpartition("/")[0] for name in inputs}
    real = {parent: os.path.realpath(folder / parent) for parent in parents}
    paths = [f"{real[parent]}/{base}" for parent, _, base in (n.rpartition("/") for n in inputs)]
    text = b"\n".join(store.texts(folder, paths))
    changes = {(kind, name.decode()) for kind, name in set(_CHANGED.findall(text))}
    return _HeaderText(
        included={path.removeprefix(top) for path in paths for top in tops if path.startswith(top)},
        probed={os.fsdecode(name) for name in _HAS_INCLUDE.findall(text)},
        words=set(text.translate(_ONLY_WORDS).decode().split()),
        defined={name for kind, name in changes if kind == b"define"},
        undefined={name for kind, name in changes if kind == b"undef"},
    )


def _summarise(
    each: Pass, preamble: Preamble, first: _HeaderText, rest: _HeaderText
) -> PreambleFacts:
    names = first.included | first.probed
    seen = first.words | _words([*preamble.first.lines, *_values(each)])
    umbrellas = [name for name in _UMBRELLAS if name in first.included]
    if _SCRIPT in first.included and umbrellas == [_UMBRELLAS[0]]:
        umbrellas.append(_SCRIPT)
    has_heaviest = preamble.heaviest in first.included
    return PreambleFacts(
        allows_first=has_heaviest and not _would_differ(each, [preamble.first], [first]),
        allows_all=not _would_differ(each, [preamble.first, preamble.rest], [first, rest]),
        umbrellas=umbrellas,
        macros=[name for name in each.macros if name in seen],
        folders=[folder for folder in each.outside_folders if holds_any(folder, names)],
        names=sorted(names | rest.included | rest.probed),
    )


def _values(each: Pass) -> list[str]:
    """The parts of the command through which one macro may reach another."""
    return [*(setting.partition("=")[2] for setting in each.macros.values()), *each.options]


def _would_differ(each: Pass, parts: list[Part], headers: list[_HeaderText]) -> bool:
    """Whether the file's own directives, which run again after the headers, could then act otherwise.

    The extension's name is not defined while precompiling, so nothing may use that either.
    """
    tested = {name for part in parts for name in part.tested}
    own = {name for part in parts for name in macros_of(part.lines)}
    # A header's `#define` of what the command defines already is under an `#ifndef`, or the same.
    given = {name for name, setting in each.macros.items() if setting.startswith("-D")}
    return any(
        NAME_MACRO in found.words | tested
        or not found.undefined.isdisjoint(own | tested)
        or not found.defined.isdisjoint(own | (tested - given))
        for found in headers
    )


def _words(lines: Iterable[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(lines).replace("-D", " "), re.ASCII))
