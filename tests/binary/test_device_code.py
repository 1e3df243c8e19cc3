import pytest

from kernelwright.binary.device_code import read_device_code
from support.sources import kernel

SHARED = """#include <cuda_runtime.h>
__global__ void tile(float* x) {
  __shared__ float held[256];
  held[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = held[255 - threadIdx.x];
}
"""


@pytest.mark.slow_after(1)
@pytest.mark.compiles
@pytest.mark.parametrize(
    ("toolchain", "version", "flags"),
    [
        ("rocm", "7.2", []),
        ("rocm", "7.2", ["--offload-compress"]),
        ("rocm64", "6.4", ["--offload-compress"]),
    ],
)
def test_targets_and_kernels_are_read_from_every_bundle(
    project, request, toolchain, version, flags
):
    request.getfixturevalue(toolchain)
    project.write({"csrc/a.cu": SHARED, "csrc/b.cu": kernel()}).configure(f"device-flags = {flags}")
    library = project.run("build.full", "--rocm", version, "--arch", "gfx942,gfx1100").library
    assert (b"CCOB" in library.read_bytes()) == bool(flags)
    code = read_device_code(library, with_kernels=True)
    assert code.archs == ("gfx1100", "gfx942")
    assert {(k.name, k.arch, k.lds, k.wavefront) for k in code.kernels} == {
        (name, arch, lds, lanes)
        for name, lds in (("_Z4tilePf", 1024), ("_Z5twicePf", 0))
        for arch, lanes in (("gfx942", 64), ("gfx1100", 32))
    }


def test_nvidia_targets_are_read(project, nvcc):
    run = project.write({"csrc/a.cu": kernel()}).run("build.full", "--arch", "8.0;9.0a;8.9+PTX")
    assert read_device_code(run.library).archs == ("compute_89", "sm_80", "sm_89", "sm_90a")
