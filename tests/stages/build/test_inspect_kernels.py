"""build.inspect's choice of targets and kernels, and what it says of their registers."""

import zipfile

import pytest

from kernelwright.toolchain.archs import serving
from support.project import Project, in_terminal

SOURCE = """#include <hip/hip_runtime.h>
template <int N> __device__ __forceinline__ void reverse(volatile float* x) {
  float held[N];
#pragma unroll
  for (int i = 0; i < N; i++) held[i] = x[i];
#pragma unroll
  for (int i = 0; i < N; i++) x[i] = held[N - 1 - i];
}
template <int N> __global__ void light(float* x) { reverse<N>(x); }
void* instances[] = {LIGHT};
__global__ void heavy(float* x) { reverse<200>(x); }
__global__ void __launch_bounds__(256) bounded(float* x) { reverse<200>(x); }
""".replace("LIGHT", ", ".join(f"(void*)light<{n}>" for n in range(1, 14)))


@pytest.fixture(scope="module")
def built(tmp_path_factory, rocm):
    """A project that was built for gfx942, and later for gfx90a and gfx1100."""
    project = Project(tmp_path_factory.mktemp("kernels") / "demo").write({"csrc/a.cu": SOURCE})
    return project, [
        project.run("build.full", "--arch", a).library for a in ("gfx942", "gfx90a,gfx1100")
    ]


def kernels(run):
    return [each for check in run.report["checks"] for each in check["data"].get("kernels", ())]


def test_spills_are_a_warning_that_names_the_kernel_and_the_fix_works(built):
    run = built[0].run("build.inspect", "--arch", "MI300X")
    assert (run.code, run.report["status"], run.codes) == (0, "warn", ["register-spill"])
    by_name = {each["name"]: each for each in kernels(run)}
    heavy, bounded = by_name["heavy(float*)"], by_name["bounded(float*)"]
    assert run.findings[0]["cause"] == f"'heavy' spills {heavy['vgpr_spills']} VGPRs on gfx942."
    assert "__launch_bounds__(N)" in run.findings[0]["fix"]
    assert (heavy["occupancy"], heavy["occupancy_limit"]) == (4, "VGPRs")
    assert (bounded["occupancy"], bounded["vgpr_spills"]) == (2, 0)
    details = run.check("build.inspect:demo:rocm")["details"]
    shown = [line.split()[-1] for line in details if line.startswith("gfx942")]
    assert (shown[:2], len(shown), len(by_name)) == (["heavy", "bounded"], 12, 15)
    assert "and 3 more" in run.stdout


def test_arch_chooses_among_builds_and_their_targets(built):
    project, libraries = built
    run = project.run("build.inspect", "--arch", "GFX942;mi250")
    assert {each["arch"] for each in kernels(run)} == {"gfx942", "gfx90a"}
    assert {each["path"] for each in run.report["artifacts"]} == set(map(str, libraries))
    assert len(run.statuses) == len(run.report["checks"])
    run = project.run("build.inspect", PYTORCH_ROCM_ARCH="gfx942")
    assert {each["arch"] for each in kernels(run)} == {"gfx90a", "gfx1100"}


def test_a_target_that_is_not_there_fails(built, tmp_path):
    project, libraries = built
    with zipfile.ZipFile(tmp_path / "a.whl", "w") as wheel:
        wheel.write(libraries[0], "pkg/_C.so")
    for words in ([], ["--library", libraries[0]], ["--library", tmp_path / "a.whl"]):
        run = project.run("build.inspect", "--arch", "mi355x", *words)
        assert (run.code, run.codes) == (1, ["arch-missing"])
        assert "no code for gfx950" in run.stdout
        assert "gfx942" in run.findings[0]["cause"]
    assert project.run("build.inspect", "--arch", "gfx").code == 2


def test_a_target_is_found_with_its_features_and_in_generic_code():
    held = ["gfx90a:xnack+", "gfx90a:xnack-", "gfx942", "gfx9-4-generic"]
    assert serving(held, "gfx90a") == held[:2]
    assert serving(held, "gfx90a:xnack-") == ["gfx90a:xnack-"]
    assert serving(held, "gfx942:xnack+") == ["gfx942"]
    assert serving(held, "gfx950") == ["gfx9-4-generic"]
    assert serving(held, "gfx908") == []


def test_kernel_chooses_by_name(built):
    run = built[0].run("build.inspect", "--arch=gfx942", "--kernel", "LIGHT<*3>", "--strict")
    assert (run.code, len(kernels(run))) == (0, 2)
    run = built[0].run("build.inspect", "--kernel", "absent")
    assert (run.code, run.codes) == (1, ["no-kernels"])


def test_the_table_fits_in_80_columns(built):
    shown = in_terminal(built[0], "build.inspect")
    assert max(map(len, shown)) <= 80
    assert any(line.split()[:2] == ["target", "occupancy"] and "kernel" in line for line in shown)
