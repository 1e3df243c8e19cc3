"""The Invoke tasks. A repository adopts them with `namespace = collect(globals())`.

Each task can be imported by its name: `doctor` directly, and `build.full` from the group `build`.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from invoke.collection import Collection
from invoke.tasks import Task

import kernelwright.stages  # noqa: F401 (importing it declares our stages)
from kernelwright.base.choices import suggestion
from kernelwright.registry.collection import add_group, add_task, merge
from kernelwright.registry.declare import BUILT_IN, NAMESPACE, USERS
from kernelwright.registry.task import StageTask
from kernelwright.registry.tasks_file import NAMES, imports_stage
from kernelwright.report.terminal import Terminal

__all__ = ["collect", "namespace"]

namespace = NAMESPACE


class _Group(Collection):
    """A group of our tasks, which has them as attributes: `build.full`."""

    def __getattr__(self, name: str) -> StageTask:
        # `copy` asks for attributes before the object has any.
        tasks: dict[str, StageTask] = vars(self).get("tasks", {})
        if name not in tasks:
            raise AttributeError(f"There is no task '{name}' here. {suggestion(name, tasks)}")
        return tasks[name]


def collect(variables: Mapping[str, Any]) -> Collection:
    """The built-in tasks, every stage, and the tasks and collections among `variables`."""
    top = Collection()
    merge(top, NAMESPACE)
    for name, value in variables.items():
        if isinstance(value, Task) and not isinstance(value, StageTask):
            add_task(top, value.name, value)
        elif isinstance(value, Collection) and not _is_ours(value):
            if name in ("ns", "namespace"):
                merge(top, value)
            else:
                add_group(top, value.name or name, value)
    if file := variables.get("__file__"):
        _warn_of_unreachable_stages(Path(file))
    return top


def __getattr__(name: str) -> Any:
    """One of our tasks, or a group of them. A user's stage of the same name does not hide it."""
    if name in BUILT_IN:
        return StageTask(BUILT_IN[name])
    members = {
        stage.name.partition(".")[2]: StageTask(stage)
        for stage in BUILT_IN.values()
        if stage.name.startswith(f"{name}.")
    }
    if not members:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return _Group(name, **members)


def _is_ours(collection: Collection) -> bool:
    return collection is NAMESPACE or isinstance(collection, _Group)


def _warn_of_unreachable_stages(file: Path) -> None:
    """Warn if tasks.py has stages but does not import `stage`: the hook would not load it."""
    names = [stage.name for stage in USERS.values() if stage.part_of]
    if names and any(map(file.match, NAMES)) and not imports_stage(file):
        warning = (
            f"warning: doctor, Nox and the pre-push check will not run {', '.join(names)}. "
            f"Add `from kernelwright import stage` to {file}."
        )
        Terminal(sys.stderr).write([(warning, "")])
