"""Projects whose only kernels are Triton's, under the tasks that run them."""

import pytest

from support.git import Clone
from support.sources import kernel
from support.triton_projects import triton_project

OPS = """\
import torch
import triton
import triton.language as tl

@triton.jit
def negate(x, n):
    i = tl.arange(0, 64)
    tl.store(x + i, -tl.load(x + i, mask=i < n), mask=i < n)

def check(more=0):
    x = torch.ones(40, device="cuda")
    negate[(1,)](x, 40 + more)
    assert x.sum() == -40
"""
FROM_THE_HUB = """\
import sys

import demo
from demo._ops import add_op_namespace_prefix
from kernelwright_tests import launches, runner

def test_it_has_a_namespace():
    assert add_op_namespace_prefix("negate") == "_demo::negate"

def test_a_launch_leaves_the_trace_that_a_real_gpu_relies_on():
    launches.watch(sys.modules["triton.compiler.compiler"])
    assert not (runner.TRACES / "launched-from-python").exists()
    demo.check()
    assert (runner.TRACES / "launched-from-python").exists()

def test_too_many():
    demo.check(more=1)
"""
TASKS = """\
from kernelwright import Check, stage
from kernelwright.tasks import collect

@stage("try.it")
def try_it(run):
    result = run.on_device([run.python, "-c", "import ops; ops.check()"])
    yield Check("try.it:ops", result.status, run.backend)
    run.library()

namespace = collect(globals())
"""


@pytest.fixture
def empty(tmp_path, rocm):
    (tmp_path / "nothing").mkdir()
    project = triton_project(tmp_path / "nothing", tmp_path)
    project.env["KERNELWRIGHT_EMULATE"] = "auto"
    return project


def test_a_kernel_of_the_hub_runs_as_packaged_with_findings_in_its_own_files(empty):
    description = '[general]\nname = "demo"\n[torch-noarch]\nrocm-archs = ["gfx950"]\n'
    files = {"torch-ext/demo/__init__.py": OPS, "tests/test_demo.py": FROM_THE_HUB}
    run = empty.write({"build.toml": description, **files}).run("test.run")
    assert run.places == [("out-of-bounds", "torch-ext/demo/__init__.py", 8)], run
    assert "2 passed, 1 failed, 0 skipped on an emulated gfx950" in run.stdout


def test_build_full_runs_verify_with_the_packages_of_src(empty):
    files = {"src/demo/__init__.py": OPS, "tools/check.py": "import demo\ndemo.check()\n"}
    run = empty.write(files).configure('verify = "tools/check.py"').run("build.full", "--strict")
    assert run.statuses == {"build.full:rocm:run": "pass"}, run
    assert run.check("build.full:rocm:run")["emulated"]


@pytest.mark.slow
def test_a_named_script_is_run_and_no_folder_hides_a_module_of_pythons_own(empty):
    script = """\
import triton
from src import ops
assert triton.runtime.driver.active.get_current_target().arch == "gfx942"
ops.check()
"""
    empty.write({"src/ops.py": OPS, "src/logging.py": "", "verify.py": script})
    run = empty.run("build.full", "--script=verify.py")
    assert run.statuses == {"build.full:rocm:run": "pass"}, run


@pytest.mark.slow
def test_tritons_kernels_do_not_pass_for_those_of_an_extension(empty):
    tests = "from ops import check as test_a\n"
    empty.write({"csrc/a.cu": kernel(), "ops.py": OPS, "test_a.py": tests})
    run = empty.run("test.run")
    assert (run.statuses["test.run:rocm:tests"], run.codes) == ("warn", ["no-kernels"]), run


@pytest.mark.slow
def test_a_users_stage_gets_the_emulator_and_no_library(empty):
    run = empty.write({"ops.py": OPS, "tasks.py": TASKS}).invoke("try.it")
    assert run.statuses == {"try.it:ops": "pass", "try.it:rocm": "skip"}, run
    assert run.check("try.it:ops")["emulated"]


@pytest.mark.slow
def test_the_pre_push_check_runs_the_tests_on_the_kernel_of_the_commit(empty):
    def check_commit(files):
        empty.write(files)
        clone.git("add", *files)
        clone.git("commit", "-m", "A change")
        # Neither the working tree nor what Triton has kept may decide it.
        return empty.write({"ops.py": OPS}).run("check.prepush")

    clone = Clone(empty)
    clone.git("init")
    sound = check_commit({"ops.py": OPS, "test_a.py": "from ops import check as test_a\n"})
    assert sound.statuses == {"check.prepush:HEAD:rocm:run": "pass"}, sound
    unmasked = check_commit({"ops.py": OPS.replace("i, mask=i < n)", "i)")})
    assert (unmasked.code, unmasked.places) == (1, [("out-of-bounds", "ops.py", 8)])
    idle = check_commit({"test_a.py": "def test_nothing(): pass\n"})
    assert idle.code == 1
    assert "no kernel of the project ran" in idle.stdout
