"""Ported code gives on 64 lanes what it gave on 32, and is still the same for CUDA."""

import subprocess
from pathlib import Path

import pytest

from support.hip_programs import Program

ORIGINAL = Path(__file__).with_name("warps_of_32.cu")


@pytest.fixture
def ported(project, rocm):
    run = project.write({"csrc/a.cu": ORIGINAL.read_text()}).run("port.fix", "--apply")
    assert (run.code, run.findings) == (0, []), run
    return project.root / "csrc/a.cu"


def test_it_passes_its_own_checks_on_gfx942(ported, rocm, tmp_path):
    names = ("DeviceSynchronize", "FuncSetAttribute", "FuncAttributeMaxDynamicSharedMemorySize")
    as_hipify = [f"-Dcuda{name}=hip{name}" for name in names]
    as_hipify += (f"-D__nv_{name}=__hip_{name}" for name in ("bfloat16", "bfloat162"))
    ending = Program.build(rocm, ported, tmp_path, "-DUSE_ROCM", *as_hipify).run()
    assert (ending.faults, ending.stdout) == ([], b"as on 32 lanes\n"), ending.stderr


@pytest.mark.slow
def test_nvcc_makes_the_same_instructions_of_it(ported, nvcc):
    def instructions():
        command = [nvcc.compiler, "-arch=sm_80", "-ptx", "-w", "-o", "a.ptx", "a.cu"]
        # Without this, an assert would hold the text and the line of its condition.
        command += ["-include", "bare_assert.h"]
        subprocess.run(command, cwd=ported.parent, check=True, timeout=300)
        return ported.with_name("a.ptx").read_text()

    ported.with_name("bare_assert.h").write_text(
        "#include <cassert>\n#define __assert_fail(...) __trap()\n"
    )
    after = instructions()
    # A variable that may be unset is given a value for both vendors.
    ported.write_text(ORIGINAL.read_text().replace("direct, helped", "direct{}, helped{}"))
    assert "shfl.sync" in after
    assert after == instructions()
