"""Notes all that a script learns from the disk, so that its result can be cached until that changes."""

from __future__ import annotations

import glob
import os
import pathlib
import re
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from . import c_calls
from .answers import answer
from .events import listeners

_LOOKS = ("stat", "lstat", "access", "readlink")
# The library's functions that tell only what kind of thing a path is, and not its size or age.
# importlib.metadata's `mtime` only decides whether it lists a folder again.
_ASKS_KIND = re.compile(
    r"l?exists|is_?(file|dir|link|symlink)|_?(join)?realpath|_check_exists|mtime"
)
_OF_TORCH = {"torch", "torch.version", "torch.utils.cpp_extension"}


class Footprint:
    def __init__(self) -> None:
        kinds = ("read", "listed", "found", "missing")
        self.paths: dict[str, set[str]] = {kind: set() for kind in kinds}
        self.is_complete = True
        self.modules_before = set(sys.modules) - _OF_TORCH
        # Python has read these as it started. They say where packages, such as editable ones, are.
        for folder in sys.path[1:]:
            for pattern in ("*.pth", "__editable__*.py"):
                for path in pathlib.Path(folder).glob(pattern):
                    self.note("read", path)

    def start(self) -> None:
        # Python has no audit event for these. Some versions also keep them in classes.
        classes = [
            c for each in (glob, pathlib) for c in vars(each).values() if isinstance(c, type)
        ]
        for name in _LOOKS:
            original = vars(os)[name]
            watched = vars(os)[name] = self.watching(original)
            for each in classes:
                for key, value in list(vars(each).items()):
                    if getattr(value, "__func__", value) is original:
                        setattr(each, key, staticmethod(watched))
        listeners.append(self.on_event)
        sys.setprofile(self.profile)

    def profile(self, caller: FrameType, event: str, function: Any) -> None:
        if event != "c_call":
            return
        if type(function.__self__) is os.DirEntry and function.__name__ in ("stat", "inode"):
            self.note("read", function.__self__.path)
        elif not c_calls.is_harmless(function) and c_calls.is_for_the_script(caller):
            self.is_complete = False
        if not self.is_complete:
            sys.setprofile(None)

    def watching(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def watched(path: Any, *more: Any, **options: Any) -> Any:
            caller = sys._getframe(1)
            if caller.f_code.co_name in _LOOKS and caller.f_back:
                caller = caller.f_back
            package = str(caller.f_globals.get("__name__")).partition(".")[0]
            is_library = package in sys.stdlib_module_names
            asks_kind = is_library and _ASKS_KIND.fullmatch(caller.f_code.co_name)
            self.is_complete &= options.get("dir_fd") is None
            try:
                result = function(path, *more, **options)
            except OSError:
                self.note("missing", path)
                raise
            self.note("found" if asks_kind else "read", path)
            return result

        return watched

    def on_event(self, kind: str, arguments: tuple[Any, ...]) -> None:
        if kind == "read":
            self.note("read", arguments[0])
        elif kind == "list":
            self.note("listed", arguments[0] or ".")
            self.is_complete &= not isinstance(arguments[0], int)
        elif kind == "write":
            self.is_complete &= isinstance(arguments[0], int)
        else:
            # The script may now know more than its files say, or must run for its effects. The
            # exception is what torch's BuildExtension asks as soon as it is made.
            self.is_complete &= kind == "popen" and arguments[1] == ["ninja", "--version"]

    def note(self, how: str, path: Any) -> None:
        if isinstance(path, str | bytes | os.PathLike):
            self.paths[how].add(os.path.join(os.getcwd(), os.fsdecode(path)))  # noqa: PTH109, PTH118

    def report(self) -> None:
        # The script may have put a profiler of its own in the place of ours.
        self.is_complete &= sys.getprofile() == self.profile
        sys.setprofile(None)
        # The import system looks at files past `os`, and remembers the folders that it has listed.
        for name, module in list(sys.modules.items()):
            if name not in self.modules_before and type(module) is ModuleType:
                self.note("read", vars(module).get("__file__"))
        for folder in sys.path:
            self.note("listed", folder)
        if self.is_complete:
            answer({"kind": "footprint", **{how: sorted(all_) for how, all_ in self.paths.items()}})
