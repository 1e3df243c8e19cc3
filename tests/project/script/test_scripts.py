import subprocess
import sys
from pathlib import Path

import pytest

from kernelwright.knowledge.backends import ROCM
from kernelwright.project.script.evaluate import evaluate_script
from kernelwright.toolchain.model import Toolchain
from support.sources import kernel
from support.stand_ins import stand_in_torch

SETUP = """\
import torch
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

flags = ["-U__CUDA_NO_HALF_OPERATORS__"] + ([] if torch.version.hip else ["--use_fast_math"])
setup(
    ext_modules=[
        CUDAExtension(
            "pkg._gpu", ["src/a.cu"], define_macros=[("WIDTH", "2")], extra_compile_args={"nvcc": flags}
        ),
        CppExtension("pkg._host", ["src/b.cpp"], include_dirs=["inc"]),
    ],
    cmdclass={"build_ext": BuildExtension},
)
"""
FILES = {
    "src/a.cu": f'#include "a.h"\n{kernel()}static_assert(WIDTH == 2);\n',
    "src/a.h": "#include <cuda_fp16.h>\n__device__ inline __half sum(__half a) { return a + a; }\n",
    "src/b.cpp": '#include "b.h"\nint TORCH_EXTENSION_NAME = 1; int* is_named = &_host;\n',
    "inc/b.h": "",
}
LOAD = """\
from torch.utils.cpp_extension import load

module = load("demo", ["src/a.cu"], extra_cuda_cflags=["-DWIDTH=2 -U__HIP_NO_HALF_OPERATORS__"], {more})
module.benchmark()
open("ran", "w")
"""


def test_a_setup_py_sees_the_chosen_backend_and_its_tree_is_left_alone(project, rocm):
    run = project.write({**FILES, "setup.py": SETUP}).run(
        "build.full", "--backend=rocm", "--no-verify"
    )
    assert (run.compiled, run.findings) == (["src/a.cu", "src/b.cpp"], [])
    assert [artifact["backend"] for artifact in run.report["artifacts"]] == ["rocm", "cpu"]
    assert sorted(path.name for path in (project.root / "src").iterdir()) == [
        "a.cu",
        "a.h",
        "b.cpp",
    ]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("condition", "status"), [("True", "fail"), ("torch.version.cuda", "warn")]
)
def test_an_nvcc_flag_is_a_fault_only_where_a_rocm_machine_would_get_it(
    project, rocm, condition, status
):
    setup = SETUP.replace("[] if torch.version.hip else", "").replace(
        "setup(", f"{condition} and setup("
    )
    run = project.write({**FILES, "setup.py": setup}).run("build.each", "--backend=rocm")
    reason = [("no-kernels", "setup.py", 6)] if status == "warn" else []
    assert run.places == [*reason, ("nvcc-flag", "setup.py", 5)]
    assert run.report["status"] == status
    assert run.statuses["build.each:src/a.cu"] == "pass"


@pytest.mark.slow
def test_torchs_load_translates_only_the_headers_on_an_absolute_include_path(project, rocm):
    def build(script):
        return project.write({**FILES, "build.py": script}).run("build.each", "--backend=rocm")

    relative = LOAD.format(more='extra_include_paths=["src"]')
    assert build(relative).places == [("hipify-miss", "src/a.h", 1)]
    assert build(LOAD.format(more=f'extra_include_paths=["{project.root}/src"]')).code == 0
    assert build(relative.replace("torch.utils.cpp_extension", "kernelwright")).code == 0
    assert not (project.root / "ran").exists()


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("text", "place"),
    [
        (
            "import setuptools as s\ns.setup(ext_modules=[s.Extension('x', [])])",
            ("unsupported", "setup.py", None),
        ),
        ("\nimport no_such_cpp_extension", ("script-failed", "setup.py", 2)),
    ],
)
def test_what_is_not_understood_names_the_setting_that_replaces_it(project, text, place):
    run = project.write({"setup.py": text, "CMakeLists.txt": ""}).run(
        "build.sources", "--backend=cpu"
    )
    assert run.places == [place]
    assert "`sources`" in run.findings[0]["fix"]


