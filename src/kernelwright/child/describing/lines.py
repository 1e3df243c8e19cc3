"""Notes which lines of the project's files run."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from .answers import answer


class Lines:
    """`stop` is called before the script's top level passes `last_line`, if one is given."""

    def __init__(
        self,
        is_own: Callable[[str], bool],
        script: str,
        last_line: int | None,
        stop: Callable[[], NoReturn],
    ) -> None:
        self.is_own, self.script, self.last_line, self.stop = is_own, script, last_line, stop
        self.reached: dict[tuple[str, int], None] = {}

    def start(self) -> None:
        sys.settrace(self.on_call)

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        file = frame.f_code.co_filename
        return self.on_line if file == self.script or self.is_own(file) else None

    def on_line(self, frame: FrameType, event: str, argument: Any) -> Any:
        if event == "line":
            code = frame.f_code
            is_top_level = (code.co_filename, code.co_name) == (self.script, "<module>")
            if is_top_level and self.last_line and frame.f_lineno > self.last_line:
                self.stop()
            self.reached[code.co_filename, frame.f_lineno] = None
        return self.on_line

    def report(self) -> None:
        sys.settrace(None)
        real = {file: os.path.realpath(file) for file in {file for file, _ in self.reached}}
        answer({"kind": "reached", "lines": [(real[file], line) for file, line in self.reached]})
