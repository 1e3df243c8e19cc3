"""The examples of docs/how-to/stages.md, as they are printed there."""

import json
import re

import pytest

from support.files import REPOSITORY
from support.sources import kernel

PAGE = (REPOSITORY / "docs/how-to/stages.md").read_text()
# Unpacking fails if the page gains an example that no test runs.
FIRST, CALLING, WRITING = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
HOST = {"csrc/a.cpp": "int one() { return 1; }\n"}


def test_the_licence_stage_is_a_task(project):
    run = project.write({"tasks.py": FIRST}).invoke("check.licence")
    assert (run.code, run.codes) == (1, ["no-licence"])
    assert project.write({"LICENSE": ""}).invoke("check.licence").code == 0


def test_a_task_uses_the_report_of_a_build(project, rocm):
    project.write({"tasks.py": FIRST, "csrc/a.cu": kernel()})
    run = project.python("-m", "invoke", "sizes")
    (library,) = project.root.glob("build/kernelwright/*/demo.so")
    assert run.stdout.index("env.skew: pass") < run.stdout.index("build.full: pass")
    assert run.stdout.endswith(f"('gfx942', 'gfx950') {library.stat().st_size}\n")

    run = project.write({"csrc/a.cu": '#include "gone.h"'}).python("-m", "invoke", "sizes")
    assert (run.code, run.stdout.splitlines()[-1]) == (1, "no sizes: ['missing-header']")


@pytest.mark.compiles
def test_a_task_calls_others_with_typed_keywords(project):
    project.write({"tasks.py": CALLING, **HOST})
    dry = project.python("-m", "invoke", "--dry", "host")
    assert dry.stdout.endswith("skip ['build.each']\n")
    assert not (project.root / "each.json").exists()
    run = project.python("-m", "invoke", "host")
    assert "build.sources: pass" in run.stdout
    assert run.stdout.endswith("pass ['build.each:csrc/a.cpp']\n")
    assert json.loads((project.root / "each.json").read_text())["status"] == "pass"


@pytest.mark.compiles
def test_a_stage_builds_the_library_and_runs_on_its_device(project):
    run = project.write({"tasks.py": WRITING, **HOST}).invoke("check.library", "--most", "10")
    assert run.statuses == {"check.library:size": "warn", "check.library:loads": "pass"}
    project.write({"csrc/a.cpp": "int lost(); int found = lost();"})
    assert project.invoke("check.library").statuses["check.library:loads"] == "fail"
    run = project.write({"csrc/a.cpp": '\n#include "gone.h"'}).invoke("check.library")
    assert (run.code, run.places) == (1, [("missing-header", "csrc/a.cpp", 2)])


def test_a_cross_build_is_not_run_on_a_device(project, rocm):
    project.write({"tasks.py": WRITING, "csrc/a.cu": kernel()})
    run = project.invoke("check.library", "--backend=rocm", "--strict")
    assert (run.code, run.statuses) == (0, {"check.library:size": "pass", "check.library": "skip"})
    assert "a cross build" in run.check("check.library")["summary"]


def test_a_stage_reads_the_project_and_runs_a_command(project):
    project.write({"tasks.py": WRITING, "csrc/a.cpp": "", "csrc/b c.cpp": "\n// TODO\n"})
    run = project.invoke("check.todo")
    assert (run.code, run.places) == (1, [("todo", "csrc/b c.cpp", 2)])
