"""A project's own stages in doctor, in real Nox sessions, and in real pushes."""

import json
import os
from pathlib import Path

import pytest

from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.registry.project_stages import project_stages
from kernelwright.registry.tasks_file import imports_stage
from support.git import Clone
from support.sources import NOXFILE, stage_file

LICENCE = """
    if (run.root / "LICENSE").exists():
        yield Check("check.mine", "pass", "LICENSE is there")
    else:
        yield Check("check.mine", "fail", "no LICENSE", (Finding("no-licence", "None.", "Add."),))
"""
MARK = "open(__import__('os').environ['MARK'], 'w')\n"


@pytest.fixture
def clone(project, tmp_path):
    return Clone.create(project, tmp_path / "remote", {"csrc/a.cpp": "", "LICENSE": ""})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from kernelwright import Check, stage as declare", True),
        ("from kernelwright import (\n    Check,  # stage\n)", False),
        ("try:\n    from kernelwright import *\nexcept ImportError: ...", True),
        ("import kernelwright as kw\n@kw.stage('a')\ndef f(run): ...", True),
        ("import kernelwright\nkernelwright.load('a', [])\nother.stage", False),
        ("from kernelwright.tasks import namespace\nstage = 1", False),
        ("# from kernelwright import stage\n'from kernelwright import stage'", False),
        ("from kernelwright import (\n    Check,\n    stage,\n)\n<<<<<<< ours", True),
        ("from\xa0kernelwright\xa0import\xa0stage", True),
        ("from kernelwright imprt stage\n@stage('a')\ndef f(run): ...", True),
        ("import kernelwright as kw\n@kw.stage('a')\ndef f(run) ...", True),
        ("from invoke import task\n<<<<<<< ours", False),
        ("from kernelwright.tasks import namespace\nfrom other import *\nstage = (", False),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_only_an_import_of_stage_counts(tmp_path, text, expected, encoding, newline):
    (tmp_path / "tasks.py").write_text(text, encoding, newline=newline)
    assert imports_stage(tmp_path / "tasks.py") == expected


@pytest.mark.heavy
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_stages_in_a_file_that_python_cannot_decode_are_not_silently_lost(project, encoding):
    project.write({"tasks.py": stage_file(LICENCE).encode(encoding)})
    stages, (failed,) = project_stages(Context(Settings(project.root)))
    assert (stages, failed.status, "null bytes" in failed.summary) == ([], "fail", True), failed


@pytest.mark.heavy
def test_a_stage_refuses_a_push_by_what_the_tip_holds(clone):
    helper = "from kernelwright import Check, Finding\ndef verdict(run):" + LICENCE
    tasks = stage_file("import helper\nyield from helper.verdict(run)")
    clone.commit({"tasks.py": tasks, "helper.py": helper})
    assert "PASS    check.prepush:main:check.mine" in clone.push().stdout

    clone.git("rm", "-q", "LICENSE")
    clone.commit({})
    clone.project.write({"LICENSE": "", "tasks.py": "", "helper.py": "broken"})
    refused = clone.push(check=False)
    assert refused.returncode
    assert "[no-licence]" in refused.stdout
    assert clone.git("rev-list", "--count", "origin/main..main").stdout == "1\n"


@pytest.mark.slow
def test_each_pushed_tip_runs_its_own_stages_even_without_a_source_change(clone):
    for name in ("one", "two"):
        body = "import helper\nyield Check('x', 'pass', f'{helper.NAME} {os.listdir()}')"
        tasks = stage_file(f"{body}\nopen('litter', 'w')")
        clone.commit({"tasks.py": tasks, "helper.py": f"NAME = {name!r}"})
        clone.git("branch", name)
    said = clone.push("one", "two").stdout
    assert "check.prepush:one:x  one [" in said
    assert "check.prepush:two:x  two [" in said
    assert "litter" not in said
    assert clone.git("status", "--porcelain").stdout == ""


@pytest.mark.slow_after(2)
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("yield Check('x', 'fail', '', (Finding('git', 'c', 'f'),))", "[git]"),
        ("open('gone')", "tasks.py:9: [stage-error]"),
        ("os._exit(0)", "stopped early"),
        ("def f(:", "tasks.py:9: [stage-error] tasks.py raised SyntaxError"),
        ("pass\n#\0", "tasks.py raised"),
    ],
)
def test_no_failure_of_a_stage_passes_for_the_machines(clone, body, said):
    clone.commit({"tasks.py": stage_file(body)})
    refused = clone.push(check=False)
    assert (refused.returncode, said in refused.stdout) == (1, True), refused.stdout


@pytest.mark.heavy
def test_git_in_a_stage_answers_for_the_pushed_commit(clone):
    body = """
        for words in (["grep", "FIXME", "--", "*.cpp"], ["rev-parse", "HEAD"], ["status", "-s"]):
            yield Check(words[0], "pass", repr(run.command(["git", *words]).output))
    """
    clone.git("switch", "-qc", "topic")
    clone.commit({"tasks.py": stage_file(body), "notes/a.cpp": "// FIXME"})
    tip = clone.git("rev-parse", "HEAD").stdout
    clone.git("switch", "-q", "main")
    said = clone.push("topic").stdout
    assert "topic:grep  'notes/a.cpp:// FIXME" in said
    assert f"topic:rev-parse  {tip!r}" in said
    assert "topic:status  ''" in said
    assert len(clone.git("worktree", "list").stdout.splitlines()) == 1


