"""What inductor cannot do on the emulator."""

from __future__ import annotations

from typing import Any

from .. import run

_NO_GRAPHS = "the emulator's lack of HIP graphs"


def skip_graphs(utilities: Any) -> None:
    """inductor leaves out graphs for several reasons of its own, and this is one more."""
    log = utilities.log_cudagraph_skip_and_bump_counter

    # Unlike the check, this is also called for a function that comes from the cache.
    def log_and_note(message: str) -> None:
        run.record("note", message="torch.compile ran without HIP graphs")
        log(message)

    utilities.check_lowering_disable_cudagraph = lambda *_, **__: _NO_GRAPHS
    utilities.log_cudagraph_skip_and_bump_counter = log_and_note


def refuse_cpp_wrapper(graph: Any) -> None:
    def has_gpu_code(lowering: Any) -> bool:
        return "cuda" in lowering.device_types

    what = "AOTInductor and inductor's `cpp_wrapper`, which link to a ROCm build of torch"
    run.refuse_if(graph.GraphLowering, "codegen_with_cpp_wrapper", what, has_gpu_code)
