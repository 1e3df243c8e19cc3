"""test.run builds each `load` when it is called, from that call's own sources and flags."""

import pytest

from kernelwright.project.loaders import LoadingHints
from support.sources import MODULE

pytestmark = pytest.mark.compiles

VALUE_MODULE = MODULE.replace("return 42", "return VALUE")
VARIANTS = """
import os, pathlib, pytest, subprocess, sys
import kernelwright
from torch.utils.cpp_extension import load, load_inline

TEXT = pathlib.Path("a.cpp").read_text()

@pytest.mark.parametrize("value", [1, 2, 2, 1])
def test_flags(value):
    assert load("demo", ["a.cpp"], [f"-DVALUE={value}"]).answer == value

def test_ours_with_no_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    for value in (3, 4):
        text = f"#define VALUE {value}\\n{TEXT}"
        assert kernelwright.load_inline("inline", text, no_implicit_headers=True).answer == value

def test_a_header_that_only_the_compiler_finds(tmp_path):
    (tmp_path / "b.cpp").write_text(f'#define S(x) #x\\n#include S(value.h)\\n{TEXT}')
    for value in (5, 6):
        (tmp_path / "value.h").write_text(f"#define VALUE {value}\\n")
        assert load("header", tmp_path / "b.cpp").answer == value

def test_a_variable_of_the_compiler(monkeypatch, tmp_path):
    (tmp_path / "far.h").write_text("#define VALUE 8")
    monkeypatch.setenv("CPATH", str(tmp_path))
    assert load("far", "a.cpp", ["-include far.h"], build_directory=str(tmp_path)).answer == 8
    assert (tmp_path / "far.so").is_file()

def test_a_bad_argument():
    with pytest.raises(TypeError, match="extra_include_paths"):
        load("bad", "a.cpp", extra_include_paths=[None])

def test_another_process_with_the_same_name():
    code = "from kernelwright import load; assert load('demo', 'a.cpp', ['-DVALUE=7']).answer == 7"
    subprocess.run([sys.executable, "-c", code], check=True)
"""


@pytest.mark.slow
def test_each_call_gets_its_own_library_with_no_script_or_settings(project, tmp_path):
    project.write({"a.cpp": VALUE_MODULE, "test_a.py": VARIANTS})
    command = f"--command=pytest --basetemp {tmp_path}/pytest"
    run = project.run("test.run", "--strict", command, TORCH_EXTENSIONS_DIR=tmp_path / "torch")
    assert (run.code, run.check("test.run:cpu:tests")["data"]["passed"]) == (0, 9), run
    assert not (tmp_path / "torch").exists()
    assert not list(tmp_path.glob("pytest/**/far.so"))
    assert project.run("test.run", "--command=pytest -k flags").compiled == []


def test_a_failed_build_fails_the_run_though_the_project_falls_back(project):
    """torch compiles in its own folder, where a relative -I finds nothing."""
    tests = """
from torch.utils.cpp_extension import load

def test_it():
    assert load("good", ["csrc/good.cpp"]).answer == 42
    try:
        load("bad", ["csrc/bad.cpp"], ["-Iinclude"])
    except RuntimeError as error:
        assert "csrc/bad.cpp:2: [missing-header]" in str(error)
"""
    run = project.write(
        {
            "csrc/good.cpp": MODULE,
            "csrc/bad.cpp": "\n#include <near.h>",
            "include/near.h": "",
            "test_a.py": tests,
        }
    ).run("test.run")
    assert (run.code, run.places) == (1, [("missing-header", "csrc/bad.cpp", 2)]), run
    assert run.statuses["test.run:cpu:tests"] == "pass"


def test_a_loader_in_a_copied_package_compiles_the_projects_files(project):
    setup = """
from setuptools import setup
from torch.utils.cpp_extension import CppExtension
setup(ext_modules=[CppExtension("pkg._C", ["pkg/a.cpp"])])
"""
    loader = """
import pathlib
from torch.utils.cpp_extension import load
here = pathlib.Path(__file__).parent

def late():
    (here / "made.cpp").write_text("#define VALUE 7\\n#include <value.cpp>")
    assert load("made", here / "made.cpp", extra_include_paths=[here.parent / "csrc"]).answer == 7
    load("late", [here / "b.cpp"])
"""
    files = {
        "setup.py": setup,
        "pkg/a.cpp": MODULE,
        "pkg/b.cpp": '#include "b.h"',
        "pkg/b.h": "\nerror x;",
        "csrc/value.cpp": VALUE_MODULE,
        "pkg/__init__.py": loader,
    }
    run = project.write(files).run("test.run", "--command=python -c 'import pkg; pkg.late()'")
    assert ("build-error", "pkg/b.h", 2) in run.places, run


@pytest.mark.slow
def test_another_packages_load_proves_nothing_about_the_project(project, tmp_path):
    loader = f"from torch.utils.cpp_extension import load\nload('other', ['{tmp_path}/other.cpp'])"
    project.write(
        {"../other.cpp": f"{MODULE}// Not a copy.", "../other.py": loader, "csrc/a.cpp": MODULE}
    )
    run = project.run("test.run", "--command=python -c 'import other'", PYTHONPATH=tmp_path)
    assert run.statuses["test.run:cpu:other"] == "pass", run
    assert "no kernel of the project ran" in run.check("test.run:cpu:tests")["summary"]


