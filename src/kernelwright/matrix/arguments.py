"""What follows `--` on Nox's command line: options for every stage, then tasks with their own."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from kernelwright.base.choices import suggestion
from kernelwright.base.errors import UsageError
from kernelwright.registry.declare import BUILT_IN
from kernelwright.registry.model import Stage
from kernelwright.registry.options import Option

Options = dict[str, str | bool]
_NATIVE = {"--native": True, "--no-native": False}


@dataclass(frozen=True)
class Request:
    # The options before the first task, and the words from that task on.
    shared: Options
    rest: list[str]
    # True for --native, False for --no-native, and None if the GPUs are to decide.
    native: bool | None


def parse(words: Sequence[str]) -> Request:
    rest = deque(word for word in words if word not in _NATIVE)
    native = next((_NATIVE[word] for word in reversed(words) if word in _NATIVE), None)
    known = {name: option for stage in BUILT_IN.values() for name, option in stage.options.items()}
    return Request(_take_options(rest, known), list(rest), native)


def parse_tasks(
    words: Sequence[str], project_stages: Callable[[], list[Stage]]
) -> list[tuple[Stage, Options]]:
    """The tasks and their options. The project's stages are loaded only for an unknown name."""
    rest, stages, tasks = deque(words), BUILT_IN, []
    while rest:
        name = rest.popleft()
        if name not in stages:
            stages = {stage.name: stage for stage in project_stages()} | BUILT_IN
        if name not in stages:
            raise UsageError(f"There is no task '{name}'. {suggestion(name, stages)}")
        tasks.append((stages[name], _take_options(rest, stages[name].options)))
    return tasks


def _take_options(words: deque[str], known: Mapping[str, Option]) -> Options:
    """Remove the leading options from `words`, and return their values."""
    by_flag = {"--" + option.flag.lstrip("-"): option for option in known.values()}
    by_flag |= {f"--no-{option.flag[2:]}": option for option in known.values() if option.is_on}
    options: Options = {}
    while words and words[0].startswith("-"):
        typed, has_value, value = words.popleft().partition("=")
        flag = "--" + typed.lstrip("-").replace("_", "-")
        if flag == "--report":
            raise UsageError("Drop --report: each session writes its own, and says where.")
        option = by_flag.get(flag)
        if option is None:
            raise UsageError(f"There is no option {typed} here. {suggestion(typed, by_flag)}")
        if option.kind is bool:
            if has_value:
                raise UsageError(f"{typed} takes no value.")
            options[option.name] = flag != f"--no-{option.flag[2:]}"
        elif has_value or words:
            options[option.name] = value if has_value else words.popleft()
        else:
            raise UsageError(f"{typed} needs a value.")
    return options
