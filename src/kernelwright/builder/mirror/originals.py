"""The project's own files, each read at most once, and the files that each of them names."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.base.stamps import is_recent, stamp, text_digest
from kernelwright.base.text import read_text
from kernelwright.cpp.lexer import lex, without_comments
from kernelwright.cpp.resolver import FileTree

# The assembler's `.incbin` and `.include`. The compile wrapper counts on the scan to find each
# file that an `.incbin` spells out, and has its own pattern since it cannot import this one.
_ASSEMBLED = re.compile(
    r'incbin\b(?:[ \t]*(\\?)"([^"\\\n\0]+)\1")?|(?:(?<![\w)\]])|(?<=\\[nt]))\.include\b(?!\s*[=({])',
    re.IGNORECASE,
)


class Facts(NamedTuple):
    """What a file may include, in any branch of an `#if`."""

    # Empty if only its content can tell whether it has changed.
    stamp: str
    digest: str
    quoted: list[str]
    angled: list[str]
    # Whether a macro stands for some name, as in `#include BODY`.
    has_computed_include: bool
    macro_values: list[str]
    # The names after `#embed` and `.incbin`. An empty one stands for a name that is not spelled out.
    embeds: list[str]


@dataclass
class Originals(FileTree):
    # `facts` as an earlier run stored them. They hold for a file whose stamp is the same.
    earlier: Mapping[str, Any] = field(default_factory=dict)
    facts: dict[str, Facts] = field(default_factory=dict)
    _texts: dict[str, str] = field(default_factory=dict)

    @property
    def has_new_facts(self) -> bool:
        return bool(self._texts) or len(self.facts) != len(self.earlier)

    def facts_of(self, file: str) -> Facts:
        """Raises an OSError if the file cannot be read."""
        real = self.links.get(file, file)
        if real not in self.facts:
            status, before = self.statuses.get(real), self.earlier.get(real)
            now = (
                stamp(status)
                if status and not is_recent(status) and real not in self.generated
                else ""
            )
            if now and before and before[0] == now:
                self.facts[real] = Facts._make(before)
            else:
                self.facts[real] = _facts_in(self._read(real), now)
        return self.facts[real]

    def text(self, file: str) -> str:
        """The text that `facts_of` describes."""
        facts, real = self.facts_of(file), self.real(file)
        if real not in self._texts and text_digest(self._read(real)) != facts.digest:
            cause = f"{file} changed while the build was being planned."
            raise Failure(Finding(Code.BUILD_ERROR, cause, "Run the build again."))
        return self._texts[real]

    def _read(self, real: str) -> str:
        if real not in self._texts:
            is_generated = real in self.generated
            self._texts[real] = self.generated[real] if is_generated else read_text(real)
        return self._texts[real]


def _facts_in(text: str, file_stamp: str) -> Facts:
    lexed, lowered = lex(text), text.lower()
    quoted: list[str] = []
    angled: list[str] = []
    embeds, has_computed = [], False
    for keyword, header in lexed.named_files():
        if keyword == "embed":
            embeds.append(header.name if header else "")
        elif header:
            (quoted if header.is_quoted else angled).append(header.name)
        else:
            has_computed = True
    if "incbin" in lowered or ".include" in lowered:
        embeds += (name for _, name in _ASSEMBLED.findall(without_comments(text)))
    values = lexed.macro_values()
    return Facts(file_stamp, text_digest(text), quoted, angled, has_computed, values, embeds)
