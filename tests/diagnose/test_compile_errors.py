import shutil
import subprocess

import pytest

from support.files import REPOSITORY
from support.sources import kernel

FAULTS = REPOSITORY / "tests/diagnose/faults"
HALF_FLAGS = "-U__HIP_NO_HALF_OPERATORS__ -U__HIP_NO_HALF_CONVERSIONS__"

# For each fault: words of the advice, and the line or the setting that follows it.
FIXES = {
    "wave-mask": ("__activemask()", "return __shfl_sync(__activemask(), value, 0, 32);", ""),
    "wave-size": ("a constant of your own (64", "__shared__ int held[64];", ""),
    "half-operators": (HALF_FLAGS, None, f"device-flags = {HALF_FLAGS.split()}"),
    "cuda-only": (
        "#ifndef USE_ROCM",
        '#ifndef USE_ROCM\nasm("mov.u32 %0, %%laneid;" : "=r"(lane));\n#else\nlane = __lane_id();\n#endif',
        "",
    ),
    "missing-header": ('include = ["shapes"]', None, 'include = ["shapes"]'),
    "hipify-miss": ("<hipcub/hipcub.hpp>", "#include <hipcub/hipcub.hpp>", ""),
    "nvcc-flag": ("[tool.kernelwright.cuda]", 'cuda.device-flags = ["--ptxas-options=-v"]', ""),
}


@pytest.mark.slow_after(2)
@pytest.mark.parametrize("code", FIXES)
def test_a_fault_is_found_at_its_line_and_its_fix_compiles(project, rocm, code):
    shutil.copytree(FAULTS / code, project.root, dirs_exist_ok=True)
    ((path, lines, index),) = [
        (path, lines, index)
        for path in project.root.rglob("*.*")
        for lines in [path.read_text().splitlines()]
        for index, line in enumerate(lines)
        if line.endswith(" fault")
    ]
    run = project.run("build.each", "--backend", "rocm", "--rocm", "7.2")
    assert (run.code, run.places) == (
        1,
        [(code, str(path.relative_to(project.root)), index + 1)],
    ), run

    advice, new_line, setting = FIXES[code]
    assert advice in run.findings[0]["fix"]
    lines[index] = new_line or lines[index]
    path.write_text("\n".join(lines) + "\n")
    if setting:
        project.configure(setting)
    fixed = project.run("build.each", "--backend", "rocm", "--rocm", "7.2")
    assert (fixed.code, fixed.findings) == (0, []), fixed


@pytest.mark.slow_after(2)
@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("struct P { short a; }; __global__ void k(P* p) { p[0] = __ldg(p + 1); }", "cuda-only"),
        (
            '__global__ void k(float* x) { asm("ex2.approx.f32 %0, %0;" : "+f"(x[0])); }',
            "cuda-only",
        ),
        ("__global__ void k() { __nanosleep(1); }", "cuda-only"),
        ("#include <device_launch_parameters.h>", "cuda-only"),
        ("constexpr int least = std::min(1, 2);", "hipify-miss"),
        ("#include <mma.h>", "cuda-only"),
        (
            "__host__ __device__ int2 operator/(int2, int2); __device__ void f(int2 a) { a = a / a; }",
            "hip-differs",
        ),
        ("template <int N> struct T {}; __global__ void k() { T<warpSize> t; }", "wave-size"),
        ("__device__ int lanes() { return __AMDGCN_WAVEFRONT_SIZE; }", "wave-size"),
        ("__global__ void k(int* x) { x[0] = __any_sync(~0u, x[1]); }", "wave-mask"),
        ("#include <rocwmma/absent.hpp>", "missing-sdk-part"),
    ],
)
def test_other_wordings_of_a_kind(project, rocm, body, code):
    run = project.write({"csrc/a.cu": f"#include <cuda_runtime.h>\n{body}\n"}).run("build.each")
    assert run.places == [(code, "csrc/a.cu", 2)], run


def test_clashes_with_hip_7_and_missing_half_functions(project, rocm):
    lines = {
        "#include <cuda_bf16.h>": None,
        "#include <cuda_fp16.h>": None,
        "#define LANES warpSize": None,
        "template <int N> __device__ int times(int v) { return v * N; }": None,
        "__device__ int a() { return times<warpSize / 2>(1); }": "wave-size",
        "__device__ int b() { return times<LANES>(1); }": "wave-size",
        "__device__ void __syncwarp() { __threadfence_block(); }": "hip-differs",
        "__device__ unsigned __activemask() { return 1; }": "hip-differs",
        "__device__ __half2 c(__half2 x) { return __hmax2(x, x); }": "cuda-only",
        "__device__ void d(__half* x) { *x = 1.0f; }": "half-operators",
    }
    run = project.write({"csrc/a.cu": "\n".join(lines)}).run("build.each", "--rocm=7.2")
    expected = [(code, "csrc/a.cu", n) for n, code in enumerate(lines.values(), 1) if code]
    assert run.places == expected, run


def test_warp_size_as_a_constant_compiles_on_hip_6(project, rocm64):
    shutil.copytree(FAULTS / "wave-size", project.root, dirs_exist_ok=True)
    assert project.run("build.each", "--rocm", "6.4").code == 0


def test_an_unknown_error_gives_the_first_message_the_log_and_a_way_to_reproduce_it(project, rocm):
    run = project.write({"csrc/a.cu": kernel() + "int a = first;\nint b = second;\n"}).run(
        "build.each"
    )
    assert run.places == [("build-error", "csrc/a.cu", 3)]
    assert "undeclared identifier 'first'" in run.findings[0]["cause"]
    assert run.check("build.each:csrc/a.cu")["log"]
    command = run.findings[0]["fix"].split("`")[1]
    again = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert "undeclared identifier 'first'" in again.stderr


def test_nvcc_errors_are_located_too(project, nvcc):
    shutil.copytree(FAULTS / "half-operators", project.root, dirs_exist_ok=True)
    run = project.run("build.each", "--backend", "cuda")
    assert run.places == [("half-operators", "csrc/bias.cu", 4)]
    assert "-U__CUDA_NO_HALF_OPERATORS__" in run.findings[0]["fix"]


def test_a_launch_that_hipify_would_search_for_ever_fails_only_its_own_file(project, rocm):
    launch = kernel() + "void run() { twice<<<1, 1>>(0); }  // >>>\n"
    project.write({"csrc/a.cu": launch, "csrc/b.cu": kernel() + "// <<<"})
    run = project.run("build.each", "--backend=rocm")
    assert run.places == [("hipify-miss", "csrc/a.cu", 3)]
    assert run.statuses["build.each:csrc/b.cu"] == "pass"
    project.write({"csrc/a.cu": launch.replace(">>(", ">>>(")})
    assert project.run("build.each", "--backend=rocm").code == 0
