"""test.shell: the user's terminal, with the fresh build and its device."""

import pytest

from support.processes import eventually, processes_in
from support.project import TOOL
from support.sources import MODULE, kernel
from support.terminal import on_a_terminal

pytestmark = pytest.mark.compiles

ON_THE_CPU = [*TOOL, "test.shell", "--backend=cpu"]
FAILS = """
import ctypes, os, torch

def launch(x):
    ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"]).launch(ctypes.c_void_p(x.data_ptr()))

def test_thrice():
    x = torch.arange(64.0).cuda()
    launch(x)
    assert x[7] == 21
"""


@pytest.fixture
def demo(project):
    return project.configure('name = "demo"\nsources = ["a.cpp"]').write({"a.cpp": MODULE})


def test_pdb_stops_at_a_failure_on_the_emulator_and_a_fault_there_is_a_finding(project, rocm):
    source = kernel() + 'extern "C" void launch(float* x) { twice<<<1, 64>>>(x); }\n'
    project.write({"csrc/a.cu": source, "test_a.py": FAILS})
    words = [*TOOL, "test.shell", "--backend=rocm", "--emulate=auto", "--command=pytest --pdb"]
    with on_a_terminal(words, project.root) as terminal:
        terminal.wait_for(r"\(Pdb\) ")
        terminal.type("p x[7]\n")
        terminal.wait_for(r"tensor\(14\., device='cuda:0'\)")
        terminal.type("launch(torch.ones(63).cuda())\n")
        terminal.wait_for("emulator: out-of-bounds")
        terminal.type("continue\n")
        terminal.wait_for(r"csrc/a.cu:2: \[out-of-bounds\]")
        assert terminal.status() == 1


def test_a_shell_has_job_control_and_leaves_nothing_behind(demo):
    with on_a_terminal(ON_THE_CPU, demo.root, SHELL="/bin/sh", PS1="ready> ") as terminal:
        terminal.wait_for("ready> ")
        terminal.type("python -c 'import demo, time; print(demo.answer + 1); time.sleep(999)'\n")
        terminal.wait_for("43")
        terminal.type("\x1a")
        terminal.wait_for("Stopped")
        # An open shell keeps no other task waiting.
        assert demo.run("test.run", "--backend=cpu", "--command=python -c 'import demo'").code == 0
        terminal.type("setsid sleep 999 & false\n")
        terminal.type("exit\nexit\n")
        terminal.wait_for("test.shell: pass")
        assert terminal.status() == 0
    assert processes_in(demo.root) == []
    assert not list(demo.root.glob("build/kernelwright/shell-*"))


def test_ctrl_c_is_for_the_repl_which_has_no_time_limit_and_gives_its_status(demo):
    assert demo.run("build.full", "--backend=cpu", "--no-verify").code == 0
    with on_a_terminal([*ON_THE_CPU, "--command=python", "--timeout=4"], demo.root) as terminal:
        terminal.wait_for(">>> ")
        terminal.type("import time; time.sleep(5); print(6 * 7); time.sleep(999)\n")
        terminal.wait_for("42")
        terminal.type("\x03")
        terminal.wait_for("KeyboardInterrupt")
        terminal.type("exit(3)\n")
        terminal.wait_for("The command failed: exit status 3")
        assert terminal.status() == 1


def test_killing_the_task_ends_its_shell(demo):
    with on_a_terminal(ON_THE_CPU, demo.root, SHELL="/bin/sh", PS1="ready> ") as terminal:
        terminal.wait_for("ready> ")
        terminal.type("trap '' HUP; echo $((6 * 7)); sleep 999\n")
        terminal.wait_for("42")
        terminal.process.kill()
        eventually(lambda: not processes_in(demo.root))


def test_a_shell_that_cannot_start_fails(demo):
    run = demo.run("test.shell", "--backend=cpu", SHELL="/no/shell")
    assert run.code == 1, run
    assert "cannot run /no/shell" in run.findings[0]["cause"]
