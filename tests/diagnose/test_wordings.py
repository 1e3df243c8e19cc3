"""Each kind of fault, in the words of clang, GCC, nvcc and the runtimes."""

import pytest

from kernelwright.context.model import Context
from kernelwright.context.settings import Settings
from kernelwright.diagnose.logs.build_facts import BuildFacts
from kernelwright.diagnose.logs.findings import findings_in
from kernelwright.stages.explain import explain

HIPCC = "/opt/rocm/bin/hipcc -c k.hip\n"
ATEN = "/v/site-packages/torch/include/ATen/ATen.h"
CMATH = (
    "/usr/include/c++/12/cmath:45:15: fatal error: 'math.h' file not found\n"
    "   45 | #include_next <math.h>"
)

# For each code: logs, each with words of the cause or the fix.
ON_ANY_GPU = {
    "torch-removed": {
        "k.cpp:3:1: error: use of undeclared identifier 'AT_CHECK'": "TORCH_CHECK",
        "k.cpp:3:1: error: 'AT_CHECK' was not declared in this scope": "TORCH_CHECK",
        'k.cu(3): error: identifier "AT_CHECK" is undefined': "TORCH_CHECK",
        "k.cpp:3:1: error: 'THCState' does not name a type": "removed THCState",
        "k.cu:1:10: fatal error: THC/THC.h: No such file or directory": "ATen",
        "k.cpp:3:1: error: no member named 'odd' in namespace 'at'": "has no at::odd, or the",
        "k.cpp:3:1: error: no type named 'Odd' in namespace 'c10::cuda'": "no c10::cuda::Odd,",
        "k.cpp:3:1: error: 'odd' is not a member of 'torch'; did you mean 'add'?": "`add`",
        "k.cpp:3:1: error: 'at::odd' has not been declared": "no at::odd,",
        'k.cu(3): error: namespace "at" has no member "odd"': "no at::odd,",
        "k.cpp:3:1: error: 'const class at::Tensor' has no member named 'odd'": "Tensor::odd",
        "k.cpp:3:1: error: cannot convert 'const at::DeprecatedTypeProperties' to "
        "'c10::ScalarType'": ".scalar_type()",
        "k.cpp:3:1: error: no viable conversion from 'const DeprecatedTypeProperties' to "
        "'c10::ScalarType'": ".scalar_type()",
        'k.cu(3): error: no suitable conversion function from "const at::DeprecatedTypeProperties" '
        'to "c10::ScalarType" exists': ".scalar_type()",
        "k.cpp:3:1: error: no member named 'eig' in 'at::Tensor'": "at::linalg_eig",
        "k.cpp:3:1: error: 'variant' in namespace 'c10' does not name a template type": "<variant>",
    },
    "cxx-standard": {
        f"{ATEN}:4:2: error: C++17 or later compatible compiler is required": "to -std=c++17",
        f"c++ -std=c++20 -std=c++17 -c k.cpp\n{ATEN}:4:2: error: #error C++20 or later compatible"
        " compiler is required": "-std=c++17 is too old for this torch",
        f'{ATEN}(9): error: namespace "std" has no member "optional"': "probably",
        "k.cpp:2:6: error: 'span' in namespace 'std' does not name a template type": "or an include",
        "k.cpp:2:1: error: 'concept' does not name a type\n"
        "k.cpp:2:1: note: 'concept' only available with '-std=c++20'": "-std=c++20",
        "c++: error: unrecognized command line option '-std=c++20'": "newer compiler",
        "nvcc fatal   : Value 'c++20' is not defined for option 'std'": "newer compiler",
    },
    "shared-memory": {
        "ptxas error   : Entry function '_Z1kPf' uses too much shared data (0x13880 bytes, "
        "0xc000 max)": "80,000 bytes of shared memory, and the limit is 48 KB",
        "OutOfResources: out of resource: shared memory, Required: 98304, Hardware limit: "
        "65536.": "num_stages",
    },
    "arch-unknown": {
        "nvcc fatal   : Unsupported gpu architecture 'compute_120'": "12.8 or later",
        "nvcc fatal   : Unsupported gpu architecture 'compute_70'": "before CUDA 13",
        "nvcc fatal   : Unsupported gpu architecture 'compute_999'": "--list-gpu-arch",
        "ValueError: Unknown CUDA arch (10.0) or GPU not supported": "newer torch",
        "ptxas k.ptx, line 9; error   : Feature 'cp.async' requires .target sm_80 or higher": "sm_80",
        "    arch_list[-1] += '+PTX'\nIndexError: list index out of range": "TORCH_CUDA_ARCH_LIST",
    },
    "undefined-symbol": {"ptxas fatal   : Unresolved extern function 'gain'": "-rdc=true"},
    "wave-size": {
        "k.cu(3): error: expression must have a constant value\n  int a[warpSize];": "32 lanes"
    },
    "toolkit-skew": {"ImportError: libcudart.so.11.0: cannot open shared object": "of CUDA"},
    "missing-sdk-part": {"/usr/bin/ld: cannot find -lcublas": "CUDA_HOME"},
    "no-gpu": {"RuntimeError: No CUDA GPUs are available": "env.check"},
    "no-torch": {"ModuleNotFoundError: No module named 'torch'": "--no-build-isolation"},
    "host-toolchain": {"/bin/sh: 1: ninja: not found": "PATH", CMATH: "Probably `-isystem"},
    "missing-header": {f"c++ -isystem /usr/include -std=c++17\n{CMATH}": "Remove `-isystem"},
}
ON_ROCM = {
    "torch-removed": {
        "k.hip:1:10: fatal error: 'THH/THH.h' file not found": "the header THC/THC.h",
        "k.hip:3:1: error: no member named 'HIPCachingAllocator' in namespace "
        "'c10::hip'": "c10::cuda::CUDACachingAllocator",
    },
    "hip-differs": {
        "k.cpp:4:3: error: invalid conversion from 'void (*)(float*)' to 'const void*'\n"
        "/opt/rocm/include/hip/api.h:9:1: note:   initializing argument 1 of 'hipError_t "
        "hipFuncGetAttributes(const void*)'": "hipFuncGetAttributes(reinterpret_cast",
        "k.hip:3:1: error: no matching function for call to 'atomicAdd'\n/opt/rocm/a.h:2:1: note: "
        "candidate function not viable: no known conversion from 'c10::Half *' to": "gpuAtomicAdd",
        "k.hip:3:1: error: no matching function for call to 'atomicMax'\n/opt/rocm/a.h:2:1: note: "
        "no known conversion from 'scalar_t *' (aka '__hip_bfloat16 *') to": "atomicCAS",
    },
    "hipify-miss": {
        "k.hip:3:1: error: expected expression\n    3 |   k<<<1, 2>> >(x);": "without spaces",
        "glm/platform_hip.h:9:2: error: GLM requires CUDA 7.0 or higher\n"
        "    9 | #  error GLM requires CUDA 7.0 or higher": "probably",
        "k.hip:3:1: error: unknown type name 'curandStateXORWOW'": "hiprandStateXORWOW",
    },
    "cuda-only": {
        "k.hip:3:1: error: no member named 'reduce' in namespace 'cooperative_groups'": "hipCUB",
        "k.hip:3:1: error: no matching function for call to '__ldcg'": "plain load",
        "k.hip:3:1: fatal error: 'cuda/pipeline' file not found": "plain loads and stores",
        "k.hip:3:1: error: use of undeclared identifier '__odd'": "either HIP lacks it, or",
    },
    "shared-memory": {
        "error: <unknown>:0:0: local memory (163844) exceeds limit (163840) in 'k'": "160 KB"
    },
    "arch-unknown": {
        "/opt/rocm/include/rocprim/atomic.hpp:9:1: error: static assertion failed: 128-bit atomics "
        "not implemented for current architecture": "probably gfx940",
        "k.hip:3:1: error: '__builtin_amdgcn_mfma_f32_4x4x1f32' needs target feature "
        "mai-insts": "__gfx942__",
        "clang++: error: cannot determine amdgcn architecture: amdgpu-arch: ;": "`native`",
    },
    "undefined-symbol": {
        "ld.lld: error: undefined protected symbol: table\n"
        "clang++: error: amdgcn-link command failed with exit code 1": "-fgpu-rdc",
        "ld.lld: error: undefined hidden symbol: table\n"
        "clang++: error: linker command failed with exit code 1": "Add the source",
    },
    "hip-flag": {
        "c++: error: unrecognized command-line option '--offload-arch=gfx90a'": "device sources",
        "nvcc fatal   : Unknown option '-fgpu-rdc'": "`-fgpu-rdc` is for HIP",
        "FAILED: CMakeFiles/a.dir/a.cpp.o\ng++: error: language hip not recognized": "hip::device",
    },
    "toolchain-version": {
        "clang (LLVM option parsing): Unknown command line argument '-amdgpu-new=1'.": "-amdgpu-new`"
    },
    "toolkit-skew": {
        "a.py:6: UserWarning: no ops: libamdhip64.so.5: cannot open shared object": "major version",
        "/opt/rocm/llvm/../include/hip/hip_fp8.h:9:1: error: no viable conversion from 'float' to "
        "'__half'\n/usr/include/hip/hip_fp16.h:2:1: note: here": "/opt/rocm/include and /usr/include",
    },
    "wave-size": {
        "k.hip:3:1: error: no matching function for call to 'f'\n3 | f<T, WARP_SIZE>(x);\nk.h:1:1: "
        "note: candidate template ignored: invalid explicitly-specified argument": "Probably WARP_SIZE"
    },
    "duplicate-runtime": {"Triton Error [HIP]: Code: 709, context is destroyed": "Probably"},
    "no-gpu": {"HIP error: no ROCm-capable device is detected": "env.check"},
}


