// Values and masks that have one entry for each of a wave's 64 lanes.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "engine/target.h"

// Comes before a loop in which no turn depends on another.
#if defined(__clang__)
#define INDEPENDENT_TURNS _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

// Lanes never depend on each other, even when a result replaces one of its operands.
#define EACH_LANE(lane) INDEPENDENT_TURNS for (int lane = 0; lane < kLanes; ++lane)

namespace emulator {

using Mask = uint64_t;
constexpr Mask kAllLanes = ~Mask{0};

// Room for one register or a pair. The high halves of a pair follow all of its low halves.
struct alignas(64) Lanes {
  uint32_t words[2 * kLanes];
  operator uint32_t*() { return words; }
  operator const uint32_t*() const { return words; }
};

inline bool has_lane(Mask mask, int lane) { return mask >> lane & 1; }
inline int first_lane(Mask mask) { return std::countr_zero(mask); }

// For `for (int lane : lanes_of(mask))`.
struct lanes_of {
  Mask rest;
  explicit lanes_of(Mask mask) : rest(mask) {}
  lanes_of begin() const { return *this; }
  lanes_of end() const { return lanes_of(0); }
  bool operator!=(const lanes_of&) const { return rest != 0; }
  int operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
};

inline void broadcast(uint32_t value, uint32_t* lanes) { EACH_LANE(lane) lanes[lane] = value; }
// Each lane gets all ones if it is in the mask, and else zero.
void expand(Mask mask, uint32_t* lanes);
// The lanes that are not zero.
Mask nonzero(const uint32_t* lanes);
void copy_lanes(Mask mask, const uint32_t* from, uint32_t* to);
// Each active lane reads the lane that `sources` names. An inactive one, or kNoLane, gives zero.
constexpr uint32_t kNoLane = kLanes;
void gather_lanes(Mask exec, const uint32_t* sources, const uint32_t* from, uint32_t* to);
// Lanes of the second register trade places with those `distance` further on in the first.
void swap_lanes(Mask exec, int distance, uint32_t* first, uint32_t* second);

}  // namespace emulator
