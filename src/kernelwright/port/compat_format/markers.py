"""The comments around each part of the header that port.fix keeps up to date."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kernelwright.base.stamps import text_digest
from kernelwright.port.compat_format.unmarked import unmarked_parts

# A formatter may indent a marker, or wrap what follows the digest.
_MARKER = re.compile(
    rb"^[ \t]*//[ \t]*(BEGIN|END) port\.fix (\S+)(?: ([0-9a-f]{8}))?[^\n]*\n?", re.M
)
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/|\\\n", re.DOTALL)


@dataclass(frozen=True)
class Marked:
    """A part as it stands in a header. Its places are counted in bytes, and take in the markers."""

    name: str
    start: int
    end: int
    body: str
    # That of the code which port.fix wrote there.
    digest: str

    @property
    def is_edited(self) -> bool:
        return digest_of(self.body) != self.digest


def marked_parts(data: bytes) -> Iterator[Marked]:
    opening = None
    for marker in _MARKER.finditer(data) if b"port.fix" in data else ():
        if marker[1] == b"BEGIN":
            opening = marker
        elif opening and opening[2] == marker[2]:
            name = marker[2].decode(errors="replace")
            body = data[opening.end() : marker.start()].decode(errors="surrogateescape")
            yield Marked(name, opening.start(), marker.end(), body, (opening[3] or b"").decode())
            opening = None


def with_markers(name: str, body: str) -> str:
    return f"// BEGIN port.fix {name} {digest_of(body)}\n{body}// END port.fix {name}\n"


def without_parts(data: bytes) -> bytes:
    """The text with spaces for the parts, so that no rule takes them for the project's code."""
    data = blank(data, ((part.start, part.end) for part in marked_parts(data)))
    return blank(data, (span for part in unmarked_parts(data) for span in part.spans))


def blank(data: bytes, spans: Iterable[tuple[int, int]]) -> bytes:
    blanked = bytearray(data)
    for start, end in spans:
        blanked[start:end] = re.sub(rb"[^\n]", b" ", data[start:end])
    return bytes(blanked)


def tokens_of(code: str) -> list[str]:
    """Comments and layout are left out, as a formatter may have changed them."""
    return re.findall(r"\w+|\S", _COMMENT.sub(" ", code))


def digest_of(code: str) -> str:
    return text_digest(" ".join(tokens_of(code)))[:8]