def cases(table):
    return [
        pytest.param(code, log, words, id=f"{code}-{number}")
        for code, logs in table.items()
        for number, (log, words) in enumerate(logs.items())
    ]


def findings(root, log):
    (root / "build.log").write_text(log + "\n")
    (check,) = explain.stage.function(Context(Settings(root)), log=root / "build.log")
    return check.findings


def answer(root, log):
    (finding,) = findings(root, log)
    return finding.code, f"{finding.cause} {finding.fix}"


@pytest.mark.parametrize(("code", "log", "words"), cases(ON_ANY_GPU))
def test_a_log_without_rocm_gets_no_advice_about_it(tmp_path, code, log, words):
    found, said = answer(tmp_path, log)
    assert (found, words in said) == (code, True), said
    assert not any(word in said.lower() for word in ("gfx", "hip", "rocm"))


@pytest.mark.parametrize(("code", "log", "words"), cases(ON_ROCM))
def test_a_log_of_rocm(tmp_path, code, log, words):
    found, said = answer(tmp_path, HIPCC + log)
    assert (found, words in said) == (code, True), said


@pytest.mark.parametrize(
    "log",
    [
        "c++ -std=c++17 -c k.cpp\nk.cpp:3:1: error: 'optional' is not a member of 'std'",
        "k.cpp:3:1: error: no member named 'AT_CHECK' in namespace 'mine'",
        "k.hip:3:1: error: no matching function for call to 'rsqrtf'",
        "k.hip:3:1: error: unknown type name 'T'\n    3 | T operator<< <int>(A<B<C<int>> > (a));",
        'k.hip:3:1: error: "set WIDTH"\n    3 | #error "set WIDTH"',
        "k.cpp:3:1: error: static assertion failed: 'odd' is not a member of 'at'",
    ],
    ids=range(6),
)
def test_a_lookalike_is_not_explained_away(tmp_path, log):
    assert answer(tmp_path, log)[0] == "build-error"


