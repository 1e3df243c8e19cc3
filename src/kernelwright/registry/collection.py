"""Combines our tasks and a user's in one Invoke collection, whatever their names are."""

from __future__ import annotations

from copy import copy
from typing import Any

from invoke.collection import Collection
from invoke.tasks import Task


def add_task(top: Collection, path: str, task: Task[Any], *, default: bool | None = None) -> None:
    """Add a task under a dotted name. It replaces a task of the same name.

    Invoke refuses a task and a group with one name, so such a task becomes the group's default.
    A user's `build` then works beside our `build.full`.
    """
    name, dot, rest = top.transform(path).partition(".")
    if dot:
        add_task(_group(top, name), rest, task)
    elif name in top.collections:
        # Inside the group, an alias `b` would become `build.b`. So each is a task of its own.
        plain = copy(task)
        plain.aliases = ()
        for alias in task.aliases:
            top.tasks.aliases.pop(top.transform(alias), None)
            add_task(top, alias, plain, default=False)
        top.collections[name].add_task(plain, name, default=False)
        top.collections[name].default = name
        if default or (default is None and task.is_default):
            top.default = name
    else:
        top.add_task(task, name, default=default)


def merge(top: Collection, other: Collection) -> None:
    """Add the tasks, groups and configuration of `other`, which stays as it is."""
    for name, task in other.tasks.items():
        add_task(top, name, task, default=False)
    for alias, name in other.tasks.aliases.items():
        if name in top.tasks:
            top.tasks.alias(alias, to=name)
    for name, group in other.collections.items():
        add_group(top, name, group)
    top.default = other.default or top.default
    top.configure(other.configuration())


def add_group(top: Collection, name: str, group: Collection) -> None:
    target = _group(top, top.transform(name))
    target.__doc__ = group.__doc__
    merge(target, group)


def _group(top: Collection, name: str) -> Collection:
    if name not in top.collections:
        task = top.tasks.pop(name, None)
        top.add_collection(Collection(name))
        if task:
            add_task(top, name, task, default=False)
    group: Collection = top.collections[name]
    return group
