"""Adapts a Triton that can run here, and has any other refuse its first kernel."""

from __future__ import annotations

import re
import sys
from typing import Any, NoReturn

from . import assembly, autotuning, copies, driver, run

_OLDEST = (3, 5)


def adapt(triton: Any) -> None:
    version = getattr(triton, "__version__", None)
    # Projects have packages of their own by this name, and stubs for machines without it.
    if version is None or "triton.runtime.jit" not in sys.modules:
        return
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        _refuse_kernels(f"the emulator needs Triton 3.5 or later, and this is {version}")
    elif "triton.backends.amd.driver" not in sys.modules:
        _refuse_kernels(f"the emulator needs Triton's AMD back end, which this {version} lacks")
    else:
        try:
            for part in (driver, assembly, autotuning, copies):
                part.install()
        except (AttributeError, KeyError) as error:
            _refuse_kernels(f"the emulator cannot adapt Triton {version} ({error})")


def _refuse_kernels(message: str) -> None:
    """Importing it is no fault: torch does, whether or not it will run a kernel."""

    def refuse(*_: object, **__: object) -> NoReturn:
        run.record("fault", code="other-triton", message=message)
        raise NotImplementedError(f"T{message[1:]}.")

    jit: Any = sys.modules["triton.runtime.jit"]
    jit.JITFunction.run = refuse
    if drivers := sys.modules.get("triton.runtime.driver"):
        vars(drivers)["_create_driver"] = refuse


def warn_of_interpreter(interpreter: Any) -> None:
    execute = interpreter.GridExecutor.__call__

    def warn_and_execute(*arguments: Any, **keywords: Any) -> Any:
        message = "Triton's interpreter ran kernels, so their AMD code was neither run nor checked"
        run.record("fault", code="interpreted", message=message, is_warning=True)
        return execute(*arguments, **keywords)

    interpreter.GridExecutor.__call__ = warn_and_execute
