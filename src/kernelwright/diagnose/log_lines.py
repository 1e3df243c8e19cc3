"""Clean lines out of a saved log of any size, however it was captured."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_BLOCK = 1 << 16
_LONGEST_LINE = 2000
_ESCAPES = re.compile(
    r"(?:\x1b|\^\[|\u241b)(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b]*(?:\x07|\x1b\\))|\0"
)
_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
# What CI services, Docker, pip and torchrun put before each line.
_PREFIXES = re.compile(
    rf"(?:\s+|\ufeff|[^\t]+\t[^\t]+\t(?=\d{{4}}-)|\[{_TIME}\]|{_TIME}|\[ *\d+\.\d+\]"
    r"|#\d+ \d+\.\d+ |\d+\.\d+ |##\[\w+\]|\[(?:rank|default)\d+\]:|\[stderr\]|DEBUG |[│>] )*"
)
# Every rule needs one of these, so a block without any is passed over at the speed of a search.
_SIGNS = (
    *("error", "fatal", "killed", "undefined", "cannot", "not found", "interrupt", "failed"),
    *("denied", "exceeded", "timed out", "memory", "unable", "no space", "conflict", "hsa_"),
    *(
        "twice",
        "more than once",
        "multiple definition",
        "required",
        "file_baton",
        "build stopped",
        "segmentation",
        "unsupported",
        "mismatch",
        "time limit",
        "invalid",
        "no such",
    ),
)
# GCC's quotes, and the spaces of a log that was copied from a web page.
_TYPOGRAPHY = str.maketrans("\u2018\u2019\xa0", "'' ")
_ROCM_SIGN = re.compile(r"hipcc|use_rocm|offload-arch|for gfx")


def clean(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        plain = _ESCAPES.sub("", line[:_LONGEST_LINE]).translate(_TYPOGRAPHY)
        prefix = _PREFIXES.match(plain)
        yield plain[prefix.end() if prefix else 0 :].rstrip()


def read_log(path: Path) -> Iterator[str]:
    """The lines that could matter, with their neighbours, in constant memory."""
    previous, previous_matters, seen_rocm = "", False, False
    for block in _blocks(path):
        lowered = _ESCAPES.sub("", block).lower() if "\x1b" in block else block.lower()
        if not seen_rocm and (sign := _ROCM_SIGN.search(lowered)):
            # The command that shows which compiler ran may lie in a block that is passed over.
            seen_rocm = True
            yield sign[0]
        # In a verbose log this flag is on every command line, and is no sign of trouble.
        lowered = lowered.replace("-werror", "").replace("-wno-error", "")
        matters = any(sign in lowered for sign in _SIGNS)
        if matters and not previous_matters:
            yield from clean(previous.splitlines()[-60:])
        if matters or previous_matters:
            yield from clean(block.splitlines())
        previous, previous_matters = ("" if previous_matters else block), matters


def _blocks(path: Path) -> Iterator[str]:
    """The text in pieces that end at a line's end, unless the line is absurdly long."""
    with path.open("rb") as file:
        data = file.read(_BLOCK)
        wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8")(errors="replace")
        rest = ""
        while data:
            text = rest + decoder.decode(data)
            cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1 or len(text)
            block, rest = text[:cut], text[cut:]
            yield block
            data = file.read(_BLOCK)
        yield rest
