import pytest

from support.sources import kernel


def test_doctor_passes_a_healthy_project_and_then_names_the_first_cause(project, rocm):
    project.write({"csrc/a.cu": kernel()})
    run = project.run("doctor", "--backend", "rocm", "--strict", "--emulate", "auto")
    assert (run.code, run.findings) == (0, []), run
    assert {name.partition(":")[0] for name in run.statuses} >= {
        *("env.check", "env.gpus", "hip.compile", "ext.smoke", "build.sources"),
        *("build.each", "build.incremental", "build.full", "roctx.smoke", "doctor"),
    }
    assert run.statuses["roctx.smoke:libroctx64"] == "pass"
    assert run.statuses["ext.smoke:add"] == "pass"
    assert {
        check["id"]: check["status"] for check in run.report["checks"] if check["emulated"]
    } == {
        "hip.compile:rocm:run": "pass",
        "ext.smoke:add:run": "pass",
        "ext.smoke:minimal:run": "pass",
    }

    run = project.write({"csrc/a.cu": '#include "gone.h"\n'}).run("doctor", "--backend", "rocm")
    assert run.code == 1
    assert run.check("doctor")["findings"][0]["code"] == "missing-header"
    assert run.statuses["build.full"] == run.statuses["ext.smoke:add:run"] == "skip"
    assert run.statuses["roctx.smoke:libroctx64"] == "pass"


@pytest.mark.compiles
def test_doctor_diagnoses_the_users_own_command(project):
    project.write({"a.cpp": '\n#include "gone.h"\n'})
    run = project.run("doctor", "--command", "c++ -c a.cpp")
    assert (run.code, run.places[0]) == (1, ("missing-header", "a.cpp", 2))
    assert project.run("doctor", "--command", "X=1 true && true").code == 0
