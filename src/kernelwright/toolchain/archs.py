"""GPU targets: their spellings, their flags, and whether a compiler knows them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kernelwright import process
from kernelwright.checks import Code, Finding
from kernelwright.errors import Failure
from kernelwright.files import remembered
from kernelwright.toolchain.model import Toolchain

VARIABLES = {"rocm": "PYTORCH_ROCM_ARCH", "cuda": "TORCH_CUDA_ARCH_LIST"}
DEFAULTS = {"rocm": ("gfx942",), "cuda": ("sm_80",)}
_AMD = re.compile(r"gfx([0-9a-f]{3,4}|\d+(-\d)?-generic)(:(xnack|sramecc)[+-])*|amdgcnspirv")
_NVIDIA = re.compile(r"(?:(sm|compute)_(\d{2,3})|(\d{1,2})\.(\d))([af]?)(\+PTX)?")
_NVIDIA_NAMES = {
    "Volta": "7.0+PTX",
    "Turing": "7.5+PTX",
    "Ampere": "8.0 8.6+PTX",
    "Ada": "8.9+PTX",
    "Hopper": "9.0+PTX",
    "Blackwell": "10.0 12.0+PTX",
}
_EXAMPLES = {
    "rocm": "gfx90a (MI200), gfx942 (MI300) or gfx950 (MI350)",
    "cuda": "8.0 (A100) or 9.0 (H100)",
}


def backend_of(name: str) -> str | None:
    if _NVIDIA.fullmatch(name) or name in _NVIDIA_NAMES:
        return "cuda"
    return "rocm" if name.startswith("gfx") else None


def canonical(backend: str, names: Sequence[str], origin: str) -> tuple[str, ...]:
    """`gfx942`, `sm_90`, and `compute_90` for PTX: the names that a binary is read back with."""
    if not names:
        raise unknown(backend, f"{origin} names no target.")
    archs = []
    for name in " ".join(_NVIDIA_NAMES.get(given, given) for given in names).split():
        if backend == "rocm" and _AMD.fullmatch(name):
            archs.append(name)
        elif backend == "cuda" and (match := _NVIDIA.fullmatch(name)):
            number = (match[2] or match[3] + match[4]) + match[5]
            archs += [f"{match[1] or 'sm'}_{number}", *([f"compute_{number}"] if match[6] else [])]
        else:
            raise unknown(backend, f"{origin} names '{name}', which is no {backend} target.")
    return tuple(sorted(set(archs)))


def flags(backend: str, archs: Sequence[str]) -> list[str]:
    if backend == "rocm":
        return [f"--offload-arch={arch}" for arch in archs]
    return [f"-gencode=arch=compute_{arch.partition('_')[2]},code={arch}" for arch in archs]


def as_variable(archs: Sequence[str]) -> str:
    """The targets as PYTORCH_ROCM_ARCH or TORCH_CUDA_ARCH_LIST spells them."""
    spelled = (re.sub(r"^(sm|compute)_(\d+)(\d[af]?)$", _dotted, arch) for arch in archs)
    return ";".join(spelled)


def _dotted(match: re.Match[str]) -> str:
    return f"{match[2]}.{match[3]}" + ("+PTX" if match[1] == "compute" else "")


def require_known(toolchain: Toolchain, archs: Sequence[str], limit: float) -> None:
    """Refuse a target once, here, rather than once for each source."""

    def refusal() -> str:
        dry_run = ["-###", "-x", "hip"] if toolchain.backend == "rocm" else ["--dryrun", "-x", "cu"]
        command = [
            toolchain.compiler,
            *flags(toolchain.backend, archs),
            *dry_run,
            "-c",
            "/dev/null",
        ]
        result = process.run(command, limit=limit, env=toolchain.env)
        refused = r"(invalid target ID|[Uu]nsupported (HIP )?gpu architecture|invalid offload arch)"
        match = re.search(refused + r"[^;\n]*", result.output)
        return match[0] if match else ""

    if reason := remembered("archs", [toolchain.stamps, archs], refusal):
        raise unknown(toolchain.backend, f"{toolchain.title} refuses a target: {reason}.")


def unknown(backend: str, cause: str) -> Failure:
    fix = f"Set --arch or {VARIABLES[backend]} to targets such as {_EXAMPLES[backend]}."
    return Failure(Finding(Code.ARCH_UNKNOWN, cause, fix))
