"""Loads a built library beside torch, then runs the project's own check if it has one."""

from __future__ import annotations

import atexit
import gc
import json
import os
import runpy
import sys
import traceback
from pathlib import Path


def main() -> None:
    request = json.loads(sys.argv[1])
    # C code that calls `exit(0)` gets past this.
    atexit.register(Path(request["end"]).touch)
    # Searching torch's modules for garbage, also at exit, would add half to the time.
    gc.disable()
    import torch

    gc.freeze()
    gc.enable()
    if os.environ["KERNELWRIGHT_DEVICE"] == "cuda":
        torch.zeros(1, device="cuda")
    # A project whose kernels are all in Python has none.
    if library := os.environ.get("KERNELWRIGHT_LIBRARY"):
        torch.ops.load_library(library)
    if script := request["script"]:
        sys.argv = [script]
        sys.path[0] = str(Path(script).parent)
        try:
            runpy.run_path(script, run_name="__main__")
        except SystemExit as error:
            # The emulator explains the exception that Python keeps here, which is any but this one.
            if error.code:
                sys.last_value = error
            raise
        except Exception as error:
            Path(request["end"]).write_text(json.dumps(_describe(error, script)))
            raise


def _describe(error: Exception, script: str) -> dict[str, object]:
    """The fields of `_Raised` in verify.py."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == script]
    message = str(error).strip().partition("\n")[0]
    headline = ": ".join(filter(None, [type(error).__name__, message]))
    return {"headline": headline, "line": lines[-1] if lines else None}


if __name__ == "__main__":
    main()
