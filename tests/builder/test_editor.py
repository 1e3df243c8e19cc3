import json
import subprocess

import pytest
import torch

from kernelwright.builder.editor.clang_flags import for_clang
from support.clangd_client import editor
from support.files import write_files
from support.git import Clone
from support.sources import kernel
from support.stand_ins import faulty_compiler, stand_in_torch

DATABASE = "build/kernelwright/compile_commands.json"
HOST = {"csrc/a.cpp": "int one() { return 1; }\n"}
HEADER = """\
#pragma once
#ifdef __CUDACC__
__device__ inline float scaled(float x) { return x * FACTOR; }
#endif
"""
KERNEL = """\
#include <c10/cuda/CUDAGuard.h>
#include <cub/cub.cuh>
#include <cuda_runtime.h>
#include "cuda_fp16.h"
#include "scale.h"

template <typename T> __global__ void total(T* x, const half* bias) {
  __shared__ cub::WarpReduce<float>::TempStorage shared;
  float value = scaled(float(x[threadIdx.x])) + __half2float(*bias);
  value += __shfl_down_sync(__activemask(), value, 1);
  x[0] = cub::WarpReduce<float>(shared).Sum(value);
}

void launch(at::ScalarType type, void* x) {
  const c10::cuda::CUDAGuard guard(0);
  cudaStream_t stream = c10::cuda::getCurrentCUDAStream();
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(type, "total", [&] {
    total<<<1, 32, 0, stream>>>(static_cast<scalar_t*>(x), nullptr);
  });
  C10_CUDA_CHECK(cudaGetLastError());
}
"""
BUILD_TOML = """\
[general]
name = "demo"
backends = ["cpu"]
[torch]
src = ["torch-ext/binding.cpp"]
[kernel.host]
backend = "cpu"
depends = ["torch"]
cxx-flags = ["-fopenmp"]
src = ["cpu/op.cpp"]
"""
LIBRARY_HEADERS = ("cublas_v2.h", "cusparse.h", "cusolverDn.h")


@pytest.fixture
def project(project, tmp_path):
    """Every compile fails at once. That saves minutes, and the commands must be written even so."""
    project.env = {
        "CXX": str(faulty_compiler(tmp_path / "bin/c++", "exit 1")),
        "HIPCC_COMPILE_FLAGS_APPEND": "--no-such-option",
        "NVCC_APPEND_FLAGS": "--no-such-option",
        # A toolkit of this machine must not decide which headers are used.
        "CUDA_HOME": str(tmp_path / "absent"),
    }
    return project


def commands(project, task="build.each", *words, **env):
    run = project.run(task, *words, **env)
    assert (project.root / DATABASE).exists(), run
    entries = json.loads((project.root / DATABASE).read_text())
    return {e["file"].removeprefix(f"{project.root}/"): e["arguments"] for e in entries}


def language(command):
    return command[command.index("-x") + 1]


def toolkit(folder, nvcc, *, is_complete):
    """The real toolkit, with empty headers for its libraries or with none."""
    write_files(folder / "include", dict.fromkeys(LIBRARY_HEADERS if is_complete else ["-"], ""))
    (folder / "bin").symlink_to(nvcc.compiler.parent)
    for entry in (nvcc.root / "include").iterdir():
        if entry.name not in LIBRARY_HEADERS and not entry.name.startswith("curand"):
            (folder / "include" / entry.name).symlink_to(entry)
    return folder


def assert_reads_the_kernel(project):
    source = project.root / "csrc/a.cu"
    with editor(project.root) as clangd:
        assert clangd.open(source) == []
        assert clangd.definition(source, "scaled") == (project.root / "inc/scale.h").as_uri()
        text = source.read_text().replace("x[0] =", "x[nowhere] =")
        ((line, message),) = clangd.edit(source, text)
    assert "nowhere" in message
    assert "nowhere" in text.splitlines()[line - 1]


@pytest.mark.slow
def test_a_kernel_is_read_with_the_headers_of_hip(project, rocm):
    includes = "#include <torch/extension.h>\n#include <ATen/cuda/CUDAContext.h>\n"
    use = "cublasHandle_t handle() { return at::cuda::getCurrentCUDABlasHandle(); }\n"
    native = "#include <hip/hip_runtime.h>\n__global__ void b(int* x) { *x = __lane_id(); }\n"
    project.write({"csrc/a.cu": includes + KERNEL + use, "csrc/b.hip": native})
    project.write({"inc/scale.h": HEADER}).configure('device-flags = ["-Iinc", "-DFACTOR=2"]')
    assert language(commands(project, "build.each", "--backend", "rocm")["csrc/a.cu"]) == "hip"
    assert_reads_the_kernel(project)
    with editor(project.root) as clangd:
        assert clangd.open(project.root / "csrc/b.hip") == []


def test_a_kernel_is_read_with_the_headers_of_cuda(project, nvcc):
    flags = ["--use_fast_math", "--threads", "2", "-Xcompiler", "-Wall,-DFACTOR=2", "-lineinfo"]
    project.write({"csrc/a.cu": "#include <ATen/Dispatch.h>\n" + KERNEL, "inc/scale.h": HEADER})
    project.configure(f'include = ["inc"]\ndevice-flags = {json.dumps(flags)}')
    found = commands(project, "build.each", "--backend", "cuda", CUDA_HOME=nvcc.compiler.parents[1])
    assert language(found["csrc/a.cu"]) == "cuda"
    assert_reads_the_kernel(project)


