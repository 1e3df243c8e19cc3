"""Each family of arithmetic instructions against the same C++ on the host."""

import pytest

from support.hip_programs import Program

pytestmark = pytest.mark.compiles
FAMILIES = [
    *("integers", "rare_integers", "bit_fields", "parts", "floats", "doubles", "halves"),
    *("packed", "conversions", "transcendentals", "modes", "fp8"),
]
# Both sides must round after every operation, and let signed integers wrap.
EXACT = ("-O2", "-fwrapv", "-ffp-contract=off", "-Xclang", "-ffloat16-excess-precision=none")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("toolchain", "archs"), [("rocm", ["gfx942", "gfx950"]), ("rocm64", ["gfx90a"])]
)
def test_every_family_agrees_with_the_host(request, tmp_path, toolchain, archs):
    targets = [f"--offload-arch={arch}" for arch in archs]
    root = request.getfixturevalue(toolchain)
    program = Program.build(root, "arithmetic.hip", tmp_path, *EXACT, *targets)
    endings = {
        (arch, family): program.run(family, arch=arch)
        for arch in archs
        for family in FAMILIES
        if (arch, family) != ("gfx90a", "fp8")
    }
    assert {key: end for key, end in endings.items() if end.code or end.faults} == {}
