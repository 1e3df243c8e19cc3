"""Where inductor would time its candidates, it takes the first that fits.

The emulator's timings say nothing of a GPU's, and would vary from run to run. Only a user's own
kernel has its other configurations run too, since a GPU may choose one that has a fault.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from ..autotuning import (
    MAX_CONFIGURATIONS,
    MILLISECONDS,
    most_varied_first,
    note_unchecked,
    record_image,
)


def time_nothing(benchmarking: Any) -> None:
    def run_once(_: object, function: Callable[[], object], *__: Any, **options: Any) -> Any:
        function()
        if len(quantiles := options.get("quantiles") or ()) > 1:
            return [MILLISECONDS] * len(quantiles)
        return [MILLISECONDS] if options.get("return_mode") == "all" else MILLISECONDS

    for each in vars(benchmarking).values():
        if isinstance(each, type) and issubclass(each, benchmarking.Benchmarker):
            for name in ("benchmark_gpu", "benchmark_gpu_with_cuda_graph"):
                setattr(each, name, run_once)


def limit_configs(heuristics: Any) -> None:
    tuner = heuristics.CachingAutotuner
    precompile = tuner.precompile

    @wraps(precompile)
    def precompile_few(self: Any, *arguments: Any, **keywords: Any) -> None:
        # Once they are compiled, there are none.
        configs = self.configs or []
        count = MAX_CONFIGURATIONS if self.custom_kernel else 1
        ordered = most_varied_first(configs) if self.custom_kernel else configs
        self.configs, others = ordered[:count], ordered[count:]
        try:
            precompile(self, *arguments, **keywords)
        except RuntimeError as error:
            if not others or "No valid triton configs" not in str(error):
                raise
            self.configs, self.compile_results = others, []
            precompile_few(self, *arguments, **keywords)
            return
        if self.custom_kernel and len(configs) > 1:
            for result in self.compile_results:
                record_image(result.kernel, result.config)
            if others:
                note_unchecked(self.fn.__name__, len(configs))

    tuner.precompile = precompile_few
    tuner.coordinate_descent_tuning = lambda self, launcher, *_, **__: launcher
    # It saves a GPU's memory by copying outputs, not yet written, to the host.
    tuner.copy_args_to_cpu_if_needed = lambda *_, **__: {}


def limit_choices(algorithms: Any) -> None:
    """A product, a convolution or attention may have dozens, each a compile of some seconds."""
    selector = algorithms.AlgorithmSelectorCache
    select = selector.__call__

    def fits(choice: Any) -> bool:
        if not isinstance(choice, algorithms.TritonTemplateCaller):
            return isinstance(choice, algorithms.ExternKernelCaller)
        try:
            choice.precompile()
        # inductor, too, passes over a choice for any error.
        except Exception:
            return False
        return True

    @wraps(select)
    def select_first(
        self: Any, name: str, choices: list[Any], input_nodes: Any, layout: Any, *a: Any, **k: Any
    ) -> Any:
        if layout.device.type == "cuda" and len(choices) > 1:
            for keep_some in self.preprocessing_fns:
                choices = keep_some(choices)
            if first := next(filter(fits, choices), None):
                choices = [first]
        return select(self, name, choices, input_nodes, layout, *a, **k)

    selector.__call__ = select_first
