// CUDA's votes and shuffles. Where a wavefront has 64 lanes, each half of it is one warp, with its
// own lane numbers and its own 32-bit masks.
#ifndef USE_ROCM
#define warp32_activemask __activemask
#define warp32_syncwarp __syncwarp
#define warp32_ballot_sync __ballot_sync
#define warp32_any_sync __any_sync
#define warp32_all_sync __all_sync
#define warp32_uni_sync __uni_sync
#define warp32_shfl_sync __shfl_sync
#define warp32_shfl_up_sync __shfl_up_sync
#define warp32_shfl_down_sync __shfl_down_sync
#define warp32_shfl_xor_sync __shfl_xor_sync
#define warp32_ballot __ballot
#define warp32_any __any
#define warp32_all __all
#define warp32_shfl __shfl
#define warp32_shfl_up __shfl_up
#define warp32_shfl_down __shfl_down
#define warp32_shfl_xor __shfl_xor
#elif defined(__HIPCC__)
#include <hip/hip_runtime.h>
// Including their headers would bring in names such as `half`, which the project may use.
struct __half;
struct __half2;
struct __hip_bfloat16;
struct __hip_bfloat162;

namespace warp32_detail {
__device__ inline int lane() { return __lane_id() & 31; }

// The lane that each shuffle reads, as in PTX's shfl.sync: only five bits of the operand count,
// and a lane that would read outside its segment reads itself.
__device__ inline int first(int width) { return lane() & (32 - width); }
__device__ inline int last(int width) { return first(width) | (31 & ~(32 - width)); }
__device__ inline int indexed(int source, int width) {
  return first(width) | (source & 31 & ~(32 - width));
}
__device__ inline int up(unsigned delta, int width) {
  const int source = lane() - static_cast<int>(delta & 31);
  return source >= first(width) ? source : lane();
}
__device__ inline int down(unsigned delta, int width) {
  const int source = lane() + static_cast<int>(delta & 31);
  return source <= last(width) ? source : lane();
}
__device__ inline int butterfly(int bits, int width) {
  const int source = lane() ^ (bits & 31);
  return source <= last(width) ? source : lane();
}

template <typename T>
__device__ T read(const T& value, int source) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
#pragma unroll
  for (int& word : words) word = __shfl(word, source, 32);
  T result(value);
  __builtin_memcpy(static_cast<void*>(&result), words, sizeof(T));
  return result;
}

// Lanes that have exited, or that the block does not have, give 0.
__device__ inline unsigned vote(unsigned mask, bool predicate) {
  return mask & static_cast<unsigned>(__ballot(predicate) >> (__lane_id() & 32));
}
}  // namespace warp32_detail

// These are templates so that they yield to the project's own overloads.
template <typename = void>
__device__ unsigned warp32_ballot_sync(unsigned mask, int predicate) {
  return warp32_detail::vote(mask, predicate);
}
template <typename = void>
__device__ int warp32_any_sync(unsigned mask, int predicate) {
  return warp32_detail::vote(mask, predicate) != 0;
}
template <typename = void>
__device__ int warp32_all_sync(unsigned mask, int predicate) {
  return warp32_detail::vote(mask, !predicate) == 0;
}
template <typename = void>
__device__ int warp32_uni_sync(unsigned mask, int predicate) {
  const unsigned ayes = warp32_detail::vote(mask, predicate);
  return (ayes == warp32_detail::vote(mask, true)) | (ayes == 0);
}
template <typename = void>
__device__ unsigned warp32_activemask() {
  return warp32_detail::vote(~0u, true);
}
template <typename = void>
__device__ unsigned warp32_ballot(int predicate) {
  return warp32_detail::vote(~0u, predicate);
}
template <typename = void>
__device__ int warp32_any(int predicate) {
  return warp32_detail::vote(~0u, predicate) != 0;
}
template <typename = void>
__device__ int warp32_all(int predicate) {
  return warp32_detail::vote(~0u, !predicate) == 0;
}
// The lanes of a wavefront run in step, so only the order of memory accesses needs keeping.
template <typename = void>
__device__ void warp32_syncwarp(unsigned = ~0u) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// One overload for each of CUDA's, so that other types are promoted as they are there.
#define warp32_define_shuffle(Type, Value, name, masked_name, Operand, source)       \
  template <typename T = Type>                                                       \
  __device__ T name(Value value, Operand operand, int width = 32) {                  \
    return warp32_detail::read<T>(value, warp32_detail::source(operand, width));     \
  }                                                                                  \
  template <typename T = Type>                                                       \
  __device__ T masked_name(unsigned, Value value, Operand operand, int width = 32) { \
    return warp32_detail::read<T>(value, warp32_detail::source(operand, width));     \
  }
#define warp32_define_shuffles(Type, Value)                                                   \
  warp32_define_shuffle(Type, Value, warp32_shfl, warp32_shfl_sync, int, indexed)             \
  warp32_define_shuffle(Type, Value, warp32_shfl_up, warp32_shfl_up_sync, unsigned, up)       \
  warp32_define_shuffle(Type, Value, warp32_shfl_down, warp32_shfl_down_sync, unsigned, down) \
  warp32_define_shuffle(Type, Value, warp32_shfl_xor, warp32_shfl_xor_sync, int, butterfly)
// Without maybe_undef, clang takes it that every lane has set the value, and drops an `if` around
// the one lane that does.
warp32_define_shuffles(int, __attribute__((maybe_undef)) int)
warp32_define_shuffles(unsigned, __attribute__((maybe_undef)) unsigned)
warp32_define_shuffles(long, __attribute__((maybe_undef)) long)
warp32_define_shuffles(unsigned long, __attribute__((maybe_undef)) unsigned long)
warp32_define_shuffles(long long, __attribute__((maybe_undef)) long long)
warp32_define_shuffles(unsigned long long, __attribute__((maybe_undef)) unsigned long long)
warp32_define_shuffles(float, __attribute__((maybe_undef)) float)
warp32_define_shuffles(double, __attribute__((maybe_undef)) double)
warp32_define_shuffles(__half, const __half&)
warp32_define_shuffles(__half2, const __half2&)
warp32_define_shuffles(__hip_bfloat16, const __hip_bfloat16&)
warp32_define_shuffles(__hip_bfloat162, const __hip_bfloat162&)
#undef warp32_define_shuffles
#undef warp32_define_shuffle
#endif
