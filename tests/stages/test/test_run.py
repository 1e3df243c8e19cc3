"""test.run: whatever describes a project, its tests get the fresh build and leave no trace."""

import pytest

from support.sources import MODULE, kernel

pytestmark = pytest.mark.compiles

TESTS = "test.run:cpu:tests"
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

setup(
    name="demo",
    package_dir={"": "lib"},
    ext_modules=[CppExtension(name, ["a.cpp"]) for name in ("demo.inner._C", "alone")],
    cmdclass={"build_ext": BuildExtension.with_options(no_python_abi_suffix=True)},
)
"""
FINDS_ITS_LIBRARY = """
import ctypes, importlib.machinery, pathlib

here = pathlib.Path(__file__).resolve().parent
(by_pattern,) = here.glob("_C*.so")
by_finder = importlib.machinery.PathFinder().find_spec("_C", [str(here)]).origin
answers = {ctypes.CDLL(str(path)).answer() for path in (by_pattern, by_finder, here / "_C.so")}
"""
PASSES = "import demo\n\ndef test_answer():\n    assert demo.answer == 42\n"


def tree(root):
    return sorted(p for p in root.rglob("*") if p.relative_to(root).parts[0] != "build")


def counts(run, check=TESTS):
    return tuple(run.check(check)["data"][name] for name in ("passed", "failed", "skipped"))


def test_a_package_of_setup_py_finds_its_libraries_in_every_usual_way(project):
    files = {
        "setup.py": SETUP,
        "a.cpp": MODULE,
        "lib/demo/__init__.py": "",
        "lib/demo/inner/__init__.py": FINDS_ITS_LIBRARY,
        "lib/demo/inner/_C.abi3.so": "left by an earlier build",
        "lib/demo/test_inside.py": "from .inner import _C\n\ndef test_it():\n    assert _C.answer == 42",
        "lib/helper.py": "",
        "tests/test_outside.py": """
import alone, demo.inner, helper

def test_it():
    assert (alone.answer, demo.inner.answers) == (42, {42})
""",
    }
    before = tree(project.write(files).root)
    run = project.run("test.run", "--backend=cpu", "--command", "pytest -n 2")
    assert (run.code, counts(run)) == (0, (2, 0, 0)), run
    assert run.check(TESTS)["emulated"] is False
    assert tree(project.root) == before


def test_a_kernel_of_build_toml_is_what_the_kernels_package_returns(project):
    files = {
        "build.toml": """
general = { name = "my-demo", backends = ["cpu"] }
torch.src = ["torch-ext/binding.cpp"]
kernel.demo = { backend = "cpu", src = ["a.cpp"] }
""",
        "a.cpp": "",
        "torch-ext/binding.cpp": MODULE,
        "torch-ext/my_demo/__init__.py": "from ._ops import add_op_namespace_prefix as prefix",
        "tests/test_it.py": """
import kernels, my_demo, pathlib

def test_it():
    assert my_demo.prefix("op") == "_my_demo_cpu::op"
    assert kernels.get_kernel("someone/my-demo", version=1) is my_demo
    assert kernels.get_local_kernel(pathlib.Path(__file__).parents[1]) is my_demo
""",
    }
    before = tree(project.write(files).root)
    run = project.run("test.run", "--backend=cpu", HF_HUB_OFFLINE=1)
    assert (run.code, counts(run)) == (0, (1, 0, 0)), run
    assert tree(project.root) == before


def test_load_returns_what_was_built(project, tmp_path):
    files = {
        "a.cpp": MODULE,
        "build.py": 'from torch.utils.cpp_extension import load\n\nmodule = load("demo", ["a.cpp"])',
        "check.py": """
import unittest, build

class Tests(unittest.TestCase):
    def test_it(self):
        self.assertEqual(build.module.answer, 42)

    @unittest.skip("not today")
    def test_more(self): ...
