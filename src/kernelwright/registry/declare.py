"""The `@stage` decorator, and the registry of everything that was declared with it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from invoke.collection import Collection
from invoke.exceptions import Exit

from kernelwright.base.choices import suggestion
from kernelwright.registry.collection import add_task
from kernelwright.registry.model import PARTS, Stage
from kernelwright.registry.options import BUILD, PARTIAL_BUILD, Option
from kernelwright.registry.task import StageTask

# Kept apart, so that a stage that a later release adds cannot clash with a user's.
BUILT_IN: dict[str, Stage] = {}
USERS: dict[str, Stage] = {}
# A task for each stage of both.
NAMESPACE = Collection()


class BadStage(Exit):
    """A mistake in declaring a stage. Invoke prints an Exit without a traceback."""

    def __init__(self, name: object, mistake: str) -> None:
        super().__init__(f"@stage({name!r}): {mistake}", code=2)

    def __str__(self) -> str:
        return str(self.message)


def stage(
    name: str,
    *,
    part_of: str | Sequence[str] = (),
    help: Mapping[str, str] | None = None,
    options: Sequence[Option] = BUILD,
    **traits: Any,
) -> Callable[[Callable[..., Any]], StageTask]:
    """Make a task of a function that takes a `Run` and yields checks.

    `part_of` adds it to any of "doctor", "matrix" and "prepush". The function's further
    parameters become options of the task, and `help` describes them. `options` and `traits`, which
    are fields of `Stage`, are for our own stages.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z]\w*([.-]\w+)*", name, re.ASCII)):
        example = '@stage("check.licence")'
        raise BadStage(getattr(name, "__name__", name), f"give it a name, as in {example}.")
    parts = (part_of,) if isinstance(part_of, str) else tuple(part_of)
    for part in parts:
        if part not in PARTS:
            raise BadStage(name, f"it cannot be part of {part!r}. {suggestion(str(part), PARTS)}")

    def declare(function: Callable[..., Any]) -> StageTask:
        declared = Stage(
            # Invoke shows underscores as dashes.
            name=NAMESPACE.transform(name),
            function=function,
            part_of=parts,
            shared=tuple(option for option in options if option in PARTIAL_BUILD),
            own=tuple(_own_options(name, function, options, help or {})),
            is_user_defined=not function.__module__.startswith("kernelwright.stages."),
            **traits,
        )
        return _register(declared)

    return declare


def built_in_stages(part: str) -> list[Stage]:
    """Our stages that are part of `doctor`, the matrix or the pre-push check, in order."""
    members = (each for each in BUILT_IN.values() if part in each.part_of)
    return sorted(members, key=lambda each: each.order)


def _register(declared: Stage) -> StageTask:
    registry = USERS if declared.is_user_defined else BUILT_IN
    earlier = registry.get(declared.name)
    # A file may be imported twice, under two names, and then declares its stages again.
    if earlier and _defined_at(earlier.function) != _defined_at(declared.function):
        raise BadStage(declared.name, f"{_defined_at(earlier.function)} already has that name.")
    registry[declared.name] = declared
    task = StageTask(declared)
    add_task(NAMESPACE, declared.name, task)
    return task


def _defined_at(function: Callable[..., Any]) -> str:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return f"{code.co_filename}:{code.co_firstlineno}" if code else repr(function)


def _own_options(
    name: str, function: Callable[..., Any], options: Sequence[Option], help: Mapping[str, str]
) -> Iterator[Option]:
    parameters = list(inspect.signature(function).parameters.values())
    if not parameters:
        raise BadStage(name, "its function must take the run, as in `def licence(run):`.")
    described = {option.name: option for option in options if option not in PARTIAL_BUILD}
    for parameter in parameters[1:]:
        if parameter.default is parameter.empty:
            raise BadStage(name, f"the parameter '{parameter.name}' needs a default value.")
        yield described.get(parameter.name) or Option.with_default(
            parameter.name, parameter.default, help.get(parameter.name, "")
        )
