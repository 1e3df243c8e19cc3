"""A value that must be one of a few, and the suggestion for one that is not."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from kernelwright.base.errors import UsageError


def suggestion(word: str, known: Iterable[str]) -> str:
    import difflib

    choices = sorted(known)
    close = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."


def one_of(value: str, choices: Collection[str], origin: str) -> str:
    """Return the value, or raise a UsageError that names `origin` and suggests a choice."""
    if value not in choices:
        raise UsageError(f"{origin} cannot be '{value}'. {suggestion(value, choices)}")
    return value