""",
    }
    command = ("--backend=cpu", "--command", "python -m unittest check")
    run = project.write(files).run("test.run", *command, TORCH_EXTENSIONS_DIR=tmp_path / "own")
    assert (run.code, counts(run)) == (0, (1, 0, 1)), run
    assert not (tmp_path / "own").exists()


def test_outcomes_are_counted_and_only_tests_of_the_library_pass(project):
    others = """
import pytest

def test_wrong():
    assert 1 == 2, "it failed:\\nfor this reason"

@pytest.mark.skip
def test_skipped(): ...

def test_unrelated(): ...
"""
    project.write({"csrc/a.cpp": MODULE, "test_a.py": PASSES, "test_b.py": others})
    run = project.run("test.run", "--command", "pytest -p no:cacheprovider --strict-config || true")
    assert (run.code, counts(run)) == (1, (2, 1, 1)), run
    assert run.places == [("run-failed", "test_b.py", 5)]
    assert "assert 1 == 2" in run.stdout
    assert run.findings[0]["cause"].endswith("it failed: for this reason")

    for arguments in ('"test_b.py", "-k", "unrelated"', '"-k", "skipped"'):
        run = project.configure(f'gpu-tests = ["-m", "pytest", {arguments}]').run("test.run")
        assert run.code == 1, run
        assert "no kernel of the project ran" in run.check(TESTS)["summary"]


def test_tests_run_on_the_emulator_and_must_launch_a_kernel(project, rocm):
    source = kernel() + 'extern "C" void launch(float* x) { twice<<<1, 64>>>(x); }\n'
    tests = """
import ctypes, os, pytest

library = ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"])

def test_variables():
    assert (os.environ["KERNELWRIGHT_EMULATED"], os.environ["KERNELWRIGHT_DEVICE"]) == ("1", "cuda")

def test_kernel():
    import torch

    x = torch.arange(64.0).cuda()
    library.launch(ctypes.c_void_p(x.data_ptr()))
    assert x.tolist() == list(range(0, 128, 2))
"""
    project.write({"csrc/a.cu": source, "test_a.py": tests})
    words, check = ("test.run", "--backend=rocm", "--strict"), "test.run:rocm:tests"
    run = project.run(*words, "--emulate=auto", "--command=pytest -n 1")
    assert (run.code, counts(run, check), run.check(check)["emulated"]) == (0, (2, 0, 0), True), run
    run = project.run(*words, "--emulate=auto", "--command=pytest -k variables")
    assert (run.code, counts(run, check)) == (1, (1, 0, 0)), run
    run = project.run(*words, "--emulate=never")
    assert (run.code, run.statuses[check]) == (0, "skip"), run


def test_a_users_sitecustomize_runs_once_in_each_python(project, tmp_path):
    site = "import sys\nsys.starts = getattr(sys, 'starts', 0) + 1\nmine = True\n"
    check = "import demo, sitecustomize, sys; assert sitecustomize.mine and sys.starts == 1"
    script = (
        f"{check}\nimport subprocess\nsubprocess.run([sys.executable, '-c', {check!r}], check=True)"
    )
    project.write({"csrc/a.cpp": MODULE, "site/sitecustomize.py": site, "check.py": script})
    words = ("--backend=cpu", "--command", "python check.py")
    run = project.run("test.run", *words, PYTHONPATH=project.root / "site")
    assert (run.code, run.statuses[TESTS]) == (0, "pass"), run


def test_each_runner_counts_but_none_that_a_test_starts(project):
    files = {
        "csrc/a.cpp": MODULE,
        "check.py": """
import unittest

class Tests(unittest.TestCase):
    def test_sizes(self):
        for size in range(3):
            with self.subTest(size=size):
                self.fail()

    def test_fine(self): ...
""",
        "test_a.py": """
def test_inner_runs(pytester):
    pytester.makepyfile("def test_wrong(): assert False")
    assert pytester.runpytest().ret == pytester.runpytest().ret == 1
