// What these sources need in order to build for both CUDA and ROCm.
#ifndef ROCM_COMPAT_H_
#define ROCM_COMPAT_H_

#ifdef USE_ROCM
#include <hip/hip_runtime.h>
#endif

// The mask of a whole warp, for code that goes by warpSize.
#ifdef USE_ROCM
#define ALL_LANES_MASK 0xffffffffffffffffull
#else
#define ALL_LANES_MASK 0xffffffffu
#endif

// These only give hints to NVIDIA's caches, so a plain access means the same.
#ifdef USE_ROCM
#define __ldca(pointer) (*(pointer))
#define __ldcs(pointer) (*(pointer))
#define __ldlu(pointer) (*(pointer))
#define __stwb(pointer, ...) ((void)(*(pointer) = (__VA_ARGS__)))
#define __stcs(pointer, ...) ((void)(*(pointer) = (__VA_ARGS__)))
#endif

// HIP has no __trap.
#ifdef USE_ROCM
#define __trap __builtin_trap
#endif

// Warp functions for code that is written for 32 lanes. Where a wavefront has 64, each half of it
// is one such warp, with its own lane numbers and its own 32-bit masks.
#ifndef USE_ROCM
#define warp32_activemask __activemask
#define warp32_syncwarp __syncwarp
#define warp32_ballot_sync __ballot_sync
#define warp32_any_sync __any_sync
#define warp32_all_sync __all_sync
#define warp32_shfl_sync __shfl_sync
#define warp32_shfl_up_sync __shfl_up_sync
#define warp32_shfl_down_sync __shfl_down_sync
#define warp32_shfl_xor_sync __shfl_xor_sync
#elif defined(__HIPCC__)
__device__ inline unsigned warp32_ballot_sync(unsigned mask, int predicate) {
  return mask & static_cast<unsigned>(__ballot(predicate) >> (__lane_id() & 32));
}
__device__ inline unsigned warp32_activemask() { return warp32_ballot_sync(~0u, 1); }
__device__ inline int warp32_any_sync(unsigned mask, int predicate) {
  return warp32_ballot_sync(mask, predicate) != 0;
}
__device__ inline int warp32_all_sync(unsigned mask, int predicate) {
  return warp32_ballot_sync(mask, !predicate) == 0;
}
// The lanes of a wavefront run in step, so only the order of memory accesses needs keeping.
__device__ inline void warp32_syncwarp(unsigned = ~0u) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
template <typename T>
__device__ auto warp32_shfl_sync(unsigned, T value, int lane, int width = 32) {
  return __shfl(value, lane, width);
}
template <typename T>
__device__ auto warp32_shfl_up_sync(unsigned, T value, unsigned delta, int width = 32) {
  return __shfl_up(value, delta, width);
}
template <typename T>
__device__ auto warp32_shfl_down_sync(unsigned, T value, unsigned delta, int width = 32) {
  return __shfl_down(value, delta, width);
}
template <typename T>
__device__ auto warp32_shfl_xor_sync(unsigned, T value, int lane_mask, int width = 32) {
  return __shfl_xor(value, lane_mask, width);
}
#endif

// Matches and reductions, likewise within 32 lanes.
#ifndef USE_ROCM
#define warp32_match_any_sync __match_any_sync
#define warp32_match_all_sync __match_all_sync
#define warp32_reduce_add_sync __reduce_add_sync
#define warp32_reduce_min_sync __reduce_min_sync
#define warp32_reduce_max_sync __reduce_max_sync
#define warp32_reduce_and_sync __reduce_and_sync
#define warp32_reduce_or_sync __reduce_or_sync
#define warp32_reduce_xor_sync __reduce_xor_sync
#elif defined(__HIPCC__)
template <typename T>
__device__ unsigned warp32_match_any_sync(unsigned mask, T value) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  unsigned equal = 0;
  for (unsigned rest = mask; rest; rest &= rest - 1) {
    if (__shfl(bits, __builtin_ctz(rest), 32) == bits) equal |= rest & -rest;
  }
  return equal;
}
template <typename T>
__device__ unsigned warp32_match_all_sync(unsigned mask, T value, int* all_equal) {
  *all_equal = warp32_match_any_sync(mask, value) == mask;
  return *all_equal ? mask : 0;
}
#define WARP32_REDUCE(name, combined)                                \
  template <typename T>                                              \
  __device__ T warp32_reduce_##name##_sync(unsigned mask, T value) { \
    T a = __shfl(value, __builtin_ctz(mask), 32);                    \
    while (mask &= mask - 1) {                                       \
      T b = __shfl(value, __builtin_ctz(mask), 32);                  \
      a = combined;                                                  \
    }                                                                \
    return a;                                                        \
  }
WARP32_REDUCE(add, (unsigned(a) + unsigned(b)))
WARP32_REDUCE(min, (b < a ? b : a))
WARP32_REDUCE(max, (a < b ? b : a))
WARP32_REDUCE(and, (a & b))
WARP32_REDUCE(or, (a | b))
WARP32_REDUCE(xor, (a ^ b))
#undef WARP32_REDUCE
#endif

#endif  // ROCM_COMPAT_H_
