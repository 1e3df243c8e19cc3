"""The name that an error is about, as the compiler saw it and as the user wrote it."""

from __future__ import annotations

import re
from dataclasses import dataclass

from kernelwright.diagnose.logs.messages import Error

_NAME = r"""['"](?P<name>[\w:]+)['"]"""
_SCOPE = r"""['"](?:(?:const|class|struct|using \w+ =) ){0,3}(?P<scope>[\w:]+)[^'"]*['"]"""
_NOT_FOUND = tuple(
    re.compile(pattern)
    for pattern in (
        # clang
        rf"no (?:member|type|template|namespace) named {_NAME} in (?:namespace )?{_SCOPE}",
        rf"^(?:use of undeclared identifier|unknown type name|no \w+ named) {_NAME}",
        # GCC
        rf"{_NAME} (?:is not a member of|has not been declared in|in namespace) {_SCOPE}",
        rf"{_SCOPE}(?: {{aka .*}})? has no member named {_NAME}",
        rf"{_NAME} (?:was not declared|does not name a type|has not been declared)",
        rf"there are no arguments to {_NAME} that depend",
        # nvcc
        rf"{_SCOPE} has no member {_NAME}",
        rf"identifier {_NAME} is undefined$",
    )
)
_NO_OVERLOAD = re.compile(r"no matching function for call to '(?:[\w:]*::)?(\w+)")
_VENDOR = re.compile(r"cuda|hip|^cu|^nv")


@dataclass(frozen=True)
class MissingName:
    """A name that the compiler did not find."""

    name: str
    # The namespace or class that it was looked up in.
    scope: str = ""

    def __str__(self) -> str:
        return f"{self.scope}::{self.name}" if self.scope else self.name


def missing_name(error: Error) -> MissingName | None:
    if error.quotes_the_source:
        return None
    for pattern in _NOT_FOUND:
        if match := pattern.search(error.text):
            whole = f"{match.groupdict().get('scope', '')}::{match['name']}"
            scope, _, name = whole.lstrip(":").rpartition("::")
            return MissingName(name, scope)
    return None


def unmatched_call(error: Error) -> str:
    """The function that was called, if it exists but none of its overloads fits."""
    match = _NO_OVERLOAD.match(error.text)
    return match[1] if match else ""


def suggestion_in(error: Error) -> str:
    match = re.search(r"did you mean '([^']+)'", error.text)
    return match[1] if match else ""


def as_written(name: str, error: Error) -> str:
    """The user's spelling of a name that hipify may have changed."""
    words = re.findall(r"\w+", error.written.partition("//")[0])

    def spelling(part: str) -> str:
        if part in words:
            return part
        # Only hipify writes THH, so that much is known without the user's line.
        guess = re.sub(r"^THH", "THC", part)
        return next((word for word in words if is_renamed(word, part)), guess)

    return "::".join(map(spelling, name.split("::")))


def is_renamed(written: str, seen: str) -> bool:
    """Whether two names differ only in their vendor."""
    return _without_vendor(written) == _without_vendor(seen)


def _without_vendor(name: str) -> str:
    return _VENDOR.sub("", name.lower().lstrip("_").replace("thh", "thc"))
