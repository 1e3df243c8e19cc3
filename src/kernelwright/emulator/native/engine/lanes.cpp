#include "engine/lanes.h"

#include <utility>

#if defined(__AVX512F__)
#include <immintrin.h>
#endif

namespace emulator {
namespace {

// Compilers vectorise a test against this table, but not a shift by the lane's number.
constexpr auto kBits = [] {
  std::array<uint32_t, 32> bits{};
  for (int bit = 0; bit < 32; ++bit) bits[bit] = 1u << bit;
  return bits;
}();

void expand_half(uint32_t mask, uint32_t* __restrict lanes) {
#pragma GCC unroll 4
  for (int lane = 0; lane < 32; ++lane) lanes[lane] = mask & kBits[lane] ? ~0u : 0;
}

uint32_t nonzero_half(const uint32_t* lanes) {
#if defined(__AVX512F__)
  // Compilers do not find this instruction, which is several times as quick.
  const __m512i low = _mm512_loadu_si512(lanes), high = _mm512_loadu_si512(lanes + 16);
  return _mm512_test_epi32_mask(low, low) | uint32_t{_mm512_test_epi32_mask(high, high)} << 16;
#else
  uint32_t mask = 0;
#pragma GCC unroll 4
  for (int lane = 0; lane < 32; ++lane) mask |= kBits[lane] & (lanes[lane] ? ~0u : 0);
  return mask;
#endif
}

}  // namespace

void expand(Mask mask, uint32_t* lanes) {
  expand_half(mask, lanes);
  expand_half(mask >> 32, lanes + 32);
}

Mask nonzero(const uint32_t* lanes) {
  return nonzero_half(lanes) | Mask{nonzero_half(lanes + 32)} << 32;
}

void copy_lanes(Mask mask, const uint32_t* from, uint32_t* to) {
  if (mask == kAllLanes) {
    EACH_LANE(lane) to[lane] = from[lane];
    return;
  }
  Lanes chosen;
  expand(mask, chosen);
  EACH_LANE(lane) to[lane] = (from[lane] & chosen[lane]) | (to[lane] & ~chosen[lane]);
}

void gather_lanes(Mask exec, const uint32_t* sources, const uint32_t* from, uint32_t* to) {
  Lanes active{}, result;
  copy_lanes(exec, from, active);
  EACH_LANE(lane) result[lane] = active[sources[lane]];
  copy_lanes(exec, result, to);
}

void swap_lanes(Mask exec, int distance, uint32_t* first, uint32_t* second) {
  for (const int lane : lanes_of(exec)) {
    if (!(lane & distance)) std::swap(first[lane + distance], second[lane]);
  }
}

}  // namespace emulator
