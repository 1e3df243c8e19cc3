"""AMD machines as their kernel driver shows them: containers, WSL, overrides and mixed GPUs."""

import errno
import os
import sys
from pathlib import Path

import pytest

from kernelwright.diagnose.amd_access import unusable_amd_gpu
from kernelwright.diagnose.gpu_variables import wrong_overrides
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine import kfd, visibility
from kernelwright.machine.amd_models import OVERRIDE
from kernelwright.machine.kfd import KfdNode
from kernelwright.machine.recommended_torch import recommended_build
from kernelwright.machine.survey import survey_local
from kernelwright.machine.torch import find_torch
from support.files import script, write_files
from support.sources import kernel
from support.stand_ins import amd_machine, stand_in_torch

MI300X, MI210, RYZEN, STRIX, POLARIS, UNKNOWN = 90402, 90010, 100306, 110501, 80003, 100400


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Makes this process see a machine with these GPUs."""
    for name in (visibility.ROCR, visibility.HIP, visibility.CUDA, OVERRIDE):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("_KERNELWRIGHT_SYSTEM_ROOT", str(tmp_path))
    return lambda *versions: amd_machine(tmp_path, versions, driver=bool(versions))


def refuse(monkeypatch, owner, function, name, number):
    """A cgroup's refusal, which no file's permissions can stand in for."""
    real = getattr(owner, function)

    def refusing(path, *more, **options):
        if name in str(path):
            raise OSError(number, os.strerror(number))
        return real(path, *more, **options)

    monkeypatch.setattr(owner, function, refusing)


def visible():
    return [(gpu.entry, gpu.arch) for gpu in survey_local(None, 60).visible(ROCM)]


def causes(torch=None):
    return unusable_amd_gpu(survey_local(torch, 60))


def test_a_container_that_was_given_no_gpu_is_told_the_options(machine, monkeypatch):
    machine(MI300X)
    refuse(monkeypatch, kfd, "read_text", "nodes/1/", errno.EPERM)
    (cause,) = causes()
    assert "--device /dev/kfd" in cause.finding.fix
    assert not cause.fatal


@pytest.mark.parametrize("number", [errno.ENOENT, errno.EPERM])
def test_a_withheld_gpu_is_skipped_and_not_counted(machine, monkeypatch, number):
    machine(MI300X, MI210)
    refuse(monkeypatch, os, "open", "renderD128", number)
    monkeypatch.setenv(f"{OVERRIDE}_1", "9.0.8")
    assert visible() == [("0", "gfx908")]


def test_one_render_node_without_permission_loses_every_gpu(machine, monkeypatch):
    machine(MI300X, MI210)
    refuse(monkeypatch, os, "open", "renderD129", errno.EACCES)
    assert visible() == []
    (cause,) = causes()
    assert cause.fatal
    assert "renderD129" in cause.finding.cause


def test_the_override_of_one_node_takes_precedence_over_the_general_one(machine, monkeypatch):
    machine(110000, STRIX)
    monkeypatch.setenv(OVERRIDE, "11.0.1")
    monkeypatch.setenv(f"{OVERRIDE}_2", "11.5.0")
    assert visible() == [("0", "gfx1101"), ("1", "gfx1150")]


@pytest.mark.parametrize(
    ("arch", "value", "findings", "faults"),
    [
        ("gfx1151", "11.0.0", 1, 0),
        ("gfx1031", "10.3.0", 0, 0),
        ("gfx1151", "10.3.0", 1, 1),
        ("gfx942", "9.0.10", 1, 1),
    ],
)
def test_an_override_within_a_radeon_generation_only_warns(arch, value, findings, faults):
    found = list(wrong_overrides([KfdNode(arch, "", 1)], {OVERRIDE: value}))
    assert (len(found), sum(each.fatal for each in found)) == (findings, faults)


@pytest.mark.parametrize("other", [POLARIS, UNKNOWN])
def test_a_gpu_that_the_runtime_drops_takes_no_index(machine, monkeypatch, other):
    machine(other, MI300X)
    assert visible() == [("0", "gfx942")]
    monkeypatch.setenv(visibility.ROCR, "1")
    assert visible() == [("0", "gfx942")]


def test_hip_takes_the_first_partition_with_an_id_and_rocr_takes_none():
    nodes = [KfdNode("gfx942", "GPU-ab", number) for number in (1, 2)]
    assert visibility.visible_nodes(nodes, {visibility.HIP: "GPU-ab"}) == [(0, nodes[0])]
    assert visibility.visible_nodes(nodes, {visibility.ROCR: "GPU-ab"}) == []


def test_an_integrated_gpu_is_no_cause_for_a_warning(machine):
    machine(RYZEN)
    assert causes(find_torch(Path(sys.executable), 120)) == []


@pytest.mark.parametrize(
    ("gpus", "driver", "build"),
    [
        ([], None, "cpu"),
        ([MI300X], None, "rocm7.2"),
        ([RYZEN], None, "cpu"),
        ([POLARIS], None, "cpu"),
        ([100301], "580.65.06", "cu130"),
        ([STRIX], None, "rocm7.2"),
        ([RYZEN], "580.65.06", "cu130"),
        ([], "550.54.15", "cu126"),
    ],
)
def test_the_recommended_torch_build(machine, tmp_path, gpus, driver, build):
    machine(*gpus)
    if driver:
        banner = f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {driver}  Tue Mar  5 2024\n"
        write_files(tmp_path, {"dev/nvidiactl": "", "proc/driver/nvidia/version": banner})
    assert recommended_build() == build


def test_on_wsl_the_gpus_are_those_that_rocminfo_lists(project, tmp_path, rocm):
    listing = "  Name:   AMD Ryzen 9\n  Name:   gfx1100\n    Name:  amdgcn-amd-amdhsa--gfx1100"
    write_files(tmp_path, {"dev/dxg": ""})
    script(tmp_path / "bin/rocminfo", f"echo '{listing}'")
    env = {"_KERNELWRIGHT_SYSTEM_ROOT": tmp_path, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    run = project.run("env.gpus", "--backend=rocm", **env)
    assert [gpu["arch"] for gpu in run.check("env.gpus:selected")["data"]["selected"]] == [
        "gfx1100"
    ]


def test_on_wsl_a_rocm_torch_satisfies_require_gpu(project, tmp_path, rocm):
    write_files(tmp_path, {"dev/dxg": ""})
    project.env = stand_in_torch(tmp_path / "site", hip="7.2.1", cuda=None, sees="gfx90a")
    project.env["_KERNELWRIGHT_SYSTEM_ROOT"] = str(tmp_path)
    run = project.run("env.check", "--require-gpu")
    assert (run.code, run.findings) == (0, []), run
    assert project.run("env.skew").statuses["env.skew:gpu"] == "pass"


def test_a_target_whose_package_is_not_installed_is_named(project, tmp_path, rocm):
    project.env = amd_machine(tmp_path, [MI300X]) | stand_in_torch(
        tmp_path / "site", hip="7.2.1", cuda=None
    )
    write_files(tmp_path / "site/torch/.kpack", {"torch_gfx90a.kpack": ""})
    run = project.run("env.skew")
    assert (run.code, run.codes) == (1, ["arch-missing"])
    assert "torch[device-gfx942]" in run.findings[0]["fix"]
    write_files(tmp_path / "site/torch/.kpack", {"torch_gfx942.kpack": ""})
    assert project.run("env.skew").code == 0


def test_targets_that_an_image_presets_are_pointed_out(project, tmp_path, rocm, rocm_torch):
    project.env = amd_machine(tmp_path, [MI300X]) | rocm_torch
    run = project.write({"csrc/a.cu": kernel()}).run(
        "build.each", PYTORCH_ROCM_ARCH="gfx90a;gfx942"
    )
    assert (
        "compiled for gfx90a; `--arch native`" in run.check("build.each:rocm:variable")["summary"]
    )
