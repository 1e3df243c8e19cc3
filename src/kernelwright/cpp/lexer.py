"""Finds the preprocessor's directives in a text, in linear time and without evaluating them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

# A backslash at the end of a line joins it to the next, even in the middle of a token.
_SPLICE = re.compile(rb"\\[ \t\r]*\n")
# All that can hide a directive, or hold what looks like one.
_NOT_CODE = re.compile(
    rb"""/(?:SPLICE)*/[^\n\\]*(?:(?:SPLICE|\\)[^\n\\]*)*
    | /(?:SPLICE)*\*.*?(?:\*(?:SPLICE)*/|\Z)
    | R"(?:(?<!\w..)|(?<=\b[uUL]..)|(?<=\bu8..))([^ ()\\\n]{0,16})\(.*?(?:\)\1"|\Z)
    | "[^"\\\n]*(?:(?:SPLICE|\\(?:SPLICE)*[^\n]?)[^"\\\n]*)*"?
    | '(?:\\.|")'  # Other apostrophes may be unpaired, as in 1'000 or `#error don't`.
    | SPLICE
    | \xef\xbb\xbf  # A byte order mark.
    """.replace(b"SPLICE", _SPLICE.pattern),
    re.DOTALL | re.VERBOSE,
)
_DIRECTIVE = re.compile(rb"\n[ \t\f\v]*(\#|%:)[ \t]*(\w*)[ \t]*(.*)")
_SPLICED_WORD = re.compile(rb"(?:(?:%s)*\w)*" % _SPLICE.pattern)
# The bounds keep a long line of unclosed names from taking quadratic time.
_NAME = rb"(?!END)([^END\\\n\0]{0,999}(?:(?:%s|\\)[^END\\\n\0]{0,999}){0,20})END" % _SPLICE.pattern
_HEADER = re.compile(b'"%s|<%s' % (_NAME.replace(b"END", b'"'), _NAME.replace(b"END", b">")))
_FILE_KEYWORDS = ("include", "include_next", "import", "embed")
_HAS_FILE = re.compile(rb"__has_(include|include_next|embed)\s*\(\s*")
_STRING_MACRO = re.compile(rb'define[ \t]+\w+[ \t]+(?=["<])')


class HeaderName(NamedTuple):
    """A `"name"` or `<name>`. Its offsets leave out the delimiters."""

    name: str
    start: int
    end: int
    is_quoted: bool


class Directive(NamedTuple):
    keyword: str
    # The offsets of its `#`, of what follows the keyword, and of the end of its last line.
    start: int
    rest: int
    end: int
    # The file that an `#include`, `#import` or `#embed` names, unless a macro stands for it.
    header: HeaderName | None


class Lexed(NamedTuple):
    data: bytes
    # The same offsets, with spaces for comments, line splices and the contents of strings.
    code: bytes
    directives: list[Directive]

    def text(self, directive: Directive) -> str:
        """A directive on one line, without comments, and spelled `#keyword argument`."""
        argument = _NOT_CODE.sub(_uncommented, self.data[directive.rest : directive.end]).strip()
        return f"#{directive.keyword} {argument.decode(errors='surrogateescape')}".rstrip()

    def directives_and_code(self) -> Iterator[Directive | None]:
        """The directives, with None for each run of code before, between or after them."""
        done = 0
        for directive in self.directives:
            if self.code[done : directive.start].strip():
                yield None
            yield directive
            done = directive.end
        if self.code[done:].strip():
            yield None

    def named_files(self) -> Iterator[tuple[str, HeaderName | None]]:
        """Each file that is included, embedded or tested with `__has_include`, after its keyword."""
        yield from ((d.keyword, d.header) for d in self.directives if d.keyword in _FILE_KEYWORDS)
        for test in _HAS_FILE.finditer(self.code):
            yield test[1].decode(), _header_at(self.data, test.end())

    def macro_values(self) -> list[str]:
        """The values of its macros that could be a file's name, as in `#define BODY "body.h"`."""
        values = (_header_at(self.data, match.end()) for match in _STRING_MACRO.finditer(self.code))
        return [value.name for value in values if value]


def lex(text: str | bytes) -> Lexed:
    """Offsets count the bytes of the text in UTF-8."""
    data = text.encode(errors="surrogateescape") if isinstance(text, str) else text
    code, directives = _NOT_CODE.sub(_blanked, data), []
    # To search for a newline is far quicker than to try `^` at each byte. It shifts offsets by one.
    for match in _DIRECTIVE.finditer(b"\n" + code):
        word, rest, end, argument = match[2], match.end(2) - 1, match.end() - 1, match.start(3) - 1
        if data[rest : rest + 1] == b"\\" and (more := _SPLICED_WORD.match(data, rest)):
            word, rest = word + _SPLICE.sub(b"", more[0]), more.end()
            argument = end - len(code[rest:end].lstrip())
        keyword = word.decode()
        header = _header_at(data, argument) if keyword in _FILE_KEYWORDS else None
        directives.append(Directive(keyword, match.start(1) - 1, rest, end, header))
    return Lexed(data, code, directives)


def without_comments(text: str) -> str:
    """The text with its lines spliced, and a space for each comment."""
    code = _NOT_CODE.sub(_uncommented, text.encode(errors="surrogateescape"))
    return code.decode(errors="surrogateescape")


def _header_at(data: bytes, place: int) -> HeaderName | None:
    if not (match := _HEADER.match(data, place)):
        return None
    name = match[1] or match[2]
    name = _SPLICE.sub(b"", name) if b"\n" in name else name
    return HeaderName(
        name.decode("utf-8", "surrogateescape"), place + 1, match.end() - 1, bool(match[1])
    )


def _blanked(match: re.Match[bytes]) -> bytes:
    found = match[0]
    if found[:1] == b"'":
        return b"'0'".ljust(len(found))
    if found[:1] in b'"R' and len(found) > 1:
        return b'"' + b" " * (len(found) - 2) + b'"'
    return b" " * len(found)


def _uncommented(match: re.Match[bytes]) -> bytes:
    found = match[0]
    if found[:1] in b"/\xef":
        return b" "
    return found if found[:1] == b"R" else _SPLICE.sub(b"", found)
