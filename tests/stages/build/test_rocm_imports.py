"""The ops import only what every supported ROCm has, since torch's own copy is the one that loads.

Before adding a name, find it in the oldest and the newest ROCm: for HIP in clr's
`hipamd/src/hip_hcc.map.in`, with its version, and for hipBLASLt in `hipblaslt.h`. Its C++ classes
do not qualify, since their sizes change between releases.
"""

import re

import pytest

from kernelwright.binary import elf

HIP = {
    *("__hipRegisterFatBinary", "__hipUnregisterFatBinary", "__hipRegisterFunction"),
    *("__hipPopCallConfiguration", "hipLaunchKernel", "hipMemsetAsync", "hipStreamSynchronize"),
    *("hipGetDevice", "hipGetErrorString", "hipGetLastError"),
}
BLAS = {
    *("Create", "Matmul", "MatmulAlgoGetHeuristic"),
    *("MatmulDescCreate", "MatmulDescDestroy", "MatmulDescSetAttribute"),
    *("MatmulPreferenceCreate", "MatmulPreferenceDestroy", "MatmulPreferenceSetAttribute"),
    *("MatrixLayoutCreate", "MatrixLayoutDestroy", "MatrixLayoutSetAttribute"),
}
IN_EVERY_ROCM = {
    *((name, "hip_4.2") for name in HIP),
    ("hipStreamIsCapturing", "hip_4.3"),
    *((f"hipblasLt{name}", "") for name in BLAS),
}
OF_ROCM = re.compile(r"(?<![a-z])(hip|roc|hsa|amd|miopen|[nr]ccl)", re.IGNORECASE)


@pytest.mark.compiles
@pytest.mark.parametrize(
    ("toolchain", "version", "archs"),
    # The targets of other tests' builds, so that this one compiles nothing more.
    [("rocm", "7.2", "gfx942"), ("rocm64", "6.4", "gfx90a;gfx1100")],
)
def test_the_ops_import_only_names_that_every_rocm_has(
    request, repository, toolchain, version, archs
):
    request.getfixturevalue(toolchain)
    run = repository(
        "build.full", "--backend=rocm", "--rocm", version, "--arch", archs, "--no-verify"
    )
    imports = elf.read_library(run.library).undefined.items()
    from_rocm = {(name, tag) for name, tag in imports if OF_ROCM.search(name)}
    assert ("hipblasLtMatmul", "") in from_rocm
    assert from_rocm - IN_EVERY_ROCM == set()