def test_the_table_comes_first(project):
    project.write({**FILES, "setup.py": "ext_modules = 1 / 0", "build.toml": ""}).configure(
        'sources = ["src"]'
    )
    assert (
        project.run("build.sources").check("build.sources:demo")["data"]["origin"]
        == "[tool.kernelwright]"
    )


def test_a_script_that_breaks_only_on_rocm_fails(project, rocm):
    setup = SETUP.replace("[] if torch.version.hip", "[typo] if torch.version.hip")
    run = project.write({**FILES, "setup.py": setup}).run("build.sources", "--backend=rocm")
    assert (run.code, run.places[0]) == (1, ("script-failed", "setup.py", 5))


@pytest.mark.heavy
def test_a_load_that_was_not_reached_is_said(project):
    project.write({**FILES, "build.py": LOAD.format(more="") + 'load("other", ["src/b.cpp"])\n'})
    assert project.run("build.sources", "--backend=cuda").places == [("unsupported", "build.py", 6)]


@pytest.mark.slow
def test_a_script_may_use_the_ops_that_it_loads(project):
    call = 'load("demo", ["b.cpp"], is_python_module=False)\nimport torch\ntorch.ops.demo.add()\n'
    project.write({"b.cpp": "", "build.py": f"from torch.utils.cpp_extension import load\n{call}"})
    run = project.run("build.full")
    assert (run.code, run.findings) == (0, [])


@pytest.mark.slow
def test_a_module_is_checked_for_its_name_and_finds_its_runtime_libraries(project):
    setup = (
        "from setuptools import setup\nfrom torch.utils.cpp_extension import CppExtension\n"
        f"here = [{str(project.root)!r}]\n"
        "found = dict(libraries=['own'], library_dirs=here, runtime_library_dirs=here)\n"
        "setup(ext_modules=[CppExtension('pkg.mine', ['a.cpp'], **found)])\n"
    )
    project.write({"setup.py": setup, "own.cpp": "void own() {}"})
    subprocess.run(["c++", "-shared", "own.cpp", "-o", "libown.so"], cwd=project.root, check=True)
    for name, codes in (("mine", []), ("other", ["undefined-symbol"])):
        project.write({"a.cpp": f'void own(); extern "C" void PyInit_{name}() {{ own(); }}'})
        assert project.run("build.full").codes == codes


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("version", "seen"),
    [
        ("2.14.1", "2.14.1+rocm10.0 7.15.2 10.0.0 (7, 15) None"),
        ("2.15.0", "2.15.0+rocm10.0 7.15.2 10.0.0 (10, 0) (7, 15)"),
    ],
)
def test_a_script_sees_rocms_version_apart_from_hips(project, tmp_path, monkeypatch, version, seen):
    text = (
        "import torch\nfrom torch.utils import cpp_extension as c\n"
        "seen = torch.__version__, torch.version.hip, torch.version.rocm, c.ROCM_VERSION\n"
        "raise ValueError(' '.join(map(str, [*seen, getattr(c, 'HIP_VERSION', None)])))\n"
    )
    site = stand_in_torch(tmp_path / "site", __version__=version)["PYTHONPATH"]
    monkeypatch.setenv("PYTHONPATH", site)
    env = {"ROCM_HOME": str(tmp_path)}
    toolchain = Toolchain(ROCM, tmp_path, tmp_path / "bin/hipcc", "7.15.2", "a test", env)
    script = project.write({"setup.py": text}).root / "setup.py"
    run = evaluate_script(script, ROCM, toolchain, (), Path(sys.executable), 120, has_gpu=True)
    assert [error["text"] for error in run.errors] == [f"ValueError: {seen}"]
