import subprocess

import pytest

from kernelwright.backends import CUDA
from kernelwright.errors import Failure
from kernelwright.toolchain import archs, rocm
from support import kernel, script, write_files


def install(root, major, minor):
    script(root / "bin/hipcc", "")
    write_files(
        root, {"share/hip/version": f"HIP_VERSION_MAJOR={major}\nHIP_VERSION_MINOR={minor}\n"}
    )
    return root


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setenv("_KERNELWRIGHT_SYSTEM_ROOT", str(tmp_path))
    monkeypatch.setenv("KERNELWRIGHT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("ROCM_PATH", raising=False)
    return tmp_path


def test_every_kind_of_installation_is_found_in_order(machine, monkeypatch):
    names = ["own", "site/_rocm_sdk_devel", "opt/rocm-7.14.0", "opt/rocm-7.2.0", "usr"]
    roots = [install(machine / name, 7, 0) for name in names]
    (machine / "opt/rocm-latest").symlink_to(roots[2])
    monkeypatch.setenv("ROCM_PATH", str(roots[0]))
    assert [found.root for found in rocm.find_all(machine / "site")] == roots


def test_option_beats_variable_beats_torch(machine, monkeypatch):
    for version in ((6, 4), (7, 0), (7, 2)):
        install(machine / "opt/rocm-{}.{}".format(*version), *version)
    assert rocm.choose(None, None, (7, 0)).release == (7, 0)
    monkeypatch.setenv("ROCM_PATH", str(machine / "opt/rocm-6.4"))
    assert rocm.choose(None, None, (7, 0)).release == (6, 4)
    assert rocm.choose(None, (7, 1), (7, 0)).release == (7, 2)
    with pytest.raises(Failure, match=r"toolchain\.fetch --rocm 5\.7"):
        rocm.choose(None, (5, 7), None)


def test_a_wrong_root_is_not_quietly_replaced(machine, monkeypatch):
    install(machine / "opt/rocm", 7, 2)
    monkeypatch.setenv("ROCM_PATH", str(machine / "opt/rocm-7.0.1"))
    with pytest.raises(Failure, match="ROCM_PATH is"):
        rocm.choose(None, None, None)


def test_a_build_never_downloads_but_prints_the_command(project, tmp_path):
    bare = {"KERNELWRIGHT_CACHE_DIR": tmp_path / "cache", "_KERNELWRIGHT_SYSTEM_ROOT": tmp_path}
    run = project.write({"csrc/a.cu": kernel()}).run("build.full", **bare)
    assert (run.code, run.codes) == (1, ["no-toolchain"])
    assert "kernelwright toolchain.fetch" in run.output
    assert not (tmp_path / "cache/toolchains").exists()


def test_exports_give_a_shell_a_working_hipcc_whatever_its_path(project, rocm, tmp_path):
    odd = tmp_path / "my 'rocm' $HOME [é]"
    odd.symlink_to(rocm)
    lines = project.run("env.exports", ROCM_PATH=odd, KERNELWRIGHT_CACHE_DIR=tmp_path / "c").stdout
    shell = f'{lines}\nhipcc --version && echo "$PYTORCH_ROCM_ARCH"'
    said = subprocess.run(["sh", "-ec", shell], capture_output=True, text=True, check=True).stdout
    assert "HIP version: 7.2" in said
    assert said.endswith("gfx942\n")


def test_cuda_targets_have_one_spelling():
    names = archs.canonical(CUDA, ["8.0", "sm_90a", "12.0+PTX"], "--arch")
    assert names == ("compute_120", "sm_120", "sm_80", "sm_90a")
    assert archs.canonical(CUDA, archs.as_variable(names).split(";"), "") == names
