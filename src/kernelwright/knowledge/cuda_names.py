"""CUDA's names and headers, and what HIP 7.2 has in their place."""

from __future__ import annotations

import re

# Projects name their error checks like NVIDIA's own functions.
_ERROR_CHECK = re.compile(
    r"cu[a-z]*(Check|SafeCall|ErrCh|ErrorCheck|Assert)(?!point)\w*|\w+_(CHECK|CALL|ENFORCE|TRY)"
    r"|CU[A-Z]*_CHECK_\w+"
)
_IRREGULAR_NAMES = {
    "cub": "hipcub",
    "CUDA_SUCCESS": "hipSuccess",
    "CUresult": "hipError_t",
    "CUcontext": "hipCtx_t",
    "CUdevice": "hipDevice_t",
    "CUdeviceptr": "hipDeviceptr_t",
    "CUevent": "hipEvent_t",
    "CUfunction": "hipFunction_t",
    "CUmodule": "hipModule_t",
    "CUstream": "hipStream_t",
    "cudaDataType_t": "hipDataType",
    "cudaDeviceAttr": "hipDeviceAttribute_t",
    "cudaDeviceProp": "hipDeviceProp_t",
    "cuDeviceGetCount": "hipGetDeviceCount",
    "cuMemAlloc": "hipMalloc",
    "cuMemFree": "hipFree",
    "nv_half": "__half",
    "nv_half2": "__half2",
}
# Each pattern matches a prefix, which is replaced. The first match wins.
_PREFIXES = (
    (r"cudaDevAttr(?=[A-Z])", "hipDeviceAttribute"),
    (r"cu(?=(blas|sparse|solver|fft|rand)[A-Z]|rand(4?$|_[a-z]))", "hip"),
    # Without the extra word, these would be the runtime's functions, which take other arguments.
    (r"cu(?=Launch(Cooperative)?Kernel$|OccupancyMax)", "hipModule"),
    (r"cu(?=GetError|Memcpy3D(Async)?$)", "hipDrv"),
    (r"cu(da)?(?=[A-Z])", "hip"),
    (r"make_cu(da)?(?=[A-Z])", "make_hip"),
    (r"CU(?=(BLAS(LT)?|SPARSE(LT)?|SOLVER|FFT|RAND)_)", "HIP"),
    (r"CUDA(?=_[RC]_\d+[A-Z])", "HIP"),
    (r"CU(?=_(AD_FORMAT|FUNC_ATTRIBUTE|LAUNCH_PARAM|POINTER_ATTRIBUTE|TRS?F?)_)", "HIP"),
    (r"CUDART(?=_\w+_(FP16|BF16)$)", "HIPRT"),
    (r"CUDART(?=_(?!VERSION$|CB$))", "HIP"),
    (r"(__)?nv(?=_(bfloat16|fp[468](?!\d)|cvt_|saturation_t))", "__hip"),
    (r"__NV(?=_(E\dM\d|SATFINITE|NOSAT)$)", "__HIP"),
    (r"nvrtc(?=[A-Z])", "hiprtc"),
    (r"NVRTC(?=_(SUCCESS|ERROR))", "HIPRTC"),
    (r"nvtx(?=Range|Mark)", "roctx"),
)
# Constants of the driver API, which HIP spells in camel case.
_DRIVER_CONSTANT = re.compile(
    r"CUDA_(ERROR_\w+)|CU_((?:COMPUTE|CTX|DEVICE|EVENT|FUNC|GRAPH|JIT|LIMIT|MEM|STREAM)[A-Z]*_\w+)"
)

# The intrinsics that work across a warp's lanes, without their `__` and `_sync`.
SHUFFLES = r"shfl(?:_up|_down|_xor)?"
VOTES = r"ballot|any|all|match_(?:any|all)"
WARP_INTRINSICS = rf"{SHUFFLES}|{VOTES}|reduce_(?:add|min|max|and|or|xor)|syncwarp|activemask"

