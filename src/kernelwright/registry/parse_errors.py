"""Rewords the errors of Invoke's parser, for the `kernelwright` command and for Nox."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from invoke.exceptions import ParseError

from kernelwright.base.choices import suggestion


def parse_error_message(error: ParseError, words: Sequence[str], tasks: Iterable[str]) -> str:
    if option := re.match(r"Flag <Argument: ([\w-]+).* needed value", str(error)):
        return f"--{option[1].replace('_', '-')} needs a value."
    unknown = re.fullmatch(r"No idea what '(.*)' is!", str(error))
    if unknown is None:
        return str(error)
    name, context = unknown[1], error.context
    flags = [*context.flags, *context.inverse_flags] if context else []
    if flag := next((flag for flag in flags if f"{flag}={name}" in words), None):
        return f"{flag} takes no value."
    if name.startswith("-") and context:
        return f"There is no option {name} here. {suggestion(name, flags)}"
    return f"There is no task '{name}'. {suggestion(name, tasks)}"
