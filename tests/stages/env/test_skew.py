import subprocess

import pytest
import torch

from support.files import write_files
from support.sources import kernel
from support.stand_ins import stand_in_rocm, stand_in_torch

OWN = ".".join(torch.__version__.split(".")[:2])


def test_another_hip_major_fails_and_another_minor_warns(project, tmp_path, rocm, rocm64):
    project.env = stand_in_torch(tmp_path / "site", hip="7.0.51831", cuda=None)
    project.write({"csrc/a.cu": kernel()})
    minor = project.run("env.skew")
    assert (minor.code, minor.report["status"], minor.codes) == (0, "warn", ["toolkit-skew"])
    assert project.run("env.skew", "--strict").code == 1
    assert project.run("env.skew", "--rocm=6.4").code == 1
    assert (
        project.run("env.skew", "--rocm=6.4", "--allow-version-mismatch").report["status"] == "warn"
    )
    assert project.run("build.full", "--rocm=6.4").statuses == {"build.full:rocm:skew": "fail"}
    assert (
        project.run("env.skew", f"--expect-torch={OWN}+rocm6.4").statuses["env.skew:torch"]
        == "fail"
    )


@pytest.mark.parametrize(
    ("content", "status"), [(f"\ufeff{OWN}.0a0\r\n", "pass"), ("2.1.0a0\n", "fail"), (None, "warn")]
)
def test_a_source_tree_is_compared_with_the_wheel(project, content, status):
    project.write({"pytorch/version.txt": content} if content else {})
    run = project.run("env.skew", "--backend=cpu", "--pytorch-dir", "pytorch")
    assert run.statuses["env.skew:source"] == status


def test_the_expected_torch_is_compared_with_what_is_installed(project):
    assert project.run("env.skew", "--backend=cpu", "--expect-torch", OWN).code == 0
    assert project.run("env.skew", "--backend=cpu", "--expect-torch", "2.1").codes == [
        "wrong-torch"
    ]


def test_the_other_abi_is_refused(project):
    project.write({"csrc/a.cpp": ""}).configure('cxx-flags = ["-D_GLIBCXX_USE_CXX11_ABI=0"]')
    assert project.run("env.skew").statuses["env.skew:abi"] == "fail"


@pytest.mark.compiles
def test_a_library_of_another_torch_fails_the_check_but_only_makes_a_build_rebuild(
    project, another_torch
):
    project.write({"csrc/a.cpp": ""}).run("build.full", "--no-verify")
    assert project.run("env.skew").statuses["env.skew:library:demo"] == "pass"
    project.env |= another_torch
    assert project.run("env.skew").statuses["env.skew:library:demo"] == "fail"
    assert project.run("build.full", "--no-verify").compiled == ["csrc/a.cpp"]
    assert project.run("env.skew").code == 0


@pytest.mark.compiles
def test_two_hip_runtimes_in_one_process_fail(project, tmp_path):
    runtimes = [tmp_path / f"libamdhip64.so.{major}" for major in (6, 7)]
    for path in runtimes:
        subprocess.run(["c++", "-shared", "-x", "c++", "/dev/null", "-o", path], check=True)
    run = project.run("env.skew", "--backend=cpu", LD_PRELOAD=":".join(map(str, runtimes)))
    assert (run.code, run.codes) == (1, ["duplicate-runtime"])


@pytest.mark.heavy
def test_a_host_only_project_needs_no_rocm(project, tmp_path):
    bare = {"KERNELWRIGHT_CACHE_DIR": tmp_path / "cache", "_KERNELWRIGHT_SYSTEM_ROOT": tmp_path}
    assert project.write({"csrc/a.cpp": ""}).run("env.skew", "hip.compile", **bare).code == 0


@pytest.mark.slow
def test_a_rocm_10_torch_is_known_by_both_of_its_versions(project, tmp_path, rocm):
    root = stand_in_rocm(tmp_path / "rocm", rocm, "7.15", "10.0.0")
    project.env = stand_in_torch(tmp_path / "site", hip="7.15.0", rocm="10.0.0", cuda=None)
    project.write({"csrc/a.cu": kernel()}).env["ROCM_PATH"] = str(root)
    for version in ("10.0", "7.15"):
        run = project.run("env.skew", f"--expect-torch={OWN}+rocm{version}", f"--rocm={version}")
        assert (run.code, run.findings) == (0, []), run
    other = project.run("env.skew", f"--expect-torch={OWN}+rocm11.0")
    assert other.statuses["env.skew:torch"] == "fail"


@pytest.mark.heavy
def test_triton_is_compared_with_the_one_that_torch_pins(project, tmp_path):
    def skew():
        run = project.run("env.skew", PYTHONPATH=tmp_path / "site")
        return [finding["cause"] for finding in run.check("env.skew:triton")["findings"]]

    def install(name):
        info = {"METADATA": f"Name: {name}\nVersion: 3.0.0", "RECORD": "triton/__init__.py,,"}
        write_files(tmp_path / f"site/{name.replace('-', '_')}-3.0.0.dist-info", info)

    write_files(tmp_path, {"site/triton/__init__.py": "__version__ = '3.0.0'"})
    install("triton")
    install("triton-rocm")
    project.write({"ops.py": "import triton\ntriton.jit(abs)"})
    [overwritten] = skew()
    assert "triton and triton-rocm are both installed" in overwritten
    project.write({"model.py": "import torch\ntorch.compile(abs)"})
    assert "not this 3.0.0" in skew()[1]
