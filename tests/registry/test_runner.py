import json
import os
import pty
import subprocess

import pytest

from support.project import INVOKE
from support.sources import stage_file

HOST = {"csrc/a.cpp": "int one() { return 1; }\n"}


@pytest.mark.compiles
def test_a_chain_shares_a_report_and_stops_at_its_first_failure(project, tmp_path):
    report = ("--report", tmp_path / "r.json")
    project.write({"csrc/a.cpp": "broken"})
    run = project.run("build.sources", *report, "build.full", *report, "build.clean", *report)
    document = json.loads((tmp_path / "r.json").read_text())
    assert (run.code, document["schema"], document["status"]) == (1, 1, "fail")
    assert [check["id"] for check in document["checks"]] == [
        "build.sources:demo",
        "build.full:csrc/a.cpp",
    ]


def test_bad_values_exit_with_2_and_write_no_report(project):
    for words in (["--jobs", "0"], ["--backend", "hip"], ["--report", "r.txt"]):
        run = project.write(HOST).run("build.full", *words)
        assert (run.code, run.report) == (2, None)
        assert words[0] in run.stderr


def test_a_folder_without_an_extension_is_bad_usage(project):
    run = project.run("build.full")
    assert run.code == 2
    assert "holds no extension" in run.stderr


@pytest.mark.heavy
def test_the_task_process_never_imports_torch(project):
    """`finish` checks the same in every test that runs the `kernelwright` command."""
    text = """
import sys
from invoke import task
from kernelwright.tasks import collect
@task
def modules(c): print("torch" in sys.modules)
namespace = collect(globals())
"""
    script = "from torch.utils.cpp_extension import load\nload('demo', ['a.cpp'])"
    project.write({"tasks.py": text, "build.py": script, "a.cpp": ""})
    run = project.python("-m", "invoke", "env.gpus", "env.skew", "--backend=cpu", "modules")
    assert "PASS    env.skew:torch  torch 2." in run.stdout
    assert run.stdout.endswith("\nFalse\n")


@pytest.mark.heavy
def test_a_terminal_gets_colour_and_users_text_is_not_markup(project):
    finding = 'Finding("mine", "[/red] \\x1b]0;title\\x07", "Fix it.", "[bold]a.cpp", 1)'
    project.write({"tasks.py": stage_file(f'yield Check("mine", "fail", "bad", [{finding}])')})
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm"}
    env.pop("NO_COLOR", None)
    command = [*INVOKE, "check.mine"]
    with subprocess.Popen(command, cwd=project.root, stdout=theirs, env=env) as child:
        os.close(theirs)
        shown = b""
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:
            os.close(ours)
    assert child.returncode == 1
    assert b"\x1b[1;31mFAIL" in shown
    assert b"[bold]a.cpp:1" in shown
    assert b"[/red]" in shown
    assert b"\x1b]0;title" not in shown


def test_a_finding_that_two_checks_share_is_annotated_and_listed_once(project):
    """As when `doctor` repeats the first cause."""
    body = 'for name in "ab": yield Check(name, "warn", "", [Finding("mine", "why", "how")])'
    show = "from invoke import Context\nprint(len(mine(Context()).findings))"
    run = project.write({"own.py": f"{stage_file(body)}\n{show}"}).python(
        "own.py", GITHUB_ACTIONS="true"
    )
    assert (run.stdout.count("::warning"), run.stdout.splitlines()[-1]) == (1, "1"), run
