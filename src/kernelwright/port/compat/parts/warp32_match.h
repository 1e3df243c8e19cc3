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
