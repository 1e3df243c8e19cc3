"""--run-with, through a real Slurm. Only its jobs see the files of an AMD GPU."""

import os
import signal
import subprocess
import sys
import time

import pytest

from support.files import script
from support.processes import eventually
from support.project import TOOL, finish
from support.slurm import cluster
from support.sources import kernel, stage_file
from support.stand_ins import amd_machine, stand_in_torch
from support.terminal import on_a_terminal

SRUN = "--run-with=srun --gpus 1"
WHERE = """\
import os, pathlib, time
pathlib.Path("job").write_text(os.environ["SLURM_JOB_ID"] + " " + os.environ["HIP_VISIBLE_DEVICES"])
time.sleep(float(os.environ.get("SLEEP", 0)))
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    with cluster(amd_machine(tmp_path_factory.mktemp("node"), [90010, 90402])) as env:
        yield env


@pytest.fixture
def login_node(project, tmp_path, slurm, rocm):
    project.env = slurm | stand_in_torch(tmp_path / "site", hip="7.2.1", cuda=None)
    # There is no GPU to put a tensor or the library's kernels on.
    with (tmp_path / "site/torch/__init__.py").open("a") as file:
        file.write("\nzeros = ops.load_library = lambda *_, **__: None\n")
    return project.write({"csrc/a.cu": kernel(), "where.py": WHERE}).configure(
        'verify = "where.py"'
    )


def jobs(slurm):
    command = ["squeue", "--noheader", "--format=%T"]
    return subprocess.check_output(command, env=os.environ | slurm, text=True).split()


def without_torch(tmp_path):
    return script(tmp_path / "python", f'exec {sys.executable} -S "$@"')


def test_a_build_is_for_the_jobs_gpu_and_runs_there_until_ctrl_c_or_its_limit(login_node, slurm):
    job = login_node.root / "job"
    run = login_node.run("build.full", SRUN, "--require-gpu")
    assert run.code == 0, run
    assert [(a["archs"], a["cross"]) for a in run.report["artifacts"]] == [(["gfx90a"], False)]
    assert job.read_text().split()[1] == "0"

    job.unlink()
    child = login_node.start("test.run", SRUN, "--command", "python where.py", SLEEP=1000)
    eventually(job.exists, 120)
    child.send_signal(signal.SIGINT)
    assert finish(child).code == 130
    eventually(lambda: jobs(slurm) == [])

    hung = login_node.run("build.full", SRUN, "--timeout=15", SLEEP=1000)
    assert (hung.code, hung.statuses["build.full:rocm:run"]) == (124, "timeout"), hung
    eventually(lambda: jobs(slurm) == [])


def test_a_shell_runs_in_a_job_with_a_terminal(login_node, slurm):
    words = [*TOOL, "test.shell", f"{SRUN} --pty"]
    env = {**login_node.env, "SHELL": "/bin/sh", "PS1": "ready> "}
    with on_a_terminal(words, login_node.root, **env) as terminal:
        terminal.wait_for("ready> ")
        terminal.type("test -t 0 && echo in job $SLURM_JOB_ID on GPU $HIP_VISIBLE_DEVICES; exit\n")
        terminal.wait_for(r"in job \d+ on GPU 0")
        terminal.wait_for("test.shell: pass")
    eventually(lambda: jobs(slurm) == [])


def test_the_queue_does_not_count_and_ctrl_c_leaves_it(project, tmp_path, slurm, rocm):
    project.env = slurm
    words = ("env.gpus", SRUN, "--timeout=3", "--python", without_torch(tmp_path))
    holder = ["srun", "--gpus=1", "cat"]
    with subprocess.Popen(holder, env=os.environ | slurm, stdin=subprocess.PIPE):
        eventually(lambda: jobs(slurm) == ["RUNNING"])
        interrupted = project.start(*words)
        eventually(lambda: "PENDING" in jobs(slurm))
        interrupted.send_signal(signal.SIGINT)
        assert finish(interrupted).code == 130
        eventually(lambda: jobs(slurm) == ["RUNNING"])
        waiting = project.start(*words)
        eventually(lambda: "PENDING" in jobs(slurm))
        time.sleep(4)
    run = finish(waiting)
    assert run.code == 0, run
    assert "selected 0 (gfx90a)" in run.stdout


def test_a_torch_that_cannot_use_the_jobs_gpu_fails_the_build(project, slurm, rocm):
    run = project.write({"csrc/a.cu": kernel()}).run("build.full", SRUN, "--backend=rocm", **slurm)
    assert (run.code, run.codes) == (1, ["wrong-torch"])


def test_env_check_looks_at_the_jobs_gpu_and_not_at_this_machine(login_node):
    run = login_node.run("env.check", SRUN, "--backend=rocm")
    assert "(gfx90a)" in run.check("env.check:gpus")["summary"]


def test_a_users_stage_runs_its_device_command_in_a_job_and_others_here(login_node):
    body = """
        say = ["sh", "-c", "echo ${SLURM_JOB_ID:+job} $KERNELWRIGHT_DEVICE"]
        yield Check("there", "pass", run.on_device(say).last_line)
        yield Check("here", "pass", run.command(say).output.strip())
    """
    run = login_node.write({"tasks.py": stage_file(body)}).invoke("check.mine", SRUN)
    assert [run.check(name)["summary"] for name in ("there", "here")] == ["job cuda", ""]


def test_the_schedulers_refusal_is_the_cause(project, tmp_path, slurm, rocm):
    words = ("--run-with=srun --partition none", "--python", without_torch(tmp_path))
    run = project.run("env.gpus", *words, **slurm)
    assert (run.code, run.codes) == (1, ["run-failed"])
    assert "nvalid partition" in run.findings[0]["cause"]


def test_a_job_without_a_gpu_fails(project, tmp_path):
    words = ("--run-with=env", "--python", without_torch(tmp_path))
    run = project.run("env.gpus", *words, _KERNELWRIGHT_SYSTEM_ROOT=tmp_path)
    assert (run.code, run.codes) == (1, ["no-gpu"])


@pytest.mark.parametrize("prefix", [" ", "srun 'open", "no-such-program --gpus 1"])
def test_a_prefix_that_cannot_run_is_a_usage_error(project, prefix):
    run = project.run("env.gpus", f"--run-with={prefix}")
    assert run.code == 2
    assert "--run-with" in run.output
