"""Groups the output of clang, GCC and nvcc into errors, with their notes and include stacks."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_LOCATION = r"(?P<file>.+?)(?::(?P<line>\d{1,9})(?::\d+)?|\((?P<nvcc_line>\d{1,9})(?:,\d+)?\) ?):"
_MESSAGE = re.compile(
    _LOCATION + r" +(?:(?:fatal|catastrophic) )?(?P<kind>error|warning|note|required|in )"
    r"(?: #[\w-]+)?:? ?(?P<text>.*)"
)
_INCLUDED_FROM = re.compile(r"(?:In file included )?from (.+?):(\d{1,9})(?::\d+)?[:,]$")
_NVCC_INSTANTIATION = re.compile(r"at line (\d{1,9}) of (.+)$")
_LEADS_TO_USER = re.compile(
    r"requested here|required (from|by) here|called by|in expansion of macro"
)
_MAX_CONTEXT = 40


@dataclass(frozen=True)
class Location:
    file: str
    line: int


@dataclass
class Error:
    text: str
    location: Location
    # Where the failing code was used from, innermost first.
    callers: list[Location]
    includers: list[Location]
    # The source lines and notes that the compiler printed with it.
    context: list[str] = field(default_factory=list)
    is_from_nvcc: bool = False
    # Set once the error is located: its location if the file is the project's, and the text of the
    # project's line that caused it, as written before hipify.
    own: Location | None = None
    written: str = ""

    @property
    def whole(self) -> str:
        return "\n".join([self.text, *self.context])

    @property
    def heading(self) -> str:
        """Its first line, in one form for all compilers."""
        is_directive = re.match(r"#\s*error", self.source_line) and not self.quotes_the_source
        text = f"#error {self.text}" if is_directive else self.text
        return f"{self.location.file}:{self.location.line}: error: {text}"

    @property
    def notes(self) -> list[str]:
        return [line.partition(": note: ")[2] for line in self.context if ": note: " in line]

    @property
    def quotes_the_source(self) -> bool:
        """Whether the message is the programmer's own text, and so may look like any other error."""
        return self.text.startswith(("static assert", "static_assert", "#error"))

    @property
    def source_line(self) -> str:
        return re.sub(r"^\d+ \|", "", self.context[0]).strip() if self.context else ""


def read_messages(lines: Iterable[str]) -> Iterator[Error | str]:
    """Each error that has a location, and each other line as it is."""
    current: Error | None = None
    includers: deque[Location] = deque(maxlen=_MAX_CONTEXT)
    callers: deque[Location] = deque(maxlen=_MAX_CONTEXT)
    # A compiler prints the chain of includes only when it changes.
    chains: dict[str, list[Location]] = {}
    for line in lines:
        # GCC gives no line for an error in a flag, such as an -include of a missing file.
        if line.startswith("<command-line>: "):
            line = line.replace(":", ":0:", 1)
        if included := _INCLUDED_FROM.match(line):
            location = Location(included[1], int(included[2]))
            # clang lists the outermost first, GCC the innermost.
            (includers.append if line.startswith("from") else includers.appendleft)(location)
            continue
        message = _MESSAGE.match(line) if ": " in line else None
        kind = message["kind"] if message else ""
        ends = kind in ("error", "warning", "required") or re.match(r"FAILED:|\[\d+/\d+\] ", line)
        if current and (ends or (len(current.context) >= _MAX_CONTEXT and not kind)):
            yield current
            current = None
        if message:
            location = Location(message["file"], int(message["line"] or message["nvcc_line"]))
            if includers:
                chains = {**(chains if len(chains) < 50 else {}), location.file: list(includers)}
                includers.clear()
            if kind == "error":
                chain = chains.get(location.file, [])
                current = Error(message["text"], location, list(callers), chain)
                current.is_from_nvcc = bool(message["nvcc_line"])
            elif kind == "required":
                callers.append(location)
            elif current and _LEADS_TO_USER.search(line) and len(current.callers) < _MAX_CONTEXT:
                current.callers.append(location)
            if kind in ("error", "warning"):
                callers.clear()
                continue
        elif current and (used := _NVCC_INSTANTIATION.search(line)):
            current.callers.append(Location(used[2], int(used[1])))
        if current and len(current.context) < _MAX_CONTEXT:
            current.context.append(line)
        if not message:
            yield line
    if current:
        yield current
