"""Our occupancy against the compiler's, for kernels that claim chosen amounts of each resource."""

import re
import subprocess
from dataclasses import replace

import pytest

from kernelwright.binary.device_code import Kernel, read_kernels
from kernelwright.binary.occupancy import occupancy_of


def claiming(name, *, registers=("v0",), lds=0, block=256):
    clobbers = ", ".join(f'"{register}"' for register in registers)
    shared = f'__attribute__((shared)) char held[{lds}]; asm volatile("" :: "v"(held));'
    return (
        f'extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, {block}))) '
        f'void {name}() {{ asm volatile("" ::: {clobbers}); {shared if lds else ""} }}\n'
    )


def compare(rocm, folder, source, arch, *flags):
    """Our occupancy of each kernel, and the compiler's number of waves."""
    command = [rocm / "llvm/bin/clang++", "-x", "hip", "-", "-O1", f"--offload-arch={arch}", *flags]
    # Without HIP's headers and libraries this takes a fraction of a second.
    command += ["-nogpuinc", "-nogpulib", "--cuda-device-only", "--no-gpu-bundle-output", "-c"]
    command += ["-Rpass-analysis=kernel-resource-usage", "-o", folder / "a.co"]
    done = subprocess.run(command, input=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said = re.findall(r"Function Name: (\w+).*?Occupancy \[waves/SIMD\]: (\d+)", done.stderr, re.S)
    kernels = read_kernels(arch, (folder / "a.co").read_bytes())
    return {k.name: occupancy_of(k) for k in kernels}, {name: int(waves) for name, waves in said}


@pytest.mark.parametrize(
    "target",
    [
        *("gfx908", "gfx90a", "gfx942:xnack-", "gfx950", "gfx1030", "gfx1100", "gfx1201"),
        "gfx1100 -mwavefrontsize64 -mcumode",
    ],
)
def test_occupancy_is_the_compilers(rocm, tmp_path, target):
    source = claiming("idle")
    for last in (23, 24, 63, 64, 71, 72, 95, 96, 127, 128, 167, 168, 255):
        source += claiming(f"VGPRs_{last}", registers=[f"v{last}"])
    for last in (70, 80, 90, 99):
        source += claiming(f"SGPRs_{last}", registers=[f"s{last}"])
    for size in (1024, 3000, 9000, 20000, 65536):
        for block in (64, 128, 192, 768, 1024):
            source += claiming(f"LDS_{size}_{block}", lds=size, block=block)
    if target.startswith("gfx9"):
        source += claiming("VGPRs_with_agprs", registers=["v61", "a99"])
    ours, theirs = compare(rocm, tmp_path, source, *target.split())
    assert {name: each.waves for name, each in ours.items()} == theirs
    assert len(set(theirs.values())) > 5
    for name, each in ours.items():
        assert each.most == theirs["idle"]
        assert each.limit == (name.partition("_")[0] if each.waves < each.most else None)


def test_there_is_no_number_without_the_facts():
    known = Kernel("k", "gfx942", 128, 0, 16, 0, 0, 0, 0, 64, 256, uses_wgp=False)
    assert occupancy_of(known).waves == 4
    for change in ({"arch": "gfx1399"}, {"arch": "gfx11-generic"}, {"wavefront": 0}):
        assert occupancy_of(replace(known, **change)) is None
