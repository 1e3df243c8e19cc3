import subprocess

import pytest

from kernelwright.binary.device_code import read_device_code
from kernelwright.binary.elf import read_library
from support.sources import kernel

HOST = {"csrc/a.cpp": "int one() { return 1; }\n"}


def test_megablocks_cross_builds_for_gfx942_and_matches_on_the_emulator(repository, rocm):
    run = repository("build.full", "--backend", "rocm", "--arch", "gfx942", "--emulate", "auto")
    assert b"amdgcn-amd-amdhsa--gfx942" in run.library.read_bytes()
    assert run.report["artifacts"][0]["archs"] == ["gfx942"]
    assert run.statuses["build.full:rocm:symbols"] == "pass"
    ran = run.check("build.full:rocm:run")
    assert (ran["status"], ran["emulated"]) == ("pass", True), run
    assert "matched their references" in ran["summary"]
    assert "hipBLASLt" in ran["summary"]


def test_megablocks_runs_and_matches_on_the_cpu(repository):
    run = repository("build.full", "--backend", "cpu", "--strict")
    assert run.code == 0, run
    assert "matched their references" in run.check("build.full:cpu:run")["summary"]


def test_megablocks_builds_with_hip_6_4_for_both_wavefront_sizes(repository, rocm64):
    run = repository("build.full", "--backend", "rocm", "--rocm", "6.4", "--arch", "gfx90a;gfx1100")
    assert run.code == 0, run
    assert run.report["artifacts"][0]["archs"] == ["gfx1100", "gfx90a"]


def test_a_cross_build_says_that_it_did_not_run_and_leaves_git_clean(project, rocm):
    project.write({"csrc/a.cu": kernel()})
    git = ["git", "-C", project.root]
    subprocess.run([*git, "init", "-q"], check=True)
    run = project.run("build.full", "--backend", "rocm", "--strict")
    assert run.code == 0, run
    assert run.check("build.full:rocm:run")["summary"].startswith(
        "compiled, not run: a cross build"
    )
    run = project.run("build.full", "--backend", "rocm", "--strict", "--emulate", "auto")
    assert (run.code, "test.run" in run.check("build.full:rocm:run")["summary"]) == (0, True), run
    assert subprocess.check_output([*git, "status", "--porcelain", "-uall"]) == b"?? csrc/a.cu\n"
    assert project.run("build.full", "--backend", "rocm", "--require-gpu").codes == ["no-gpu"]


@pytest.mark.compiles
def test_a_wrong_result_fails_the_build(project):
    project.write({**HOST, "check.py": "raise SystemExit('one gave 2')"}).configure(
        'verify = "check.py"'
    )
    run = project.run("build.full")
    assert (run.code, run.places) == (1, [("run-failed", "check.py", None)])
    assert "one gave 2" in run.output
    script = "import torch\ntorch.testing.assert_close(torch.ones(2), torch.zeros(2))"
    run = project.write({"check.py": script}).run("build.full")
    assert run.places == [("run-failed", "check.py", 2)]
    assert run.findings[0]["cause"] == "AssertionError: Tensor-likes are not close!"
    assert project.run("build.full", "--no-verify").statuses["build.full:cpu:run"] == "skip"


@pytest.mark.compiles
def test_an_undefined_symbol_is_demangled(project):
    run = project.write({"csrc/a.cpp": "int lost(float); int f() { return lost(1); }"}).run(
        "build.full"
    )
    assert (run.code, run.codes) == (1, ["undefined-symbol"])
    assert "lost(float)" in run.findings[0]["cause"]


def test_a_missing_gpu_library_is_named_in_a_cross_build_too(project, rocm):
    source = 'extern "C" int rocfft_setup();\nint f() { return rocfft_setup(); }\n'
    run = project.write({"csrc/a.cpp": source}).run("build.full", "--backend", "rocm")
    assert run.codes == ["undefined-symbol"]
    assert "-lrocfft" in run.findings[0]["fix"]
    run = project.configure('link-flags = ["-lrocfft"]').run("build.full", "--backend", "rocm")
    assert run.codes == ["missing-sdk-part"]
    assert "rocfft" in run.findings[0]["cause"] and "toolchain.fetch" not in run.findings[0]["fix"]


