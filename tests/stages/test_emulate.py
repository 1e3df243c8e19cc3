"""When a library is emulated, and what happens where it cannot be."""

import pytest

from kernelwright import Check
from kernelwright.errors import UsageError
from kernelwright.settings import read_settings
from kernelwright.workflow.outcomes import apply_strict
from support import kernel

RUN = "build.full:rocm:run"
BUILD = ("build.full", "--backend=rocm", "--strict")


def test_the_option_outranks_the_variable_which_outranks_the_setting(project, monkeypatch):
    options = {"project": str(project.configure('emulate = "always"').root)}
    assert read_settings({**options, "emulate": "auto"}).emulate == "auto"
    assert read_settings(options).emulate == "never"
    monkeypatch.delenv("KERNELWRIGHT_EMULATE")
    assert read_settings(options).emulate == "always"
    with pytest.raises(UsageError, match="Did you mean 'always'"):
        read_settings({**options, "emulate": "allways"})


def test_an_emulated_pass_does_not_satisfy_require_gpu():
    passed = Check("a", "pass", "ran", emulated=True)
    assert apply_strict(passed, strict=True, require_gpu=False) == passed
    refused = apply_strict(passed, strict=False, require_gpu=True)
    assert (refused.status, refused.findings[0].code) == ("fail", "no-gpu")


def test_the_probe_runs_on_gfx942_among_several_targets(project, rocm):
    run = project.run("hip.compile", "--arch=gfx90a;gfx942;gfx1100", "--emulate=auto", "--strict")
    check = run.check("hip.compile:rocm:run")
    assert (run.code, check["status"], check["emulated"]) == (0, "pass", True), run
    assert "emulated gfx942" in check["summary"]


def test_code_for_rdna_alone_is_a_skip_unless_emulation_is_demanded(project, rocm):
    project.write({"csrc/a.cu": kernel(), "check.py": ""}).configure('verify = "check.py"')
    run = project.run(*BUILD, "--arch=gfx1100", "--emulate=auto")
    assert (run.code, run.statuses[RUN], run.codes) == (0, "skip", ["not-emulated"]), run
    assert "gfx1100" in run.check(RUN)["summary"]
    run = project.run(*BUILD, "--arch=gfx1100", "--emulate=always")
    assert (run.code, run.codes) == (1, ["not-emulated"]), run


def test_a_rocm_library_without_a_stand_in_is_named(project, rocm):
    needs = 'extern "C" int hiprtcVersion(int*, int*); int f() { return hiprtcVersion(0, 0); }'
    project.write({"csrc/a.cu": kernel(), "csrc/b.cpp": needs, "check.py": ""})
    project.configure('verify = "check.py"\nlink-flags = ["-lhiprtc"]')
    run = project.run(*BUILD, "--emulate=auto")
    assert (run.code, run.codes) == (0, ["not-emulated"]), run
    assert "needs libhiprtc.so" in run.check(RUN)["summary"]
