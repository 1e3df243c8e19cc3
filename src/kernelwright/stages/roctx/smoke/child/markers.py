"""Exercises ROCTX through its library, or torch's marker functions."""

from __future__ import annotations

import ctypes
import json
import sys
from typing import Any

NAME = "kernelwright-marker"


def answer(value: object) -> None:
    print("\nkernelwright-answer", json.dumps(value), flush=True)


def use_library(path: str) -> None:
    roctx, name = ctypes.CDLL(path), NAME.encode()
    roctx.roctxRangeStartA.restype = ctypes.c_uint64
    depths = [roctx.roctxRangePushA(name) for _ in range(2)]
    roctx.roctxMarkA(name)
    depths += [roctx.roctxRangePop() for _ in range(3)]
    ranges = [roctx.roctxRangeStartA(name) for _ in range(2)]
    for started in ranges:
        roctx.roctxRangeStop(ctypes.c_uint64(started))
    answer({"depths": depths, "ranges": ranges})


def use_functions(markers: Any) -> None:
    markers.range_push(NAME)
    with markers.range(NAME):
        markers.mark(NAME)
    markers.range_pop()
    markers.range_end(markers.range_start(NAME))


def use_emitter(emit: Any) -> None:
    import torch

    with emit():
        (torch.ones(8, device="cuda") * 2).sum().item()


def use_torch(on_gpu: bool) -> None:
    import torch

    for kind in ("nvtx", "roctx"):
        emitter = getattr(torch.autograd.profiler, f"emit_{kind}", None)
        for name, feature, use, can_run in (
            (f"torch.cuda.{kind}", getattr(torch.cuda, kind, None), use_functions, True),
            (f"emit_{kind}", emitter, use_emitter, on_gpu),
        ):
            outcome = "absent" if feature is None else "ran" if can_run else "needs a GPU"
            try:
                if outcome == "ran":
                    use(feature)
            except Exception as error:
                outcome = f"{type(error).__name__}: {error}"
            answer([name, outcome])


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    if "library" in request:
        use_library(request["library"])
    else:
        use_torch(request["on_gpu"])
