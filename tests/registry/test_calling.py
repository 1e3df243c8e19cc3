"""Tasks called from Python, chained, collected, and run with --dry."""

import sys
from pathlib import Path

import pytest
from invoke import Context

from kernelwright import StageFailed
from kernelwright.tasks import build, explain
from support.files import REPOSITORY

HOST = {"csrc/a.cpp": ""}
OPENING = (
    "from invoke import Collection, call, task\nfrom kernelwright.tasks import build, collect\n"
)
COLLECT = "\nnamespace = collect(globals())\n"


def invoke(project, text, *words):
    return project.write({"tasks.py": OPENING + text + COLLECT}).python("-m", "invoke", *words)


def test_a_task_takes_typed_keywords_and_returns_its_report(project):
    project.write({"csrc/a.cu": ""})
    options = {"project": project.root, "arch": ["8.0", "9.0"], "timeout": 30, "strict": True}
    report = build.sources(Context(), **options)
    assert (report.status, report.findings) == ("pass", ())
    assert report.checks[0].summary.startswith("1 sources for cuda")


def test_a_failure_raises_with_the_report_and_the_exit_status(project, tmp_path):
    project.write({"build.log": "k.cpp:3:10: fatal error: mine.h: No such file or directory\n"})
    with pytest.raises(StageFailed, match=r"explain: 1 found in build\.log") as raised:
        explain(Context(), log=project.root / "build.log", report=tmp_path / "r.json")
    assert (raised.value.code, raised.value.report.status) == (1, "fail")
    assert [finding.code for finding in raised.value.report.findings] == ["missing-header"]
    assert (tmp_path / "r.json").exists()


def test_a_bad_value_raises_with_status_2(project):
    with pytest.raises(StageFailed, match="--jobs must be") as raised:
        build.full(Context(), project=project.root, jobs=0)
    assert raised.value.code == 2


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"bakend": "cpu"}, "no option 'bakend'. Did you mean 'backend'"),
        ({"cache": True}, "no option 'cache'"),
        ({"strict": "no"}, "strict must be True or False"),
        ({"jobs": True}, "jobs must be a whole number"),
        ({"rocm": 7.10}, "rocm must be a string"),
        ({"arch": 942}, "arch must be a list"),
        ({"project": 1}, "project must be a path"),
    ],
)
def test_a_wrong_keyword_or_type_is_refused(project, keywords, message):
    with pytest.raises(TypeError, match=message):
        build.full(Context(), **{"project": project.root, **keywords})


def test_two_callers_do_not_share_a_report(project, tmp_path):
    project.write(HOST)
    shared = Context()
    for context, count in ((shared, 1), (shared, 2), (Context(), 1)):
        build.sources(context, project=project.root, backend="cpu", report=tmp_path / "r.xml")
        assert (tmp_path / "r.xml").read_text().count("<testcase") == count


@pytest.mark.heavy
def test_a_task_sees_the_sources_that_an_earlier_one_generated(project):
    script = "from glob import glob\nfrom kernelwright import load\nload('demo', glob('*.cpp'))"
    project.write({"build.py": script, "a.cpp": ""})
    text = "@task\ndef more(c):\n    open('b.cpp', 'w').close()"
    sources = ("build.sources", "--backend=cpu")
    run = invoke(project, text, "--no-dedupe", *sources, "more", *sources)
    assert run.stdout.index("1 sources") < run.stdout.index("2 sources")


@pytest.mark.heavy
def test_pre_tasks_run_once_and_a_failing_one_stops_the_chain(project):
    text = """
@task(pre=[build.clean, call(build.sources, backend="cpu")])
def one(c): print("ran one")
@task(pre=[build.clean])
def two(c): print("ran two")
"""
    run = invoke(project.write(HOST), text, "one", "two")
    ends = [line.split(" (")[0] for line in run.stdout.splitlines() if line[0].islower()]
    assert ends == ["build.clean: pass", "build.sources: pass", "ran one", "ran two"]
    run = invoke(project.configure('sources = ["gone.cpp"]'), text, "one", "two")
    assert run.code == 1
    assert "ran " not in run.stdout


