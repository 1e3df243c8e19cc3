"""inductor compiles a copy of a user's Triton kernel. This gives the copy the original's lines."""

from __future__ import annotations

import sys
from functools import wraps
from typing import Any

_GENERATED = "torch._inductor.runtime.compile_tasks."
# Where a function says that it lies. Triton has the last two from 3.8 on.
_PLACE = ("raw_src", "starting_line_number", "file_name", "def_file_line_number")


def install() -> None:
    jit: Any = sys.modules["triton.runtime.jit"]
    originals: dict[tuple[str, ...], Any] = {}
    initialize = jit.JITCallable.__init__

    @wraps(initialize)
    def initialize_and_place(self: Any, *arguments: Any, **keywords: Any) -> None:
        initialize(self, *arguments, **keywords)
        text = tuple(line.rstrip() for line in self.src.rstrip().splitlines())
        if not (self.fn.__module__ or "").startswith(_GENERATED):
            originals[text] = self
        elif original := originals.get(text):
            vars(self).update((k, v) for k, v in vars(original).items() if k in _PLACE)
            file = original.fn.__code__.co_filename
            self.fn.__code__ = self.fn.__code__.replace(co_filename=file)

    jit.JITCallable.__init__ = initialize_and_place
