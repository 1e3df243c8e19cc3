"""Makes the installed torch answer as a build for another backend would."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .events import listeners


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def set_versions(backend: str, version: str, rocm: Sequence[int] | None) -> None:
    """`version` is HIP's or CUDA's. `rocm` is ROCm's own, where that is known."""
    import torch
    from torch.torch_version import TorchVersion
    from torch.utils import cpp_extension

    is_rocm, is_cuda = backend == "rocm", backend == "cuda"
    major, minor = rocm or numbers(version)
    tag = f"rocm{major}.{minor}" if is_rocm else f"cu{major}{minor}" if is_cuda else "cpu"
    own = torch.__version__.partition("+")[0]
    vars(torch)["__version__"] = TorchVersion(f"{own}+{tag}")
    vars(torch.version).update(hip=version if is_rocm else None, cuda=version if is_cuda else None)
    if numbers(own) >= (2, 10):
        vars(torch.version)["rocm"] = f"{major}.{minor}.0" if is_rocm else None
    hip = numbers(version) if is_rocm else None
    if numbers(own) >= (2, 15):
        vars(cpp_extension).update(HIP_VERSION=hip, ROCM_VERSION=hip and (major, minor))
    else:
        vars(cpp_extension)["ROCM_VERSION"] = hip


def capability_of(arch: str) -> tuple[int, int]:
    """What the driver reports: 9.4 for gfx942, 9.0 for gfx90a and for sm_90."""
    patterns = (r"gfx(\d+)(?:-(\d))?-generic", r"gfx(\d+)(\d)[0-9a-f]\b", r"\w+_(\d+)(\d)")
    found = next(filter(None, (re.match(pattern, arch) for pattern in patterns)), None)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def set_machine(request: Mapping[str, Any]) -> None:
    """Set what build scripts look at to tell the backends apart. The GPU is the first target."""
    import torch
    from torch.utils import cpp_extension

    home, archs, has_gpu = request["home"], request["archs"], request["has_gpu"]
    is_rocm, is_cuda = request["backend"] == "rocm", request["backend"] == "cuda"
    vars(cpp_extension).update(
        IS_HIP_EXTENSION=is_rocm,
        ROCM_HOME=home if is_rocm else None,
        HIP_HOME=f"{home}/hip" if is_rocm else None,
        CUDA_HOME=home if is_cuda else None,
    )
    if is_rocm:
        listeners.append(_lack_nvidia_programs)
    arch = archs[0]
    # A trial may change the capability alone, to learn what depends on it.
    major, minor = request["capability"] or capability_of(arch)
    lanes = 64 if is_rocm and capability_of(arch)[0] < 10 else 32
    gpu = SimpleNamespace(name=arch, gcnArchName=arch, major=major, minor=minor, warp_size=lanes)
    vars(torch.cuda).update(
        is_available=lambda: has_gpu,
        device_count=lambda: int(has_gpu),
        current_device=lambda: 0,
        get_arch_list=lambda: [each.partition(":")[0] for each in archs],
        get_device_capability=lambda *_, **__: (gpu.major, gpu.minor),
        get_device_name=lambda *_, **__: arch,
        get_device_properties=lambda *_, **__: gpu,
    )


def _lack_nvidia_programs(kind: str, arguments: tuple[Any, ...]) -> None:
    """They are not on PATH, but a script may name one by its full path."""
    if kind == "popen" and Path(os.fsdecode(arguments[0])).name in ("nvcc", "nvidia-smi"):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), arguments[0])


def keep_tensors_on_the_cpu() -> None:
    """Many scripts make their test data on the GPU before they load the kernel."""
    import torch

    def on_cpu(value: Any) -> Any:
        is_device = isinstance(value, str | torch.device)
        return "cpu" if is_device and str(value).partition(":")[0] == "cuda" else value

    class OnCpu(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, function: Any, types: Any, given: Any = (), options: Any = None
        ) -> Any:
            if function is torch.Tensor.cuda:
                return given[0]
            if function is torch.Tensor.to:
                given = tuple(map(on_cpu, given))
            if options and "device" in options:
                options = {**options, "device": on_cpu(options["device"])}
            return function(*given, **options or {})

    OnCpu().__enter__()