@pytest.mark.parametrize(
    ("backend", "is_complete", "settings", "expected"),
    [
        ("rocm", True, "", "cuda"),
        ("rocm", True, 'backends = ["rocm"]', "hip"),
        ("rocm", False, "", "hip"),
        ("cuda", False, "", "hip"),
    ],
)
def test_the_headers_of_cuda_are_used_if_they_are_complete(
    project, tmp_path, rocm, nvcc, backend, is_complete, settings, expected
):
    if not is_complete and torch.version.cuda:
        pytest.skip("a CUDA torch brings the headers that the toolkit lacks")
    project.write({"csrc/a.cu": "#include <ATen/cuda/CUDAContext.h>\n"}).configure(settings)
    home = toolkit(tmp_path / "cuda", nvcc, is_complete=is_complete)
    command = commands(project, "build.each", "--backend", backend, CUDA_HOME=home)["csrc/a.cu"]
    assert language(command) == expected
    assert ("USE_ROCM=1" in command) == (expected == "hip")


@pytest.mark.slow
def test_a_rocm_torch_is_read_with_its_own_headers(project, tmp_path, rocm, nvcc):
    env = stand_in_torch(tmp_path / "site", hip="7.2.0", cuda=None)
    env["CUDA_HOME"] = toolkit(tmp_path / "cuda", nvcc, is_complete=True)
    project.write({"csrc/a.cu": kernel()})
    command = commands(project, "build.each", "--backend", "rocm", **env)["csrc/a.cu"]
    assert language(command) == "hip"
    assert str(tmp_path / "site/torch/include") in command
    assert not any("overlays" in word for word in command)


@pytest.mark.compiles
def test_a_generated_header_and_that_of_openmp_are_found(project):
    binding = '#include "registration.h"\nREGISTER_EXTENSION(TORCH_EXTENSION_NAME)\n'
    op = "#include <omp.h>\nint threads() { return omp_get_max_threads(); }\n"
    project.write({"build.toml": BUILD_TOML, "torch-ext/binding.cpp": binding, "cpu/op.cpp": op})
    found = commands(project)
    assert list(found) == ["cpu/op.cpp", "torch-ext/binding.cpp"]
    with editor(project.root) as clangd:
        assert [clangd.open(project.root / name) for name in found] == [[], []]


@pytest.mark.slow
def test_the_commands_follow_the_sources_of_all_backends(project, rocm):
    def configure(*on_gpu):
        common = 'backends = ["rocm", "cpu"]\nsources = ["csrc/a.cpp"]\n'
        project.configure(f"{common}[tool.kernelwright.rocm]\nsources = {json.dumps(on_gpu)}")

    project.write({**HOST, "csrc/b.cu": kernel(), "csrc/c.cu": kernel()})
    configure("csrc/b.cu", "csrc/c.cu")
    found = commands(project)
    assert list(found) == ["csrc/a.cpp", "csrc/b.cu", "csrc/c.cu"]
    assert "USE_ROCM=1" in found["csrc/a.cpp"]
    before = (project.root / DATABASE).stat()
    commands(project, "build.full")
    after = (project.root / DATABASE).stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    found = commands(project, "build.each", "--backend", "cpu")
    assert list(found) == ["csrc/a.cpp", "csrc/b.cu", "csrc/c.cu"]
    assert "USE_ROCM=1" not in found["csrc/a.cpp"]
    configure("csrc/c.cu")
    assert list(commands(project)) == ["csrc/a.cpp", "csrc/c.cu"]


def test_a_probe_writes_no_commands(project, rocm):
    project.write(HOST).run("hip.compile")
    assert list(project.root.glob("build/kernelwright/*-rocm-*"))
    assert not (project.root / DATABASE).exists()


@pytest.mark.compiles
def test_git_and_a_push_leave_the_commands_alone_and_clean_removes_them(project, tmp_path):
    clone = Clone.create(project, tmp_path / "remote", HOST)
    before = commands(project)
    assert clone.git("status", "--porcelain").stdout == ""
    clone.commit({"csrc/b.cpp": "int two() { return 2; }\n"})
    assert "check.prepush" in clone.push().stdout
    assert len(json.loads((project.root / DATABASE).read_text())) == len(before) == 1
    assert project.run("build.clean").code == 0
    assert not (project.root / "build").exists()


@pytest.mark.compiles
@pytest.mark.parametrize("name", ["compile_commands.json", ".gitignore"])
def test_a_file_of_the_users_stays_as_it_is(project, name):
    project.write({**HOST, f"out/{name}": "mine\n"})
    git = ["git", "-C", project.root]
    subprocess.run([*git, "init", "-q"], check=True)
    project.run("build.each", KERNELWRIGHT_BUILD_DIR="out")
    assert list(project.root.glob("out/editor-*/compile_commands.json"))
    untracked = subprocess.check_output([*git, "status", "--porcelain", "-uall", "out"], text=True)
    assert untracked == f"?? out/{name}\n"
    project.run("build.clean", KERNELWRIGHT_BUILD_DIR="out")
    assert {path.name: path.read_text() for path in project.root.glob("out/*")} == {name: "mine\n"}


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("-gencode arch=compute_80,code=sm_80 --expt-relaxed-constexpr -O3 -Werror", ""),
        ("--define-macro A=1 --include-path=inc -DB= -U C", "-D A=1 -I inc -D B= -U C"),
        ("--std c++17 -std=c++20 -stdlib=libc++", "-std=c++17 -std=c++20"),
        ("-Xcompiler=-mavx2,-fPIC --compiler-options -DA -Wp,-DB", "-mavx2 -D A -D B"),
        ("-Xptxas -w -mllvm -w -maxrregcount 64 --pre-include a.h", "-include a.h"),
    ],
)
def test_only_flags_that_clang_knows_are_kept(given, kept):
    assert list(for_clang(given.split())) == kept.split()