_ROUNDING = "_r[nduz]"
_PER_ELEMENT = "Unpack the elements, work on each, and pack the results."
_NO_CLUSTERS = "AMD GPUs have no thread block clusters: use one block, or separate launches."
_PLAIN_COPY = "Copy to shared memory with plain loads and stores, then call `__syncthreads()`."
_ROCWMMA = "Use rocWMMA (<rocwmma/rocwmma.hpp>), which has a similar API and other tile sizes."
_COMPOSABLE_KERNEL = "Rewrite the kernel with Composable Kernel, or call hipBLASLt for a GEMM."
_LIBHIPCXX = "Use the `std::` equivalent or HIP's intrinsics, or install libhipcxx, AMD's port."
_BLOCK_BARRIER = "Synchronise the whole block with `__syncthreads()`."
_WORKAROUNDS = {
    "__trap": "Call `__builtin_trap()`.",
    "__brkpt": "Call `__builtin_debugtrap()`.",
    "__nanosleep": "Call `__builtin_amdgcn_s_sleep(n)`: about 64 * n cycles, for a constant n.",
    r"__pm[0-3]|__prof_trigger": "Leave it out: it only signals NVIDIA's profiler.",
    "__dp4a": (
        "Sum the four byte products yourself, or call `amd_mixed_dot()` on `char4` or `uchar4`."
    ),
    "__dp2a_(lo|hi)": "Sum the two products yourself.",
    (
        r"__v(abs|absss|neg|negss|(add|sub)(ss|us)?|(absdiff|avg|max|min|sad)[su]|haddu"
        r"|(cmp|set)(eq|ne|[gl][et][su]))[24]"
    ): _PER_ELEMENT,
    r"__vi(add|b)?(max|min)3?_[su](16x2|32)(_relu)?": "Write it with `min()` and `max()`.",
    r"(u|ll|ull)(min|max)": "Call `min()` or `max()`.",
    # HIP has __ldca, __ldcg and __ldcs, but only for half types.
    r"__ld(ca|cg|cs|cv|lu)": (
        "Use a plain load, or `__builtin_nontemporal_load()` for data that is read once. "
        "To see another block's writes, use an atomic load."
    ),
    r"__st(cg|cs|wb|wt)": (
        "Use a plain store, or `__builtin_nontemporal_store()` for data that is not read again."
    ),
    r"__cvta_\w+|__nvvm_get_smem_pointer": (
        "Use the pointer as it is: only PTX needs an address converted."
    ),
    r"__is(Global|Shared|CtaShared|Local|Constant|GridConstant)": (
        "Test the pointer with `__builtin_amdgcn_is_shared()` or `__builtin_amdgcn_is_private()`."
    ),
    r"__pipeline_(memcpy_async|commit|wait_prior|arrive_on)": _PLAIN_COPY,
    r"__mbarrier_\w+|__barrier_sync(_count)?": _BLOCK_BARRIER,
    "__uni_sync": "Write `__all_sync(mask, p) || !__any_sync(mask, p)`.",
    r"atomic(Add|Sub|Exch|Min|Max|Inc|Dec|CAS|And|Or|Xor)_block": (
        "Drop `_block`: the device-wide atomic gives the same result."
    ),
    r"atomic(Inc|Dec)_system": "Write it as a loop around `atomicCAS_system()`.",
    r"__nv_atomic_\w+": "Use clang's `__hip_atomic_*` builtins, which also take order and scope.",
    (
        r"__cluster(Dim|Grid|Idx|Relative|Size|_barrier_|_map_|_query_)\w*"
        r"|__isClusterShared|__threadfence_cluster|this_cluster|cluster_group"
    ): _NO_CLUSTERS,
    r"cudaGridDependencySynchronize|cudaTriggerProgrammaticLaunchCompletion": (
        "Leave it out, and launch without the attribute for programmatic serialisation."
    ),
    r"__(grid_constant|maxnreg|local_maxnreg|inline_hint|nv_pure)__": (
        "Leave it out, or define it as an empty macro: it only guides nvcc's optimiser."
    ),
    r"__nv_associate_access_property": "Use the pointer as it is: this is only a cache hint.",
    r"__nv_aligned_device_malloc": "Call `malloc()` for more than you need, and align the pointer.",
    r"__nv_bswap(16|32|64)": "Call `__builtin_bswap32()`, or its form for 16 or 64 bits.",
    r"__nv_fp128_\w+": "Use `double`: HIP has no quadruple precision on the device.",
    r"__([fd](add|sub|mul|div|rcp|sqrt)|fmaf?)_r[duz]": (
        "Use the `_rn` form if rounding to nearest will do: HIP offers no other mode by default."
    ),
    rf"__fmaf_ieee{_ROUNDING}": "Call `__fmaf_rn()`, which rounds to nearest.",
    rf"__f(add|mul|fma)2{_ROUNDING}": "Work on `.x` and `.y` separately.",
    "__tanhf": "Call `tanhf()`.",
    "__float2bfloat16_rn": "Call `__float2bfloat16()`, which rounds to nearest.",
    r"__float2bfloat16_r[duz]": "Call `__float2bfloat16()` if rounding to nearest will do.",
    r"__floats?2bfloat162_rn": "Write `__float22bfloat162_rn(make_float2(a, b))`.",
    "make_bfloat162": "Call `__halves2bfloat162()`.",
    (
        rf"__bfloat162u?(char|short|int|ll){_ROUNDING}|__half2u?char_rz|__double2half"
        r"|__u?(short|int|ll)2bfloat16_r[duz]|__u?ll2bfloat16_rn|__u?short2bfloat16_rn"
        r"|__uint2bfloat16_rn"
    ): "Convert to `float` first.",
    r"h2?tanh(_approx)?": "Convert each element to `float`, and call `tanhf()`.",
    r"__hfma2?_relu": "Call `__hfma()` or `__hfma2()`, then clamp the result at zero.",
    r"__h(max|min)2_nan": "Call `__hmax_nan()` or `__hmin_nan()` on each element.",
    r"__h(eq|ne|[gl][et])u?2_mask": "Compare each element, and build the mask from the results.",
    "__hcmadd": "Write the complex product out with `__hfma()`.",
    r"(make_)?(double|u?long(long)?)4_(16|32)a": "Drop the suffix, as in `double4`.",
    r"nvcuda(::\w+)*|wmma(::\w+)*|__float_to_tf32": _ROCWMMA,
    r"(cute|cutlass)(::\w+)*": _COMPOSABLE_KERNEL,
    r"cuda::(\w*pipeline\w*|memcpy_async)": _PLAIN_COPY,
    "cuda::barrier": _BLOCK_BARRIER,
    r"cuda|cuda::(std(::\w+)*|atomic(_ref)?)": _LIBHIPCXX,
}
# port.scan looks up every identifier of a project, and one combined pattern rejects most quickly.
_HAS_WORKAROUND = re.compile("|".join(_WORKAROUNDS))
_DEVICE_ONLY = re.compile(r"(rsqrt|rcbrt|(sin|cos|sincos)pi|erfc?inv|erfcx|normcdf(inv)?)f?")

