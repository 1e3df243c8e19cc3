"""Finds the literal text that a pattern requires, to skip the lines that cannot match it.

Testing for a substring is about a hundred times quicker than searching for a pattern.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

# The parser of `re` itself. Python 3.11 renamed it.
_parser = import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")


def keywords_of(pattern: str) -> set[str]:
    """Substrings, at least one of which is in every match of a case-sensitive pattern."""
    return _required(_parser.parse(pattern))


def _required(sequence: Any) -> set[str]:
    """Every item of a sequence must match, so the one with the longest keywords is used."""
    choices, literal = [{""}], ""
    for kind, value in sequence:
        literal = literal + chr(value) if kind is _parser.LITERAL else ""
        if literal:
            choices.append({literal})
        elif kind is _parser.SUBPATTERN:
            choices.append(_required(value[-1]))
        elif kind is _parser.BRANCH:
            choices.append(set().union(*map(_required, value[1])))
    return max(choices, key=lambda keywords: min(map(len, keywords)))
