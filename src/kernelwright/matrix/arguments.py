"""What follows `--` on Nox's command line: options for every stage, then tasks with their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from kernelwright.config import suggestion
from kernelwright.errors import UsageError
from kernelwright.stages.catalogue import FLAGS, TASKS, VALUES

Options = dict[str, str | bool]


@dataclass(frozen=True)
class Request:
    shared: Options
    tasks: list[tuple[str, Options]]
    native: bool


def parse(words: Sequence[str]) -> Request:
    shared: Options = {}
    tasks: list[tuple[str, Options]] = []
    native, rest = False, iter(words)
    for word in rest:
        if word == "--native":
            native = True
        elif not word.startswith("-"):
            if word not in TASKS:
                raise UsageError(f"There is no task '{word}'. {suggestion(word, TASKS)}")
            tasks.append((word, {}))
        else:
            flag, has_value, value = word.partition("=")
            name = flag.lstrip("-").replace("-", "_")
            known = TASKS[tasks[-1][0]].takes if tasks else (*FLAGS, *VALUES)
            if name == "report":
                raise UsageError(
                    "Each session writes its own reports, and says where; drop --report."
                )
            if name not in known:
                raise UsageError(
                    f"There is no option {flag} here. {suggestion(flag, map(_flag, known))}"
                )
            if name in FLAGS and has_value:
                raise UsageError(f"{flag} takes no value.")
            given = True if name in FLAGS else value if has_value else next(rest, None)
            if given is None:
                raise UsageError(f"{flag} needs a value.")
            (tasks[-1][1] if tasks else shared)[name] = given
    return Request(shared, tasks, native)


def command_line(task: str, options: Options) -> list[str]:
    """The task with those of the options that it takes."""
    taken = {name: value for name, value in options.items() if name in TASKS[task].takes}
    return [
        task,
        *(_flag(n) if value is True else f"{_flag(n)}={value}" for n, value in taken.items()),
    ]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