_HIP_HEADERS = {
    r"cuda(_runtime)?\.h": "hip/hip_runtime.h",
    r"cuda(_runtime_api|_profiler_api|Profiler)\.h": "hip/hip_runtime_api.h",
    r"cuda_(fp4|fp6|fp8|fp16|bf16)\.h(pp)?": r"hip/hip_\1.h",
    r"(cooperative_groups|math_constants|vector_types)\.h": r"hip/hip_\1.h",
    r"(channel_descriptor|driver_types|library_types|surface_types|texture_types)\.h": r"hip/\1.h",
    r"cuda_texture_types\.h": "hip/hip_texture_types.h",
    r"cuda_gl_interop\.h": "hip/hip_gl_interop.h",
    r"cuComplex\.h": "hip/hip_complex.h",
    r"nvrtc\.h": "hip/hiprtc.h",
    r"cub/.+": "hipcub/hipcub.hpp",
    r"thrust/system/cuda/(.+)": r"thrust/system/hip/\1",
    r"cublas(_v2|_api)?\.h": "hipblas/hipblas.h",
    r"cublasLt\.h": "hipblaslt/hipblaslt.h",
    r"cusparse(_v2)?\.h": "hipsparse/hipsparse.h",
    r"cusparseLt\.h": "hipsparselt/hipsparselt.h",
    r"cusolver(Dn|Sp|Rf|_common)\.h": "hipsolver/hipsolver.h",
    r"cufft(Xt|)\.h": r"hipfft/hipfft\1.h",
    r"curand(_mtgp32_host|)\.h": r"hiprand/hiprand\1.h",
    r"curand_mtgp32dc_p_11213\.h": "rocrand/rocrand_mtgp32_11213.h",
    (
        r"curand_(kernel|discrete2?|globals|(log)?normal(_static)?|mrg32k3a|mtgp32(_kernel)?"
        r"|philox4x32_x|poisson|precalc|uniform)\.h"
    ): "hiprand/hiprand_kernel.h",
    r"(nvtx3/)?nvToolsExt\.h": "roctracer/roctx.h",
    r"nccl\.h": "rccl/rccl.h",
    (
        r"(crt/)?(builtin_types|device_types|device_launch_parameters|host_(config|defines)"
        r"|(common|device|device_atomic|device_double|driver|math|vector)_functions"
        r"|(surface|texture)(_indirect|_fetch)?_functions|sm_\d+_(atomic_functions|intrinsics|rt)"
        r")\.h(pp)?"
    ): "",
}
_HEADER_WORKAROUNDS = {
    r"(crt/)?mma\.h": _ROCWMMA,
    r"(cutlass|cute)/.+": _COMPOSABLE_KERNEL,
    r"cuda/pipeline|cuda_pipeline\w*\.h|cooperative_groups/memcpy_async\.h": _PLAIN_COPY,
    r"cuda/(std/)?barrier|cuda_awbarrier\w*\.h": _BLOCK_BARRIER,
    r"cuda/ptx": "Rewrite the code with HIP's intrinsics or clang's `__builtin_amdgcn_*` builtins.",
    # libcu++'s headers have no suffix; a project's own cuda/ folder is not meant.
    (
        r"cuda/(std/[\w/]+|annotated_ptr|atomic|cmath|discard_memory|functional|iterator|latch"
        r"|memory(_resource)?|semaphore|stream_ref|type_traits|utility|version|warp)"
    ): _LIBHIPCXX,
    r"nv/target": "Test `__HIP_DEVICE_COMPILE__` with the preprocessor.",
    r"cooperative_groups/(reduce|scan)\.h": (
        "Use hipCUB's `WarpReduce` or `WarpScan`, or write it with the group's shuffles."
    ),
    r"cudnn(_\w+)?\.h": "Use MIOpen (<miopen/miopen.h>), whose API differs, or call ATen.",
    r"nvml\.h": "Use AMD SMI (<amd_smi/amdsmi.h>), whose API differs.",
    r"cupti\w*\.h": "Use ROCprofiler-SDK, whose API differs.",
    r"nvtx3/nvtx3\.hpp": "Call `roctxRangePush()` and `roctxRangePop()`, from <roctracer/roctx.h>.",
    r"cublasXt\.h": "Call hipBLAS on each GPU yourself.",
    r"cutensor\.h": "Use hipTensor, whose API is similar.",
    r"cuda_occupancy\.h": "Call `hipOccupancyMaxActiveBlocksPerMultiprocessor()`.",
    r"cudaTypedefs\.h": "Call HIP's functions directly: it has no separate driver library.",
    r"cuda_device_runtime_api\.h": "Launch from the host: in HIP a kernel cannot launch another.",
}


