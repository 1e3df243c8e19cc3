"""What the first release offered, which every later one keeps."""

import pytest

from kernelwright.tasks import namespace

COMMON = "project timeout report strict verbose"
TOOLCHAIN = f"{COMMON} backend rocm python"
SELECTION = "family query policy offset require-gpu"
SKEW = "pytorch-dir allow-version-mismatch"
PROBE = f"{TOOLCHAIN} arch jobs {SELECTION}"
BUILD = f"{PROBE} {SKEW} no-pch"
TASKS = {
    "doctor": f"{BUILD} command",
    "explain": f"{COMMON} log",
    "env.check": PROBE,
    "env.gpus": f"{TOOLCHAIN} {SELECTION}",
    "env.skew": f"{TOOLCHAIN} {SKEW} expect-torch",
    "env.exports": f"{TOOLCHAIN} arch",
    "toolchain.list": f"{COMMON} python",
    "toolchain.fetch": f"{COMMON} rocm python",
    "hip.compile": PROBE,
    "ext.smoke": PROBE,
    "ext.headers": PROBE,
    "roctx.smoke": f"{TOOLCHAIN} {SELECTION}",
    "build.sources": f"{TOOLCHAIN} arch",
    "build.each": BUILD,
    "build.incremental": f"{BUILD} loader",
    "build.full": f"{BUILD} no-verify loader",
    "build.inspect": f"{TOOLCHAIN} library",
    "build.package": BUILD,
    "build.clean": f"{COMMON} cache locks lock",
    "check.prepush": f"{TOOLCHAIN} arch jobs no-pch remote",
    "hooks.install": f"{COMMON} backend python",
}


@pytest.mark.parametrize("name", TASKS)
def test_a_task_keeps_its_options(name):
    taken = {argument.names[0] for argument in namespace[name].get_arguments()}
    assert taken >= set(TASKS[name].split())


def test_a_report_keeps_its_fields(project):
    run = project.configure('sources = ["gone.cpp"]').run("build.sources", "--backend=cpu")
    assert (set(run.report), run.report["schema"]) == (
        {"schema", "status", "checks", "artifacts"},
        1,
    )
    assert set(run.report["checks"][0]) >= {"id", "status", "summary", "seconds", "log", "findings"}
    assert set(run.findings[0]) >= {"code", "cause", "fix", "file", "line"}
