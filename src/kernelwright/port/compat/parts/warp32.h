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
