"""The record of what each output was made from, as the compiler or the linker reported it.

An input is unchanged while its inode, size, mtime and ctime are. Otherwise its content decides.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kernelwright.base.cache import read_record, write_record
from kernelwright.base.stamps import checksum, is_recent, stamp
from kernelwright.cpp.listings import name_of

# Installed files above this size, such as libtorch, count as changed whenever their stamp is.
_LARGEST_COMPARED = 8 << 20
# Up to this many names are quicker to look for one by one than to split a text into words.
_FEW_NAMES = 50
# A word that could end an include's name, or a folder in it. `)` is for a macro's argument.
_WORD = re.compile(rb'(?<![^\s/"<>(),])[^\s/"<>(),]+(?=[">/)])')
# Names that start like this are the build's own files, which nobody else writes.
_OWN = ("src/", "obj/", "sets/")


@dataclass(frozen=True)
class LedgerEntry:
    # A digest of the command, and of whatever else affects the output but is not a file.
    key: str
    # The files in the build folder, the output among them; and all others, which many share.
    own: frozenset[str]
    shared: frozenset[str]
    # Whether any new header may matter, since a macro names one of its includes.
    has_computed_include: bool
    # ccache's namespace when it was made.
    namespace: str
    # Why it is out of date, as a name and what happened to that. Empty while it is not.
    stale: tuple[str, ...] = ()
    # Whether it is out of date for a reason that ccache does not look at.
    escapes_ccache: bool = False


@dataclass
class Ledger:
    folder: Path
    # The stamp and the content's digest of each file. Names are relative to the build folder.
    files: dict[str, list[str]]
    entries: dict[str, LedgerEntry]
    # The entries of each searched folder, joined by NULs.
    listings: dict[str, str]
    is_saved: bool = True

    @classmethod
    def open(cls, folder: Path) -> Ledger:
        """Read the record, and mark as stale each output whose inputs have changed."""
        record = read_record(folder / "ledger.json")
        if record is None:
            return cls(folder, {}, {}, {})
        names = [name for name, *_ in record["files"]]
        groups = [frozenset(map(names.__getitem__, group)) for group in record["groups"]]
        entries = {
            output: LedgerEntry(
                **entry
                | {"own": groups[entry["own"]], "shared": groups[entry["shared"]]}
                | {"stale": tuple(entry["stale"])}
            )
            for output, entry in record["entries"].items()
        }
        files = {name: state for name, *state in record["files"]}
        ledger = cls(folder, files, entries, record["listings"])
        ledger.check_files(names)
        return ledger

    def save(self) -> None:
        if self.is_saved:
            return
        used = dict.fromkeys(
            g for entry in self.entries.values() for g in (entry.own, entry.shared)
        )
        groups = {group: number for number, group in enumerate(used)}
        names = {name: number for number, name in enumerate(frozenset().union(*groups))}
        record = {
            "files": [[name, *self.files[name]] for name in names],
            "groups": [list(map(names.__getitem__, group)) for group in groups],
            "entries": {
                output: vars(entry) | {"own": groups[entry.own], "shared": groups[entry.shared]}
                for output, entry in self.entries.items()
            },
            "listings": self.listings,
        }
        write_record(self.folder / "ledger.json", record)
        self.is_saved = True

    def why_stale(self, output: str, key: str | None = None) -> tuple[str, ...]:
        """A name and what happened to it, or nothing if the output is up to date."""
        entry = self.entries.get(output)
        if entry is None:
            return ("", "not built before")
        if entry.stale or key in (None, entry.key):
            return entry.stale
        return ("", "its flags changed")

    def content(self, name: str) -> str:
        """The digest of a file's content now. Empty if it is missing."""
        self.check_files([name])
        return self.files[name][1]

    def check_files(self, names: Iterable[str]) -> set[str]:
        """Record each file's state. Return those that are new or changed; their outputs are stale."""
        changed, top = set(), f"{self.folder}/"
        for name in names:
            path = name if name[0] == "/" else top + name
            try:
                now = "" if is_recent(status := os.stat(path)) else stamp(status)
            except OSError:
                now = ""
            before = self.files.get(name)
            if not (now and before and before[0] == now):
                self.files[name] = [now, _content(path, is_own=_is_own(name))]
                self.is_saved &= before == self.files[name]
                if before is None or before[1] != self.files[name][1]:
                    changed.add(name)
        self._mark_readers(changed)
        return changed

    def check_listings(self, listings: Mapping[str, list[str]]) -> None:
        """Mark the objects as stale that a new, removed or retargeted header could affect."""
        joined = {top: "\0".join(entries) for top, entries in listings.items()}
        differing = (top for top, text in joined.items() if self.listings.get(top, text) != text)
        names = {
            os.path.basename(name_of(entry))
            for top in differing
            for entry in set(self.listings[top].split("\0")).symmetric_difference(listings[top])
        } - {""}
        self.is_saved &= joined == self.listings
        self.listings = joined
        if not names:
            return
        mentions, first = _mention_test(self.folder, names), min(names)
        for output, entry in self.entries.items():
            if output.startswith("obj/"):
                inputs = (name for name in (*entry.own, *entry.shared) if name != output)
                if entry.has_computed_include or any(map(mentions, inputs)):
                    stale = entry.stale or ("", f"{first} came or went in a searched folder")
                    self.entries[output] = replace(entry, stale=stale, escapes_ccache=True)

    def mark_remade(self, outputs: Collection[str]) -> None:
        """Mark as stale whatever is made from outputs that are about to be rebuilt."""
        self._mark_readers(set(outputs))

    def add(self, made: Mapping[str, tuple[LedgerEntry, Collection[str]]], started: int) -> None:
        """Record outputs, each with its inputs. `started` is a ctime from before they were made."""
        fresh = self.check_files({n for output, (_, read) in made.items() for n in (output, *read)})
        # The compiler may have read the text from before such an edit.
        edited = {name for name in fresh if self._changed_since(name, started)}
        shared: dict[frozenset[str], frozenset[str]] = {}
        for output, (entry, read) in made.items():
            own = frozenset([output, *filter(_is_own, read)])
            rest = frozenset(read) - own
            late = min(edited.intersection(read), default=None)
            stale = (late, "changed during the last build") if late else ()
            rest = shared.setdefault(rest, rest)
            self.entries[output] = replace(
                entry, own=own, shared=rest, stale=stale, escapes_ccache=bool(late)
            )
            self.is_saved = False

    def _changed_since(self, name: str, moment: int) -> bool:
        try:
            return not name.startswith("obj/") and os.stat(self.folder / name).st_ctime_ns > moment
        except OSError:
            return True

    def _mark_readers(self, names: set[str]) -> None:
        for output, entry in self.entries.items() if names else ():
            if not entry.stale and (read := (names & entry.own) or (names & entry.shared)):
                name = min(read - {output}, default=output)
                event = "changed" if self.files[name][1] else "is gone"
                self.entries[output] = replace(entry, stale=(name, event))
                self.is_saved = False


def _is_own(name: str) -> bool:
    return name.startswith(_OWN) or "/" not in name


def _content(path: str, *, is_own: bool) -> str:
    try:
        status = os.stat(path)
        # Reading a pipe or a device could block.
        if not stat.S_ISREG(status.st_mode) or (status.st_size > _LARGEST_COMPARED and not is_own):
            return stamp(status)
        return checksum(path)[:16]
    except OSError:
        return ""


def _mention_test(folder: Path, names: Collection[str]) -> Callable[[str], bool]:
    """A test for whether an input has one of these names, or could include a file that has."""
    words = {word for name in names for word in _WORD.findall(os.fsencode(name) + b'"')}

    @cache
    def mentions(name: str) -> bool:
        path = os.path.join(folder, name)
        if not set(name.split("/")).isdisjoint(names) or not os.path.isfile(path):
            return True
        with suppress(OSError), open(path, "rb") as file:
            text = file.read()
            may_hold = len(words) > _FEW_NAMES or any(word in text for word in words)
            return may_hold and not words.isdisjoint(_WORD.findall(text))
        return True

    return mentions
