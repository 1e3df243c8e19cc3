"""The names and headers that are known to compile for ROCm, as they are or after port.fix."""

from __future__ import annotations

import re

from kernelwright.knowledge.cuda_names import WARP_INTRINSICS


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Keywords, attributes and predefined macros.
KEYWORDS = _words(
    """alignas alignof and auto bool break case char class const const_cast constexpr continue
    decltype default delete do double else enum explicit extern false float for friend goto if
    inline int long mutable namespace noexcept not nullptr operator or private protected public
    register reinterpret_cast return short signed sizeof static static_assert static_cast struct
    switch template this true typedef typename union unsigned using void volatile while
    __device__ __global__ __host__ __shared__ __constant__ __forceinline__ __inline__ __noinline__
    __restrict__ __restrict __launch_bounds__ __align__ __VA_ARGS__ __FILE__ __LINE__
    __builtin_unreachable __builtin_trap __builtin_expect __builtin_assume
    NULL INFINITY NAN assert"""
)
_MATHS = _words(
    """acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 exp10
    expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ldexp lgamma llrint llround log log10
    log1p log2 lrint lround modf nearbyint nextafter pow remainder rint round rsqrt scalbn sin
    sincos sinh sqrt tan tanh tgamma trunc"""
)
_ELEMENTS = _words("char uchar short ushort int uint long ulong longlong ulonglong float double")
_VECTORS = {f"{element}{size}" for element in _ELEMENTS for size in range(1, 5)}
# HIP has these for fewer types than CUDA has.
FOR_SOME_TYPES = _words(
    """__ldg atomicAdd atomicSub atomicExch atomicMin atomicMax atomicInc atomicDec atomicCAS
    atomicAnd atomicOr atomicXor atomicAdd_system atomicCAS_system"""
)
# What <hip/hip_runtime.h> declares.
RUNTIME = frozenset(
    {
        *FOR_SOME_TYPES,
        *_MATHS,
        *(f"{name}f" for name in _MATHS),
        *_VECTORS,
        *(f"make_{name}" for name in _VECTORS),
        *(f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64, "ptr")),
        *_words(
            """size_t ptrdiff_t uint dim3 threadIdx blockIdx blockDim gridDim min max abs isnan
            isinf isfinite signbit printf memcpy memset clock64 __syncthreads __syncthreads_count
            __syncthreads_and __syncthreads_or __threadfence __threadfence_block
            __threadfence_system __popc __popcll __clz __clzll __ffs __ffsll __brev __brevll
            __byte_perm __funnelshift_l __funnelshift_r __mul24 __umul24 __mulhi __umulhi
            __mul64hi __umul64hi __sad __usad __expf __exp10f __logf __log2f __log10f __powf __sinf
            __cosf __sincosf __tanf __fdividef __saturatef __fadd_rn __fsub_rn __fmul_rn __fdiv_rn
            __fmaf_rn __frcp_rn __fsqrt_rn __frsqrt_rn __dadd_rn __dmul_rn __fma_rn __float_as_int
            __float_as_uint __int_as_float __uint_as_float __double_as_longlong
            __longlong_as_double __float2int_rn __float2int_rz __float2int_rd __float2int_ru
            __float2uint_rn __float2uint_rz __int2float_rn __uint2float_rn"""
        ),
    }
)
# port.fix supplies these with CUDA's behaviour, once ROCm compiles the code that uses them.
_SUPPLIED = re.compile(rf"__({WARP_INTRINSICS})(_sync)?|warpSize|__trap")
HALF = _words(
    """half half2 __half __half2 __float2half __float2half_rn __half2float __float2half2_rn
    __floats2half2_rn __float22half2_rn __half22float2 __half2half2 __halves2half2 __low2half
    __high2half __low2float __high2float __half_as_ushort __ushort_as_half __hadd __hsub __hmul
    __hdiv __hfma __hneg __habs __hadd2 __hsub2 __hmul2 __h2div __hfma2 __hneg2 __habs2 __heq __hne
    __hlt __hle __hgt __hge __hmax __hmin hexp hlog hsqrt hrsqrt hrcp h2exp h2log h2sqrt"""
)
BFLOAT16 = _words(
    """__float2bfloat16 __bfloat162float __bfloat1622float2 __float22bfloat162_rn
    __bfloat162bfloat162 __halves2bfloat162 __hadd __hsub __hmul __hfma __hadd2 __hsub2 __hmul2
    __hfma2"""
)
_CUB = _words(
    """cub WarpReduce WarpScan BlockReduce BlockScan TempStorage Sum Reduce InclusiveSum
    ExclusiveSum InclusiveScan ExclusiveScan LaneId"""
)
_TORCH = _words(
    """at c10 torch Tensor Half BFloat16 ScalarType Float kFloat kFloat32 kHalf kBFloat16 kInt kLong
    TORCH_CHECK data_ptr numel size sizes stride dim scalar_type options contiguous empty empty_like
    zeros zeros_like"""
)
# Names that need a header. Each key is a pattern for the includes that provide it.
BY_HEADER = {
    r"cuda_fp16\.h|hip/hip_fp16\.h": HALF,
    r"cuda_bf16\.h|hip/hip_bf16\.h": BFLOAT16 | {"__nv_bfloat16", "__nv_bfloat162"},
    r"cub/.+|hipcub/hipcub\.hpp": _CUB,
    r"torch/(extension|all|torch|types)\.h": _TORCH,
    r"ATen/cuda/CUDAContext\.h": _words("getCurrentCUDAStream C10_CUDA_KERNEL_LAUNCH_CHECK"),
    r"c?float(\.h)?": _words("FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON"),
    r"climits|limits\.h": _words("INT_MAX INT_MIN UINT_MAX"),
    r"limits": _words("std numeric_limits infinity lowest epsilon"),
    r"type_traits": _words("std is_same is_same_v conditional_t enable_if_t"),
    r"cmath|algorithm|cstdint|torch/.+|ATen/.+": _words("std"),
}
HEADERS = re.compile(
    r"cuda(_runtime|_runtime_api|_fp16|_bf16)?\.h|cub/cub\.cuh|hipcub/hipcub\.hpp"
    r"|hip/hip_(runtime|runtime_api|fp16|bf16|bfloat16|cooperative_groups)\.h"
    r"|c(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)"
    r"|(assert|float|limits|math|stddef|stdint|stdio|stdlib|string)\.h"
    r"|algorithm|limits|type_traits|utility"
)


def is_builtin(name: str) -> bool:
    """Whether every GPU source has the name, without an include."""
    return name in KEYWORDS or name in RUNTIME or bool(_SUPPLIED.fullmatch(name))
