"""Line tables serve the emulator's findings, and must change nothing else."""

from pathlib import Path

import pytest

from support.files import REPOSITORY
from support.libraries import device_sections, host_sections

# A call that is not inlined has registers to save, which is what a debug build changes.
SOURCE = """
#include <cuda_runtime.h>
__device__ __noinline__ float inner(float* x, int i) { return sinf(x[i]) + __shfl_xor(x[0], 1); }
__device__ __noinline__ float outer(float* x, int i) { return inner(x, i) * inner(x, i + 1); }
__global__ void kernel(float* x) { atomicAdd(x, outer(x, threadIdx.x)); }
void launch(float* x) { kernel<<<1, 64>>>(x); }
"""


@pytest.mark.parametrize(("toolchain", "version"), [("rocm", "7.2"), ("rocm64", "6.4")])
@pytest.mark.compiles
def test_they_change_no_instruction_and_hold_no_path(project, request, toolchain, version):
    root = request.getfixturevalue(toolchain)
    words = ("build.full", "--backend=rocm", "--rocm", version, "--no-verify")
    project.write({"csrc/a.cu": SOURCE})
    library = project.run(*words).library
    with_lines, on_host = device_sections(library), host_sections(library)
    library = project.configure('device-flags = ["-g0"]').run(*words).library
    without = device_sections(library)
    assert ".debug_line" not in {*without, *host_sections(library)}
    assert b"a.cu" in with_lines[".debug_line"] and b"a.cu" in on_host[".debug_line"]
    for name in (".text", ".rodata", ".note"):
        assert with_lines[name] == without[name]
    host_lines = [data for name, data in on_host.items() if name.startswith(".debug")]
    for path in (project.root, root.parent, REPOSITORY, Path.home() / ".cache"):
        assert bytes(path) not in b"".join([*with_lines.values(), *host_lines])
