"""Kernels' demangled names: short forms that still tell them apart, and patterns for them."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase

# What fits on an indented line of its own in 80 columns, with quotes around it.
_LONGEST = 68
_ANONYMOUS = "(anonymous namespace)::"
_GAP = "..."


def short_names(names: Iterable[str]) -> dict[str, str]:
    """A form of each name that fits on a line, and that no other name has."""
    plain = {name: name.replace(_ANONYMOUS, "").removeprefix("void ") for name in names}
    bare = {name: _without_parameters(each) for name, each in plain.items()}
    uses = Counter(bare.values())
    short = {name: each if uses[each] == 1 else plain[name] for name, each in bare.items()}
    outlines = _outlines(plain)
    short = {name: outlines[name] if len(each) > _LONGEST else each for name, each in short.items()}
    uses = Counter(short.values())
    return {
        name: each if uses[each] == 1 and len(each) <= _LONGEST else _tagged(each, name)
        for name, each in short.items()
    }


def matches(name: str, pattern: str) -> bool:
    """Whether a part of the name fits the pattern, in any letter case. `*` stands for any text.

    A short form works as a pattern, and so does its tag alone.
    """
    text, wanted = name.lower(), pattern.lower()
    if wanted in text or wanted.endswith(_tag(name)):
        return True
    wildcards = wanted.replace(_GAP, "*").replace("[", "[[]")
    return fnmatchcase(text.replace(_ANONYMOUS, ""), f"*{wildcards}*")


def _without_parameters(name: str) -> str:
    if not name.endswith(")"):
        return name
    depth = 0
    for position in reversed(range(len(name))):
        depth += (name[position] == ")") - (name[position] == "(")
        if depth == 0:
            return name[:position]
    return name


def _outlines(names: dict[str, str]) -> dict[str, str]:
    """Each function's own name, and then only the words at which it parts from its namesakes."""
    words = {name: re.findall(r"\b\w+\b(?!::)", each) for name, each in names.items()}
    kept: dict[str, list[str]] = {name: [] for name in names}
    # Names that agree up to a position.
    groups = [(list(names), 0)]
    while groups:
        group, position = groups.pop()
        branches: dict[str, list[str]] = {}
        for name in group:
            if position < len(words[name]):
                branches.setdefault(words[name][position], []).append(name)
        for word, members in branches.items():
            if position == 0 or len(members) < len(group):
                for name in members:
                    kept[name].append(word)
            if len(members) > 1:
                groups.append((members, position + 1))
    return {name: _GAP.join(each) + _GAP for name, each in kept.items()}


def _tagged(short: str, name: str) -> str:
    tag = _tag(name)
    room = _LONGEST - len(_GAP) - len(tag)
    start = short[: room + len(_GAP)].rpartition(_GAP)[0] or short[:room]
    return f"{start}{_GAP}{tag}"


def _tag(name: str) -> str:
    """The same in every build, so that a kernel can be followed from one to the next."""
    return "#" + hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