def hip_name(name: str) -> str:
    """HIP's likely spelling of a CUDA name, or "" if the name does not look like NVIDIA's.

    HIP may not declare the result.
    """
    if _ERROR_CHECK.fullmatch(name):
        return ""
    name = name.removesuffix("_v2")
    if name in _IRREGULAR_NAMES:
        return _IRREGULAR_NAMES[name]
    for pattern, prefix in _PREFIXES:
        if match := re.match(pattern, name):
            return prefix + name[match.end() :]
    if match := _DRIVER_CONSTANT.fullmatch(name):
        return "hip" + "".join(word.capitalize() for word in (match[1] or match[2]).split("_"))
    if re.fullmatch(r"CU[a-z]{3}\w*", name):
        return "hip" + name[2].upper() + name[3:]
    return ""


def workaround_for(name: str) -> str | None:
    """What to write for a device function, attribute or namespace that only CUDA has."""
    return _look_up(_WORKAROUNDS, name) if _HAS_WORKAROUND.fullmatch(name) else None


def is_device_only(name: str) -> bool:
    """Whether this is a maths function that CUDA has on the host too, and HIP does not."""
    return bool(_DEVICE_ONLY.fullmatch(name))


def hip_header(name: str) -> str | None:
    """The ROCm header to include in place of one of CUDA's.

    Returns "" if <hip/hip_runtime.h> declares the same, and None if there is no counterpart.
    """
    return _look_up(_HIP_HEADERS, name)


def header_workaround(name: str) -> str | None:
    """What to use in place of a CUDA header that ROCm has no counterpart of."""
    return _look_up(_HEADER_WORKAROUNDS, name)


def _look_up(table: dict[str, str], name: str) -> str | None:
    """The value of the first pattern that matches, with the groups that it refers to filled in."""
    for pattern, value in table.items():
        if match := re.fullmatch(pattern, name):
            return match.expand(value)
    return None
