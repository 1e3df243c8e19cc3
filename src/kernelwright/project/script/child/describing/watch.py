"""Notes the variables, files and GPU queries on which a script's answer may depend."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from .events import listeners


class Watch:
    def __init__(self, root: Path) -> None:
        self.root = f"{root}/"
        self.variables: dict[str, None] = {}
        self.gpu_calls: dict[str, None] = {}
        self.opened: dict[str, None] = {}

    def start(self) -> None:
        import torch

        variables = type(os.environ)
        look_up = variables.__getitem__

        def watched(environment: Any, name: Any) -> Any:
            if self.is_called_by_project():
                self.variables[os.fsdecode(name)] = None
            return look_up(environment, name)

        variables.__getitem__ = watched  # type: ignore[method-assign]
        for name in (
            "is_available",
            "device_count",
            "get_device_capability",
            "get_device_properties",
        ):
            vars(torch.cuda)[name] = partial(self.call, name, vars(torch.cuda)[name])
        listeners.append(self.on_event)

    def call(self, name: str, function: Any, /, *given: Any, **options: Any) -> Any:
        if self.is_called_by_project():
            self.gpu_calls[name] = None
        return function(*given, **options)

    def on_event(self, kind: str, arguments: tuple[Any, ...]) -> None:
        if kind in ("read", "write") and not isinstance(arguments[0], int):
            self.opened[os.path.abspath(os.fsdecode(arguments[0]))] = None  # noqa: PTH100

    def is_called_by_project(self) -> bool:
        """Whether the caller, past `os.getenv` and `get`, is the project's and not a library."""
        frame: Any = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        return self.is_own(frame.f_code.co_filename)

    def is_own(self, file: str) -> bool:
        return file.startswith(self.root) and "site-packages" not in file

    def own_lines(self, frames: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int]]:
        """The real path and line of each frame that is the project's."""
        places = ((frame.f_code.co_filename, line) for frame, line in frames)
        return [(os.path.realpath(file), line) for file, line in places if self.is_own(file)]

    def own_files(self) -> list[str]:
        """The project's files that the script has read or imported so far."""
        # A module with cached bytecode is imported without opening its source.
        plain = [each for each in list(sys.modules.values()) if type(each) is ModuleType]
        modules = (vars(each).get("__file__") for each in plain)
        files = dict.fromkeys([*self.opened, *(name for name in modules if isinstance(name, str))])
        return [name for name in files if self.is_own(name) and not name.endswith((".pyc", ".so"))]

    def seen(self) -> dict[str, list[str]]:
        files = [name for name in list(self.opened) if "/site-packages/" not in name]
        return {
            "variables": list(self.variables),
            "gpu_calls": list(self.gpu_calls),
            "opened": list(map(os.path.realpath, files)),
        }
