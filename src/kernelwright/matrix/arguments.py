"""What follows `--` on Nox's command line: options for every stage, then tasks with their own."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from invoke.exceptions import ParseError
from invoke.parser.argument import Argument
from invoke.parser.context import ParserContext
from invoke.parser.parser import Parser

from kernelwright.base.errors import UsageError
from kernelwright.registry.declare import BUILT_IN
from kernelwright.registry.model import Stage, Values
from kernelwright.registry.options import Option
from kernelwright.registry.parse_errors import parse_error_message

_NATIVE = {"--native": True, "--no-native": False}
# Nox shows the debug messages of every library, and the parser has several for each word.
logging.getLogger("invoke").setLevel(logging.WARNING)


@dataclass(frozen=True)
class SessionArguments:
    # The options before the first task, and the tasks with their own.
    shared: Values
    tasks: list[tuple[Stage, Values]]
    # True for --native, False for --no-native, and None if the GPUs are to decide.
    native: bool | None


def parse(
    words: Sequence[str], project_stages: Callable[[Values], list[Stage]]
) -> SessionArguments:
    """The project's stages are loaded, with the shared options, only if ours do not suffice."""
    native = next((_NATIVE[word] for word in reversed(words) if word in _NATIVE), None)
    words, stages = [word for word in words if word not in _NATIVE], BUILT_IN
    known = {name: option for stage in stages.values() for name, option in stage.options.items()}
    try:
        leading = Parser(initial=_context(None, known.values()), ignore_unknown=True).parse_argv(
            words
        )
        shared, rest = _values(leading[0]), leading.unparsed
        # An unknown option, or the value that the parser has split off `--flag=value`.
        if rest and (rest[0].startswith("-") or rest[0] not in words):
            raise ParseError(f"No idea what '{rest[0]}' is!", leading[0])
        try:
            tasks = _parse_tasks(rest, stages)
        except ParseError:
            stages = {stage.name: stage for stage in project_stages(shared)} | BUILT_IN
            tasks = _parse_tasks(rest, stages)
    except ParseError as error:
        raise UsageError(parse_error_message(error, words, stages)) from None
    return SessionArguments(shared, tasks, native)


def _parse_tasks(words: list[str], stages: dict[str, Stage]) -> list[tuple[Stage, Values]]:
    contexts = (_context(name, stage.options.values()) for name, stage in stages.items())
    parsed = Parser(contexts, initial=ParserContext()).parse_argv(words)
    return [(stages[each.name], _values(each)) for each in parsed if each.name]


def _context(task: str | None, options: Iterable[Option]) -> ParserContext:
    arguments = (
        Argument(each.flag.lstrip("-"), kind=bool if each.kind is bool else str, default=each.is_on)
        for each in options
    )
    return ParserContext(task, args=arguments)


def _values(context: ParserContext) -> Values:
    given = {name.replace("-", "_"): a.value for name, a in context.args.items() if a.got_value}
    if "report" in given:
        raise UsageError("Drop --report: each session writes its own, and says where.")
    return given
