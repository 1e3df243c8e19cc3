"""The PCHs of one pass: which of them a file gets, and making those that are missing.

clang chains PCHs, each on top of the one before. The lower ones hold torch's umbrella headers, and
serve any file that would have read those anyway. The top one holds the rest of one preamble.
GCC cannot chain, and gets one.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import policy, preprocess, store
from .commands import read_depfile
from .passes import HEADER, NAME_MACRO, Pass
from .protocol import Part, PchRequest, Preamble, StepFiles
from .store import StoreEntry

# clang leaves the templates behind virtual functions to each file that uses a PCH. But it
# instantiates those of the PCHs below when it instantiates any other template, as here.
_INSTANTIATE = [
    "namespace kernelwright_pch { template <int> void f() {} inline void g() { f<0>(); } }"
]
# Thrust, which torch includes, reads this macro only to leave out its warnings of deprecation.
_ONLY_SILENCES = "CUB_IGNORE_DEPRECATED_API"
_STANDARD = re.compile(r"#include <[^/]+>")
# hipify adds this line, and in a HIP file torch includes the same header.
_RUNTIME = "#include <hip/hip_runtime.h>"


@dataclass(frozen=True)
class PchChain:
    each: Pass
    request: PchRequest
    files: StepFiles

    def obtain(self, *, wait: bool) -> list[StoreEntry]:
        """The PCHs that the pass may use, lowest first. Empty if it is to be compiled plainly.

        Without `wait`, raises BlockingIOError if another compile is making one of them.
        """
        each, request = self.each, self.request
        history = self._folder(each.shared_flags(), request.preamble.key) / "wanted"
        may_make = policy.is_worth_making(request, history, is_clang=each.is_clang)
        # Preprocessing would add a tenth to a plain compile, so skip it if no PCH can come of it.
        made_before = self._folder(each.options, "made before")
        if not (may_make or made_before.exists()):
            return []
        chain: list[StoreEntry] = []
        for flags, lines in self._contents(wait=wait or not each.is_clang):
            folder = self._folder(flags, lines, [below.id for below in chain])
            pch = store.find(folder)
            # With the lowest PCH at hand, the others cost less than a plain compile.
            if not pch and (may_make or chain):
                make = partial(_precompile, each, flags, lines, chain)
                pch = self._make(folder, make, f"precompiling for the {each.name}", wait=wait)
            if not (pch and pch.facts["usable"]):
                break
            chain.append(pch)
        if chain:
            made_before.touch()
        return chain

    def _contents(self, *, wait: bool) -> list[tuple[list[str], Sequence[str]]]:
        """The flags and lines of each PCH."""
        each, preamble = self.each, self.request.preamble
        (entry, found), first = self._preprocess(preamble, wait=wait), preamble.first.lines
        if (
            not found.allows_first
            or any(preprocess.holds_any(own, found.names) for own in each.own_folders)
            # `#ifndef NDEBUG` looks like an include guard.
            or preprocess.mentions(entry, preamble.include_guards)
        ):
            return []
        lower, flags = [first], each.shared_flags(found.macros, found.folders)
        if found.umbrellas and preamble.is_movable:
            lines = [f"#include <{name}>" for name in found.umbrellas]
            own = list(preprocess.macros_of(first) - {_ONLY_SILENCES})
            # On their own the umbrella headers may see fewer macros, and so serve more files.
            alone, covered = found, [*lines, *([_RUNTIME] if "hip" in each.argv else [])]
            if not all(line in covered or _STANDARD.fullmatch(line) for line in first):
                entry, alone = self._preprocess(
                    Preamble(Part(lines), found.umbrellas[-1]), wait=wait
                )
            if alone.allows_first and not preprocess.mentions(entry, own):
                lower = [[line] for line in lines]
                flags = each.shared_flags(alone.macros, alone.folders)
        if not each.is_clang:
            return [(flags, [line for lines in lower for line in lines])]
        whole = [*first, *preamble.rest.lines]
        has_top = found.allows_all and not any(NAME_MACRO in line for line in whole)
        top = [(each.shared_flags(), whole)] if has_top else []
        return [*((flags, lines) for lines in (*lower, _INSTANTIATE)), *top]

    def _preprocess(
        self, preamble: Preamble, *, wait: bool
    ) -> tuple[StoreEntry, preprocess.PreambleFacts]:
        folder = self._folder(self.each.shared_flags(), preamble.key)
        make = partial(preprocess.describe, self.each, preamble)
        entry = store.find(folder) or self._make(folder, make, "finding headers", wait=wait)
        return entry, preprocess.PreambleFacts(**entry.facts)

    def _folder(self, flags: Sequence[str], *key: object) -> Path:
        request = self.request
        searched = ["", *(flag[2:] for flag in flags if flag.startswith("-I"))]
        listings = [request.listings.get(folder) for folder in searched]
        return store.folder_for(Path(request.store), request.compilers, flags, listings, *key)

    def _make(self, folder: Path, make: store.Maker, doing: str, *, wait: bool) -> StoreEntry:
        self.files.precompiling.touch()
        with self.files.timed(doing):
            return store.obtain(folder, make, wait=wait)


def _precompile(
    each: Pass, flags: list[str], lines: Sequence[str], below: Sequence[StoreEntry], folder: Path
) -> store.Made:
    preprocess.write_lines(folder / HEADER, lines)
    draft, lower = folder / "draft.gch", [pch.folder for pch in below]
    try:
        command = each.precompiling(flags, lower, draft.name, "inputs.d")
        passed, _ = store.run_compiler(command, folder)
        if passed:
            draft.replace(folder / f"{HEADER}.gch")
    finally:
        draft.unlink(missing_ok=True)
    # What the PCHs below have read is listed too, by paths through their folders.
    read = read_depfile(folder / "inputs.d")
    known = {name for pch in below for name in pch.inputs}
    skipped = (HEADER, str(folder.parent))
    inputs = [name for name in read if not name.startswith(skipped) and name not in known]
    return inputs, [HEADER, f"{HEADER}.gch"], {"usable": passed}
