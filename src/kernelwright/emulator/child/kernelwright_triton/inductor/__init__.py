"""Lets torch.compile's default back end run. It writes a ROCm build's kernels."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType

from . import limits, settings, tuning

PATCHES: dict[str, Callable[[ModuleType], None]] = {
    "torch._inductor.codecache": settings.separate_cache_keys,
    "torch._inductor.config": settings.fix_settings,
    "torch._inductor.cudagraph_utils": limits.skip_graphs,
    "torch._inductor.graph": limits.refuse_cpp_wrapper,
    "torch._inductor.runtime.benchmarking": tuning.time_nothing,
    "torch._inductor.runtime.triton_heuristics": tuning.limit_configs,
    "torch._inductor.select_algorithm": tuning.limit_choices,
}