@pytest.mark.parametrize(
    "log",
    [
        "k.hip:3:1: error: no viable conversion from '__hip_bfloat162' to '__half2'",
        "k.hip:3:1: error: no viable conversion from 'float' to '__hip_bfloat16'",
        "k.hip:3:1: error: no matching conversion for static_cast from 'Mine' to '__half'",
        "k.hip:3:1: error: cannot convert '__half*' to 'float*'",
        "k.hip:3:1: error: use of overloaded operator '+' is ambiguous (with operand types '__half' "
        "and 'float')",
        "hipcc -std=c++17 -D__HIP_NO_HALF_OPERATORS__ -U__HIP_NO_HALF_OPERATORS__ k.hip\n"
        "k.hip:3:1: error: invalid operands to binary expression ('__half' and '__half')",
        "k.hip:3:1: error: unknown type name 'T'\n3 | constexpr T n = f(warpSize);",
        "k.hip:3:1: error: no matching function for call to 'f'\n3 | f<n>(warpSize);\n"
        "k.hip:1:1: note: candidate template ignored: invalid explicitly-specified argument",
        'k.hip:3:1: error: invalid instruction\n3 | asm("v_odd_f32 %0, %1" : "=v"(a) : "v"(b));',
        "/opt/rocm/include/hip/hip_a.h:9:1: error: odd\n/opt/rocm-7.2.0/include/hip/hip_b.h:2:1: "
        "note: here",
    ],
    ids=range(10),
)
def test_no_cause_is_named_without_evidence(tmp_path, log):
    assert answer(tmp_path, HIPCC + log)[0] == "build-error"


