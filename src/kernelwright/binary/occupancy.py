"""How many waves of an AMD kernel fit on one SIMD, and which resource allows no more.

The number is the one that the compiler reports, which is the best case: the block is as large as
the kernel allows, and the launch adds no dynamic LDS.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

from kernelwright.binary.device_code import Kernel
from kernelwright.knowledge import gpu_targets
from kernelwright.knowledge.gpu_targets import ComputeUnit


@dataclass(frozen=True)
class Occupancy:
    waves: int
    # What the target allows any kernel.
    most: int
    # "VGPRs", "SGPRs" or "LDS". None if the kernel reaches `most`.
    limit: str | None


# The most SGPRs with which so many waves fit. Seven always do.
_SGPRS_FOR_WAVES = {10: 80, 9: 88, 8: 100}


def occupancy_of(kernel: Kernel) -> Occupancy | None:
    """None for a target that is not in the table, or a kernel whose record lacks something."""
    target = gpu_targets.find(kernel.arch)
    if target is None or kernel.wavefront not in (32, 64) or kernel.largest_block < 1:
        return None
    unit = target.unit
    allowed = {
        "VGPRs": _waves_by_vgprs(kernel, unit),
        "LDS": _waves_by_lds(kernel, unit),
        "SGPRs": _waves_by_sgprs(kernel, unit),
    }
    limit = min(allowed, key=allowed.__getitem__)
    if allowed[limit] >= unit.waves:
        return Occupancy(unit.waves, unit.waves, None)
    return Occupancy(max(allowed[limit], 1), unit.waves, limit)


def _waves_by_vgprs(kernel: Kernel, unit: ComputeUnit) -> int:
    # With half the lanes there are twice the registers, given out in steps of twice the size.
    step = unit.vgpr_step * 64 // kernel.wavefront
    return unit.vgprs // unit.vgpr_step // max(ceil(kernel.vgprs / step), 1)


def _waves_by_sgprs(kernel: Kernel, unit: ComputeUnit) -> int:
    if not unit.shares_sgprs:
        return unit.waves
    return max(
        (waves for waves, most in _SGPRS_FOR_WAVES.items() if kernel.sgprs <= most), default=7
    )


def _waves_by_lds(kernel: Kernel, unit: ComputeUnit) -> int:
    if kernel.lds < 1:
        return unit.waves
    units = 2 if kernel.uses_wgp else 1
    simds, blocks = unit.simds * units, unit.lds_bytes * units // kernel.lds
    block_waves = ceil(kernel.largest_block / kernel.wavefront)
    largest_blocks = min(blocks, unit.waves * simds // block_waves, unit.barriers * units)
    # Blocks of one wave need no barrier and leave no gap, so with little LDS they do better.
    return ceil(max(largest_blocks * block_waves, blocks) / simds)
