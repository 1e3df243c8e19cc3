"""env.check: checks everything that a build depends on, in a form that suits a bug report."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kernelwright.base import process
from kernelwright.base.cache import cache_dir
from kernelwright.base.checks import Check, Code, Finding, pass_unless, skip_for_hardware
from kernelwright.base.errors import require_ok
from kernelwright.base.text import megabytes, without_credentials
from kernelwright.base.versions import dotted
from kernelwright.builder.ninja import launcher
from kernelwright.builder.target import COMPILER_VARIABLES
from kernelwright.context import auto
from kernelwright.context.model import Context
from kernelwright.context.outcomes import catch_failures, mismatch_check
from kernelwright.diagnose import environment, gpu_variables
from kernelwright.diagnose.amd_access import unusable_amd_gpu
from kernelwright.knowledge.backends import ROCM, Backend
from kernelwright.machine import system
from kernelwright.machine.torch_locks import locks_check
from kernelwright.registry.declare import stage
from kernelwright.registry.options import PROBE
from kernelwright.stages.env.check.compilers import host_checks, toolkit_checks
from kernelwright.toolchain.host import find_ninja

# The variables to show. A prefix such as TORCH_ or HIP_ could also match one with a secret.
_RELEVANT = (
    *("ROCM_PATH", "ROCM_HOME", "HIP_PATH", "HIP_PLATFORM", "HIP_CLANG_PATH", "PYTORCH_ROCM_ARCH"),
    *("CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST", "TORCH_EXTENSIONS_DIR", "PYTORCH_NVCC"),
    *("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
    *("HSA_OVERRIDE_GFX_VERSION", "HIPBLASLT_TENSILE_LIBPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"),
    *("MAX_JOBS", "KERNELWRIGHT_CACHE_DIR", "KERNELWRIGHT_BUILD_DIR", "KERNELWRIGHT_LAUNCHER"),
    *("KERNELWRIGHT_DEBIAN_MIRROR", "KERNELWRIGHT_ROCM_SDK_INDEX", "KERNELWRIGHT_TORCH_INDEX"),
    "KERNELWRIGHT_AMD_MIRROR",
    *COMPILER_VARIABLES,
    *environment.IGNORED_VARIABLES,
)
_MIN_FREE_DISK = 1_000_000_000


@stage("env.check", options=PROBE, part_of=("doctor", "matrix"), order=10)
def check(context: Context) -> Iterator[Check]:
    """Check torch, compilers, GPUs and variables."""
    limit = context.limits.probe
    yield from catch_failures("env.check:python", _python(context.python, limit))
    yield from catch_failures("env.check:torch", _torch(context))
    torch, backend = context.torch_if_usable(), auto.probe_backend(context)
    yield from catch_failures("env.check:host", host_checks(torch, limit))
    yield from catch_failures("env.check:ninja", _ninja(limit))
    if backend.is_gpu:
        yield from catch_failures(f"env.check:{backend}", toolkit_checks(context, backend))
        yield from catch_failures("env.check:gpus", _gpus(context, backend))
    yield from catch_failures("env.check:resources", _resources(context.jobs, context.build_dir))
    yield from catch_failures("env.check:variables", _variables(context, backend))
    yield locks_check("env.check:locks", torch, context.root)


def _python(python: Path, limit: float) -> Iterator[Check]:
    result = process.run([python, "--version"], limit=limit)
    require_ok(result, Code.NO_TORCH, f"{python} does not run", "Choose another --python.")
    machine = f"{system.distribution()} {platform.machine()}, {' '.join(platform.libc_ver())}"
    yield Check("env.check:python", "pass", f"{result.last_line} at {python} on {machine}")


def _torch(context: Context) -> Iterator[Check]:
    torch = context.torch(fresh=True)
    details = (f"has code for: {' '.join(torch.installed_archs)}",) if torch.archs else ()
    data = {
        "version": torch.version,
        "backend": torch.backend.name,
        "hip": torch.hip,
        "rocm": torch.rocm,
        "cuda": torch.cuda,
    }
    yield Check("env.check:torch", "pass", torch.title, details=details, data=data)


def _ninja(limit: float) -> Iterator[Check]:
    result = process.run([find_ninja(), "--version"], limit=limit)
    require_ok(result, Code.HOST_TOOLCHAIN, "Ninja does not run", "Run `pip install ninja`.")
    yield Check("env.check:ninja", "pass", f"Ninja {result.last_line}")


def _gpus(context: Context, backend: Backend) -> Iterator[Check]:
    survey = context.survey()
    if backend is ROCM and (causes := unusable_amd_gpu(survey)):
        yield mismatch_check("env.check:gpus", causes, "", allowed=False)
    elif visible := survey.visible(backend):
        names = ", ".join(f"{gpu.name} ({gpu.arch})" for gpu in visible)
        yield Check("env.check:gpus", "pass", f"the driver gives access to {names}")
    else:
        yield skip_for_hardware("env.check:gpus", "no GPU and no driver to check")


def _resources(jobs: int, build_dir: Path) -> Iterator[Check]:
    memory = system.usable_memory()
    findings, free = [], []
    if jobs * system.MEMORY_PER_JOB > memory:
        need = megabytes(jobs * system.MEMORY_PER_JOB)
        cause = f"{jobs} jobs may need {need} of memory, and {megabytes(memory)} is free."
        findings.append(
            Finding(Code.OUT_OF_MEMORY, cause, "Lower --jobs or MAX_JOBS, or get more memory.")
        )
    for folder in (build_dir, cache_dir()):
        free.append(
            shutil.disk_usage(next(f for f in (folder, *folder.parents) if f.exists())).free
        )
        if free[-1] < _MIN_FREE_DISK:
            cause = f"Only {megabytes(free[-1])} is free for {folder}."
            findings.append(Finding(Code.DISK_FULL, cause, "Free some space, or move that folder."))
    summary = f"{system.usable_cores()} cores, {megabytes(memory)} of memory, {megabytes(min(free))} of disk"
    yield pass_unless("env.check:resources", findings, f"{summary}; {jobs} jobs", otherwise="warn")


def _variables(context: Context, backend: Backend) -> Iterator[Check]:
    cache, limit = context.cache, context.limits.probe
    findings = environment.ignored_variable_findings(os.environ)
    if cache.remote and not launcher.uses_ccache(cache.launcher, limit):
        cause = "remote-cache is set, but only ccache reads it, and builds here do not use ccache."
        oldest = dotted(launcher.OLDEST_CCACHE)
        fix = f"Install ccache {oldest} or later, and unset CCACHE_DISABLE and `launcher`."
        findings.append(Finding(Code.IGNORED_VARIABLE, cause, fix))
    if backend is ROCM:
        nodes, variables = context.survey().topology.usable_nodes, context.survey().variables
        findings += [
            *(each.finding for each in gpu_variables.wrong_overrides(nodes, variables)),
            *gpu_variables.visibility_findings(nodes, variables),
        ]
    values = {
        name: without_credentials(os.environ[name]) for name in _RELEVANT if name in os.environ
    }
    result = pass_unless(
        "env.check:variables",
        findings,
        f"{len(values)} relevant variables are set",
        otherwise="warn",
    )
    yield replace(result, details=tuple(f"{name}={value}" for name, value in values.items()))
