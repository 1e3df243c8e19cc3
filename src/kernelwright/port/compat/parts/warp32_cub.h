// CUB's functions about lanes. hipCUB's count up to 64.
#ifndef USE_ROCM
#define warp32_LaneId LaneId
#define warp32_LaneMaskLt LaneMaskLt
#define warp32_LaneMaskLe LaneMaskLe
#define warp32_LaneMaskGt LaneMaskGt
#define warp32_LaneMaskGe LaneMaskGe
#define warp32_WarpMask WarpMask
#define warp32_ShuffleIndex ShuffleIndex
#define warp32_ShuffleUp ShuffleUp
#define warp32_ShuffleDown ShuffleDown
#define warp32_WARP_ANY WARP_ANY
#define warp32_WARP_ALL WARP_ALL
#define warp32_WARP_BALLOT WARP_BALLOT
#elif defined(__HIPCC__)
namespace hipcub {
__device__ inline unsigned warp32_LaneId() { return warp32_detail::lane(); }
__device__ inline unsigned warp32_LaneMaskLt() { return (1u << warp32_LaneId()) - 1; }
__device__ inline unsigned warp32_LaneMaskLe() { return (2u << warp32_LaneId()) - 1; }
__device__ inline unsigned warp32_LaneMaskGt() { return ~warp32_LaneMaskLe(); }
__device__ inline unsigned warp32_LaneMaskGe() { return ~warp32_LaneMaskLt(); }
template <int Width, int = 0>
__host__ __device__ unsigned warp32_WarpMask(unsigned warp) {
  constexpr bool is_segment = Width < 32 && (Width & (Width - 1)) == 0;
  return ~0u >> (32 - Width) << (is_segment ? warp * Width : 0);
}
template <int Width, typename T>
__device__ T warp32_ShuffleIndex(__attribute__((maybe_undef)) T value, int source, unsigned) {
  return warp32_detail::read(value, warp32_detail::indexed(source, Width));
}
template <int Width, typename T>
__device__ T warp32_ShuffleUp(__attribute__((maybe_undef)) T value, int delta, int first,
                              unsigned) {
  const int lane = warp32_detail::lane(), source = lane - (delta & 31);
  return warp32_detail::read(value, source >= warp32_detail::indexed(first, Width) ? source : lane);
}
template <int Width, typename T>
__device__ T warp32_ShuffleDown(__attribute__((maybe_undef)) T value, int delta, int last,
                                unsigned) {
  const int lane = warp32_detail::lane(), source = lane + (delta & 31);
  return warp32_detail::read(value, source <= warp32_detail::indexed(last, Width) ? source : lane);
}
__device__ inline int warp32_WARP_ANY(int predicate, unsigned mask) {
  return warp32_detail::vote(mask, predicate) != 0;
}
__device__ inline int warp32_WARP_ALL(int predicate, unsigned mask) {
  return warp32_detail::vote(mask, !predicate) == 0;
}
__device__ inline int warp32_WARP_BALLOT(int predicate, unsigned mask) {
  return warp32_detail::vote(mask, predicate);
}
}  // namespace hipcub
#endif
