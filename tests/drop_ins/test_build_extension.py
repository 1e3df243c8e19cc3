"""kernelwright.BuildExtension, through setuptools' own commands."""

import zipfile

import pytest

from kernelwright.binary.device_code import read_device_code
from kernelwright.knowledge.backends import CUDA, ROCM
from kernelwright.project.flags import split_device_flags
from support.sources import MODULE, kernel

SETUP = """
import os
from setuptools import Extension, setup
from torch.utils.cpp_extension import CppExtension, CUDAExtension
from {home} import BuildExtension

setup(
    name="demo",
    version="1",
    packages=["pkg"],
    ext_modules=[{extensions}],
    cmdclass=dict(build_ext=BuildExtension{options}),
)
"""
OURS = "kernelwright"
HOST = """
    CppExtension("pkg._C", ["a.cpp"], define_macros=[("DEFINED", 1)], include_dirs=[os.path.abspath("inc")]),
    CppExtension("pkg.stable", ["a.cpp"], py_limited_api=True, include_dirs=[os.path.abspath("inc")],
                 extra_compile_args=dict(cxx=["-DDEFINED"])),
    CppExtension("pkg.may_fail", ["bad.cpp"], optional=True),
    Extension("plain", ["plain.c"]),
"""
FILES = {
    "a.cpp": f'#include "own.h"\nstatic_assert(DEFINED && FROM_THE_SHELL);\n{MODULE}',
    "inc/own.h": "",
    "bad.cpp": '\n#include "gone.h"\n',
    "plain.c": "int plain;",
    "pkg/__init__.py": "",
}
SHELL = {"CFLAGS": "-DFROM_THE_SHELL", "CXXFLAGS": "-DFROM_THE_SHELL"}
# torch looks for ROCm only if it was compiled for it.
ON_ROCM = """
import os, runpy, sys
from torch.utils import cpp_extension
home = os.environ["ROCM_HOME"]
vars(cpp_extension).update(IS_HIP_EXTENSION=True, ROCM_HOME=home, HIP_HOME=f"{home}/hip")
sys.argv = ["setup.py", "build_ext", "--inplace"]
runpy.run_path("setup.py")
"""


def with_setup(project, home, extensions, options=""):
    setup = SETUP.format(home=home, extensions=extensions, options=options)
    return project.write({**FILES, "setup.py": setup})


@pytest.mark.slow
def test_the_wheel_holds_the_files_that_torchs_would(project, tmp_path):
    def wheel_from(home, extensions):
        with_setup(project, home, extensions)
        run = project.python("-m", "build", "-wn", "-o", tmp_path / home, **SHELL)
        assert run.code == 0, run
        (path,) = (tmp_path / home).glob("*.whl")
        project.python("-c", "import shutil; shutil.rmtree('build')")
        with zipfile.ZipFile(path) as wheel:
            wheel.extractall(tmp_path / home)
            return path.name, {each.filename: each.external_attr for each in wheel.infolist()}

    # With Ninja, torch's own class ignores `optional`.
    required = "".join(line for line in HOST.splitlines() if "optional" not in line)
    assert wheel_from(OURS, HOST) == wheel_from("torch.utils.cpp_extension", required)
    use = "from pkg import _C, stable; print(_C.answer, stable.answer)"
    assert type(project)(tmp_path / OURS).python("-c", use).stdout == "42 42\n"


@pytest.mark.slow
def test_a_second_wheel_from_a_source_distribution_compiles_nothing(project, tmp_path, ccache):
    with_setup(project, OURS, 'CppExtension("pkg._C", ["b.cpp"], extra_compile_args=["-g"])')
    project.write({"b.cpp": MODULE})
    log = tmp_path / "results"
    for _ in range(2):
        run = project.python("-m", "build", "-n", CCACHE_DIR=tmp_path / "kept", CCACHE_STATSLOG=log)
        assert run.code == 0, run
    results = [
        line for line in log.read_text().split() if line in ("cache_miss", "direct_cache_hit")
    ]
    assert results == ["cache_miss", "direct_cache_hit"]


@pytest.mark.compiles
def test_a_failure_has_the_place_and_the_fix_and_no_traceback(project):
    with_setup(project, OURS, 'CppExtension("pkg._C", ["bad.cpp"])')
    run = project.python("setup.py", "build_ext", "--inplace")
    assert run.code == 1
    assert "bad.cpp:2: [missing-header]" in run.stderr


@pytest.mark.compiles
def test_a_torch_without_gpus_installs_no_kernel(project):
    with_setup(project, OURS, 'CppExtension("pkg._C", ["k.cu"])').write({"k.cu": kernel()})
    run = project.python("setup.py", "build_ext", "--inplace", CUDA_HOME="/nowhere")
    assert (run.code, "[wrong-torch]" in run.stderr) == (1, True), run
    assert not list(project.root.rglob("*.so"))


def test_on_rocm_it_builds_for_the_scripts_targets_and_names_the_original(
    project, rocm, rocm_torch
):
    gpu = (
        'CUDAExtension("pkg._C", ["k.cu"], extra_compile_args=dict(nvcc=["--offload-arch=gfx90a"]))'
    )
    with_setup(project, OURS, gpu, ".with_options(no_python_abi_suffix=True)")
    env = {**rocm_torch, "ROCM_HOME": rocm}
    project.write({"k.cu": kernel()})
    run = project.python("-c", ON_ROCM, **env)
    assert run.code == 0, run
    assert read_device_code(project.root / "pkg/_C.so").archs == ("gfx90a",)
    project.write(
        {"k.cu": kernel() + "__device__ int f() { return __shfl_sync(0xffffffff, 1, 0); }"}
    )
    assert "k.cu:3: [wave-mask]" in project.python("-c", ON_ROCM, **env).stderr


@pytest.mark.parametrize(
    ("backend", "flags", "archs"),
    [
        (CUDA, ["-gencode", "arch=compute_90,code=sm_90"], ["sm_90"]),
        (CUDA, ["-gencode=arch=compute_80,code=[sm_86,compute_80]"], ["sm_86", "compute_80"]),
        (CUDA, ["-arch=sm_90a"], ["sm_90a", "compute_90a"]),
        (CUDA, ["-arch=compute_80", "-O3"], ["compute_80"]),
        (ROCM, ["--offload-arch=gfx90a:xnack-,gfx942"], ["gfx90a:xnack-", "gfx942"]),
    ],
)
def test_a_scripts_own_targets_are_kept_exactly(backend, flags, archs):
    assert list(split_device_flags(flags, backend).exact_archs) == archs
