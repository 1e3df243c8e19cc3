"""GPU targets: their spellings, their flags, and whether a compiler knows them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from kernelwright.base import process
from kernelwright.base.cache import cached
from kernelwright.base.checks import Code, Finding
from kernelwright.base.errors import Failure
from kernelwright.knowledge.backends import CUDA, ROCM, Backend
from kernelwright.knowledge.gpu_targets import TARGETS
from kernelwright.machine.gpus import runs_on
from kernelwright.toolchain.model import Toolchain

_AMD = re.compile(r"gfx([0-9a-f]{3,4}|\d+(-\d)?-generic)(:(xnack|sramecc)[+-])*|amdgcnspirv")
_NVIDIA = re.compile(r"(?:(sm|compute)_(\d{2,3})|(\d{1,2})\.(\d))([af]?)(\+ptx)?")
# torch's names for NVIDIA's generations, and the names under which GPUs are sold.
_NAMES = {
    "volta": "7.0+ptx",
    "turing": "7.5+ptx",
    "ampere": "8.0 8.6+ptx",
    "ada": "8.9+ptx",
    "hopper": "9.0+ptx",
    "blackwell": "10.0 12.0+ptx",
    "a100": "8.0",
    "h100": "9.0",
    "h200": "9.0",
    "b200": "10.0",
    **{name: arch for arch, target in TARGETS.items() for name in target.products.split()},
}
# For shell completion. Any other target that the compiler knows works too.
SUGGESTED = ("native", *TARGETS, "sm_80", "sm_90", *_NAMES)


def backend_of(name: str) -> Backend | None:
    plain = plain_names(name)[0]
    return CUDA if _NVIDIA.fullmatch(plain) else ROCM if plain.startswith("gfx") else None


def plain_names(name: str) -> list[str]:
    """The targets that a name in any letter case stands for, such as gfx942 for MI300X."""
    return _NAMES.get(name.lower(), name.lower()).split() or [""]


def canonical(backend: Backend, names: Sequence[str], origin: str) -> tuple[str, ...]:
    """The targets as a binary names them: `gfx942`, `sm_90`, and `compute_90` for PTX."""
    if not names:
        raise unknown(backend, f"{origin} names no target.")
    archs = []
    for name in names:
        spelled = [arch for plain in plain_names(name) for arch in _spelling(backend, plain)]
        if not spelled:
            raise unknown(backend, f"{origin} names '{name}', which is not a {backend} target.")
        archs += spelled
    return tuple(sorted(set(archs)))


def _spelling(backend: Backend, name: str) -> list[str]:
    match = (_AMD if backend is ROCM else _NVIDIA).fullmatch(name)
    if match is None or backend is ROCM:
        return [name] if match else []
    number = (match[2] or match[3] + match[4]) + match[5]
    code = f"{match[1] or 'sm'}_{number}"
    return [code, f"compute_{number}"] if match[6] else [code]


def serving(held: Iterable[str], wanted: str) -> list[str]:
    """The targets among `held` that `wanted` asks for. `gfx942` asks for `gfx942:xnack-` too."""
    name, *features = wanted.split(":")
    opposites = {each[:-1] + ("-" if each.endswith("+") else "+") for each in features}
    fitting = [arch for arch in held if opposites.isdisjoint(arch.split(":"))]
    exact = [arch for arch in fitting if arch.partition(":")[0] == name]
    return exact or [arch for arch in fitting if "-generic" in arch and runs_on([arch], name)]


def flags(backend: Backend, archs: Sequence[str]) -> list[str]:
    return [backend.arch_flag.format(arch=arch, number=arch.partition("_")[2]) for arch in archs]


def as_variable(archs: Sequence[str]) -> str:
    """The targets as PYTORCH_ROCM_ARCH or TORCH_CUDA_ARCH_LIST spells them."""
    spelled = (re.sub(r"^(sm|compute)_(\d+)(\d[af]?)$", _dotted, arch) for arch in archs)
    return ";".join(spelled)


def _dotted(match: re.Match[str]) -> str:
    return f"{match[2]}.{match[3]}" + ("+PTX" if match[1] == "compute" else "")


def require_known(toolchain: Toolchain, archs: Sequence[str], limit: float) -> None:
    """Fail if the compiler rejects a target, so that it is reported once and not per source."""

    def refusal() -> str:
        dry_run = [toolchain.backend.dry_run_flag, "-x", toolchain.backend.language]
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

    if reason := cached("archs", [toolchain.stamps, archs], refusal):
        raise unknown(toolchain.backend, f"{toolchain.title} rejects a target: {reason}.")


def unknown(backend: Backend, cause: str) -> Failure:
    fix = f"Set --arch or {backend.arch_variable} to targets such as {backend.arch_examples}."
    return Failure(Finding(Code.ARCH_UNKNOWN, cause, fix))
