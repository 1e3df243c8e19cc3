"""Notes a launch on a real GPU of a kernel that Python has compiled. The emulator sees that itself."""

from __future__ import annotations

import functools
from pathlib import Path
from types import ModuleType
from typing import Any

from . import runner

# In each module, a class and its method that every launch calls.
LAUNCHERS = {
    "triton.compiler.compiler": ("CompiledKernel", "launch_metadata"),
    "torch._inductor.runtime.triton_heuristics": ("CachingAutotuner", "run"),
    "torch.cuda._utils": ("_CudaKernel", "__call__"),
}


def watch(module: ModuleType) -> None:
    class_name, name = LAUNCHERS[module.__name__]
    owner = getattr(module, class_name, None)
    if original := getattr(owner, name, None):

        @functools.wraps(original)
        def launch(*given: Any, **options: Any) -> Any:
            _note(runner.TRACES / "launched-from-python")
            return original(*given, **options)

        setattr(owner, name, launch)


@functools.cache
def _note(path: Path) -> None:
    path.touch()
