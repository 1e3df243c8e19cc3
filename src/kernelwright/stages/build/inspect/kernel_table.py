"""The table of a library's kernels: their registers, spills and occupancy."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

from kernelwright.binary.device_code import Kernel
from kernelwright.binary.occupancy import occupancy_of

_ASSUMED = (
    "occupancy: waves per SIMD, and what limits them. It is the best case: no dynamic LDS, "
    "and blocks as large as __launch_bounds__ allows, else of 1024 threads"
)


def worst_first(kernels: Iterable[Kernel]) -> list[Kernel]:
    """By spills, of VGPRs before the cheaper SGPRs, and then from the lowest occupancy."""

    def rank(kernel: Kernel) -> tuple[float, ...]:
        occupancy = occupancy_of(kernel)
        share = occupancy.waves / occupancy.most if occupancy else 1
        return -kernel.vgpr_spills, -kernel.sgpr_spills, share, -kernel.scratch, -kernel.vgprs

    return sorted(kernels, key=rank)


def kernel_table(
    kernels: Sequence[Kernel], names: Mapping[str, str], most: int | None
) -> Iterator[str]:
    """A row for each of the first `most` kernels. The name is last, so only it needs to wrap."""
    if not kernels:
        return
    targets = _target_labels({kernel.arch for kernel in kernels})
    width = max(map(len, ("target", *targets.values())))
    yield f"{'target':{width}} occupancy   VGPR AGPR SGPR spills scratch    LDS wave  kernel"
    for k in kernels[:most]:
        yield (
            f"{targets[k.arch]:{width}} {_occupancy(k):11} {k.vgprs:4} {k.agprs:4} {k.sgprs:4} "
            f"{k.vgpr_spills + k.sgpr_spills:6} {k.scratch:7} {k.lds:6} {k.wavefront:4}  "
            f"{names[k.name]}"
        )
    if most and len(kernels) > most:
        rest = len(kernels) - most
        yield f"and {rest:,} more; `--kernel PATTERN` chooses some, and --verbose shows all"
    if any(map(occupancy_of, kernels)):
        yield _ASSUMED


def kernel_record(kernel: Kernel) -> dict[str, object]:
    """A kernel as a report has it."""
    occupancy = occupancy_of(kernel)
    return {
        **asdict(kernel),
        "occupancy": occupancy and occupancy.waves,
        "max_occupancy": occupancy and occupancy.most,
        "occupancy_limit": occupancy and occupancy.limit,
    }


def _target_labels(archs: set[str]) -> dict[str, str]:
    """Leave out features such as `:xnack-`, unless they are all that tells two targets apart."""
    bare = {arch: arch.partition(":")[0] for arch in archs}
    return bare if len(set(bare.values())) == len(archs) else {arch: arch for arch in archs}


def _occupancy(kernel: Kernel) -> str:
    occupancy = occupancy_of(kernel)
    return f"{occupancy.waves}/{occupancy.most} {occupancy.limit or ''}" if occupancy else "-"
