"""Which of a script's flags take effect on ROCm, against the commands of torch's own build."""

import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from torch.utils import cpp_extension

from kernelwright.builder.commands.flags import common_flags, system_links
from kernelwright.builder.target import Target
from kernelwright.drop_ins import building
from kernelwright.knowledge.backends import ROCM
from kernelwright.machine.torch import find_torch
from kernelwright.project import flags
from kernelwright.project.model import EVERYTHING, Extension
from kernelwright.toolchain.model import Toolchain
from support.sources import kernel
from support.stand_ins import stand_in_torch

SOURCES = {"a.cu": kernel(), "b.cpp": ""}
LOAD = """\
from torch.utils.cpp_extension import load
load("demo", ["a.cu", "b.cpp"], {})
"""
SETUP = """\
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
extension = CUDAExtension("demo", ["a.cu", "b.cpp"], {})
setup(name="demo", ext_modules=[extension], cmdclass=dict(build_ext=BuildExtension))
"""
# Runs a script with torch's own builder as on ROCm, up to the point where it would start ninja.
TORCHS_BUILD = """
import os, runpy, shutil, sys
from torch.utils import cpp_extension

def stop(folder, *_, **__):
    shutil.copy(f"{folder}/build.ninja", "torch.ninja")
    os._exit(0)

vars(cpp_extension).update(IS_HIP_EXTENSION=True, ROCM_HOME="/rocm", _run_ninja_build=stop)
cpp_extension.is_ninja_available = lambda: True
sys.argv = [sys.argv[1], "build_ext"]
runpy.run_path(sys.argv[0])
"""


def in_effect(words):
    """The standard and the macros that a command ends up with."""
    state = {}
    for word in words:
        if standard := re.fullmatch(r"--?std=(.*)", word):
            state["std"] = standard[1]
        elif macro := re.fullmatch(r"-D(\w+)(?:=(.*))?", word):
            state[macro[1]] = macro[2] or "1"
        elif word.startswith("-U"):
            state.pop(word[2:], None)
    return state


def torchs_commands(project, script, tmp_path):
    env = {"PYTORCH_ROCM_ARCH": "gfx942", "TORCH_EXTENSIONS_DIR": tmp_path / "extensions"}
    run = project.python("-c", TORCHS_BUILD, script, **env)
    assert run.code == 0, run
    values = dict(re.findall(r"^(\w+) = (.*)", (project.root / "torch.ninja").read_text(), re.M))
    return [
        shlex.split(f"{values[p + 'cflags']} {values[p + 'post_cflags']}") for p in ("cuda_", "")
    ]


@pytest.mark.slow_after(1)
@pytest.mark.parametrize(
    ("script", "options"),
    [
        (
            "build.py",
            'extra_cflags=["-std=c++17", "-U__HIP_NO_HALF_OPERATORS__", "-UHIPBLAS_V2", "-DA=2"],'
            'extra_cuda_cflags=["-U__HIP_NO_HALF_CONVERSIONS__"]',
        ),
        (
            "setup.py",
            'undef_macros=["__HIP_NO_HALF_OPERATORS__", "USE_ROCM"], py_limited_api=True,'
            'extra_compile_args=dict(cxx=["-UHIPBLAS_V2", "-std=c++17"],'
            'nvcc=["-U__CUDA_NO_HALF_CONVERSIONS__", "-DPy_LIMITED_API=0x030B0000"])',
        ),
        ("setup.py", 'extra_compile_args=["-U__CUDA_NO_HALF_OPERATORS__", "--std=gnu++17"]'),
    ],
)
def test_the_same_standard_and_macros_are_in_effect(project, tmp_path, rocm, script, options):
    text = (LOAD if script == "build.py" else SETUP).format(options)
    project.write({**SOURCES, script: text})
    run = project.run("build.each", "--backend=rocm")
    assert run.code == 0, run
    (listing,) = project.root.glob("build/kernelwright/demo-*/compile_commands.json")
    ours = [entry["arguments"] for entry in json.loads(listing.read_text())]
    theirs = torchs_commands(project, script, tmp_path)
    assert list(map(in_effect, ours)) == list(map(in_effect, theirs))