""",
    }
    command = "python -m unittest check; pytest --fixtures; pytest -p pytester"
    run = project.write(files).run("test.run", "--command", command)
    assert (run.code, counts(run), len(run.findings)) == (1, (2, 1, 0), 1), run


@pytest.mark.parametrize("command", ["PYTHONPATH=. pytest", "python3 -I check.py"])
def test_a_command_that_would_hide_the_build_from_python_is_refused(project, command):
    run = project.run("test.run", "--command", command)
    assert (run.code, "PYTHONPATH=src:$PYTHONPATH" in run.output) == (2, True), run


LAUNCHED = "python -c 'import os; os.system(\"python test_a.py\")'"
EARLY_ENDS = """
import ctypes, demo, os, pytest, subprocess, sys, unittest

class Tests(unittest.TestCase):
    def test_1_fine(self): ...
    def test_2_ends(self):
        eval(os.environ["END"])
    def test_3_fine(self): ...

if __name__ == "__main__":
    eval(os.environ["END"])
"""


@pytest.mark.slow_after(3)
@pytest.mark.parametrize(
    ("command", "end", "cause"),
    [
        ("pytest", "ctypes.CDLL(None).exit(0)", "pytest ended in test_a.py::Tests::test_2_ends"),
        ("pytest || true", "os.abort()", "pytest ended in"),
        ("pytest", "pytest.exit('enough', returncode=0)", "2 of 3 tests to go"),
        ("pytest absent.py; pytest", "0", "pytest stopped with status 4"),
        ("python -m unittest", "self._outcome.result.stop()", "unittest did not reach its end"),
        (LAUNCHED, "ctypes.CDLL(None).exit(0)", "`python test_a.py` did not reach its end"),
        ("python -c 'import os, pytest; pytest.main(); os._exit(0)'", "0", "did not reach its end"),
        ("python test_a.py | cat", "sys.exit('wrong')", "failed: wrong"),
        # A test's own children and a background job may end as they like.
        ("pytest", "subprocess.run([sys.executable, '-c', 'import os; os._exit(0)'])", ""),
        ("python -c 'import time; time.sleep(999)' & cmake --version && python test_a.py", "0", ""),
    ],
)
def test_a_pass_needs_the_runner_to_reach_its_end(project, command, end, cause):
    project.write({"csrc/a.cpp": MODULE, "test_a.py": EARLY_ENDS})
    run = project.run("test.run", "--command", command, END=end)
    assert (run.code, len(run.findings)) == ((1, 1) if cause else (0, 0)), run
    assert all(cause in finding["cause"] for finding in run.findings), run


@pytest.mark.slow
def test_a_subpackage_that_is_a_link_is_not_written_through(project):
    files = {
        "setup.py": SETUP,
        "a.cpp": MODULE,
        "lib/demo/__init__.py": "",
        "shared/__init__.py": "",
        "shared/_C.so": "an earlier build",
        "shared/_C.baseline.so": "kept to compare",
    }
    (project.write(files).root / "lib/demo/inner").symlink_to("../../shared")
    (project.root / "shared/loop").symlink_to("../lib/demo")
    command = "python -c 'from demo.inner import _C; assert _C.answer == 42'"
    run = project.run("test.run", "--backend=cpu", "--command", command)
    assert run.code == 0, run
    assert {name: (project.root / name).read_text() for name in files} == files
    # hatchling would follow such a link, and leave its target out of a source distribution.
    assert not [
        p for p in project.root.glob("build/*/tests-*/**/*") if p.is_symlink() and p.is_dir()
    ]


def test_verify_too_must_reach_its_end(project):
    project.write({"csrc/a.cpp": MODULE, "v.py": "import ctypes; ctypes.CDLL(None).exit(0)"})
    run = project.configure('verify = "v.py"').run("build.full")
    assert (run.code, "did not reach its end" in run.findings[0]["cause"]) == (1, True), run
