"""env.check: everything that a build depends on, in a form fit for a bug report."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import replace

from kernelwright import process
from kernelwright.builder import folders, launcher
from kernelwright.builder.target import COMPILER_VARIABLES
from kernelwright.checks import Check, Code, Finding, Status
from kernelwright.diagnose import environment
from kernelwright.errors import Failure
from kernelwright.files import cache_dir, megabytes, without_credentials
from kernelwright.machine import gpus, kfd, system
from kernelwright.machine.torch import Torch, find_torch, torch_if_usable
from kernelwright.progress import Progress
from kernelwright.settings import Settings
from kernelwright.stages import compilers
from kernelwright.stages.locks import locks_check
from kernelwright.stages.outcomes import guarded, lacking_hardware, verdict
from kernelwright.stages.placement import unusable_amd_gpu
from kernelwright.stages.targets import probe_backend
from kernelwright.toolchain.host import find_ninja
from kernelwright.versions import dotted

# Named one by one: a prefix such as TORCH_ or HIP_ could also match someone's token.
_RELEVANT = (
    *("ROCM_PATH", "ROCM_HOME", "HIP_PATH", "HIP_PLATFORM", "HIP_CLANG_PATH", "PYTORCH_ROCM_ARCH"),
    *("CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST", "TORCH_EXTENSIONS_DIR", "PYTORCH_NVCC"),
    *("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    *("HSA_OVERRIDE_GFX_VERSION", "HIPBLASLT_TENSILE_LIBPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"),
    *("MAX_JOBS", "KERNELWRIGHT_CACHE_DIR", "KERNELWRIGHT_BUILD_DIR", "KERNELWRIGHT_LAUNCHER"),
    *("KERNELWRIGHT_DEBIAN_MIRROR", "KERNELWRIGHT_ROCM_SDK_INDEX", "KERNELWRIGHT_TORCH_INDEX"),
    *COMPILER_VARIABLES,
    *environment.IGNORED_VARIABLES,
)
_LEAST_DISK = 1_000_000_000


def check_environment(settings: Settings, progress: Progress) -> Iterator[Check]:
    """Look at Python, torch, the compilers, the GPUs and the variables."""
    yield from guarded("env.check:python", _python(settings))
    yield from guarded("env.check:torch", _torch(settings))
    torch = torch_if_usable(settings)
    backend = probe_backend(settings, torch)
    yield from guarded("env.check:host", compilers.host_checks(torch, settings))
    yield from guarded("env.check:ninja", _ninja(settings))
    if backend != "cpu":
        yield from guarded(
            f"env.check:{backend}", compilers.toolkit_checks(backend, torch, settings)
        )
        yield from guarded("env.check:gpus", _gpus(backend, torch, settings))
    yield from guarded("env.check:resources", _resources(settings))
    yield _variables(backend, settings)
    yield locks_check("env.check:locks", torch, settings)


def _python(settings: Settings) -> Iterator[Check]:
    result = process.run([settings.python, "--version"], limit=settings.probe_limit)
    if not result.ok:
        raise Failure.of(
            result, Code.NO_TORCH, f"{settings.python} does not run", "Choose another --python."
        )
    machine = f"{system.distribution()} {platform.machine()}, {' '.join(platform.libc_ver())}"
    yield Check("env.check:python", "pass", f"{result.last_line} at {settings.python} on {machine}")


def _torch(settings: Settings) -> Iterator[Check]:
    torch = find_torch(settings, fresh=True)
    details = (f"built for: {' '.join(torch.archs)}",) if torch.archs else ()
    data = {
        "version": torch.version,
        "backend": torch.backend,
        "hip": torch.hip,
        "cuda": torch.cuda,
    }
    yield Check("env.check:torch", "pass", torch.title, details=details, data=data)


def _ninja(settings: Settings) -> Iterator[Check]:
    result = process.run([find_ninja(), "--version"], limit=settings.probe_limit)
    if not result.ok:
        raise Failure.of(
            result, Code.HOST_TOOLCHAIN, "Ninja does not run", "Run `pip install ninja`."
        )
    yield Check("env.check:ninja", "pass", f"Ninja {result.last_line}")


def _gpus(backend: str, torch: Torch | None, settings: Settings) -> Iterator[Check]:
    findings = unusable_amd_gpu(torch, settings) if backend == "rocm" else []
    if findings:
        status: Status = "warn" if findings[0].code == Code.WRONG_TORCH else "fail"
        yield verdict("env.check:gpus", findings, "", status)
    elif visible := gpus.from_driver(backend, settings):
        names = ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in visible)
        yield Check("env.check:gpus", "pass", f"the driver gives access to {names}")
    else:
        yield lacking_hardware("env.check:gpus", "no GPU and no driver to check")


def _resources(settings: Settings) -> Iterator[Check]:
    memory, jobs = system.usable_memory(), settings.jobs or system.default_jobs()
    findings, free = [], []
    if jobs * system.MEMORY_PER_JOB > memory:
        need = megabytes(jobs * system.MEMORY_PER_JOB)
        cause = f"{jobs} jobs may need {need} of memory, and {megabytes(memory)} is free."
        findings.append(
            Finding(Code.OUT_OF_MEMORY, cause, "Lower --jobs or MAX_JOBS, or get more memory.")
        )
    for folder in (folders.build_dir(settings), cache_dir()):
        free.append(
            shutil.disk_usage(next(f for f in (folder, *folder.parents) if f.exists())).free
        )
        if free[-1] < _LEAST_DISK:
            cause = f"Only {megabytes(free[-1])} is free for {folder}."
            findings.append(Finding(Code.DISK_FULL, cause, "Free some space, or move that folder."))
    summary = f"{system.usable_cores()} cores, {megabytes(memory)} of memory, {megabytes(min(free))} of disk"
    yield verdict("env.check:resources", findings, f"{summary}; {jobs} jobs", "warn")


def _variables(backend: str, settings: Settings) -> Check:
    nodes = kfd.usable_nodes()
    findings = environment.ignored_variable_findings()
    if settings.text("remote-cache") and not launcher.uses_ccache(settings):
        cause = "remote-cache is set, but only ccache reads it, and builds here do not use ccache."
        oldest = dotted(launcher.OLDEST_CCACHE)
        fix = f"Install ccache {oldest} or later, and unset CCACHE_DISABLE and `launcher`."
        findings.append(Finding(Code.IGNORED_VARIABLE, cause, fix))
    if backend == "rocm":
        findings += [*environment.override_findings(nodes), *environment.visibility_findings(nodes)]
    values = {
        name: without_credentials(os.environ[name]) for name in _RELEVANT if name in os.environ
    }
    check = verdict(
        "env.check:variables", findings, f"{len(values)} relevant variables are set", "warn"
    )
    return replace(check, details=tuple(f"{name}={value}" for name, value in values.items()))