@pytest.mark.parametrize(
    "folder",
    ["/tmp/pip-build-env-a1/overlay", "/home/a/.cache/uv/builds-v0/.tmpA1", "/tmp/build-env-a1"],
)
def test_a_torch_of_an_isolated_build_is_named(tmp_path, folder):
    frame = f'  File "{folder}/lib/python3.12/site-packages/torch/utils/cpp_extension.py", line 9'
    first = findings(tmp_path, f"{frame}\nOSError: CUDA_HOME environment variable is not set.")[0]
    assert "--no-build-isolation" in first.fix
    other = frame.replace("torch/utils", "setuptools")
    assert "isolation" not in answer(tmp_path, f"{other}\nValueError: odd")[1]


def test_a_name_is_quoted_as_the_user_wrote_it(project):
    project.write({"k.cu": "#include <cuda_runtime.h>\ncudaOddThing();\n#include <cublas_v2.h>\n"})
    name, header = findings(
        project.root,
        "/ci/k.hip:3:1: error: use of undeclared identifier 'hipOddThing'\n3 | hipOddThing();\n"
        "/ci/k.hip:4:1: fatal error: 'hipblas/hipblas.h' file not found",
    )
    assert name.cause.startswith("cudaOddThing is hipOddThing on ROCm")
    assert header.code == "missing-sdk-part"


def test_a_removal_is_not_blamed_on_a_torch_from_before_it():
    lines = ["k.cpp:3:1: error: 'THCudaCheck' was not declared in this scope"]
    (finding,) = findings_in(lines, BuildFacts(torch=(1, 4)), lambda place, _: place, "Read it.")
    assert finding.code == "build-error"


def test_every_place_is_reported_and_an_unknown_error_wherever_it_recurs(tmp_path):
    log = "".join(
        f"k.hip:{n}:1: error: odd\nk.hip:{n}:5: error: use of undeclared identifier '__trap'\n"
        f"k.hip:{n}:9: error: follows from it\n"
        for n in range(1, 101)
    )
    assert [f.code for f in findings(tmp_path, log)] == ["build-error", "cuda-only"] * 100
