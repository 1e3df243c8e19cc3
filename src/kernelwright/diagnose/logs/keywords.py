"""Finds the literal text that a pattern requires, to skip the lines that cannot match it.

Testing for a substring is about a hundred times quicker than searching for a pattern. `re` has no
public parser, so this reads the syntax that our rules use, and a test checks it on each of them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

# An escape, a class, a group's opening or one character, and then its quantifier.
_TOKEN = re.compile(r"(\\.|\[(?:\\.|[^\]])+\]|\((?:\?<?.)?|.)((?:[*+?]|\{[\d,]+\})\??)?")
_LITERAL = re.compile(r"\\\W|[^.^$]")


def keywords_of(pattern: str) -> set[str]:
    """Substrings, at least one of which is in every match of a case-sensitive pattern."""
    return _of_group(iter(_TOKEN.findall(f"{pattern})")))


def _of_group(tokens: Iterator[tuple[str, str]]) -> set[str]:
    """Reads up to the group's `)`. Of each alternative, the item with the longest keywords is used."""
    found: set[str] = set()
    choices, literal = [{""}], ""
    while True:
        atom, quantifier = next(tokens)
        is_literal = _LITERAL.fullmatch(atom) and atom not in "(|)" and not quantifier
        literal = literal + atom[-1] if is_literal else ""
        choices.append({literal})
        if atom.startswith("("):
            inner = _of_group(tokens)
            choices.append(inner if atom in ("(", "(?:") else {""})
        elif atom in "|)":
            found |= max(choices, key=lambda keywords: min(map(len, keywords)))
            choices = [{""}]
            if atom == ")":
                return {""} if quantifier else found
