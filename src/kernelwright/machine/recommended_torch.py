"""The torch build that suits this machine's GPU. `./dev` runs this before it installs torch."""

from __future__ import annotations

import re

from kernelwright.base.process import Limits
from kernelwright.base.text import read_or_empty
from kernelwright.machine.amd_models import runtime_arch
from kernelwright.machine.survey import survey_local
from kernelwright.machine.system import system_path

ROCM_BUILD = "rocm7.2"
# The targets that this build has code for. With any other GPU, only the emulator could run the
# kernels, and it cannot use a ROCm torch.
_ROCM_TARGETS = (
    *("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030"),
    *("gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200", "gfx1201"),
)
_NVIDIA_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")
_FIRST_CUDA_13_DRIVER = 580


def recommended_build() -> str:
    """A folder of PyTorch's index, such as rocm7.2, cu130 or cpu."""
    survey = survey_local(None, Limits().probe)
    overridden = (runtime_arch(node, survey.variables) for node in survey.topology.nodes)
    targets = [arch for arch in (*survey.amd_archs, *overridden) if arch in _ROCM_TARGETS]
    if targets and survey.has_discrete_amd_gpu:
        return ROCM_BUILD
    if any(system_path(name).exists() for name in _NVIDIA_FILES):
        driver = re.search(
            r" (\d{3})\.\d", read_or_empty(system_path("/proc/driver/nvidia/version"))
        )
        return "cu126" if driver and int(driver[1]) < _FIRST_CUDA_13_DRIVER else "cu130"
    return ROCM_BUILD if targets else "cpu"


if __name__ == "__main__":
    print(recommended_build())