def test_our_list_of_torchs_macros_is_complete():
    assert set(in_effect(cpp_extension.COMMON_HIP_FLAGS)) == set(flags.HIP_MACROS)
    both = [*cpp_extension.COMMON_HIP_FLAGS, *cpp_extension.COMMON_HIPCC_FLAGS]
    assert set(in_effect(both)) == set(flags.HIPCC_MACROS)


@pytest.mark.parametrize(("version", "on_device"), [("2.9.1", ("-std=c++23",)), ("2.10.0", ())])
def test_loads_host_standard_reaches_hipcc_only_before_torch_2_10(project, version, on_device):
    facts = replace(find_torch(Path(sys.executable), 120), version=version, hip="7.0", cuda=None)
    call = {"kind": "load", "name": "demo", "sources": list(SOURCES), "cwd": project.root}
    call["extra_cflags"] = ["-std=c++23", "-U", "USE_ROCM"]
    extension, _ = building.extension_for(call, project.write(SOURCES).root, facts)
    assert [source.flags for source in extension.sources] == [on_device, ("-std=c++23",)]


def read(project, tmp_path, script, version, *words):
    """Run a task with a stand-in for another version of torch."""
    env = stand_in_torch(tmp_path / "site", __version__=version)
    return project.write({"setup.py": script}).run(*words, "--backend=rocm", **env)


@pytest.mark.slow
def test_the_limited_api_of_torch_2_9_is_that_of_python_3_9(project, tmp_path, rocm):
    project.write({"a.cu": "", "b.cpp": "static_assert(Py_LIMITED_API == 0x03090000);"})
    run = read(project, tmp_path, SETUP.format("py_limited_api=True"), "2.9.1", "build.each")
    assert run.code == 0, run


DEVICE_LINK = {
    "a.cu": "#include <cuda_runtime.h>\n__device__ int other();\n"
    "__global__ void k(int* x) { *x = other(); }\n",
    "c.cu": "#include <cuda_runtime.h>\n__device__ int other() { return 1; }\n",
}


@pytest.mark.slow
def test_dlink_links_device_code_across_files_from_torch_2_16(project, tmp_path, rocm):
    options = 'dlink_libraries=["m"], extra_compile_args=dict(nvcc=["-rdc", "true", "-dlto"])'
    script = SETUP.format(options).replace("b.cpp", "c.cu")
    run = read(project.write(DEVICE_LINK), tmp_path, script, "2.16.0", "build.full", "--no-verify")
    assert (run.code, run.findings) == (0, []), run
    assert '"-lm"' in (run.library.parent / "build.ninja").read_text()


@pytest.mark.slow
def test_dlink_fails_on_rocm_before_torch_2_16(project, tmp_path, rocm):
    script = SETUP.format("dlink=True")
    run = read(project.write(SOURCES), tmp_path, script, "2.15.0", "build.sources")
    assert (run.code, run.places) == (1, [("nvcc-flag", "setup.py", 3)])


@pytest.mark.parametrize(("version", "is_searched"), [("2.15.0", False), ("2.16.0", True)])
def test_hipccl_is_on_the_include_path_from_torch_2_16(tmp_path, version, is_searched):
    (tmp_path / "include/hipccl").mkdir(parents=True)
    toolchain = Toolchain(ROCM, tmp_path, tmp_path / "bin/hipcc", "7.16.0", "a test")
    facts = replace(find_torch(Path(sys.executable), 120), version=version)
    extension, target = Extension("demo", tmp_path, ()), Target(toolchain, toolchain, torch=facts)
    links = system_links(extension, target, None)
    words = common_flags(extension, target, links, EVERYTHING)
    searched = [links.get(word.removeprefix("sys/")) for word in words]
    assert (tmp_path / "include/hipccl" in searched) is is_searched
