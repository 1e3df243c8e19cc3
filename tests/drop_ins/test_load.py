import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import cpp_extension

import kernelwright
from support.stand_ins import faulty_compiler

pytestmark = pytest.mark.compiles

MODULE = """\
#include <Python.h>
#include "value.h"
#define JOIN(a, b) a##b
#define INIT(name) JOIN(PyInit_, name)
PyMODINIT_FUNC INIT(TORCH_EXTENSION_NAME)() {
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "demo"};
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "value", VALUE + EXTRA);
  return module;
}
"""


@pytest.fixture
def sources(project, monkeypatch, tmp_path):
    monkeypatch.chdir(project.write({"a.cpp": MODULE, "value.h": "#define VALUE 1\n"}).root)
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "extensions"))
    return project


@pytest.mark.parametrize("name", ["load", "load_inline"])
def test_it_takes_the_arguments_of_torchs_function(name):
    def defaults(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    assert defaults(getattr(kernelwright, name)) == defaults(getattr(cpp_extension, name))


def test_it_returns_the_module_and_notices_a_header(sources):
    assert kernelwright.load("demo", "a.cpp", ["-O1 -DEXTRA=10"]).value == 11
    sources.write({"value.h": "#define VALUE 2\n"})
    assert kernelwright.load("demo", "a.cpp", ["-O1 -DEXTRA=10"]).value == 12


def test_it_returns_the_path_of_a_plain_library(sources):
    path = kernelwright.load(
        "plain", ["a.cpp"], ["-DEXTRA=0"], build_directory="out", is_python_module=False
    )
    assert isinstance(path, str)
    assert Path(path).is_file()
    assert Path(path).is_relative_to(sources.root / "out")


def test_a_failure_is_a_runtime_error_with_the_place_and_the_fix(sources):
    (sources.root / "value.h").unlink()
    with pytest.raises(RuntimeError, match=r"(?s)a\.cpp:2: \[missing-header\].*fix: "):
        kernelwright.load("broken", "a.cpp")


@pytest.mark.slow
def test_eight_ranks_compile_once(sources, tmp_path):
    counting = faulty_compiler(tmp_path / "c++", f"echo >> {tmp_path}/count; sleep 2")
    rank = [
        sys.executable,
        "-c",
        "from kernelwright import load; print(load('r', 'a.cpp', ['-DEXTRA=1']).value)",
    ]
    env = {**os.environ, "CXX": str(counting)}
    ranks = [subprocess.Popen(rank, env=env, stdout=subprocess.PIPE) for _ in range(8)]
    assert [each.communicate(timeout=600)[0] for each in ranks] == [b"2\n"] * 8
    assert (tmp_path / "count").read_text() == "\n"


def test_it_notices_a_header_outside_the_project(sources, tmp_path):
    sources.write({"value.h": f'#include "{tmp_path}/far.h"\n'})
    for number in (1, 2):
        (tmp_path / "far.h").write_text(f"#define VALUE {number}\n")
        assert kernelwright.load("far", "a.cpp", ["-DEXTRA=0"]).value == number


def test_load_inline_returns_a_new_module_for_a_new_string(sources):
    for value in (1, 2):
        text = MODULE.replace('#include "value.h"', f"#define VALUE {value}")
        options = {"extra_cflags": ["-DEXTRA=10"], "no_implicit_headers": True}
        assert kernelwright.load_inline("inline", text, **options).value == 10 + value


def test_an_error_in_a_string_is_at_its_line_of_python(sources):
    line = inspect.currentframe().f_lineno + 3
    text = """
        int fine();
        #include "not_there.h"
    """
    with pytest.raises(RuntimeError, match=rf"test_load\.py:{line}: \[missing-header\]"):
        kernelwright.load_inline("broken_inline", text, no_implicit_headers=True)