COPYING_LOADER = """\
import ctypes, hashlib, os, pathlib, shutil
import torch.utils.cpp_extension as builder

def plugin(files, **options):
    files = [pathlib.Path(__file__).with_name("ops") / name for name in files]
    digest = hashlib.md5(b"".join(file.read_bytes() for file in files)).hexdigest()
    folder = pathlib.Path(os.environ["COPIES"], digest)
    folder.mkdir(parents=True, exist_ok=True)
    source, *_ = [shutil.copy(file, folder) for file in files]
    options.update(build_directory=str(folder), is_python_module=False)
    return ctypes.CDLL(builder.load("plugin", [source], **options))
"""
PLUGIN = """\
import torch
from loader import plugin

def fill(threads):
    library = plugin(["fill.cu", "fill.h"], extra_cuda_cflags=["--use_fast_math"])
    x = torch.zeros(64, device="cuda")
    library.launch(__import__("ctypes").c_void_p(x.data_ptr()), threads)
    return x.sum().item()
"""
HEADER = """\
#include <cuda_runtime.h>
__global__ void fill(float* x) {
  x[threadIdx.x] = __shfl_sync(0xffffffff, 1.f, 0);
}
"""
INLINE_TEST = '''\
import ctypes, torch
from torch.utils.cpp_extension import IS_HIP_EXTENSION, load_inline

def test_inline():
    assert IS_HIP_EXTENSION
    source = """#include <cuda_runtime.h>
    __global__ void past_the_end(float* x) { x[1] = 1; }
    extern "C" void launch(float* x) { past_the_end<<<1, 1>>>(x); }"""
    library = load_inline("inline", "", source, is_python_module=False, no_implicit_headers=True)
    x = torch.zeros(1, device="cuda")
    ctypes.CDLL(library).launch(ctypes.c_void_p(x.data_ptr()))
'''


@pytest.mark.slow
def test_a_loader_that_compiles_copies_is_ported_from_what_a_run_saw(project, rocm, tmp_path):
    files = {
        "loader.py": COPYING_LOADER,
        "plugin.py": PLUGIN,
        "ops/fill.h": HEADER,
        "ops/fill.cu": '#include "fill.h"\nextern "C" void launch(float* x, int n) { fill<<<1, n>>>(x); }',
        "test_fill.py": "from plugin import fill\ndef test_it(): assert fill(64) == 64",
    }
    project.write(files).env.update(COPIES=str(tmp_path / "copies"), KERNELWRIGHT_EMULATE="auto")
    found = [("nvcc-flag", "plugin.py", 5), ("wave-mask", "ops/fill.h", 3)]
    assert project.run("test.run").places[:2] == found
    assert sorted(project.run("port.scan").places) == found

    fixed = project.run("port.fix", "--apply")
    assert fixed.places == [("missing-header", "ops/rocm_compat.h", None)], fixed
    run = project.run("test.run")
    assert "does not copy rocm_compat.h" in run.findings[0]["cause"], run

    plugin = (
        (project.root / "plugin.py").read_text().replace('"fill.h"', '"fill.h", "rocm_compat.h"')
    )
    overrun = "from plugin import fill\ndef test_it(): fill(65)"
    project.write({"plugin.py": plugin, "test_overrun.py": overrun, "test_inline.py": INLINE_TEST})
    run = project.run("test.run")
    line = (project.root / "ops/fill.h").read_text().split("x[threadIdx.x]")[0].count("\n") + 1
    assert run.places == [
        ("out-of-bounds", "test_inline.py", 7),
        ("out-of-bounds", "ops/fill.h", line),
    ]
    assert project.run("test.run", "--strict", "--command=pytest test_fill.py").code == 0


@pytest.mark.slow
def test_a_module_that_is_imported_by_name_after_its_load_gets_advice(project):
    in_phases = MODULE.split("PyObject* module")[0] + "return PyModuleDef_Init(&definition); }"
    tests = (
        "from kernelwright import load\ndef test_it():\n    load('late', 'a.cpp')\n    import late"
    )
    run = project.write({"a.cpp": in_phases, "test_a.py": tests}).run("test.run")
    assert "the module that `load` returns" in run.findings[0]["fix"], run


def test_a_gpu_project_whose_loader_takes_the_hosts_code_fails(project, rocm):
    loader = "from torch.utils.cpp_extension import CUDA_HOME, load\n"
    loader += "load('ops', 'k.cu' if CUDA_HOME else 'a.cpp')"
    project.write({"k.cu": "", "a.cpp": MODULE, "ops.py": loader})
    run = project.run("test.run", "--emulate=auto", "--command=python ops.py")
    assert (run.code, run.codes) == (1, ["no-kernels"]), run


@pytest.mark.parametrize(
    ("text", "is_loader"),
    [
        ("from torch.utils import cpp_extension as builder\nbuilder.load(name)", True),
        ("from kernelwright import (\n  stage,\n  load_inline,\n)", True),
        ("import pickle  # run by kernelwright\npickle.load(file)", False),
    ],
)
def test_a_loader_is_told_from_other_functions_of_its_name(project, text, is_loader):
    assert LoadingHints(project.write({"a.py": text}).root).has_loader == is_loader
