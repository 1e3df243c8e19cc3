"""The tables of CUDA's names, checked against the headers of both toolkits."""

import re
import subprocess

import pytest

from kernelwright.knowledge import cuda_names
from kernelwright.knowledge.cuda_names import (
    header_workaround,
    hip_header,
    hip_name,
    is_device_only,
    workaround_for,
)

# CUDA declares these for its own headers' use, or has long since replaced them.
NOT_PUBLIC = re.compile(
    r"\w+_(impl|internal|helper)|__(internal|cuda|nvvm_(?!get_smem)|nv_memcpy_async|float_simpl).*"
    r"|__[a-z]+\d*Atomic\w+|__cmath_power|(awbarrier|pipeline)_\w+|cp_async|operator"
    r"|any|syncthreads_\w+|d(add|sub|mul)|fdivide|[a-z]+2double|double2[a-z]+"
)
HALF_ONLY_IN_HIP = {"__ldca", "__ldcg", "__ldcs"}


def preprocess(command, headers, source):
    source.write_text("".join(f"#include <{header}>\n" for header in headers))
    return subprocess.run(
        [*command, "-E", source], capture_output=True, text=True, check=True, timeout=120
    ).stdout


def functions_in(text):
    """Each function's name, and the `host` and `device` attributes of all its declarations."""
    text = re.sub(r"(?m)^#.*|\"[^\"\n]*\"", "", text)
    text = re.sub(r"__attribute__\(\((host|device)\)\)", r" @\1 ", text)
    text = re.sub(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)", " ", text)
    functions = {}
    for statement in re.split(r"[;{}]", text):
        head, bracket, _ = statement.partition("(")
        if bracket and (name := re.search(r"\b(\w+)\s*$", head)):
            functions.setdefault(name[1], set()).update(re.findall(r"@(\w+)", head))
    return functions


def on_the_device(functions):
    return {name for name, sides in functions.items() if "device" in sides}


@pytest.fixture(scope="module")
def cuda_functions(nvcc, tmp_path_factory):
    headers = ["cuda_runtime.h", "cuda_fp16.h", "cuda_bf16.h"]
    headers += ["cuda_pipeline_primitives.h", "cuda_awbarrier_primitives.h"]
    architecture = "sm_100" if nvcc.release >= (12, 8) else "sm_90"
    source = tmp_path_factory.mktemp("cuda") / "all.cu"
    return functions_in(preprocess([nvcc.compiler, f"-arch={architecture}"], headers, source))


@pytest.fixture(scope="module")
def hip_text(rocm, tmp_path_factory):
    headers = ["runtime", "fp16", "bf16", "fp8", "math_constants", "complex"]
    command = [rocm / "llvm/bin/clang++", f"--rocm-path={rocm}", f"-I{rocm}/include", "-dD"]
    command += ["-nogpulib", "--offload-arch=gfx942", "--cuda-device-only"]
    source = tmp_path_factory.mktemp("hip") / "all.hip"
    return preprocess(command, [f"hip/hip_{header}.h" for header in headers], source)


@pytest.fixture(scope="module")
def hip_functions(hip_text):
    return functions_in(hip_text)


@pytest.fixture(scope="module")
def hip_words(hip_text):
    return set(re.findall(r"\w+", hip_text))


SPELLINGS = {
    "cudaMallocAsync": "hipMallocAsync",
    "cudaErrorAssert": "hipErrorAssert",
    "cudaDeviceProp": "hipDeviceProp_t",
    "cudaDevAttrMaxSharedMemoryPerBlock": "hipDeviceAttributeMaxSharedMemoryPerBlock",
    "cuModuleLoad": "hipModuleLoad",
    "cuLaunchKernel": "hipModuleLaunchKernel",
    "cuGetErrorString": "hipDrvGetErrorString",
    "cuMemcpyHtoD_v2": "hipMemcpyHtoD",
    "CUresult": "hipError_t",
    "CUmemAllocationProp": "hipMemAllocationProp",
    "CU_DEVICE_ATTRIBUTE_WARP_SIZE": "hipDeviceAttributeWarpSize",
    "CU_POINTER_ATTRIBUTE_MEMORY_TYPE": "HIP_POINTER_ATTRIBUTE_MEMORY_TYPE",
    "CUDA_ERROR_NOT_READY": "hipErrorNotReady",
    "CUDA_R_16F": "HIP_R_16F",
    "CUDART_INF_F": "HIP_INF_F",
    "CUDART_INF_FP16": "HIPRT_INF_FP16",
    "make_cuFloatComplex": "make_hipFloatComplex",
    "__nv_bfloat16": "__hip_bfloat16",
    "nv_bfloat162": "__hip_bfloat162",
    "__nv_fp8_e4m3": "__hip_fp8_e4m3",
    "__nv_cvt_float_to_fp8": "__hip_cvt_float_to_fp8",
    "__NV_E4M3": "__HIP_E4M3",
}
LIBRARY_SPELLINGS = {
    "cub": "hipcub",
    "cublasSgemm_v2": "hipblasSgemm",
    "cublasLtMatmul": "hipblasLtMatmul",
    "CUBLAS_OP_N": "HIPBLAS_OP_N",
    "curand": "hiprand",
    "curand_uniform4": "hiprand_uniform4",
    "curandStateXORWOW": "hiprandStateXORWOW",
    "cufftExecC2C": "hipfftExecC2C",
    "cusparseSpMM": "hipsparseSpMM",
    "cusolverDnCreate": "hipsolverDnCreate",
    "nvrtcCompileProgram": "hiprtcCompileProgram",
    "nvtxRangePushA": "roctxRangePushA",
}