def test_hipblas_needs_no_flag_beside_torch_and_links_with_one(project, rocm):
    source = """
        extern "C" int hipblasCreate(void**), hipblasLtCreate(void**);
        int f(void** handle) { return hipblasCreate(handle) + hipblasLtCreate(handle); }
    """
    run = project.write({"csrc/a.cpp": source}).run("build.full", "--backend", "rocm")
    assert run.code == 0, run
    run = project.configure('link-flags = ["-lhipblas"]').run("build.full", "--backend", "rocm")
    assert run.code == 0, run
    assert "libhipblas.so.3" in read_library(run.library).needed


@pytest.mark.parametrize("arch", ["", "gfx9422", "gxf942", "native", "gfx940", "sm_80"])
def test_a_bad_target_is_refused_before_any_compile(project, rocm, arch):
    run = project.write({"csrc/a.cu": kernel()}).run("build.full", "--backend=rocm", "--arch", arch)
    assert (run.code, "targets such as gfx90a" in run.stderr) == (2, True)
    if arch:
        run = project.run("build.full", "--backend=rocm", PYTORCH_ROCM_ARCH=arch)
        assert (run.code, run.codes) == (1, ["arch-unknown"])
    assert not list(project.root.glob("build/**/build.ninja"))


def test_missing_sources_are_all_named(project):
    run = (
        project.write(HOST)
        .configure('sources = ["csrc/a.cpp", "b.cu", "c/*.cu"]')
        .run("build.sources")
    )
    assert run.code == 1
    assert [finding["file"] for finding in run.findings] == ["b.cu", "c/*.cu"]


@pytest.mark.compiles
def test_a_failed_build_withdraws_the_earlier_library(project):
    assert project.write(HOST).run("build.full", "--no-verify").library
    assert project.write({"csrc/a.cpp": "broken"}).run("build.full").code == 1
    assert project.run("build.inspect").codes == ["not-built"]


@pytest.mark.parametrize("where", ["", ".", "csrc", "../elsewhere"])
@pytest.mark.compiles
def test_clean_removes_only_what_the_tool_made(project, where):
    project.write(
        {**HOST, "build/mine.o": "", "build/kernelwright/notes.txt": "", "../elsewhere/x/y": ""}
    )
    project.configure('sources = ["csrc/a.cpp"]')

    def files():
        return {path for path in project.root.parent.rglob("*") if "report-" not in path.name}

    before = files()
    library = project.run("build.full", "--no-verify", KERNELWRIGHT_BUILD_DIR=where).library
    assert library.exists()
    assert project.run("build.clean", KERNELWRIGHT_BUILD_DIR=where).code == 0
    assert files() == before


@pytest.mark.parametrize("arch", ["gfx942", pytest.param("gfx950", marks=pytest.mark.slow)])
def test_no_kernel_of_megablocks_spills_registers(repository, rocm, arch):
    run = repository("build.full", "--backend", "rocm", "--arch", arch, "--no-verify")
    kernels = read_device_code(run.library, with_kernels=True).kernels
    own = [kernel for kernel in kernels if "megablocks" in kernel.name]
    assert {kernel.arch for kernel in own} == {arch}
    assert [kernel for kernel in own if kernel.vgpr_spills or kernel.sgpr_spills] == []


def test_a_cross_build_leaves_only_torchs_own_symbols_to_torch(project, rocm):
    source = "void torch_launch_cuda(int); void f() { torch_launch_cuda(1); }\n"
    run = project.write({"csrc/a.cu": source + kernel()}).run("build.full", "--backend=rocm")
    assert run.codes == ["undefined-symbol"]
    assert "no source or library defines it" in run.findings[0]["cause"]


def test_a_missing_verify_script_fails_a_cross_build_too(project, rocm):
    project.write({"csrc/a.cu": kernel()}).configure('verify = "nope.py"')
    assert project.run("build.full", "--backend=rocm").codes == ["missing-source"]


def test_a_folder_gives_each_linked_source_once_and_none_of_hipifys(project):
    leftover = "// !!! This is a file automatically generated by hipify!!!\n"
    project.write({"csrc/a.cu": "", "csrc/a.hip": leftover, "far/b.cu": "", "c.cu": ""})
    for name, target in {"far": "../far", "again": "../far", "self": ".", "up": ".."}.items():
        (project.root / "csrc" / name).symlink_to(target)
    run = project.configure('sources = ["csrc"]').run("build.sources")
    assert run.check("build.sources:demo")["data"]["sources"] == ["csrc/a.cu", "csrc/again/b.cu"]
