"""Has Triton's autotuner run each configuration once, and choose the same one on every run.

A GPU may choose any, so each must pass the checks. The emulator's timings would say nothing.
"""

from __future__ import annotations

import hashlib
import math
import sys
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from importlib import import_module
from typing import Any

from . import run, unwritten

# For each kernel and key. Each takes a compile, of about a second.
MAX_CONFIGURATIONS = 16
MILLISECONDS = 1.0
Function = Callable[..., Any]


@dataclass
class _Tuning:
    """The tuning of one kernel for one key."""

    candidates: int = 0
    fitted: int = 0


class _Thread(threading.local):
    # Of the trial that this thread is in, if it is in one.
    config: Any = None


_THREAD = _Thread()


def install() -> None:
    tuner = sys.modules["triton.runtime.autotuner"].Autotuner
    _wrap(tuner, "run", _run)
    _wrap(tuner, "prune_configs", _prune_configs)
    _wrap(tuner, "_bench", _try_configuration)
    # A GPU must not read this choice, and its choice must not keep the others from the checks.
    _wrap(tuner, "check_disk_cache", lambda _, tuner, key, configs, tune: tune())
    # This also takes the place of a `do_bench` that the kernel was given.
    tuner.do_bench = staticmethod(lambda call, **_: call() or [MILLISECONDS] * 3)
    _wrap(sys.modules["triton.compiler.compiler"].CompiledKernel, "_init_handles", _load_kernel)
    _wrap(sys.modules["triton.testing"], "do_bench", _do_bench)


def _wrap(owner: object, name: str, wrapper: Function) -> None:
    """The wrapper gets the original as its first argument."""
    original = getattr(owner, name)
    setattr(owner, name, wraps(original)(lambda *a, **k: wrapper(original, *a, **k)))


def _run(original: Function, tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    tuner.emulated_tuning = _Tuning()
    kernel = original(tuner, *arguments, **keywords)
    if len(tuner.configs) > 1:
        choice = f"{_describe(tuner.best_config)} for {tuner.base_fn.__name__}"
        had_trials = bool(tuner.emulated_tuning.fitted)
        import_module("kernelwright_hunt.failures").note_choice(choice, had_trials)
    return kernel


def _prune_configs(original: Function, tuner: Any, keywords: dict[str, Any]) -> Any:
    configs = original(tuner, keywords)
    tuner.emulated_tuning = _Tuning(len(configs))
    return most_varied_first(configs)


def most_varied_first(configs: Sequence[Any]) -> list[Any]:
    """Each of the first ones has those values that the earlier ones have had least often."""
    if len(configs) <= MAX_CONFIGURATIONS:
        return list(configs)
    rest = [(config, list(map(repr, config.all_kwargs().items()))) for config in configs]
    uses: Counter[str] = Counter()
    first = []
    for _ in range(MAX_CONFIGURATIONS):
        scores = [sum(uses[value] for value in values) for _, values in rest]
        config, values = rest.pop(scores.index(min(scores)))
        first.append(config)
        uses.update(values)
    return [*first, *(config for config, _ in rest)]


def _try_configuration(
    original: Function, tuner: Any, /, *arguments: Any, config: Any, **keywords: Any
) -> list[float]:
    """The autotuner takes the result for a time, and chooses the first of the lowest."""
    tuning = vars(tuner).setdefault("emulated_tuning", _Tuning())
    if tuning.fitted == MAX_CONFIGURATIONS:
        note_unchecked(tuner.base_fn.__name__, tuning.candidates)
        return [math.inf] * 3
    times: list[float] = []
    trial = partial(original, tuner, *arguments, config=config, **keywords)
    _THREAD.config = config
    try:
        left = unwritten.left_by(lambda: times.extend(trial()), (*arguments, *keywords.values()))
    finally:
        _THREAD.config = None
    if math.isinf(times[0]):
        return times
    tuning.fitted += 1
    # The one that leaves the most unwritten wins, so that the test shows whether that matters.
    return [MILLISECONDS / (1 + left)] * 3


def note_unchecked(kernel: str, candidates: int) -> None:
    count = f"{MAX_CONFIGURATIONS} of the {candidates}"
    run.record("note", message=f"autotuning checked {count} configurations of {kernel}")


def record_image(kernel: Any, config: Any) -> None:
    """A fault names its code object, and this record says whose that is."""
    image = hashlib.sha256(kernel.kernel).hexdigest()
    run.record("triton", image=image, configuration=_describe(config) if config else "")


def _describe(config: Any) -> str:
    values = config.all_kwargs().items()
    return ", ".join(f"{name}={_plain(v)}" for name, v in values if (name, v) != ("num_ctas", 1))


def _plain(value: object) -> object:
    """A function's text would hold its address, which differs from run to run."""
    return getattr(value, "__name__", value)


def _load_kernel(original: Function, kernel: Any) -> None:
    if kernel.module is None or _THREAD.config:
        record_image(kernel, _THREAD.config)
    original(kernel)


def _do_bench(
    _: Function,
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    for tensor in grad_to_none or ():
        tensor.grad = None
    fn()
    import_module("torch").cuda.synchronize()
    run.record("note", message="triton.testing.do_bench timed nothing, and always gave 1 ms")
    summarize = sys.modules["triton.testing"]._summarize_statistics
    return summarize([MILLISECONDS], quantiles, return_mode)
