import subprocess

import pytest

from kernelwright.base.errors import Failure
from kernelwright.knowledge.backends import CUDA
from kernelwright.toolchain import archs, rocm
from support.files import script, write_files
from support.libraries import device_sections
from support.sources import kernel
from support.stand_ins import stand_in_rocm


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


def test_an_old_hip_is_chosen_only_by_name(machine):
    install(machine / "usr", 5, 7)
    with pytest.raises(Failure, match=r"HIP 5\.7 at .* is older than 6\.4"):
        rocm.choose(None, None, None)
    install(machine / "opt/rocm-6.3", 6, 3)
    install(machine / "opt/rocm-6.0", 7, 2)
    assert rocm.choose(None, None, None).release == (7, 2)
    assert rocm.choose(None, None, (6, 4)).release == (7, 2)
    assert rocm.choose(None, (5, 7), None).release == (5, 7)


def test_therocks_folders_are_chosen_by_rocms_version_or_hips(machine):
    for version, minor in (("10.0.1", 15), ("10.1.0", 16), ("11.3.0", 31)):
        write_files(
            install(machine / f"opt/rocm/core-{version}", 7, minor), {".info/version": version}
        )
    chosen = [rocm.choose(None, wanted, None) for wanted in ((10, 0), (7, 16), (11, 3), None)]
    assert [each.root.name[5:] for each in chosen] == ["10.0.1", "10.1.0", "11.3.0", "11.3.0"]


def test_an_sdk_without_its_development_files_is_the_last_choice(machine):
    site = machine / "site"
    write_files(install(site / "_rocm_sdk_core", 7, 15), {".info/version": "10.0.0"})
    assert "`rocm[devel]==10.0.0`" in rocm.choose(site, None, (10, 0)).missing_parts.fix
    write_files(site, {"rocm_sdk_devel/_devel.tar": ""})
    assert rocm.choose(site, None, (10, 0)).missing_parts.fix.startswith("Run `rocm-sdk init`")
    complete = install(machine / "opt/rocm", 7, 2)
    assert rocm.choose(site, None, (10, 0)).root == complete


def test_device_libraries_that_clang_would_miss_are_named_to_it(machine, monkeypatch):
    monkeypatch.delenv("HIP_DEVICE_LIB_PATH", raising=False)
    root = install(machine / "opt/rocm", 7, 1)
    write_files(root, {"lib/llvm/amdgcn/bitcode/ocml.bc": ""})
    bitcode = rocm.choose(None, None, None).env["HIP_DEVICE_LIB_PATH"]
    assert bitcode == str(root / "lib/llvm/amdgcn/bitcode")


def test_a_wrong_root_is_not_quietly_replaced(machine, monkeypatch):
    install(machine / "opt/rocm", 7, 2)
    monkeypatch.setenv("ROCM_PATH", str(machine / "opt/rocm-7.0.1"))
    with pytest.raises(Failure, match="ROCM_PATH is"):
        rocm.choose(None, None, None)


@pytest.mark.heavy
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


@pytest.mark.slow_after(1)
@pytest.mark.parametrize("flags", ["[]", '["-fgpu-rdc"]'])
def test_a_rocm_without_hipcc_builds_the_same_instructions(project, tmp_path, rocm, flags):
    project.write({"csrc/a.cu": kernel()}).configure(f"device-flags = {flags}")
    words = ("build.full", "--backend=rocm", "--no-verify")
    usual = device_sections(project.run(*words).library)
    root = stand_in_rocm(tmp_path / "rocm", rocm, "7.17", "10.2.0", has_hipcc=False)
    run = project.run(*words, "--rocm=10.2", ROCM_PATH=root)
    assert (run.compiled, run.findings) == (["csrc/a.cu"], [])
    assert device_sections(run.library)[".text"] == usual[".text"]
    assert b"a.cu" in device_sections(run.library)[".debug_line"]


def test_cuda_targets_have_one_spelling():
    names = archs.canonical(CUDA, ["8.0", "sm_90a", "12.0+PTX"], "--arch")
    assert names == ("compute_120", "sm_120", "sm_80", "sm_90a")
    assert archs.canonical(CUDA, archs.as_variable(names).split(";"), "") == names
