"""The build of torch that suits this machine's GPU. `./dev` asks for it before there is a torch."""

from __future__ import annotations

import re

from kernelwright.machine.survey import survey_here
from kernelwright.machine.system import kernel_text, system_path
from kernelwright.process import Limits

ROCM_BUILD = "rocm7.2"
# The integrated GPUs that this build has code for, and that are fast enough to be worth it.
_STRIX = ("gfx1150", "gfx1151")
_NVIDIA_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")
_FIRST_CUDA_13_DRIVER = 580


def fitting_build() -> str:
    """A folder of PyTorch's index, such as rocm7.2, cu130 or cpu."""
    survey = survey_here(None, Limits().probe)
    if survey.has_discrete_amd_gpu:
        return ROCM_BUILD
    if any(system_path(name).exists() for name in _NVIDIA_FILES):
        driver = re.search(r" (\d{3})\.\d", kernel_text(system_path("/proc/driver/nvidia/version")))
        return "cu126" if driver and int(driver[1]) < _FIRST_CUDA_13_DRIVER else "cu130"
    return ROCM_BUILD if set(survey.amd_archs) & set(_STRIX) else "cpu"


if __name__ == "__main__":
    print(fitting_build())
