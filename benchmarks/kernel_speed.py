"""Microseconds per call from Python, launch cost included. Run by `invoke bench.kernels`."""

from __future__ import annotations

import itertools
import statistics
import sys
import time
from collections.abc import Callable, Sequence

import torch

from kernel_cases import gmm_cases, routing_cases

BATCHES = 7
BATCH_SECONDS = 0.005


def microseconds(functions: Sequence[Callable[[], object]]) -> list[float]:
    """The median batch of each. They take turns, so that a card that heats up slows all alike."""

    def batch(function: Callable[[], object], calls: int) -> float:
        torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(calls):
            function()
        torch.cuda.synchronize()
        return (time.perf_counter() - started) / calls

    once = [min(batch(function, 2) for _ in range(2)) for function in functions]
    calls = [max(5, int(BATCH_SECONDS / seconds)) for seconds in once]
    rounds = [list(map(batch, functions, calls)) for _ in range(BATCHES)]
    return [statistics.median(times) * 1e6 for times in zip(*rounds, strict=True)]


def limits() -> tuple[float, float]:
    """The bytes and the flops per microsecond that this card reaches on a plain copy and product."""
    source = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    target = torch.empty_like(source)
    copy, product = microseconds(
        [lambda: target.copy_(source), lambda: torch.mm(source, source, out=target)]
    )
    return 2 * source.nbytes / copy, 2 * 8192**3 / product


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("Nothing was timed: torch sees no GPU.")
    import megablocks_ops

    torch.manual_seed(0)
    bandwidth, speed = limits()
    card = f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    print(f"{card}: {bandwidth / 1e6:.1f} TB/s, {speed / 1e6:.0f} TFLOP/s")
    print(f"{'microseconds':54}{'ours':>8}{'floor':>8}{'torch':>8}{'grouped_mm':>12}")
    for case in itertools.chain(routing_cases(megablocks_ops), gmm_cases(megablocks_ops)):
        case.ours()
        case.check()
        ours, *baselines = microseconds([case.ours, *case.baselines.values()])
        floor = max(case.bytes_moved / bandwidth, case.flops / speed)
        print(
            f"{case.name:54}" + "".join(f"{each:8.1f}" for each in (ours, floor, *baselines)),
            flush=True,
        )


if __name__ == "__main__":
    main()
