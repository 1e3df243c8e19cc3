"""What users are told about the Triton kernels of `python_side/`."""

import re
import shutil
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.files import write_files
from support.project import Project
from support.triton_projects import marked_lines, triton_project

SOURCES = Path(__file__).with_name("python_side")
LINES = marked_lines(SOURCES)
# Its line tables have only the call, for a function that is inlined.
if find_spec("triton") and version("triton").startswith("3.5"):
    LINES["other_file"] = LINES["call_to_other_file"]
# For each marked line: the code, and words of the cause or the fix.
FAULTS = {
    "other_file": ("out-of-bounds", "mask=i < n"),
    "installed": ("out-of-bounds", "In kernel fill_kernel"),
    "editable": ("out-of-bounds", "In kernel fill_kernel"),
    "backward": ("out-of-bounds", "In kernel fill_kernel"),
    "editable_ptx": ("cuda-only", "NVIDIA's constraints (=l)"),
    "between_programs": ("global-race", "tl.atomic_add"),
    "shared": ("shared-race", "tl.debug_barrier()"),
    "streams": ("stream-race", "wait_stream()"),
    "unwritten": ("uninitialised", "torch.zeros"),
    "hang": ("timeout", "A program can wait"),
    "assertion": ("launch-failed", "the assertion 'each place is in x' failed."),
    "caught_ptx": ("cuda-only", "NVIDIA's constraints (=l)"),
    "configuration": ("out-of-bounds", "configuration was BLOCK=128, num_warps=4, num_stages=3."),
    "same_code": ("out-of-bounds", "PROGRAMS=4"),
    "unwritten_in_a_configuration": ("uninitialised", "configuration was BLOCK=128"),
    "refused": ("launch-failed", "the grid has 2^32 threads"),
    "error_beside_faults": ("shared-memory", "num_stages"),
}
ERRORS = {
    "warps": ("launch-failed", "num_warps makes blocks of 2048 threads, and the limit is 1024"),
    "stages": (
        "shared-memory",
        "limit is 65536. So failing.py::test_stages failed. Lower num_stages",
    ),
    "none_fits": ("launch-failed", "at least one configuration that fits"),
    "ptx": ("cuda-only", "has PTX"),
    "option": ("cuda-only", "the option maxnreg"),
    "libdevice": ("cuda-only", "__nv_tanhf"),
    "fp8": ("cuda-only", "tl.float8e4b15"),
}
LAUNCH = """
import torch
from helpers import double, zeros

double[(1,)](zeros(64), zeros(64), 64, 64, num_warps={warps})
"""
# A package that lies neither in the project nor among the installed ones.
EDITABLE = """
import installed
import triton
import triton.language as tl

@triton.jit
def clock_kernel(out):
    tl.store(out, tl.extra.cuda.globaltimer())

def read_clock(out):
    clock_kernel[(1,)](out)

def fill(out):
    installed.fill(out)
"""
HIDING_TRITON = """
from importlib.machinery import PathFinder

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "triton" else find(name, *rest)
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory, rocm):
    folder = tmp_path_factory.mktemp("triton")
    write_files(folder, {"outside/editable.py": EDITABLE})
    return triton_project(SOURCES, folder)


def run_tests(project, command, **env):
    return project.run("test.run", "--backend=rocm", "--command", command, **env)


def said_at(run, name):
    """The code of the finding at a marked line, and its text."""
    found = [each for each in run.findings if (each["file"], each["line"]) == LINES[name]]
    assert len(found) == 1, run
    return found[0]["code"], f"{found[0]['cause']} {found[0]['fix']}"


@pytest.fixture(scope="module")
def faults(cases):
    return run_tests(cases, "pytest faults.py")


@pytest.fixture(scope="module")
def failed(cases):
    return run_tests(cases, "pytest --tb=no sound.py failing.py")


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_at_its_python_line(faults, name):
    code, text = said_at(faults, name)
    assert (code, FAULTS[name][1] in text) == (FAULTS[name][0], True), text
    assert not re.search(r"__syncthreads|__shared__|int64_t|// kernelwright", text)


def test_each_fault_has_one_finding_and_no_system_error(faults):
    assert len(faults.findings) == len(FAULTS), faults
    assert "SystemError" not in Path(faults.check("test.run:rocm:tests")["log"]).read_text()


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_of_triton_is_named_at_the_users_line(failed, name):
    code, text = said_at(failed, name)
    assert (code, ERRORS[name][1] in text) == (ERRORS[name][0], True), text


def test_sound_code_passes_with_no_finding(failed):
    counts = failed.check("test.run:rocm:tests")["data"]
    sound, failing = (
        (SOURCES / f"{n}.py").read_text().count("def test_") for n in ("sound", "failing")
    )
    assert (counts["passed"], counts["failed"], len(failed.findings)) == (sound, failing, failing)


def test_the_result_says_what_was_left_out(failed):
    summary = failed.check("test.run:rocm:tests")["summary"]
    assert "autotuning checked 16 of the 48 configurations of double" in summary
    assert "do_bench timed nothing" in summary
    assert "global-race is waived at sound.py" in summary


def test_one_trial_does_not_hide_what_another_leaves_unwritten(failed):
    _, text = said_at(failed, "left_unwritten")
    assert "first at [64]: NaN against 128.0. The NaN comes from memory that nobody had" in text
    assert "Autotuning chose BLOCK=64" in text


def test_trials_change_a_tensor_as_they_would_on_a_gpu(failed):
    [cause] = [each["cause"] for each in failed.findings if "test_in_place" in each["cause"]]
    assert "The 3.0 was stored by add_one at {}:{}".format(*LINES["in_place"]) in cause
    assert "for add_one, after trial runs on the same tensors" in cause


@pytest.mark.slow
def test_a_copy_of_a_project_gets_its_own_lines_and_leaves_tritons_cache_alone(
    cases, faults, tmp_path
):
    copy = Project(
        shutil.copytree(cases.root.parent, tmp_path / "copy") / cases.root.name, cases.env
    )
    run = run_tests(
        copy, "pytest faults.py -k 'other_file or caught_ptx'", TRITON_CACHE_DIR=tmp_path / "c"
    )
    assert [said_at(run, name) for name in ("other_file", "caught_ptx")] == [
        said_at(faults, name) for name in ("other_file", "caught_ptx")
    ]
    assert not (tmp_path / "c").exists()


@pytest.mark.slow
def test_the_error_of_a_verify_script_is_named(rocm, tmp_path):
    project = triton_project(SOURCES, tmp_path).configure('verify = "verify.py"')
    run = project.write({"verify.py": LAUNCH.format(warps=32)}).run("build.full", "--backend=rocm")
    assert run.places == [("launch-failed", "verify.py", 5)], run


@pytest.mark.slow
def test_the_interpreter_does_not_pass_for_machine_code(cases):
    cases.write({"launch.py": LAUNCH.format(warps=4)})
    run = run_tests(cases, "python launch.py", TRITON_INTERPRET=1)
    assert (run.code, run.codes) == (1, ["run-failed", "not-emulated"]), run
    assert "Unset TRITON_INTERPRET" in run.findings[1]["fix"]


@pytest.mark.slow
def test_a_triton_that_is_too_old_or_lacks_amd_is_not_emulated(cases, tmp_path):
    for release in ("3.4.0", "3.7.0"):
        files = {
            "__init__.py": f"from .runtime import jit\n__version__ = {release!r}",
            "runtime/jit.py": "class JITFunction: pass",
        }
        write_files(tmp_path / release / "triton", files)
    launch = "python -c 'import triton; triton.jit.JITFunction().run()'"
    run = run_tests(cases, f"for each in {tmp_path}/3.*; do cd $each; {launch}; done")
    assert run.codes == ["not-emulated"] * 2, run
    assert "3.5 or later, and this is 3.4.0" in run.findings[0]["cause"]
    assert "AMD back end, which this 3.7.0 lacks" in run.findings[1]["cause"]


@pytest.mark.slow
@pytest.mark.parametrize("test", ["import triton", "import pytest\npytest.importorskip('triton')"])
def test_without_triton_the_finding_gives_the_command(cases, tmp_path, test):
    write_files(tmp_path, {"sitecustomize.py": HIDING_TRITON})
    cases.write({"needs_it.py": test})
    [finding] = run_tests(cases, "pytest needs_it.py || true", PYTHONPATH=tmp_path).findings
    assert finding["code"] == "no-triton"
    assert re.search(rf"`{sys.executable} -m pip install triton==3\.\d+\.\d+`", finding["fix"])
