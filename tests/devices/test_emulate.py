"""When a library is emulated, and what happens where it cannot be."""

from pathlib import Path

import pytest

from kernelwright import Check
from kernelwright.base.errors import UsageError
from kernelwright.context.outcomes import apply_strict
from kernelwright.context.settings import Settings, read_settings
from kernelwright.devices.choose import Device, NoDevice
from kernelwright.devices.run_checks import run_check
from kernelwright.emulator.errors import EmulatorFailed, NotEmulated
from support.sources import kernel, stage_file

RUN = "build.full:rocm:run"
BUILD = ("build.full", "--backend=rocm", "--strict")


def test_the_option_overrides_the_variable_which_overrides_the_setting(project, monkeypatch):
    options = {"project": str(project.configure('emulate = "always"').root)}
    assert read_settings({**options, "emulate": "auto"}).emulate == "auto"
    assert read_settings(options).emulate == "never"
    monkeypatch.delenv("KERNELWRIGHT_EMULATE")
    assert read_settings(options).emulate == "always"
    with pytest.raises(UsageError, match="Did you mean 'always'"):
        read_settings({**options, "emulate": "allways"})


def test_an_emulated_pass_does_not_satisfy_require_gpu():
    passed = Check("a", "pass", "ran", emulated=True)
    assert apply_strict(passed, Settings(Path(), strict=True)) == passed
    refused = apply_strict(passed, Settings(Path(), require_gpu=True))
    assert (refused.status, refused.findings[0].code) == ("fail", "no-gpu")


def test_the_probe_runs_on_gfx942_among_several_targets(project, rocm):
    run = project.run("hip.compile", "--arch=gfx90a;gfx942;gfx1100", "--emulate=auto", "--strict")
    check = run.check("hip.compile:rocm:run")
    assert (run.code, check["status"], check["emulated"]) == (0, "pass", True), run
    assert "emulated gfx942" in check["summary"]
    assert check["summary"].endswith("; built but not run: gfx1100, gfx90a")
    assert run.stdout.endswith(" s; not run: gfx1100, gfx90a\n")


@pytest.mark.slow
def test_a_stage_of_the_project_and_its_tests_name_the_targets_that_did_not_run(project, rocm):
    body = 'run.on_device(["true"], run.library())\nyield Check("check.mine", "pass", "ran")'
    project.write({"csrc/a.cu": kernel(), "tasks.py": stage_file(body)})
    run = project.invoke("check.mine", *BUILD[1:], "--arch=gfx942;gfx950", "--emulate=auto")
    assert (run.code, run.check("check.mine")["data"]) == (0, {"targets_not_run": ["gfx950"]}), run
    assert run.stdout.endswith("; not run: gfx950\n")
    run = project.run("test.run", "--arch=gfx942;gfx950", "--emulate=auto", "--command=true")
    assert run.stdout.endswith("; not run: gfx950\n"), run


@pytest.mark.parametrize(
    ("built", "present", "left"),
    [
        ("gfx942 gfx950 gfx1151", "gfx950", "gfx942 gfx1151"),
        ("gfx942 gfx950", "gfx950 gfx942", ""),
        ("gfx942:xnack+ gfx942:xnack- gfx9-4-generic", "gfx942", "gfx942:xnack+ gfx9-4-generic"),
        ("gfx11-generic gfx942", "gfx1151", "gfx942"),
        ("sm_80 sm_86 sm_90 compute_86", "sm_89", "sm_80 sm_90 compute_86"),
    ],
)
def test_a_gpu_runs_only_the_closest_of_the_targets(built, present, left):
    device = Device("cuda", "a GPU", archs=present.split(), built=built.split())
    check = run_check("a", device.run(["true"], limit=60), "ran")
    assert check.data.get("targets_not_run", []) == left.split()


def test_code_for_rdna_alone_is_a_skip_unless_emulation_is_demanded(project, rocm):
    project.write({"csrc/a.cu": kernel(), "check.py": ""}).configure('verify = "check.py"')
    run = project.run(*BUILD, "--arch=gfx1100", "--emulate=auto")
    assert (run.code, run.statuses[RUN], run.codes) == (0, "skip", ["not-emulated"]), run
    assert "gfx1100" in run.check(RUN)["summary"]
    assert run.stdout.endswith(f"; not run: gfx1100, {RUN}\n")
    run = project.run(*BUILD, "--arch=gfx1100", "--emulate=always")
    assert (run.code, run.codes) == (1, ["not-emulated"]), run


def test_a_rocm_library_without_a_stand_in_is_named(project, rocm):
    needs = 'extern "C" int hsa_init(); int f() { return hsa_init(); }'
    project.write({"csrc/a.cu": kernel(), "csrc/b.cpp": needs, "check.py": ""})
    project.configure('verify = "check.py"\nlink-flags = ["-lhsa-runtime64"]')
    run = project.run(*BUILD, "--emulate=auto")
    assert (run.code, run.codes) == (0, ["not-emulated"]), run
    assert "needs libhsa-runtime64.so" in run.check(RUN)["summary"]


def test_an_emulator_that_cannot_be_built_is_a_skip_that_strict_refuses():
    def status(obstacle):
        check = NoDevice("", obstacle("cause", "fix")).check("a")
        return check.status, apply_strict(check, Settings(Path(), strict=True)).status

    assert (status(NotEmulated), status(EmulatorFailed)) == (("skip", "skip"), ("skip", "fail"))
