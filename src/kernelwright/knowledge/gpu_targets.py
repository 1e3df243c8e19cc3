"""AMD's GPU targets, one row each. The emulator's C++ reads the same rows, through `cpp_header`.

A target with no row can still be built for. The functions then answer from its name.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

# What only some targets have. The emulator's instruction tables name these as `kFp8Fnuz` and so on.
FEATURES = MAD_F32, GFX90A_CACHES, CDNA3, CDNA4, FP8_FNUZ, FP8_OCP = (
    *("MadF32", "Gfx90aCaches", "Cdna3", "Cdna4", "Fp8Fnuz", "Fp8Ocp"),
)


class ComputeUnit(NamedTuple):
    simds: int
    # These three are per SIMD. The registers are counted for waves of 64 lanes.
    waves: int
    vgprs: int
    vgpr_step: int
    lds_bytes: int = 64 << 10
    barriers: int = 16
    # RDNA gives every wave its own full set of SGPRs.
    shares_sgprs: bool = False


class Product(NamedTuple):
    """The product that the emulator reports for a target."""

    name: str
    compute_units: int
    chiplets: int
    memory_gib: int
    l2_mib: int
    bus_bits: int
    clock_mhz: int
    memory_clock_mhz: int
    wall_clock_mhz: int
    # Its PCI device ID.
    chip_id: int


class GpuTarget(NamedTuple):
    unit: ComputeUnit
    # The generic target whose code it also runs.
    generic: str = ""
    features: tuple[str, ...] = ()
    # Product names that --arch accepts for it.
    products: str = ""
    # None if the emulator cannot run it.
    device: Product | None = None
    # What a code object's ELF header calls it. Only an emulated target needs it.
    elf_number: int | None = None


_GCN = ComputeUnit(simds=4, waves=10, vgprs=256, vgpr_step=4, shares_sgprs=True)
# From gfx90a on, VGPRs and AGPRs are one file, and a kernel's count of VGPRs includes both.
_CDNA = _GCN._replace(waves=8, vgprs=512, vgpr_step=8)
_RDNA = ComputeUnit(simds=2, waves=16, vgprs=512, vgpr_step=8)
_LARGE_RDNA = _RDNA._replace(vgprs=768, vgpr_step=12)

# Of the targets that a library was built for, the emulator takes the first in this order.
TARGETS = {
    "gfx942": GpuTarget(
        _CDNA,
        "gfx9-4-generic",
        (CDNA3, FP8_FNUZ),
        "mi300 mi300a mi300x mi308x mi325 mi325x",
        Product("AMD Instinct MI300X", 304, 8, 192, 4, 8192, 2100, 1300, 100, 0x74A1),
        elf_number=0x4C,
    ),
    "gfx90a": GpuTarget(
        _CDNA,
        features=(MAD_F32, GFX90A_CACHES),
        products="mi200 mi210 mi250 mi250x",
        device=Product("AMD Instinct MI210", 104, 1, 64, 8, 4096, 1700, 1600, 25, 0x740F),
        elf_number=0x3F,
    ),
    "gfx950": GpuTarget(
        _CDNA._replace(lds_bytes=160 << 10),
        "gfx9-4-generic",
        (CDNA3, CDNA4, FP8_OCP),
        "mi350 mi350x mi355 mi355x",
        Product("AMD Instinct MI355X", 256, 8, 288, 4, 8192, 2400, 2000, 100, 0x75A3),
        elf_number=0x4F,
    ),
    "gfx908": GpuTarget(_GCN, features=(MAD_F32,), products="mi100"),
    **dict.fromkeys(("gfx900", "gfx906"), GpuTarget(_GCN, "gfx9-generic", (MAD_F32,))),
    **dict.fromkeys(("gfx1030", "gfx1031", "gfx1032"), GpuTarget(_RDNA, "gfx10-3-generic")),
    **dict.fromkeys(("gfx1100", "gfx1101", "gfx1151"), GpuTarget(_LARGE_RDNA, "gfx11-generic")),
    **dict.fromkeys(("gfx1102", "gfx1103", "gfx1150"), GpuTarget(_RDNA, "gfx11-generic")),
    **dict.fromkeys(("gfx1200", "gfx1201"), GpuTarget(_LARGE_RDNA, "gfx12-generic", (FP8_OCP,))),
}
EMULATED = {arch: target.device for arch, target in TARGETS.items() if target.device}
DEFAULT = next(iter(TARGETS))


def find(arch: str) -> GpuTarget | None:
    """The row for a name, which may have features, as `gfx942:xnack-` has."""
    return TARGETS.get(arch.partition(":")[0])


def generation(arch: str) -> int:
    """9 for gfx942, and 11 for gfx1151."""
    return int(arch[3:-2])


def wave_size(arch: str) -> int:
    return 64 if arch.startswith("gfx9") else 32


def lds_bytes(arch: str) -> int:
    """The most shared memory that a block can have."""
    target = find(arch)
    return (target.unit if target else _GCN).lds_bytes


def has_feature(arch: str, feature: str) -> bool:
    target = find(arch)
    return target is not None and feature in target.features


def is_integrated(arch: str) -> bool:
    """The APUs of LLVM's table of processors. An MI300A is a gfx942, and so is not among them."""
    return bool(re.fullmatch(r"gfx(801|810|90[29c]|1013|103[3567]|1103|11[57].)", arch))


def runs_generic(arch: str, generic: str) -> bool:
    """Whether a GPU runs the code for a generic target, such as gfx11-generic."""
    if target := find(arch):
        return target.generic == generic
    return arch.startswith(generic.removesuffix("generic").replace("-", ""))


def cpp_header() -> str:
    """The emulated targets as the array `kTargets`, with the fields of their unit and device."""
    types = {str: "std::string_view", int: "uint32_t", bool: "bool"}
    rows = []
    for arch, device in EMULATED.items():
        version = {"major": generation(arch), "minor": int(arch[-2], 16)}
        features = sum(1 << FEATURES.index(feature) for feature in TARGETS[arch].features)
        row = {"arch": arch, **version, "features": features, "wave_size": wave_size(arch)}
        rows.append({**row, **TARGETS[arch].unit._asdict(), **device._asdict()})
    bits = ", ".join(f"k{name} = {1 << bit}" for bit, name in enumerate(FEATURES))
    fields = " ".join(f"{types[type(value)]} {name};" for name, value in rows[0].items())
    values = ", ".join("{" + ", ".join(map(json.dumps, row.values())) + "}" for row in rows)
    return (
        "#pragma once\n#include <cstdint>\n#include <string_view>\nnamespace emulator {\n"
        f"enum Feature : uint32_t {{ {bits} }};\nstruct Target {{ {fields} }};\n"
        f"constexpr Target kTargets[] = {{{values}}};\n}}\n"
    )
