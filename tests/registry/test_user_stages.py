"""A user's stage as a task of its own."""

import signal
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from kernelwright.base.own_time import OutOfTime, TimeLimit
from support.processes import eventually, processes_in
from support.project import INVOKE, finish
from support.sources import stage_file
from support.stand_ins import amd_machine


def run_stage(project, body, *words, **env):
    return project.write({"tasks.py": stage_file(body)}).invoke("check.mine", *words, **env)


def test_a_stage_gets_the_table_both_reports_and_strict(project, tmp_path):
    body = (
        'yield Check("check.mine:a", "warn", "<b>", [Finding("Mine!", "why", "how", Path("a"), 2)])'
    )
    run = run_stage(project, body, GITHUB_ACTIONS="true", GITHUB_WORKSPACE=project.root)
    assert (run.code, run.places) == (0, [("Mine!", "a", 2)])
    assert "WARN    check.mine:a  <b>" in run.stdout
    assert "::warning file=a,line=2,title=Mine!::why" in run.stdout
    assert run_stage(project, body, "--strict", "--report", tmp_path / "r.xml").code == 1
    case = ElementTree.parse(tmp_path / "r.xml").find(".//testcase")
    assert (case.get("classname"), case.find("failure").get("type")) == ("check.mine", "Mine!")


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("1 / 0", "ZeroDivisionError: division by zero"),
        ("open('gone')", "FileNotFoundError"),
        ("sys.exit(0)", "SystemExit"),
        ("yield 'pass'", "must yield Check objects"),
        ("yield Check('x', 'ok', '')", "a status is one of"),
        (
            "yield Check('x', 'fail', '', Finding('a', 'b', 'c'))",
            "`array`, got `object` - at `$.findings`",
        ),
        ("yield Check('x', 'pass', None)", "`str`, got `null` - at `$.summary`"),
        ("yield Check('x', 'pass', '', data={(1, 2): 3})", "keys must be"),
        ("run.command('ls -l')", "a list of arguments"),
    ],
)
def test_a_mistake_is_a_failed_check_at_its_line(project, mistake, cause):
    run = run_stage(project, f"yield Check('first', 'pass', '')\n{mistake}")
    assert (run.code, run.statuses) == (1, {"first": "pass", "check.mine": "fail"})
    ((code, file, line),) = run.places
    assert code == "stage-error"
    assert mistake in (project.root / file).read_text().splitlines()[line - 1]
    assert cause in run.findings[0]["cause"]
    assert "Traceback" in Path(run.check("check.mine")["log"]).read_text()


def test_a_stage_may_return_its_check_and_one_without_any_is_no_pass(project):
    assert run_stage(project, "return Check('x', 'fail', '')").statuses == {"x": "fail"}
    body = "yield Check('a', 'pass', '')\nreturn Check('b', 'fail', '')"
    assert run_stage(project, body).statuses == {"a": "pass", "b": "fail"}
    assert run_stage(project, "pass").statuses == {"check.mine": "skip"}


@pytest.mark.heavy
def test_own_code_is_bounded_and_waiting_for_commands_does_not_count(project):
    body = """
        yield Check("slept", run.command(["sleep", "2.1"], timeout=30).status, "")
        yield Check("bounded", run.command(["sh", "-c", "sleep 99 & wait"], timeout=0.1).status, "")
        while True:
            try: time.sleep(99)
            except Exception: pass
    """
    run = run_stage(project, body, "--timeout=2")
    assert run.statuses == {"slept": "pass", "bounded": "timeout", "check.mine": "timeout"}
    assert (run.code, run.findings[0]["file"]) == (124, "tasks.py")
    assert not processes_in(project.root)


@pytest.mark.heavy
def test_a_loop_that_polls_with_commands_ends_at_the_first_call_past_the_limit(project):
    body = "for _ in range(5): run.command(['sh', '-c', 'echo >>calls; sleep 0.6'], timeout=30)"
    assert run_stage(project, body, "--timeout=0.5").code == 124
    assert (project.root / "calls").read_text() == "\n"


def test_a_stage_whose_time_is_spent_does_not_go_on_however_short_its_steps():
    with pytest.raises(OutOfTime), TimeLimit(0.0009).running():
        pass


def test_a_command_runs_in_the_project_with_its_words_as_they_are(project):
    body = """
        result = run.command(["sh", "-c", 'echo "$1 $N ${GONE-unset}"; pwd', "-", Path("$x y")],
                             cwd="sub", env={"N": 1, "GONE": None})
        yield Check("x", result.status, result.output, log=result.log)
    """
    check = run_stage(project.write({"sub/a": ""}), body, GONE="1").check("x")
    assert check["summary"] == f"$x y 1 unset\n{project.root}/sub\n"
    assert Path(check["log"]).read_text() == check["summary"]
    assert project.run("build.clean").code == 0
    assert not (project.root / "build").exists()


