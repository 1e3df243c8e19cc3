"""Odd input gets a clear message. `finish` fails any run that prints a traceback."""

import json
import os
import signal
import subprocess
import sys

import pytest

from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.toolchain.archs import backend_of, canonical
from support.files import write_files
from support.project import TOOL, finish, without_root

HOST = {"csrc/a.cpp": ""}


def in_shell(project, shell, *words, **env):
    return finish(project.start(*words, program=["bash", "-c", shell, "bash", *TOOL], **env))


@pytest.mark.heavy
@pytest.mark.parametrize("option", ["--project", "--report"])
@pytest.mark.parametrize(
    "path", ["shut/a.json", "n" * 300 + "/a.json", "loop/a.json"], ids=range(3)
)
def test_a_path_that_cannot_be_used_names_its_option(project, option, path):
    (project.root / "shut").mkdir(mode=0)
    (project.root / "loop").symlink_to("loop")
    run = project.run("build.sources", option, path, program=without_root())
    assert (run.code, f"{option}: " in run.stderr) == (2, True)


@pytest.mark.compiles
def test_a_deleted_working_folder_is_named(project):
    folder = project.write(HOST).run("build.full", "--no-verify").library.parent
    run = in_shell(project, f'cd {folder} && "$@"', "build.clean", "build.full")
    assert (run.code, "current folder has been deleted" in run.stderr) == (2, True)
    shell = 'mkdir gone && cd gone && rmdir ../gone && "$@"'
    run = in_shell(project, shell, "build.each", "--project", project.root)
    assert (run.code, "current folder has been deleted" in run.stderr) == (2, True)


@pytest.mark.compiles
@pytest.mark.parametrize("ending", ["", ">&-", ">/dev/full", ">&- 2>&- <&-"])
def test_a_task_does_its_work_when_its_output_cannot_be_written(project, ending):
    """Without an ending, the output is a pipe whose reader has gone before the task starts."""
    reader, writer = os.pipe()
    os.close(reader)
    chain = ["env.exports", "--backend=cpu", "build.each", "--report=r.json"]
    command = ["bash", "-c", f'"$@" {ending}', "bash", *TOOL, *chain]
    root = project.write(HOST).root
    done = subprocess.run(command, cwd=root, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 0, done.stderr
    (check,) = json.loads((root / "r.json").read_text())["checks"]
    assert (check["id"], check["status"]) == ("build.each:csrc/a.cpp", "pass")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("build.ful", "There is no task 'build.ful'. Did you mean 'build.full'?"),
        ("build.full --strct", "There is no option --strct here. Did you mean '--strict'?"),
        ("--verison", "Did you mean '--version'?"),
        ("build.full --run-with", "--run-with needs a value."),
        ("build.full --strict=no", "--strict takes no value."),
        ("--help docter", "Did you mean 'doctor'?"),
        ("--list biuld", "'biuld' not found"),
    ],
)
def test_a_wrong_command_line_exits_with_2(project, words, message):
    run = finish(project.start(*words.split()))
    assert (run.code, run.stdout, message in run.stderr) == (2, "", True), run


def test_ctrl_c_during_start_up_is_an_interruption(project, tmp_path):
    write_files(
        tmp_path, {"site/invoke.py": f"import os; os.kill(os.getpid(), {signal.SIGINT.value})"}
    )
    # A test run that a shell starts in the background has SIGINT ignored.
    program = ["env", "--default-signal=INT", *TOOL]
    assert project.run("env.gpus", program=program, PYTHONPATH=tmp_path / "site").code == 130


def test_an_unforeseen_error_gives_a_line_a_log_and_a_report(project):
    crash = (
        "import kernelwright.registry.runner as runner, kernelwright.__main__ as tool\n"
        "runner.read_settings = lambda *_, **__: 1 / 0\ntool.main()"
    )
    build = project.start("env.gpus", "--report=r.json", program=[sys.executable, "-c", crash])
    output, errors = build.communicate()
    assert (build.returncode, errors) == (1, "")
    assert "raised ZeroDivisionError" in (project.root / "r.json").read_text()
    log = project.root / output.partition("log: ")[2].splitlines()[0]
    assert "Traceback" in log.read_text()


@pytest.mark.parametrize(
    "text", ["a = " + "[" * 2000, "jobs." * 2000 + "a = 1", "jobs = " + "9" * 5000], ids=range(3)
)
def test_settings_past_any_sense_are_refused(project, text):
    assert project.configure(text).run("build.sources").code == 2


@pytest.mark.compiles
def test_a_huge_number_means_no_limit(project, monkeypatch):
    monkeypatch.delenv("CCACHE_DISABLE")
    run = project.write(HOST).run("build.each", "--timeout=1e308", KERNELWRIGHT_CACHE_SIZE="1e308")
    assert run.code == 0


def test_a_files_name_starts_no_line_and_no_command(project):
    names = ["a\nPASS b.cpp", "c\n::error::d.cpp", "::error::e.cpp", "f##[error]g.cpp"]
    project.configure(f"sources = {names}".replace("'", '"'))
    lines = project.run("build.sources", GITHUB_ACTIONS="true").stdout.splitlines()
    commands = [line for line in lines if line.lstrip().startswith("::")]
    assert [line.partition("=")[0] for line in commands] == ["::error file"] * 4
    assert not [
        line
        for line in lines
        if line.startswith("PASS") or ("##[" in line and line not in commands)
    ]


@pytest.mark.parametrize(
    ("name", "backend", "target"),
    [
        ("MI300X", ROCM, "gfx942"),
        ("GFX90A", ROCM, "gfx90a"),
        ("mi355x", ROCM, "gfx950"),
        ("H100", CUDA, "sm_90"),
        ("SM_80", CUDA, "sm_80"),
    ],
)
def test_a_target_may_be_a_product_and_in_any_case(name, backend, target):
    assert (backend_of(name), canonical(backend, [name], "--arch")) == (backend, (target,))


def test_a_major_alone_is_the_newest_hip_of_it(project, rocm, rocm64):
    for major, root in (("6", rocm64), ("7", rocm)):
        run = project.run("env.exports", "--rocm", major, "--arch=MI300X", "--strict")
        assert (run.code, str(root) in run.stdout) == (0, True)
        assert project.run("toolchain.fetch", "--rocm", major, "--strict").code == 0


def test_an_empty_folder_for_the_device_library_is_blamed_on_its_variable(project, tmp_path, rocm):
    for task in ("env.check", "hip.compile"):
        run = project.run(task, "--backend=rocm", HIP_DEVICE_LIB_PATH=tmp_path)
        assert "Unset HIP_DEVICE_LIB_PATH" in run.findings[0]["fix"], run