@pytest.mark.heavy
def test_a_users_names_may_clash_with_ours(project):
    text = """
@task(name="build", aliases=["b"])
def mine(c): print("my build")
@task(default=True)
def doctor(c): print("my doctor")
@task
def shell(c): print("my shell")
env = Collection("env", shell)
env.configure({"colour": "red"})
@task
def colour(c): print(c.colour)
env.add_task(colour)
"""
    run = invoke(project, text, "build", "build.clean", "doctor", "env.shell", "env.colour")
    assert run.code == 0, run
    assert [line for line in run.stdout.splitlines() if "clean" not in line] == [
        *("my build", "my doctor", "my shell", "red")
    ]
    assert "build.clean: pass" in run.stdout
    assert "env.skew" in invoke(project, text, "--list").stdout
    assert invoke(project, text).stdout == "my doctor\n"
    assert invoke(project, text, "b").stdout == "my build\n"


def test_a_group_of_ours_is_a_collection(project):
    text = "from invoke import Collection\nfrom kernelwright.tasks import env\nns = Collection(env)"
    listed = project.write({"tasks.py": text}).python("-m", "invoke", "--list").stdout
    assert ("env.skew" in listed, "build.full" in listed) == (True, False)
    with pytest.raises(AttributeError, match="Did you mean 'full'"):
        build.ful  # noqa: B018


def test_the_namespace_of_the_first_release_still_works(project):
    text = """
from invoke import Collection, task
from kernelwright.tasks import namespace
@task(pre=[namespace["build.clean"]])
def mine(c): print("mine")
namespace.add_collection(Collection("own", mine))
"""
    run = project.write({"tasks.py": text}).python("-m", "invoke", "own.mine")
    assert "build.clean: pass" in run.stdout
    assert run.stdout.endswith("mine\n")


def test_dry_shows_resolved_options_and_runs_nothing(project):
    made = "build/kernelwright/old/.kernelwright"
    project.write({made: ".", "setup.py": "ext_modules = open('ran', 'w')"})
    project.configure('backend = "rocm"\ntimeout = 77\nrocm.version = "7.0"')
    words = ("build.clean", "--report=r.json", "build.full", "--no-verify", "env.exports")
    run = project.start("--dry", *words, MAX_JOBS=3, PYTORCH_ROCM_ARCH="gfx90a")
    stdout, stderr = run.communicate()
    clean, full, targets = (line.split() for line in stdout.splitlines() if line[0] == " ")
    assert clean[:3] == ["kernelwright", "build.clean", f"--project={project.root}"]
    assert {"--no-verify", "--backend=rocm", "--timeout=77", "--jobs=3", "--rocm=7.0"} < set(full)
    assert (targets[0], targets[-1]) == ("PYTORCH_ROCM_ARCH", "gfx90a")
    assert "env.exports" in stderr
    assert {path.name for path in project.root.rglob("*") if path.is_file()} == {
        *(".kernelwright", "setup.py", "pyproject.toml")
    }
    assert project.run("--dry", "build.full", "--jobs=0").code == 2


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("program", "name"),
    [
        (["kernelwright"], "kernelwright"),
        (["invoke"], "invoke"),
        (["python", "-m", "invoke"], "invoke"),
        (["python", "-m", "kernelwright"], "kernelwright"),
    ],
)
def test_messages_name_the_program_that_was_typed(project, program, name):
    project.write({"tasks.py": OPENING + COLLECT})
    typed = [Path(sys.executable).with_name(program[0]), *program[1:]]
    assert (
        project.run("build.inspect", program=typed).findings[0]["fix"]
        == f"Run `{name} build.full`."
    )


def test_no_message_has_the_name_of_a_program_built_in():
    for path in (REPOSITORY / "src").rglob("*.py"):
        lines = (line for line in path.read_text().splitlines() if not line.startswith("_MARK"))
        assert not [line for line in lines if "`invoke " in line], path
