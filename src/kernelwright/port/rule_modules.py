"""A rule is a module. Its name is the module's, with dashes, and its docstring is its page."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from kernelwright.port.model import Problem

_Problem = TypeVar("_Problem", bound=Problem)


def rules_in(package: ModuleType) -> tuple[ModuleType, ...]:
    modules = pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    return tuple(import_module(module.name) for module in modules)


def name_of(rule: ModuleType) -> str:
    return rule.__name__.rpartition(".")[2].replace("_", "-")


def found_by(rule: ModuleType, problems: Iterable[_Problem]) -> Iterator[_Problem]:
    """The problems, each marked with the name of its rule."""
    name = name_of(rule)
    return (replace(each, finding=replace(each.finding, rule=name)) for each in problems)
