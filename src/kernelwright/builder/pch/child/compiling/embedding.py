"""Files that a source takes in as data, which a compiler's list of its inputs may lack."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

_COMMENT_LINE = re.compile(r"^[ \t]*//.*", re.MULTILINE)
_INCBIN = re.compile(r'incbin\b(?:[ \t]*(\\?)"([^"\\\n\0]+)\1")?', re.IGNORECASE)
# The assembler's directive, and no member of a C++ object.
_INCLUDE = re.compile(r"(?:(?<![\w)\]])|(?<=\\[nt]))\.include\b(?!\s*[=({])", re.IGNORECASE)
_EMBED = re.compile(r'^[ \t]*#[ \t]*embed\b[ \t]*("?)', re.MULTILINE)


def assembled_names(text: str) -> list[str]:
    """The names after `.incbin`. An empty one stands for files that the text does not spell out."""
    lowered = text.lower()
    if "incbin" not in lowered and ".include" not in lowered:
        return []
    code = _COMMENT_LINE.sub("", text)
    return [name for _, name in _INCBIN.findall(code)] + [""] * bool(_INCLUDE.search(code))


def tracked(inputs: Iterable[str], argv: Sequence[str]) -> Iterator[bool]:
    """For each directive that takes in data: whether the include scan has found that file."""
    yield from (False for _ in assembled_names(" ".join(w for w in argv if w.startswith("-D"))))
    # torch, Python and the toolchain embed nothing, and are most of the inputs.
    for file in (name for name in inputs if not name.startswith("sys/") and Path(name).is_file()):
        text, is_scanned = os.fsdecode(Path(file).read_bytes()), file.startswith("src/")
        yield from (is_scanned and _is_in_project(name, argv) for name in assembled_names(text))
        if "embed" in text:
            yield from (is_scanned and bool(quote) for quote in _EMBED.findall(text))


def _is_in_project(name: str, argv: Sequence[str]) -> bool:
    """Whether the assembler finds it, and only where the scan looks: in the project's folders."""
    if not name or any("-Wa," in word or "-Xassembler" in word for word in argv):
        return False
    folders = [word[2:] or after for word, after in pairwise(argv) if word.startswith("-I")]
    holding = [folder for folder in ("", *folders) if os.access(Path(folder, name), os.R_OK)]
    return bool(holding) and (name[0] == "/" or all(f.startswith("src") for f in holding))