@pytest.mark.heavy
def test_a_stage_that_needs_a_missing_toolchain_is_not_checked(clone, tmp_path):
    clone.commit({"tasks.py": stage_file("run.library(backend='rocm')")})
    bare = {
        "KERNELWRIGHT_CACHE_DIR": str(tmp_path / "c"),
        "_KERNELWRIGHT_SYSTEM_ROOT": str(tmp_path),
    }
    assert "not checked: No ROCm toolchain" in clone.push(**bare).stdout


@pytest.mark.heavy
def test_a_stage_that_is_stuck_in_c_is_killed_and_the_next_one_runs(clone):
    body = """
        yield Check("before", "pass", "")
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        sum(range(10**15))
    """
    after = "@stage('after', part_of='prepush')\ndef after(run): yield Check('after', 'pass', '')"
    clone.commit({"tasks.py": f"{stage_file(body)}\nimport signal\n{after}"})
    run = clone.project.run("check.prepush", "--timeout=2")
    assert list(run.statuses.values())[-3:] == ["pass", "timeout", "pass"], run
    assert 'tasks.py", line 12 in mine' in Path(run.report["checks"][-2]["log"]).read_text()


@pytest.mark.heavy
def test_a_tasks_file_without_stages_is_never_run(clone, tmp_path):
    text = f"from kernelwright.tasks import namespace\n{MARK}"
    clone.commit({"tasks.py": text, "noxfile.py": NOXFILE, "LICENSE": "changed"})
    clone.push(MARK=str(tmp_path / "ran"))
    clone.project.python("-m", "nox", "--", "check.mine", MARK=tmp_path / "ran")
    assert not (tmp_path / "ran").exists()
    clone.commit({"tasks.py": f"from kernelwright import stage\n{MARK}"})
    clone.push(MARK=str(tmp_path / "ran"))
    assert (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_linked_tasks_file_or_a_package_in_a_subfolder_is_found(clone):
    failing = stage_file("yield Check('x', 'fail', 'refused by ' + run.root.name)")
    clone.project.run(
        "hooks.install", "--project", clone.project.write({"ext/a.md": ""}).root / "ext"
    )
    clone.commit({"ext/tasks/__init__.py": failing})
    assert "refused by ext" in clone.push(check=False).stdout
    (clone.project.root / "tasks.py").symlink_to("own.py")
    clone.commit({"own.py": failing})
    assert "refused by demo" in clone.push(check=False).stdout


@pytest.mark.heavy
def test_a_stage_that_the_hook_would_miss_gets_a_warning(project):
    text = "import checks\nfrom kernelwright.tasks import collect\nnamespace = collect(globals())"
    project.write({"checks.py": stage_file(LICENCE), "tasks.py": text, "LICENSE": ""})
    run = project.invoke("check.mine")
    assert (run.code, "will not run check.mine" in run.stderr) == (0, True)
    project.write({"tasks.py": stage_file(LICENCE), "ext/a.md": ""})
    Clone(project).git("init", "-q")
    assert project.invoke("hooks.install", "--project=ext").codes == ["stage-error"]
    assert project.invoke("hooks.install").codes == []


@pytest.mark.heavy
def test_nox_runs_a_named_stage_with_its_options(project):
    text = stage_file("yield Check('x', 'warn', repr((count, deep)))", ", count=1, deep=True")
    project.write({"tasks.py": text, "noxfile.py": NOXFILE})
    words = ("-m", "nox", "--", "--backend=cpu", "check.mine", "--count", "3", "--no-deep")
    run = project.python(*words)
    assert (run.code, "x  (3, False)" in run.stdout) == (0, True), run
    assert project.python(*words, "--strict").code == 1


@pytest.mark.heavy
def test_an_import_error_fails_a_nox_session(project):
    project.write(
        {"tasks.py": "from kernelwright import stage\nimport gone", "noxfile.py": NOXFILE}
    )
    run = project.python("-m", "nox")
    assert (run.code, "tasks.py:2: [stage-error]" in run.stdout) == (1, True), run
    report = project.root / "build/kernelwright/nox-reports/current.json"
    assert json.loads(report.read_text())["status"] == "fail"


@pytest.mark.compiles
def test_a_stage_fails_a_nox_session(project):
    other = "@stage('only.push', part_of='prepush')\ndef other(run): 1 / 0"
    project.write(
        {"tasks.py": stage_file(LICENCE) + other, "noxfile.py": NOXFILE, "csrc/a.cpp": ""}
    )
    run = project.python("-m", "nox", "--", "--backend=cpu")
    table = [line.split() for line in run.stdout.splitlines()]
    assert (run.code, ["check.mine", "fail"] in table) == (1, True), run
    assert ["build.full", "pass"] in table
    assert project.write({"LICENSE": ""}).python("-m", "nox", "--", "--backend=cpu").code == 0


@pytest.mark.heavy
def test_doctor_runs_the_projects_stages_without_importing_their_torch(project, tmp_path):
    # With no torch in --python, our own stages end at once.
    bare = ("--backend=cpu", "--python", os.path.realpath("/bin/false"))
    others = """
@stage("check.project", part_of="doctor")
def needs_project(run): run.project
@stage("only.push", part_of="prepush")
def other(run): 1 / 0
"""
    project.write({"tasks.py": "import torch\n" + stage_file(LICENCE) + others, "torch.py": ""})
    run = project.run("doctor", *bare)
    assert list(run.statuses.items())[-3:] == [
        *(("check.mine", "fail"), ("check.project", "skip"), ("doctor", "fail"))
    ]
    run = project.write({"tasks.py": stage_file(LICENCE) + "import gone"}).run("doctor", *bare)
    assert run.check("tasks.py")["findings"][0]["code"] == "stage-error"
