"""How many waves of an AMD kernel fit on one SIMD, and which resource allows no more.

The number is the one that the compiler reports, which is the best case: the block is as large as
the kernel allows, and the launch adds no dynamic LDS.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import ceil

from kernelwright.binary.device_code import Kernel


@dataclass(frozen=True)
class Occupancy:
    waves: int
    # What the target allows any kernel.
    most: int
    # "VGPRs", "SGPRs" or "LDS". None if the kernel reaches `most`.
    limit: str | None


@dataclass(frozen=True)
class _Hardware:
    # These three are of one SIMD. The registers are counted for waves of 64 lanes.
    waves: int
    vgprs: int
    vgpr_step: int
    # These three are of one compute unit.
    simds: int
    lds: int = 64 << 10
    barriers: int = 16
    # RDNA gives every wave its own full set of SGPRs.
    shares_sgprs: bool = False


_GCN = _Hardware(waves=10, vgprs=256, vgpr_step=4, simds=4, shares_sgprs=True)
# From gfx90a on, VGPRs and AGPRs are one file, and a kernel's count of VGPRs includes both.
_CDNA = replace(_GCN, waves=8, vgprs=512, vgpr_step=8)
_RDNA = _Hardware(waves=16, vgprs=512, vgpr_step=8, simds=2)
_LARGE_RDNA = replace(_RDNA, vgprs=768, vgpr_step=12)
TARGETS = {
    **dict.fromkeys(("gfx900", "gfx906", "gfx908"), _GCN),
    **dict.fromkeys(("gfx90a", "gfx942"), _CDNA),
    "gfx950": replace(_CDNA, lds=160 << 10),
    **dict.fromkeys(("gfx1030", "gfx1031", "gfx1032", "gfx1102", "gfx1103", "gfx1150"), _RDNA),
    **dict.fromkeys(("gfx1100", "gfx1101", "gfx1151", "gfx1200", "gfx1201"), _LARGE_RDNA),
}
# The most SGPRs with which so many waves fit. Seven always do.
_SGPRS_FOR_WAVES = {10: 80, 9: 88, 8: 100}


def occupancy_of(kernel: Kernel) -> Occupancy | None:
    """None for a target that is not in the table, or a kernel whose record lacks something."""
    hardware = TARGETS.get(kernel.arch.partition(":")[0])
    if hardware is None or kernel.wavefront not in (32, 64) or kernel.largest_block < 1:
        return None
    allowed = {
        "VGPRs": _waves_by_vgprs(kernel, hardware),
        "LDS": _waves_by_lds(kernel, hardware),
        "SGPRs": _waves_by_sgprs(kernel, hardware),
    }
    limit = min(allowed, key=allowed.__getitem__)
    if allowed[limit] >= hardware.waves:
        return Occupancy(hardware.waves, hardware.waves, None)
    return Occupancy(max(allowed[limit], 1), hardware.waves, limit)


def _waves_by_vgprs(kernel: Kernel, hardware: _Hardware) -> int:
    # With half the lanes there are twice the registers, given out in steps of twice the size.
    step = hardware.vgpr_step * 64 // kernel.wavefront
    return hardware.vgprs // hardware.vgpr_step // max(ceil(kernel.vgprs / step), 1)


def _waves_by_sgprs(kernel: Kernel, hardware: _Hardware) -> int:
    if not hardware.shares_sgprs:
        return hardware.waves
    return max(
        (waves for waves, most in _SGPRS_FOR_WAVES.items() if kernel.sgprs <= most), default=7
    )


def _waves_by_lds(kernel: Kernel, hardware: _Hardware) -> int:
    if kernel.lds < 1:
        return hardware.waves
    units = 2 if kernel.uses_wgp else 1
    simds, blocks = hardware.simds * units, hardware.lds * units // kernel.lds
    block_waves = ceil(kernel.largest_block / kernel.wavefront)
    largest_blocks = min(blocks, hardware.waves * simds // block_waves, hardware.barriers * units)
    # Blocks of one wave need no barrier and leave no gap, so with little LDS they do better.
    return ceil(max(largest_blocks * block_waves, blocks) / simds)
