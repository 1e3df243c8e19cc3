"""The shared store of precompiled headers: finding, making and validating them."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .commands import read_depfile, run
from .passes import Pass

_ASKED_FOR = re.compile(rb'__has_include\w*\s*\(\s*["<]([^">\n]+)')


@dataclass(frozen=True)
class Header:
    """The opening lines of a source, precompiled for one compiler pass."""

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
    # The names that its `#include` and `__has_include` look for, which a project's header may have.
    names: list[str]


def header_for(store: Path, compiler: str, compile_pass: Pass, lines: Sequence[str]) -> Header:
    links = {link.name: str(link.resolve()) for link in Path("sys").iterdir()}
    key = json.dumps([compiler, compile_pass.shared_flags, links, lines], sort_keys=True)
    return Header(store / hashlib.sha256(key.encode()).hexdigest()[:20], compile_pass, lines)


def contents(header: Header) -> Contents | None:
    """Read a header's record. None if it is missing or damaged, or any input has changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(header.record.read_bytes())
        found = Contents(**record["contents"])
        seal, touched = _checksums(header, found)
        # A new ctime alone may be only a new hard link, as installers make.
        texts = ((header.folder / name).read_bytes() for name in found.inputs)
        if record["seal"] == seal and (
            record["touched"] == touched or record["text"] == _digest(texts)
        ):
            # Record the time of use: the cache drops the least recently used headers first.
            os.utime(header.folder)
            return found
    return None


def was_wanted_before(header: Header, run_id: str) -> bool:
    """Record that this build could use the header, and say whether an earlier one could too."""
    header.folder.mkdir(parents=True, exist_ok=True)
    note = header.folder / "wanted"
    if not note.exists():
        note.write_text(run_id)
    return note.read_text(errors="replace") not in (run_id, "")


def make_all(headers: Sequence[Header]) -> None:
    """Make the missing headers, unlocked ones first, so that parallel compiles share the work."""
    for mode in (fcntl.LOCK_EX | fcntl.LOCK_NB, fcntl.LOCK_EX):
        for header in headers:
            header.folder.mkdir(parents=True, exist_ok=True)
            with (header.folder / ".lock").open("w") as lock, suppress(BlockingIOError):
                fcntl.flock(lock, mode)
                if contents(header) is None:
                    _make(header)


def is_shadowed(found: Contents, argv: Sequence[str]) -> bool:
    own = [word.removeprefix("-I") for word in argv if word.startswith(("-Isrc", "src"))]
    for folder in filter(Path.is_dir, map(Path, own)):
        present = {entry.name for entry in folder.iterdir()}
        names = (name for name in found.names if name.partition("/")[0] in present)
        if any((folder / name).is_file() for name in names):
            return True
    return False


def mentions(header: Header, found: Contents, macros: Sequence[str]) -> bool:
    """Whether the header uses one of `macros`. `#ifndef NDEBUG` looks like an include guard."""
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
    header.path.write_text("\n".join(header.lines) + "\n", encoding="utf-8")
    command = header.compile_pass.precompiling(header.path.name, "draft.gch", "inputs.d")
    code, output = run(command, {"TMPDIR": str(folder)}, folder)
    # A killed compiler or a full disk is not the header's fault, so leave it to be tried again.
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
    texts = [Path(name).read_bytes() for name in real]
    names += (os.fsdecode(name) for text in texts for name in _ASKED_FOR.findall(text))
    found = Contents(code == 0 and not _would_differ(header, texts), inputs, names)
    seal, touched = _checksums(header, found)
    record = {"contents": vars(found), "seal": seal, "touched": touched, "text": _digest(texts)}
    draft = folder / "record.draft"
    draft.write_text(json.dumps(record))
    draft.replace(header.record)


def _would_differ(header: Header, texts: Sequence[bytes]) -> bool:
    """Whether the inputs use TORCH_EXTENSION_NAME, or redefine a macro of the source file.

    That name is not defined while precompiling. And the file's own directives run again after the
    precompiled ones, which must then change nothing.
    """
    own = "|".join(re.findall(r"^#(?:define|undef) (\w+)", "\n".join(header.lines), re.M))
    redone = re.compile(rf"#[ \t]*(?:define|undef)[ \t]+(?:{own})\b".encode())
    return any(b"TORCH_EXTENSION_NAME" in text or (own and redone.search(text)) for text in texts)


def _checksums(header: Header, found: Contents) -> tuple[str, str]:
    """One checksum of the record and of its files' sizes, mtimes and inodes, and one of their ctimes."""
    stamps, ctimes = [], []
    for name in (header.path.name, f"{header.path.name}.gch", *found.inputs):
        with suppress(OSError):
            status = os.stat(os.path.join(header.folder, name))  # noqa: PTH116, PTH118 (thousands)
            stamps.append([status.st_size, status.st_mtime_ns, status.st_ino])
            ctimes.append(status.st_ctime_ns)
    return _digest([json.dumps([vars(found), stamps]).encode()]), _digest([str(ctimes).encode()])


def _digest(texts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(text).digest() for text in texts)).hexdigest()
