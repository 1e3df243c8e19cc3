"""The settings of inductor that the emulator decides, and the keys of its caches."""

from __future__ import annotations

import hashlib
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_SETTINGS = {
    # It is C++ that only a GPU build has. Triton's own launcher starts the same kernels.
    "use_static_cuda_launcher": False,
    # Each worker would import torch again, and a forked one cannot use the device.
    "compile_threads": 1,
    # A remembered choice would keep the other configurations of a user's kernel from the checks.
    "autotune_local_cache": False,
    # Real GPUs share these.
    "autotune_remote_cache": False,
    "bundled_autotune_remote_cache": False,
    "fx_graph_remote_cache": False,
}


def _force(config: Any, name: str, value: object) -> None:
    """This overrides a later assignment, and the `options` of torch.compile."""
    config._config[name].env_value_force = value


def fix_settings(config: Any) -> None:
    for name, value in _SETTINGS.items():
        _force(config, name, value)
    _force(import_module("torch._functorch.config"), "enable_remote_autograd_cache", False)


def separate_cache_keys(codecache: Any) -> None:
    """A program may choose its own cache folder, and so share it with a real GPU.

    The keys of graphs, of timings and of padding all hold the description of the system.
    """
    describe = codecache.CacheBase.get_system.__wrapped__

    @cache
    def get_system() -> dict[str, Any]:
        system = describe()
        # What is cached depends on the files of this folder, too.
        sources = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
        key = hashlib.sha256(system["hash"].encode() + sources).hexdigest()
        return {**system, "hash": key}

    codecache.CacheBase.get_system = staticmethod(get_system)
