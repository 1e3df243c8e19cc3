"""The preprocessor's directives in a text, as far as they can be told without running it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from kernelwright.base.text import file_name
from kernelwright.builder.pch.child.compiling.embedding import assembled_names

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*"?)', re.DOTALL)
_NAMING = (
    r"(?:(?:#|%:)[ \t]*(?:{0})(?:_next)?\b|__has_(?:{0})(?:_next)?\s*\()"
    r'[ \t]*(?:("[^"\n]{{1,999}})"|(<[^>\n]{{1,999}})>|(\w))'
)
_INCLUDE = re.compile(_NAMING.format("include|import"))
_EMBED = re.compile(_NAMING.format("embed"))
_ODD_SPACING = re.compile(r"^#(?!\w+ \S)\s*(\w+)\s+")
_MACRO_VALUE = re.compile(r'(?:#[ \t]*define[ \t]+\w+[ \t]+|-D\w{1,999}=)["<]([^">\n]{1,999})[">]')


class Includes(NamedTuple):
    """What a file may include, inside any `#if` too."""

    # Each name follows its opening `"` or `<`.
    names: list[str]
    # Whether a macro stands for some name, as in `#include BODY`.
    is_computed: bool
    # The values of its macros that could be such a name.
    macro_values: list[str]
    # The names after `#embed` and `.incbin`, in the same form. An empty one stands for a macro.
    embeds: list[str]


def includes_in(text: str) -> Includes:
    code = _without_comments(text)
    found = _INCLUDE.findall(code)
    names = dict.fromkeys(quoted or angled for quoted, angled, computed in found if not computed)
    is_computed = any(computed for *_, computed in found)
    embeds = [q or a for q, a, _ in _EMBED.findall(code)] if "embed" in code else []
    embeds += (name and f'"{name}' for name in assembled_names(text))
    return Includes(_file_names(*names), is_computed, macro_values_in(code), _file_names(*embeds))


def macro_values_in(text: str) -> list[str]:
    return _file_names(*_MACRO_VALUE.findall(text))


def logical_lines(text: str) -> Iterator[str]:
    """The lines that hold anything, joined and without comments, with `#name ` in one spelling."""
    lines = filter(None, map(str.strip, _without_comments(text).split("\n")))
    return (_ODD_SPACING.sub(r"#\1 ", line) if _ODD_SPACING.match(line) else line for line in lines)


def _without_comments(text: str) -> str:
    joined = text.replace("\\\n", "")
    has_comment = "//" in joined or "/*" in joined
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or " ", joined) if has_comment else joined


def _file_names(*names: str) -> list[str]:
    return [file_name(name) for name in names if "\0" not in name]