def test_names_get_hips_spelling():
    expected = SPELLINGS | LIBRARY_SPELLINGS
    assert {name: hip_name(name) for name in expected} == expected


def test_hip_declares_those_spellings(hip_words):
    assert {*SPELLINGS.values(), *cuda_names._IRREGULAR_NAMES.values()} - hip_words == {"hipcub"}


def test_a_projects_own_names_are_not_taken_for_nvidias():
    names = """CUDA_CHECK CUDA_KERNEL_LOOP CUDAGuard CUDA_NUM_THREADS CUDA_ERROR_CHECK CUBLAS_CHECK
        CURAND_CALL CU_SEQLENS CUTOFF CUDA cuda_forward cumsum cube current cu_seqlens
        cudaCheckError cudaSafeCall cublasCheck nv_count"""
    assert [name for name in names.split() if hip_name(name) or workaround_for(name)] == []


def test_every_device_function_that_hip_lacks_has_a_workaround(cuda_functions, hip_words):
    lacking = on_the_device(cuda_functions) - hip_words
    assert {"__trap", "__dp4a", "__vadd4", "atomicAdd_block"} <= lacking
    unknown = {name for name in lacking if not (workaround_for(name) or hip_name(name))}
    assert {name for name in unknown if not NOT_PUBLIC.fullmatch(name)} == set()


def test_nothing_that_hip_has_is_said_to_be_lacking(hip_text, hip_functions):
    names = on_the_device(hip_functions) | set(re.findall(r"(?m)^#define (\w+)", hip_text))
    assert {"__shfl_sync", "__ldg", "__launch_bounds__"} <= names
    assert {name for name in names if workaround_for(name)} == HALF_ONLY_IN_HIP


def test_the_workarounds_call_only_what_hip_has(rocm, hip_words):
    advice = " ".join([*cuda_names._WORKAROUNDS.values(), *cuda_names._HEADER_WORKAROUNDS.values()])
    called = set(re.findall(r"(\w+)\(", advice)) - hip_words
    builtins = {name for name in called if name.startswith("__builtin_")}
    assert called - builtins == {"roctxRangePush", "roctxRangePop"}
    tests = "".join(f"#if !__has_builtin({name})\n#error {name}\n#endif\n" for name in builtins)
    command = [rocm / "llvm/bin/clang", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-E", "-"]
    assert not subprocess.run(command, input=tests, capture_output=True, text=True).stderr


def test_attributes_and_namespaces_have_workarounds():
    assert "__builtin_trap()" in workaround_for("__trap")
    assert "rocWMMA" in workaround_for("nvcuda")
    assert "Leave it out" in workaround_for("__grid_constant__")
    assert "clusters" in workaround_for("this_cluster")


def test_device_only_maths_is_what_the_headers_say(cuda_functions, hip_functions, tmp_path):
    on_cudas_host = {name for name, sides in cuda_functions.items() if "host" in sides}
    for_hips_device = {name for name in on_cudas_host if hip_functions.get(name) == {"device"}}
    assert "rsqrtf" in for_hips_device
    assert {name for name in cuda_functions if is_device_only(name)} <= for_hips_device
    # The C library declares its functions for the host without an attribute.
    headers = ["math.h", "stdio.h", "stdlib.h", "string.h", "time.h"]
    libc = functions_in(preprocess(["gcc", "-D_GNU_SOURCE"], headers, tmp_path / "libc.c"))
    unknown = {name for name in for_hips_device - set(libc) if not is_device_only(name)}
    in_cpp_library = re.compile(r"__\w+|new|delete|signbit|is(finite|inf|nan)")
    assert {name for name in unknown if not in_cpp_library.fullmatch(name)} == set()


@pytest.mark.parametrize(
    ("name", "counterpart"),
    [
        ("cub/block/block_exchange.cuh", "hipcub/hipcub.hpp"),
        ("math_constants.h", "hip/hip_math_constants.h"),
        ("cuda_fp8.h", "hip/hip_fp8.h"),
        ("curand_kernel.h", "hiprand/hiprand_kernel.h"),
        ("cufft.h", "hipfft/hipfft.h"),
        ("thrust/system/cuda/execution_policy.h", "thrust/system/hip/execution_policy.h"),
        ("device_launch_parameters.h", ""),
        ("sm_60_atomic_functions.h", ""),
        ("mma.h", None),
        ("cuda_utils.h", None),
    ],
)
def test_a_header_has_its_counterpart(name, counterpart):
    assert hip_header(name) == counterpart


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("mma.h", "rocWMMA"),
        ("cute/tensor.hpp", "Composable Kernel"),
        ("cuda/pipeline", "shared memory"),
        ("cuda/std/barrier", "__syncthreads"),
        ("cuda/std/type_traits", "libhipcxx"),
        ("cooperative_groups/reduce.h", "WarpReduce"),
        ("cudnn.h", "MIOpen"),
    ],
)
def test_a_header_without_a_counterpart_has_a_workaround(name, word):
    assert word in header_workaround(name)
    assert hip_header(name) is None


def test_a_projects_own_cuda_folder_has_no_workaround():
    assert header_workaround("cuda/vision.h") is None


def test_the_counterparts_of_the_toolkits_headers_exist(nvcc, rocm):
    names = [path.name for path in (nvcc.root / "include").glob("*.h")]
    assert not [name for name in names if hip_header(name) is not None and header_workaround(name)]
    names += ["cub/cub.cuh", "cublas_v2.h", "cublasLt.h", "curand.h", "cusparse.h", "nvrtc.h"]
    counterparts = set(filter(None, map(hip_header, names)))
    installed = {name for name in counterparts if (rocm / "include" / name).parent.is_dir()}
    assert len(installed) > 15
    assert not [name for name in installed if not (rocm / "include" / name).is_file()]
