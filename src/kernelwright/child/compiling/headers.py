"""The shared store of precompiled headers: finding one, making one, and distrusting one."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .commands import read_depfile, run
from .passes import Pass


@dataclass(frozen=True)
class Header:
    """One pass's precompiled form of some opening lines."""

    folder: Path
    compile_pass: Pass
    lines: Sequence[str]

    @property
    def path(self) -> Path:
        return self.folder / "preamble.h"

    @property
    def record(self) -> Path:
        return self.folder / "record.json"


@dataclass(frozen=True)
class Contents:
    usable: bool
    inputs: list[str]
    # What each input is called in an #include, for noticing a project's header of the same name.
    names: list[str]


def header_for(store: Path, compiler: str, compile_pass: Pass, lines: Sequence[str]) -> Header:
    links = {link.name: str(link.resolve()) for link in Path("sys").iterdir()}
    key = json.dumps([compiler, compile_pass.shared_flags, links, lines], sort_keys=True)
    return Header(store / hashlib.sha256(key.encode()).hexdigest()[:20], compile_pass, lines)


def contents(header: Header) -> Contents | None:
    """None unless it is made, and neither it nor any of its inputs has changed since."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(header.record.read_bytes())
        found = Contents(**record["contents"])
        if record["seal"] == _seal(header, found):
            # The time of last use, by which the oldest are dropped.
            os.utime(header.folder)
            return found
    return None


def was_wanted_before(header: Header, run_id: str) -> bool:
    """Whether an earlier build would have used it too. Notes that this one would."""
    header.folder.mkdir(parents=True, exist_ok=True)
    note = header.folder / "wanted"
    if not note.exists():
        note.write_text(run_id)
    return note.read_text(errors="replace") not in (run_id, "")


def make_all(headers: Sequence[Header]) -> None:
    """Compiles that need the same ones share the work: each first takes those that are free."""
    for mode in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX):
        for header in headers:
            header.folder.mkdir(parents=True, exist_ok=True)
            with (header.folder / ".lock").open("w") as lock, suppress(BlockingIOError):
                fcntl.flock(lock, mode)
                if contents(header) is None:
                    _make(header)


def is_shadowed(found: Contents, argv: Sequence[str]) -> bool:
    folders = [word[2:] for word in argv if word.startswith("-Isrc")]
    own = (
        os.path.relpath(f"{at}/{name}", top)
        for top in folders
        for at, _, names in os.walk(top)
        for name in names
    )
    return not set(found.names).isdisjoint(own)


def mentions(header: Header, found: Contents, macros: Sequence[str]) -> bool:
    """Whether it depends on one of these: `#ifndef NDEBUG` looks just like an include guard."""
    words = [os.fsencode(macro) for macro in macros]
    whole_word = re.compile(rb"\b(?:%b)\b" % b"|".join(map(re.escape, words)))
    names = (header.path.name, *found.inputs) if words else ()
    texts = ((header.folder / name).read_bytes() for name in names)
    return any(any(word in text for word in words) and whole_word.search(text) for text in texts)


def _make(header: Header) -> None:
    folder = header.folder
    header.record.unlink(missing_ok=True)
    # The same links as in a build folder, so that __FILE__ is the same as without it.
    (folder / "sys").mkdir(exist_ok=True)
    for link in Path("sys").iterdir():
        (folder / link).unlink(missing_ok=True)
        (folder / link).symlink_to(link.resolve())
    header.path.write_text("\n".join(header.lines) + "\n")
    command = header.compile_pass.precompiling(header.path.name, "draft.gch", "inputs.d")
    code, output = run(command, {"TMPDIR": str(folder)}, folder)
    # Killed, or out of space: that says nothing of the header, so it may be tried again.
    if code > 128 or b"No space left" in output or b"Killed" in output:
        (folder / "draft.gch").unlink(missing_ok=True)
        return
    inputs = [name for name in read_depfile(folder / "inputs.d") if name != header.path.name]
    if code == 0:
        (folder / "draft.gch").replace(f"{header.path}.gch")
    searched = re.findall(
        r"^ (\S.*)$", os.fsdecode(output).partition("search starts here")[2], re.M
    )
    tops = [os.path.realpath(folder / top) + "/" for top in searched]
    real = [os.path.realpath(folder / name) for name in inputs]
    names = [path.removeprefix(top) for path in real for top in tops if path.startswith(top)]
    found = Contents(code == 0 and not _would_differ(header, real), inputs, names)
    draft = folder / "record.draft"
    draft.write_text(json.dumps({"contents": vars(found), "seal": _seal(header, found)}))
    draft.replace(header.record)


def _would_differ(header: Header, inputs: Sequence[str]) -> bool:
    """Whether the headers read the one macro that was left out, or redo one of the file's own.

    The file's directives run again after the precompiled ones, which must then change nothing.
    """
    own = "|".join(re.findall(r"^#(?:define|undef) (\w+)", "\n".join(header.lines), re.M))
    redone = re.compile(rf"#[ \t]*(?:define|undef)[ \t]+(?:{own})\b".encode())
    texts = (Path(name).read_bytes() for name in inputs)
    return any(b"TORCH_EXTENSION_NAME" in text or (own and redone.search(text)) for text in texts)


def _seal(header: Header, found: Contents) -> str:
    def stamp(name: str) -> list[int]:
        try:
            status = os.stat(os.path.join(header.folder, name))  # noqa: PTH116, PTH118 (thousands)
        except OSError:
            return []
        return [status.st_size, status.st_mtime_ns, status.st_ino]

    files = [header.path.name, f"{header.path.name}.gch", *found.inputs]
    return hashlib.sha256(json.dumps([vars(found), list(map(stamp, files))]).encode()).hexdigest()