def test_a_command_on_a_device_runs_on_the_cpu_or_is_skipped_without_a_gpu(project):
    body = """
        result = run.on_device(["sh", "-c", "echo $KERNELWRIGHT_DEVICE $HIP_VISIBLE_DEVICES"])
        yield Check("x", "pass", f"{run.backend} {result.output.strip()}")
    """
    assert run_stage(project, body, "--backend=cpu").check("x")["summary"] == "cpu cpu"
    assert run_stage(project, body, "--backend=rocm", "--strict").statuses == {"check.mine": "skip"}
    assert run_stage(project, body, "--backend=rocm", "--require-gpu").codes == ["no-gpu"]


@pytest.mark.compiles
def test_a_command_on_an_amd_gpu_sees_only_the_selected_one(project, tmp_path, rocm_torch):
    body = """
        result = run.on_device(["sh", "-c", "echo $KERNELWRIGHT_DEVICE $HIP_VISIBLE_DEVICES"])
        yield Check("x", "pass", result.last_line)
    """
    env = amd_machine(tmp_path, [90402] * 2)
    env |= rocm_torch
    assert run_stage(project, body, "--offset=1", **env).check("x")["summary"] == "cuda 1"


@pytest.mark.compiles
def test_a_library_is_chosen_by_name(project):
    script = "from kernelwright import load\nfor n in 'ab': load(n, [n + '.cpp'])"
    project.write({"build.py": script, "a.cpp": "broken", "b.cpp": ""})
    body = "yield Check('x', 'pass', run.library(NAME, backend='cpu').path.name)"
    assert run_stage(project, body.replace("NAME", "'b'")).check("x")["summary"] == "b.so"
    run = run_stage(project, body.replace("NAME", "'c'"))
    assert (run.places, "Choose from: a, b" in run.stdout) == (
        [("stage-error", "tasks.py", 9)],
        True,
    )


def test_parameters_become_typed_options_and_hide_ours(project):
    text = """
        from pathlib import Path
        from kernelwright import Check, stage
        from kernelwright.tasks import namespace

        @stage("check.my_own", help={"count": "How many."})
        def mine(run, count=1, deep=True, names=(), out=Path("o"), backend="mine", free=None):
            yield Check("x", "pass", repr((count, deep, names, out.name, backend, free)))
    """
    project.write({"tasks.py": textwrap.dedent(text)})

    def summary(*words):
        return project.invoke("check.my-own", *words).check("x")["summary"]

    assert summary() == "(1, True, (), 'o', 'mine', None)"
    words = ("--count=2", "--no-deep", "--names=a,b", "--out=p/q", "--backend=tpu", "--free=3")
    assert summary(*words) == "(2, False, ['a', 'b'], 'q', 'tpu', '3')"
    assert " --count=1 --out=o --backend=mine " in project.invoke("--dry", "check.my-own").stdout
    assert "How many." in project.python("-m", "invoke", "--help", "check.my-own").stdout
    run = project.invoke("check.my-own", "--count=two")
    assert (run.code, "--count must be a whole number" in run.stderr) == (2, True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ("@stage\ndef f(run): ...", "give it a name"),
        ("@stage('a b')\ndef f(run): ...", "give it a name"),
        ("@stage('a', part_of=['pre-push'])\ndef f(run): ...", "Did you mean 'prepush'"),
        ("@stage('a')\ndef f(): ...", "must take the run"),
        ("@stage('a')\ndef f(run, x): ...", "'x' needs a default"),
        ("@stage('a')\ndef f(run): ...\n@stage('a')\ndef g(run): ...", "tasks.py:2 already has"),
    ],
)
def test_a_bad_declaration_is_explained(project, declaration, message):
    project.write({"tasks.py": f"from kernelwright import stage\n{declaration}"})
    run = project.python("-m", "invoke", "--list")
    assert (run.code, message in run.stderr) == (2, True), run


@pytest.mark.heavy
def test_ctrl_c_is_reported_and_cannot_be_caught_as_a_failure(project, tmp_path):
    loop = f"""
from invoke import task
@task
def again(c):
    for _ in range(2):
        try: mine(c, report={str(tmp_path / "r.json")!r})
        except Exception: pass
namespace = collect(globals())
"""
    project.write(
        {"tasks.py": stage_file("run.command(['sh', '-c', 'touch up; sleep 99'])") + loop}
    )
    child = project.start("again", program=INVOKE)
    eventually((project.root / "up").exists)
    child.send_signal(signal.SIGINT)
    run = finish(child, tmp_path / "r.json")
    assert (run.code, run.statuses) == (130, {"check.mine": "fail"})
    assert not processes_in(project.root)
