"""The precompiled headers of one pass: which of them a file gets, and making those that are missing.

clang precompiles in layers. The lower ones hold torch's large headers, and serve any file that
would have read those anyway. The top one holds the rest of one opening. GCC gets one header alone.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import store, survey
from .commands import Timings, read_depfile, read_lines
from .passes import HEADER, NAME_MACRO, Pass

# clang leaves the templates behind virtual functions to each file that uses a precompiled header.
# But it finishes those of the layers below when it instantiates any other template, as here.
_FINISHING = [
    "namespace kernelwright_pch { template <int> void f() {} inline void g() { f<0>(); } }"
]
# Thrust, which torch includes, reads this macro only to leave out its warnings of deprecation.
_ONLY_SILENCES = "CUB_IGNORE_DEPRECATED_API"
_STANDARD = re.compile(r"#include <[^/]+>")
# hipify adds this line, and in a HIP file torch includes the same header.
_RUNTIME = "#include <hip/hip_runtime.h>"
# After this many tasks that went without GCC's header, they have lost what it costs to make.
_PATIENCE = 3


@dataclass(frozen=True)
class Request:
    """One file's wish for precompiled headers."""

    preamble: dict[str, Any]
    build: dict[str, Any]
    # If the time limit ends the step, the builder sees this file and retries with a plain compile.
    mark: Path
    timings: Timings

    def folder(self, flags: Sequence[str], *key: object) -> Path:
        searched = self.build["searched"]
        listings = [searched[""], *(searched.get(f[2:]) for f in flags if f.startswith("-I"))]
        where = Path(self.build["headers"])
        return store.folder_for(where, self.build["compiler"], flags, listings, *key)

    def obtain(self, folder: Path, make: store.Maker, doing: str, *, wait: bool) -> store.Entry:
        if found := store.find(folder):
            return found
        self.mark.touch()
        with self.timings.measure(doing):
            return store.obtain(folder, make, wait=wait)


def layers_for(each: Pass, request: Request, *, wait: bool) -> list[store.Entry]:
    """The layers that a pass may use, lowest first. Empty if it is to be compiled plainly.

    Without `wait`, raises BlockingIOError if another compile is making one of them.
    """
    preamble = request.preamble
    opening = {key: preamble[key] for key in ("first", "heaviest", "rest")}
    may_make = _is_worth_making(each, request, request.folder(each.shared_flags(), opening))
    # A survey would add a tenth to a plain compile, so there is one only if a header may come of it.
    made_before = request.folder(each.options, "made before")
    if not (may_make or made_before.exists()):
        return []
    made: list[store.Entry] = []
    for flags, lines in _wanted(each, request, opening, wait=wait or not each.is_clang):
        folder = request.folder(flags, lines, [below.id for below in made])
        # With the lowest layer at hand, the others cost less than a plain compile.
        if may_make or made:
            make, doing = _maker(each, flags, lines, made), f"precompiling for the {each.name}"
            layer = request.obtain(folder, make, doing, wait=wait)
        elif found := store.find(folder):
            layer = found
        else:
            return []
        if not layer.facts["usable"]:
            break
        made.append(layer)
    if made:
        made_before.touch()
    return made


def _wanted(
    each: Pass, request: Request, opening: dict[str, Any], *, wait: bool
) -> list[tuple[list[str], Sequence[str]]]:
    """The flags and lines of each layer."""

    def surveyed(what: dict[str, Any]) -> tuple[store.Entry, survey.Survey]:
        folder = request.folder(each.shared_flags(), what)
        entry = request.obtain(folder, survey.make(each, what), "finding headers", wait=wait)
        return entry, survey.Survey(**entry.facts)

    (entry, found), first = surveyed(opening), opening["first"]["lines"]
    if (
        not found.allows_first
        or any(survey.holds_any(own, found.names) for own in each.own_folders)
        # `#ifndef NDEBUG` looks like an include guard.
        or survey.mentions(entry, request.preamble["include_guards"])
    ):
        return []
    lower, flags = [first], each.shared_flags(found.macros, found.folders)
    if found.large and request.preamble["is_movable"]:
        lines = [f"#include <{name}>" for name in found.large]
        own = list(survey.macros_of(first) - {_ONLY_SILENCES})
        # On their own the large headers may see fewer macros, and so serve more files.
        found_in_large, brought = found, [*lines, *([_RUNTIME] if "hip" in each.argv else [])]
        if not all(line in brought or _STANDARD.fullmatch(line) for line in first):
            entry, found_in_large = surveyed(_opening_of(lines, found.large[-1]))
        if found_in_large.allows_first and not survey.mentions(entry, own):
            lower = [[line] for line in lines]
            flags = each.shared_flags(found_in_large.macros, found_in_large.folders)
    if not each.is_clang:
        return [(flags, [line for lines in lower for line in lines])]
    whole = [*first, *opening["rest"]["lines"]]
    has_top = found.allows_all and not any(NAME_MACRO in line for line in whole)
    top = [(each.shared_flags(), whole)] if has_top else []
    return [*((flags, lines) for lines in (*lower, _FINISHING)), *top]


def _opening_of(lines: list[str], heaviest: str) -> dict[str, Any]:
    return {
        "first": {"lines": lines, "asked": []},
        "heaviest": heaviest,
        "rest": {"lines": [], "asked": []},
    }


def _is_worth_making(each: Pass, request: Request, folder: Path) -> bool:
    """Note in `folder` that this build could use a header, and say whether it is time to make one."""
    note, task = folder / "wanted", request.build["id"]
    earlier = read_lines(note)
    is_overdue = bool(earlier) if each.is_clang else len(set(earlier) - {task}) >= _PATIENCE
    if is_overdue:
        return True
    folder.mkdir(parents=True, exist_ok=True)
    with note.open("a") as file:
        file.write(f"{task}\n")
    return bool(request.preamble["repays_clang" if each.is_clang else "repays_gcc"])


def _maker(
    each: Pass, flags: list[str], lines: Sequence[str], below: Sequence[store.Entry]
) -> store.Maker:
    def maker(folder: Path) -> tuple[list[str], list[str], dict[str, Any]]:
        survey.write_lines(folder / HEADER, lines)
        draft, lower = folder / "draft.gch", [layer.folder for layer in below]
        try:
            command = each.precompiling(flags, lower, draft.name, "inputs.d")
            passed, _ = store.run_compiler(command, folder)
            if passed:
                draft.replace(folder / f"{HEADER}.gch")
        finally:
            draft.unlink(missing_ok=True)
        # What the layers below have read is listed too, by paths through their folders.
        read = read_depfile(folder / "inputs.d")
        known = {name for layer in below for name in layer.inputs}
        skipped = (HEADER, str(folder.parent))
        inputs = [name for name in read if not name.startswith(skipped) and name not in known]
        return inputs, [HEADER, f"{HEADER}.gch"], {"usable": passed}

    return maker
