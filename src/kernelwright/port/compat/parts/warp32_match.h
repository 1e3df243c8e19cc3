// CUDA's matches and reductions, among the lanes of the mask that have not exited.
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
namespace warp32_detail {
// It compares bits, so 0.0 is not -0.0, and a NaN is itself.
template <typename T>
__device__ unsigned match(unsigned mask, T value) {
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  unsigned peers = 0;
  for (unsigned rest = vote(mask, true); rest;) {
    const bool is_equal = read(bits, __builtin_ctz(rest)) == bits;
    const unsigned equal = vote(rest, is_equal);
    peers = is_equal ? equal : peers;
    rest &= ~equal;
  }
  return peers;
}

template <typename T, typename Operation>
__device__ T fold(unsigned mask, T value, Operation operation) {
  unsigned rest = vote(mask, true);
  if (rest == ~0u) {
    for (int step = 16; step; step /= 2) value = operation(value, read(value, lane() ^ step));
    return value;
  }
  T result = read(value, __builtin_ctz(rest));
  while (rest &= rest - 1) result = operation(result, read(value, __builtin_ctz(rest)));
  return result;
}
}  // namespace warp32_detail

#define warp32_define_matches(Type)                                                      \
  template <typename = void>                                                             \
  __device__ unsigned warp32_match_any_sync(unsigned mask, Type value) {                 \
    return warp32_detail::match(mask, value);                                            \
  }                                                                                      \
  template <typename = void>                                                             \
  __device__ unsigned warp32_match_all_sync(unsigned mask, Type value, int* all_equal) { \
    const unsigned members = warp32_detail::vote(mask, true);                            \
    *all_equal = warp32_detail::match(mask, value) == members;                           \
    return *all_equal ? members : 0;                                                     \
  }
warp32_define_matches(int)
warp32_define_matches(unsigned)
warp32_define_matches(long)
warp32_define_matches(unsigned long)
warp32_define_matches(long long)
warp32_define_matches(unsigned long long)
warp32_define_matches(float)
warp32_define_matches(double)
#undef warp32_define_matches

#define warp32_define_reduction(name, Type, combined)                                         \
  template <typename = void>                                                                  \
  __device__ Type name(unsigned mask, Type value) {                                           \
    return warp32_detail::fold(mask, value, [](Type a, Type b) -> Type { return combined; }); \
  }
warp32_define_reduction(warp32_reduce_add_sync, int, (0u + a + b))
warp32_define_reduction(warp32_reduce_min_sync, int, (b < a ? b : a))
warp32_define_reduction(warp32_reduce_max_sync, int, (a < b ? b : a))
warp32_define_reduction(warp32_reduce_add_sync, unsigned, (a + b))
warp32_define_reduction(warp32_reduce_min_sync, unsigned, (b < a ? b : a))
warp32_define_reduction(warp32_reduce_max_sync, unsigned, (a < b ? b : a))
warp32_define_reduction(warp32_reduce_and_sync, unsigned, (a & b))
warp32_define_reduction(warp32_reduce_or_sync, unsigned, (a | b))
warp32_define_reduction(warp32_reduce_xor_sync, unsigned, (a ^ b))
#undef warp32_define_reduction
#endif
