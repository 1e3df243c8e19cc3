"""Which folders are projects with no extension, and what the tasks that only build say of them."""

import pytest

from support.sources import kernel

TRITON = "import triton\n\n@triton.jit\ndef fill(x):\n    pass\n"
COMPILE = "import torch\nf = torch.compile(abs)"
PLAIN_SETUP = "from setuptools import setup\nsetup(name='demo')\n"
NOARCH = '[general]\nname = "demo"\n[torch-noarch]\n[kernel]\n'
UNIVERSAL = '[general]\nname = "demo"\nuniversal = true\n[torch]\n'
NO_SOURCES = "[tool.kernelwright]\nsources = []\n"


@pytest.mark.parametrize(
    ("name", "text", "others"),
    [
        ("ops.py", TRITON, {}),
        ("ops.py", "\ufeff" + TRITON.replace("\n", "\r\n"), {}),
        ("ops.py", TRITON + "def mistyped(:\n", {}),
        ("ops.py", "from triton import jit as kernel\n@kernel\ndef f(): pass", {}),
        ("ops.py", "from big.compat import triton\n@triton.jit(debug=True)\ndef f(): pass", {}),
        ("model.py", COMPILE, {}),
        ("model.py", "from torch import (\n  nn,\n  compile,\n)\nf = compile(abs)", {}),
        ("rtc.py", "import torch\ntorch.cuda._compile_kernel(text, 'k')", {"k.cu": kernel()}),
        ("src/demo/ops.py", TRITON, {"setup.py": PLAIN_SETUP}),
        ("src/demo/ops.py", TRITON, {"other/setup.py": "", "other/csrc/a.cu": kernel()}),
        ("demo/ops.py", TRITON, {"demo/pyproject.toml": "[tool.black]"}),
        ("torch-ext/demo/__init__.py", TRITON, {}),
        ("torch-ext/demo/__init__.py", TRITON, {"build.toml": NOARCH}),
        ("torch-ext/demo/__init__.py", TRITON, {"build.toml": UNIVERSAL}),
        ("ops.py", TRITON, {"pyproject.toml": NO_SOURCES, "baseline.cu": kernel()}),
    ],
)
def test_kernels_in_python_make_a_project(project, name, text, others):
    run = project.write({name: text, **others}).run("build.sources")
    assert run.statuses == {"build.sources:python": "pass"}, run
    assert run.check("build.sources:python")["data"]["sources"] == [name]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"a.py": "import torch\n# torch.compile, triton.jit\n'triton.jit'"}, "no Triton kernel"),
        ({"a.py": "import re, torch\nre.compile('')"}, "no Triton kernel"),
        ({"build.toml": NOARCH, "torch-ext/demo/__init__.py": ""}, "no Triton kernel"),
        ({"one/build.toml": NOARCH, "one/ops.py": TRITON}, "--project one"),
        ({"ops.py": TRITON, "native/a.cu": kernel()}, "native/a.cu looks like a part of an ext"),
        ({"ops.py": TRITON, "a.cpp": "#include <torch/extension.h>"}, "a.cpp looks like"),
        ({"ops.py": TRITON, "a.cpp": kernel()}, "a.cpp looks like"),
        ({"train.py": COMPILE, "ops/setup.py": "CUDAExtension"}, "--project ops"),
        ({"ops.py": TRITON, "setup.py": "if asked: CUDAExtension('a', [])"}, "setup.py looks like"),
        ({"ops.py": TRITON, "jit.py": "from torch.utils.cpp_extension import load"}, "--script"),
    ],
)
def test_no_kernels_or_an_extension_that_was_not_found_is_still_refused(project, files, said):
    run = project.write(files).run("build.sources")
    assert run.code == 2, run
    assert said in run.stderr


def test_an_empty_csrc_is_not_taken_for_the_lack_of_an_extension(project):
    run = project.write({"ops.py": TRITON, "csrc/README": ""}).run("build.sources")
    assert run.codes == ["missing-source"]


def test_host_code_is_for_the_cpu_whatever_python_lies_beside_it(project):
    project.write({"csrc/a.cpp": "", "model.py": COMPILE, "ops.py": TRITON})
    run = project.run("build.sources")
    assert "1 sources for cpu" in run.stdout
    assert run.check("build.sources:python")["data"]["sources"] == ["ops.py", "model.py"]


@pytest.mark.heavy
def test_a_task_with_nothing_to_do_is_a_skip_that_says_why(project):
    project.write({"ops.py": TRITON})
    for task in ("each", "incremental", "develop", "package", "inspect", "full --no-verify"):
        run = project.run(*f"build.{task}".split(), "--strict")
        assert (run.code, run.report["status"]) == (0, "skip"), run
        assert "the project has no extension" in run.stdout
    assert "the project has no tests" in project.run("build.full").stdout
    assert project.run("build.full", "--strict").code == 1
    assert project.run("test.run", "--backend=cpu").report["status"] == "skip"
    assert project.run("test.run", "--require-gpu").codes == ["no-gpu"]
    assert "this project has none" in project.run("test.run", "--only", "ops.py").stderr
    assert project.configure('verify = "gone.py"').run("build.full").codes == ["missing-source"]


@pytest.mark.heavy
def test_a_command_does_not_pass_for_an_extension_that_was_not_found(project):
    run = project.write({"ops.py": TRITON, "a.cu": kernel()}).run("test.run", "--command", "true")
    assert (run.code, "sources = []" in run.stderr) == (2, True)


@pytest.mark.slow
def test_doctor_builds_no_extension_for_a_project_that_has_none(project, rocm):
    run = project.write({"ops.py": TRITON}).run("doctor")
    assert run.code == 0, run
    assert run.statuses["ext.smoke"] == run.statuses["build.full:rocm:run"] == "skip"
